//! Ticks at a fixed period.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tendu_reactor::Tick;

use super::{Instant, Sleep};

/// A tick that is taken within this time of its deadline, and before the next one is due, has not
/// been missed. Ordinary scheduling delay thus never shifts the schedule.
const GRACE: Duration = Duration::from_millis(5);

/// Ticks now, and then once every `period`.
///
/// Unlike a loop of sleeps, it does not drift by the time that the work between ticks takes.
///
/// ```
/// use tendu::time::{Duration, interval};
///
/// # tendu::block_on(async {
/// let mut ticks = interval(Duration::from_millis(2));
/// let first = ticks.tick().await;
/// let second = ticks.tick().await;
/// assert_eq!(second - first, Duration::from_millis(2));
/// # });
/// ```
///
/// # Panics
///
/// Panics if `period` is zero.
#[track_caller]
pub fn interval(period: Duration) -> Interval {
    interval_at(Instant::now(), period)
}

/// Ticks at `start`, and then once every `period`.
///
/// # Panics
///
/// Panics if `period` is zero.
#[track_caller]
pub fn interval_at(start: Instant, period: Duration) -> Interval {
    // Programs that are written for Tokio search for the words after the colon.
    assert!(
        !period.is_zero(),
        "cannot make an interval: `period` must be non-zero."
    );
    Interval {
        sleep: Sleep::at(start.to_tick()),
        period,
        missed_tick_behavior: MissedTickBehavior::default(),
    }
}

/// What an [`Interval`] does after a tick was taken late: by more than 5 ms, or by more than the
/// period if that is shorter.
///
/// With a period of 10 s, when the tick of 10 s is taken at 34 s, the next ones come at:
///
/// | Behaviour | Ticks |
/// |---|---|
/// | `Burst` | 34, 34, 40, 50 |
/// | `Delay` | 44, 54, 64 |
/// | `Skip` | 40, 50, 60 |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissedTickBehavior {
    /// Delivers every missed tick at once, and so keeps both the count and the schedule.
    #[default]
    Burst,
    /// Starts the schedule again from the late tick, and so keeps the distance between ticks.
    Delay,
    /// Drops the missed ticks, and so keeps the schedule.
    Skip,
}

impl MissedTickBehavior {
    /// The deadline that follows the tick of `due`, which is being taken now.
    fn next_after(self, due: Tick, period: Duration) -> Tick {
        let on_schedule = due.saturating_add(period);
        if self == MissedTickBehavior::Burst {
            return on_schedule;
        }
        let now = Tick::now();
        let late = now.since(due);
        if late <= GRACE.min(period) {
            on_schedule
        } else if self == MissedTickBehavior::Delay {
            now.saturating_add(period)
        } else {
            let into_period = Duration::from_nanos_u128(late.as_nanos() % period.as_nanos());
            now.saturating_add(period - into_period)
        }
    }
}

/// A schedule of ticks, from [`interval`] or [`interval_at`].
#[derive(Debug)]
pub struct Interval {
    sleep: Sleep,
    period: Duration,
    missed_tick_behavior: MissedTickBehavior,
}

impl Interval {
    /// Waits for the next tick, and returns the instant for which it was scheduled.
    ///
    /// # Panics
    ///
    /// Panics if it has to wait, and the polling thread's runtime has shut down.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call takes no tick.
    pub async fn tick(&mut self) -> Instant {
        poll_fn(|cx| self.poll_tick(cx)).await
    }

    /// [`tick`](Self::tick) for a caller that polls. Only the latest caller is woken.
    pub fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<Instant> {
        ready!(Pin::new(&mut self.sleep).poll(cx));
        let timer = self.sleep.timer();
        let due = timer.deadline();
        timer.reset(self.missed_tick_behavior.next_after(due, self.period));
        Poll::Ready(Instant::from_tick(due))
    }

    /// Starts the schedule again, with the next tick one period from now.
    pub fn reset(&mut self) {
        self.reset_after(self.period);
    }

    /// Starts the schedule again, with the next tick now.
    pub fn reset_immediately(&mut self) {
        self.reset_after(Duration::ZERO);
    }

    /// Starts the schedule again, with the next tick `after` from now.
    pub fn reset_after(&mut self, after: Duration) {
        self.sleep.timer().reset(Tick::now().saturating_add(after));
    }

    /// Starts the schedule again, with the next tick at `deadline`. If that is in the past, the
    /// tick counts as late.
    pub fn reset_at(&mut self, deadline: Instant) {
        self.sleep.timer().reset(deadline.to_tick());
    }

    /// What it does after a late tick.
    pub fn missed_tick_behavior(&self) -> MissedTickBehavior {
        self.missed_tick_behavior
    }

    /// Sets what it does after a late tick.
    pub fn set_missed_tick_behavior(&mut self, behavior: MissedTickBehavior) {
        self.missed_tick_behavior = behavior;
    }

    /// The time between ticks.
    pub fn period(&self) -> Duration {
        self.period
    }

    /// When the next tick is due.
    pub fn deadline(&self) -> Instant {
        self.sleep.deadline()
    }
}
