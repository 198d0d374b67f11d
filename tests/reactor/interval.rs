use std::time::Duration;

use tendu::time::MissedTickBehavior::{self, Burst, Delay, Skip};
use tendu::time::{Instant, advance, interval, interval_at, sleep};
use tokio_test::{assert_pending, assert_ready_eq, task};

use crate::{HOUR, ms, panic_of, paused};

/// In units of `unit`, when the next four ticks come after the tick of 10 is taken at `late`.
async fn ticks_after(behavior: MissedTickBehavior, unit: Duration, late: u32) -> Vec<u128> {
    let start = Instant::now();
    let mut ticks = interval(unit * 10);
    ticks.set_missed_tick_behavior(behavior);
    assert_eq!(ticks.missed_tick_behavior(), behavior);
    assert_eq!(ticks.tick().await, start);
    advance(unit * late).await;
    assert_eq!(ticks.tick().await, start + unit * 10);
    let mut times = Vec::new();
    for _ in 0..4 {
        ticks.tick().await;
        times.push(start.elapsed().as_nanos() / unit.as_nanos());
    }
    times
}

#[test]
fn missed_ticks_follow_the_chosen_behavior() {
    paused(async {
        assert_eq!(interval(HOUR).missed_tick_behavior(), Burst);
        for unit in [Duration::from_secs(1), Duration::from_micros(10)] {
            assert_eq!(ticks_after(Burst, unit, 34).await, [34, 34, 40, 50]);
            assert_eq!(ticks_after(Delay, unit, 34).await, [44, 54, 64, 74]);
            assert_eq!(ticks_after(Skip, unit, 34).await, [40, 50, 60, 70]);
        }
    });
}

#[test]
fn a_slightly_late_tick_does_not_shift_the_schedule() {
    paused(async {
        assert_eq!(ticks_after(Delay, ms(1), 15).await, [20, 30, 40, 50]);
        assert_eq!(ticks_after(Delay, ms(1), 16).await, [26, 36, 46, 56]);
    });
}

#[test]
fn each_reset_starts_a_new_schedule() {
    paused(async {
        let start = Instant::now();
        let mut ticks = interval_at(start + HOUR, ms(10));
        assert_eq!((ticks.period(), ticks.deadline()), (ms(10), start + HOUR));
        ticks.reset();
        assert_eq!(ticks.tick().await, start + ms(10));
        ticks.reset_immediately();
        assert_eq!(ticks.tick().await, start + ms(10));
        ticks.reset_after(ms(3));
        assert_eq!(ticks.tick().await, start + ms(13));
        ticks.reset_at(start + ms(100));
        assert_eq!(ticks.tick().await, start + ms(100));
        assert_eq!(ticks.tick().await, start + ms(110));
        assert_eq!(start.elapsed(), ms(110));
    });
}

#[test]
fn a_cancelled_tick_is_not_lost() {
    paused(async {
        let due = Instant::now() + ms(10);
        let mut ticks = interval_at(due, ms(10));
        let mut cancelled = task::spawn(ticks.tick());
        assert_pending!(cancelled.poll());
        advance(ms(10)).await;
        assert!(cancelled.is_woken());
        drop(cancelled);
        assert_ready_eq!(task::spawn(ticks.tick()).poll(), due);
    });
}

#[test]
fn loses_no_tick_in_weeks_beside_a_sleep_of_years() {
    paused(async {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let years = tendu::spawn(sleep(HOUR * 24 * 365 * 3));
        // Every tick of three weeks would take long, so this takes two minutes of each hour.
        let mut ticks = interval(second);
        for hour in 0..21 * 24 {
            ticks.reset_at(start + HOUR * hour);
            for count in 0..120 {
                assert_eq!(ticks.tick().await, Instant::now());
                assert_eq!(start.elapsed(), HOUR * hour + second * count);
            }
        }
        assert!(!years.is_finished());
        years.await.unwrap();
        assert_eq!(start.elapsed(), HOUR * 24 * 365 * 3);
    });
}

#[test]
fn a_period_of_zero_is_refused() {
    assert!(panic_of(|| interval(Duration::ZERO)).contains("must be non-zero"));
}
