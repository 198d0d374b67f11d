//! A shard on a real poller. A wait that wrongly returns is counted, and one that wrongly sleeps
//! is cut short by a watchdog.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::*;
use crate::Reactor;
use crate::slab::Key;

const PATIENCE: Duration = Duration::from_secs(60);

/// A reactor whose pollers are all open.
pub(crate) fn reactor(count: usize) -> Reactor {
    let reactor = Reactor::new(count, Clock::real(), false);
    for shard in &reactor.shards {
        shard.open_poller().unwrap();
    }
    reactor
}

fn shards(count: usize) -> Vec<Arc<Shard>> {
    reactor(count).shards.to_vec()
}

pub(crate) fn arm(shard: &Shard, after: Duration) -> (Tick, Key) {
    let deadline = Tick::now().saturating_add(after);
    let key = (shard
        .timers
        .arm(deadline, Waker::noop(), |at| shard.wake_by(at)))
    .unwrap();
    (deadline, key)
}

/// Waits once, and counts the wakers.
pub(crate) fn wait(shard: &Shard) -> usize {
    let (mut wakers, (waiting, ended)) = (Vec::new(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                shard.unpark();
                panic!("it overslept");
            }
        });
        shard.park(&mut wakers);
        drop(waiting);
    });
    wakers.len()
}

#[test]
fn every_wake_up_has_a_timer_to_fire() {
    let shard = &shards(1)[0];
    for micros in [300, 4_000, 20_000, 20_500] {
        arm(shard, Duration::from_micros(micros));
    }
    let mut left = 4;
    while left > 0 {
        let fired = wait(shard);
        assert!(fired > 0, "woke for nothing");
        left -= fired;
    }
}

#[test]
fn a_wake_up_that_stays_for_a_cancelled_timer_hides_no_other() {
    let shard = &shards(1)[0];
    for (cancelled, kept) in [(20, 22), (22, 20), (500_000, 1)] {
        let (deadline, key) = arm(shard, Duration::from_millis(cancelled));
        shard.poller().unwrap().wake_by(deadline);
        shard.timers.cancel(deadline, key);
        arm(shard, Duration::from_millis(kept));
        while wait(shard) == 0 {}
    }
}

#[test]
fn a_poll_does_not_swallow_an_unpark() {
    let shard = &shards(1)[0];
    shard.unpark();
    shard.poll(&mut Vec::new());
    assert_eq!(wait(shard), 0);
}

#[test]
fn unpark_wakes_only_its_own_shard() {
    let shards = shards(2);
    std::thread::scope(|scope| {
        let sleeper = scope.spawn(|| wait(&shards[0]));
        for _ in 0..20 {
            let neighbour = scope.spawn(|| wait(&shards[1]));
            while !shards[1].parker.is_parked() && !neighbour.is_finished() {
                std::thread::yield_now();
            }
            shards[1].unpark();
            neighbour.join().unwrap();
        }
        assert!(!sleeper.is_finished());
        shards[0].unpark();
    });
}

#[test]
fn a_poller_opens_for_the_first_timed_sleep_and_not_before() {
    let reactor = Reactor::new(2, Clock::real(), false);
    let shard = &reactor.shards[1];
    shard.unpark();
    wait(shard);
    assert!(shard.poller().is_none());
    arm(shard, Duration::from_millis(1));
    while wait(shard) == 0 {}
    assert!(shard.poller().is_some());
}

#[test]
fn timers_work_without_a_poller() {
    let shard = &Shard::new(0, false, Arc::new(Clock::real()));
    arm(shard, 10 * PATIENCE);
    std::thread::scope(|scope| {
        scope.spawn(|| while wait(shard) == 0 {});
        while !shard.parker.is_parked() {
            std::thread::yield_now();
        }
        arm(shard, Duration::from_millis(1));
    });
}
