//! An instant in eight bytes.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// The instant that [`Tick::EPOCH`] stands for. Any would do.
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// An [`Instant`] as a count of nanoseconds.
///
/// It is exact from 146 years before the process first used a timer until 438 years after, and
/// saturates beyond. The upper end is a deadline that never comes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(pub(crate) u64);

impl Tick {
    pub(crate) const MIN: Tick = Tick(0);
    pub(crate) const NEVER: Tick = Tick(u64::MAX);
    const EPOCH: Tick = Tick(1 << 62);

    /// The time by the OS, whatever a test clock says.
    #[inline]
    pub(crate) fn real_now() -> Tick {
        Tick::from(Instant::now())
    }

    /// `duration` later, or the deadline that never comes.
    #[inline]
    #[must_use]
    pub fn saturating_add(self, duration: Duration) -> Tick {
        Tick(self.0.saturating_add(nanos(duration)))
    }

    /// The time from `earlier` to `self`, or zero if `earlier` is later.
    #[inline]
    pub fn since(self, earlier: Tick) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

#[inline]
fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl From<Instant> for Tick {
    #[inline]
    fn from(instant: Instant) -> Tick {
        let epoch = *EPOCH;
        match instant.checked_duration_since(epoch) {
            Some(after) => Tick::EPOCH.saturating_add(after),
            None => Tick(Tick::EPOCH.0.saturating_sub(nanos(epoch - instant))),
        }
    }
}

impl From<Tick> for Instant {
    #[inline]
    fn from(tick: Tick) -> Instant {
        if tick >= Tick::EPOCH {
            *EPOCH + tick.since(Tick::EPOCH)
        } else {
            *EPOCH - Tick::EPOCH.since(tick)
        }
    }
}
