use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use tendu::time::{Instant, Sleep, advance, interval, sleep, sleep_until, timeout};
use tokio_test::{assert_pending, assert_ready, task};

use crate::common::{run, runtime, watchdog};
use crate::{HOUR, Probe, current_thread, ms, paused};

#[test]
fn is_never_early() {
    run(4, async {
        let tasks = (0..200).map(|seed| {
            tendu::spawn(async move {
                let mut rng = fastrand::Rng::with_seed(seed);
                for _ in 0..20 {
                    let length = Duration::from_nanos(rng.u64(..1_500_000));
                    let start = std::time::Instant::now();
                    sleep(length).await;
                    assert!(start.elapsed() >= length);
                }
            })
        });
        futures::future::try_join_all(tasks).await.unwrap();
    });
}

#[test]
fn ends_at_the_exact_nanosecond() {
    paused(async {
        let mut sleep = task::spawn(sleep(Duration::from_nanos(1_234_567)));
        assert_pending!(sleep.poll());
        advance(Duration::from_nanos(1_234_566)).await;
        assert!(!sleep.is_woken() && !sleep.is_elapsed());
        assert_pending!(sleep.poll());
        advance(Duration::from_nanos(1)).await;
        assert!(sleep.is_woken() && sleep.is_elapsed());
        assert_ready!(sleep.poll());
        assert_ready!(sleep.poll());
    });
}

#[test]
fn counts_from_the_call_and_not_from_the_first_poll() {
    paused(async {
        let mut sleep = task::spawn(sleep(ms(10)));
        advance(ms(10)).await;
        assert_ready!(sleep.poll());
    });
}

#[test]
fn keeps_its_deadline_exactly_and_is_ready_if_that_is_past() {
    let now = Instant::now();
    for deadline in [now, now - HOUR * 24 * 365] {
        let mut sleep = task::spawn(sleep_until(deadline));
        assert_eq!(sleep.deadline(), deadline);
        assert_ready!(sleep.poll());
    }
    let far = now + HOUR * 24 * 365 * 200;
    assert_eq!(sleep_until(far).deadline(), far);
}

#[test]
fn reset_moves_the_wake_without_another_poll() {
    paused(async {
        for (first, second) in [(10, 50), (50, 10), (10, 3_600_000), (3_600_000, 10)] {
            let (probe, start) = (Probe::new(), Instant::now());
            let mut sleep = sleep(ms(first));
            assert!(probe.poll(&mut sleep).is_pending());
            Pin::new(&mut sleep).reset(start + ms(second));
            assert_eq!(sleep.deadline(), start + ms(second));
            advance(ms(second - 1)).await;
            assert_eq!(probe.wakes(), 0);
            advance(ms(1)).await;
            assert_eq!((probe.wakes(), probe.held()), (1, 0));
            assert!(probe.poll(&mut sleep).is_ready());
        }
    });
}

#[test]
fn reset_to_the_past_wakes_at_once() {
    paused(async {
        let (probe, mut sleep) = (Probe::new(), sleep(HOUR));
        assert!(probe.poll(&mut sleep).is_pending());
        Pin::new(&mut sleep).reset(Instant::now());
        assert_eq!((probe.wakes(), probe.held()), (1, 0));
        assert!(probe.poll(&mut sleep).is_ready());
    });
}

#[test]
fn reset_after_firing_waits_again() {
    paused(async {
        let (probe, mut sleep) = (Probe::new(), sleep(ms(1)));
        assert!(probe.poll(&mut sleep).is_pending());
        for polled_to_the_end in [false, true] {
            advance(ms(1)).await;
            assert!(!polled_to_the_end || probe.poll(&mut sleep).is_ready());
            Pin::new(&mut sleep).reset(Instant::now() + ms(1));
            assert!(!sleep.is_elapsed());
            assert!(probe.poll(&mut sleep).is_pending());
        }
        assert_eq!((probe.wakes(), probe.held()), (2, 1));
    });
}

#[test]
fn wakes_only_its_latest_waker() {
    paused(async {
        let (first, second, mut sleep) = (Probe::new(), Probe::new(), sleep(ms(1)));
        assert!(first.poll(&mut sleep).is_pending());
        assert!(second.poll(&mut sleep).is_pending());
        assert_eq!(first.held(), 0);
        advance(ms(1)).await;
        assert_eq!((first.wakes(), second.wakes()), (0, 1));
    });
}

#[test]
fn dropping_a_fired_sleep_leaves_its_successor_alone() {
    paused(async {
        let (probe, mut fired, mut next) = (Probe::new(), sleep(ms(1)), sleep(ms(2)));
        assert!(probe.poll(&mut fired).is_pending());
        advance(ms(1)).await;
        assert!(probe.poll(&mut next).is_pending());
        drop(fired);
        advance(ms(1)).await;
        assert_eq!(probe.wakes(), 2);
    });
}

