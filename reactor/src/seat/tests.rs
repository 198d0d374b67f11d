//! A seat on a real poller. A wait that wrongly returns is counted, and one that wrongly sleeps
//! is cut short by a watchdog.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::*;
use crate::ClockMode;
use crate::time::Ticket;

const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn seats(count: usize) -> Vec<Arc<Seat>> {
    let clock = Arc::new(Clock::new(ClockMode::Real));
    let seat = |poller| Arc::new(Seat::new(poller, clock.clone()));
    Poller::open(count).unwrap().into_iter().map(seat).collect()
}

pub(crate) fn arm(seat: &Seat, after: Duration) -> Ticket {
    let deadline = Tick::now().saturating_add(after);
    let key = (seat
        .timers
        .arm(deadline, Waker::noop(), |at| seat.wake_by(at)))
    .unwrap();
    Ticket { deadline, key }
}

/// Waits once, and counts the wakers.
pub(crate) fn wait(seat: &Seat) -> usize {
    let (mut wakers, (waiting, ended)) = (Vec::new(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                seat.unpark();
                panic!("it overslept");
            }
        });
        seat.wait(&[], &mut wakers);
        drop(waiting);
    });
    wakers.len()
}

#[test]
fn every_wake_up_has_a_timer_to_fire() {
    let seat = &seats(1)[0];
    for micros in [300, 4_000, 20_000, 20_500] {
        arm(seat, Duration::from_micros(micros));
    }
    let mut left = 4;
    while left > 0 {
        let fired = wait(seat);
        assert!(fired > 0, "woke for nothing");
        left -= fired;
    }
}

#[test]
fn an_alarm_that_stays_for_a_cancelled_timer_hides_no_other() {
    let seat = &seats(1)[0];
    for (cancelled, kept) in [(20, 22), (22, 20), (500_000, 1)] {
        let ticket = arm(seat, Duration::from_millis(cancelled));
        seat.timers
            .watch(|next| seat.poller().unwrap().set_alarm(next));
        seat.timers.unwatch();
        seat.timers.cancel(ticket);
        arm(seat, Duration::from_millis(kept));
        while wait(seat) == 0 {}
    }
}

#[test]
fn a_check_does_not_swallow_an_unpark() {
    let seat = &seats(1)[0];
    seat.unpark();
    seat.check(&mut Vec::new());
    assert_eq!(wait(seat), 0);
}

#[test]
fn unpark_wakes_only_its_own_seat() {
    let seats = seats(2);
    std::thread::scope(|scope| {
        let sleeper = scope.spawn(|| wait(&seats[0]));
        for _ in 0..20 {
            let neighbour = scope.spawn(|| wait(&seats[1]));
            while !seats[1].parker.is_parked() && !neighbour.is_finished() {
                std::thread::yield_now();
            }
            seats[1].unpark();
            neighbour.join().unwrap();
        }
        assert!(!sleeper.is_finished());
        seats[0].unpark();
    });
}
