//! An instant by the runtime's clock.

use std::time::{self, Duration};
use std::{fmt, ops};

use tendu_reactor::Tick;

/// A point in time by the current runtime's clock, which never goes back.
///
/// It is [`std::time::Instant`], except that it follows the clock that [`pause`](super::pause) and
/// [`advance`](super::advance) control.
///
/// ```
/// use tendu::time::{Duration, Instant, sleep_until};
///
/// # tendu::block_on(async {
/// let start = Instant::now();
/// sleep_until(start + Duration::from_millis(2)).await;
/// assert!(start.elapsed() >= Duration::from_millis(2));
/// # });
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(time::Instant);

impl Instant {
    /// The present.
    #[inline]
    pub fn now() -> Instant {
        Instant(tendu_reactor::now())
    }

    /// Wraps the standard library's instant.
    #[inline]
    pub fn from_std(std: time::Instant) -> Instant {
        Instant(std)
    }

    /// The same instant in the standard library's type.
    #[inline]
    pub fn into_std(self) -> time::Instant {
        self.0
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    #[inline]
    pub fn duration_since(&self, earlier: Instant) -> Duration {
        self.saturating_duration_since(earlier)
    }

    /// The time from `earlier` to this instant, or `None` if `earlier` is later.
    #[inline]
    pub fn checked_duration_since(&self, earlier: Instant) -> Option<Duration> {
        self.0.checked_duration_since(earlier.0)
    }

    /// The time from `earlier` to this instant, or zero if `earlier` is later.
    #[inline]
    pub fn saturating_duration_since(&self, earlier: Instant) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }

    /// The time since this instant, or zero if it is still to come.
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Instant::now() - *self
    }

    /// The instant `duration` later, or `None` if the system cannot represent it.
    #[inline]
    pub fn checked_add(&self, duration: Duration) -> Option<Instant> {
        self.0.checked_add(duration).map(Instant)
    }

    /// The instant `duration` earlier, or `None` if the system cannot represent it.
    #[inline]
    pub fn checked_sub(&self, duration: Duration) -> Option<Instant> {
        self.0.checked_sub(duration).map(Instant)
    }

    #[inline]
    pub(super) fn from_tick(tick: Tick) -> Instant {
        Instant(tick.into())
    }

    #[inline]
    pub(super) fn to_tick(self) -> Tick {
        self.0.into()
    }
}

impl From<time::Instant> for Instant {
    #[inline]
    fn from(std: time::Instant) -> Instant {
        Instant(std)
    }
}

impl From<Instant> for time::Instant {
    #[inline]
    fn from(instant: Instant) -> time::Instant {
        instant.0
    }
}

impl ops::Add<Duration> for Instant {
    type Output = Instant;

    #[inline]
    #[track_caller]
    fn add(self, duration: Duration) -> Instant {
        (self.checked_add(duration)).expect("overflow when adding a duration to an instant")
    }
}

impl ops::AddAssign<Duration> for Instant {
    #[inline]
    #[track_caller]
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl ops::Sub<Duration> for Instant {
    type Output = Instant;

    #[inline]
    #[track_caller]
    fn sub(self, duration: Duration) -> Instant {
        (self.checked_sub(duration)).expect("overflow when subtracting a duration from an instant")
    }
}

impl ops::SubAssign<Duration> for Instant {
    #[inline]
    #[track_caller]
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl ops::Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Instant) -> Duration {
        self.duration_since(earlier)
    }
}

impl fmt::Debug for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