#[test]
fn the_longest_duration_stays_pending_everywhere() {
    paused(async {
        let mut forever = task::spawn(sleep(Duration::MAX));
        let mut limit = task::spawn(timeout(Duration::MAX, std::future::pending::<()>()));
        let mut postponed = task::spawn(sleep(ms(1)));
        assert_pending!(postponed.poll());
        postponed.enter(|_, sleep| sleep.reset(forever.deadline() + HOUR));
        let (mut rare, mut put_off) = (interval(Duration::MAX), interval(ms(1)));
        rare.tick().await;
        put_off.reset_after(Duration::MAX);

        for _ in 0..2 {
            assert_pending!(forever.poll());
            assert_pending!(limit.poll());
            assert_pending!(postponed.poll());
            assert_pending!(task::spawn(rare.tick()).poll());
            assert_pending!(task::spawn(put_off.tick()).poll());
            rare.reset();
            sleep(HOUR * 24 * 365 * 100).await;
        }
        assert!(!forever.is_woken() && !limit.is_woken() && !postponed.is_woken());
    });
}

#[test]
fn a_seat_sleeps_on_a_far_deadline_and_wakes_for_a_near_one() {
    run(1, async {
        tendu::spawn(sleep(Duration::MAX));
        tendu::spawn(sleep(HOUR * 24 * 365 * 300));
        for _ in 0..20 {
            // This thread holds no seat, so the timer is armed on one that is asleep.
            sleep(Duration::from_micros(200)).await;
        }
    });
}

#[test]
fn every_sleep_of_zero_lets_the_others_run() {
    watchdog(|| {
        current_thread().block_on(async {
            let turns = Arc::new(AtomicUsize::new(0));
            let sleeper = |own: usize| {
                let turns = turns.clone();
                tendu::spawn(async move {
                    for round in 0..1000 {
                        assert_eq!(turns.fetch_add(1, SeqCst), 2 * round + own);
                        sleep(Duration::ZERO).await;
                    }
                })
            };
            futures::try_join!(sleeper(0), sleeper(1)).unwrap();
        });
    });
}

#[test]
fn a_loop_of_past_deadlines_lets_the_others_run() {
    watchdog(|| {
        current_thread().block_on(async {
            let (stop, past) = (Arc::new(AtomicBool::new(false)), Instant::now());
            let stopper = stop.clone();
            tendu::spawn(async move { stopper.store(true, SeqCst) });
            while !stop.load(SeqCst) {
                sleep_until(past).await;
            }
        });
    });
}

#[test]
fn fires_while_the_only_worker_is_never_idle() {
    run(1, async {
        tendu::spawn(async {
            loop {
                tendu::task::yield_now().await;
            }
        });
        tendu::spawn(sleep(ms(1))).await.unwrap();
    });
}

#[test]
fn works_under_another_executor() {
    watchdog(|| {
        let start = std::time::Instant::now();
        futures::executor::block_on(sleep(ms(2)));
        assert!(start.elapsed() >= ms(2));
    });
}

/// Arms and cancels a timer when it is woken or dropped, then panics if it was woken.
struct Meddler;

impl Wake for Meddler {
    fn wake(self: Arc<Self>) {
        drop(self);
        panic!("a waker that panics");
    }
}

impl Drop for Meddler {
    fn drop(&mut self) {
        assert!(Probe::new().poll(&mut sleep(HOUR)).is_pending());
    }
}

#[test]
fn a_waker_that_panics_or_reenters_harms_no_other() {
    watchdog(|| {
        let runtime = runtime(1);
        let task = runtime.spawn(async {
            let deadline = Instant::now() + ms(2);
            let mut sleeps = [HOUR, HOUR, Duration::ZERO].map(|it| sleep_until(deadline + it));
            for sleep in &mut sleeps {
                let waker = Waker::from(Arc::new(Meddler));
                let _ = pin!(sleep).poll(&mut Context::from_waker(&waker));
            }
            let [dropped, mut replaced, _fired] = sleeps;
            drop(dropped);
            assert!(Probe::new().poll(&mut replaced).is_pending());
            sleep_until(deadline).await;
        });
        runtime.block_on(task).unwrap();
    });
}

#[test]
fn is_three_words_large() {
    assert!(size_of::<Sleep>() <= 24);
}

#[test]
fn ends_in_a_task_that_polls_it_and_never_yields() {
    crate::common::watchdog(|| {
        crate::current_thread().block_on(async {
            let (probe, mut timer) = (Probe::new(), sleep(ms(1)));
            for _ in 0..2 {
                while probe.poll(&mut timer).is_pending() {}
                assert!(timer.is_elapsed());
                assert_eq!(probe.held(), 0);

                Pin::new(&mut timer).reset(Instant::now() + ms(20));
                _ = probe.poll(&mut timer);
                Pin::new(&mut timer).reset(Instant::now() + ms(21));
            }
        });
    });
}
