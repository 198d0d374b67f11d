//! How long a worker's polls take, and so how many it runs between two maintenances.
//!
//! Reading the clock costs as much as a short poll, so a worker reads it only at its maintenance,
//! and shares the time out over the polls since the last.

use super::{LATE, MAINTENANCE_INTERVAL, MAX_STRIDE, THEFT_COST};

/// The estimated length of a poll. It is never zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pace(u64);

impl Default for Pace {
    fn default() -> Self {
        Self(THEFT_COST / 2)
    }
}

impl Pace {
    /// The pace after `polls` more polls took `busy`. It rises at once and falls slowly, because
    /// taking a long poll for a short one costs far more than the reverse.
    pub(crate) fn after(self, busy: u64, polls: u64) -> Self {
        // The cap has one stall forgotten within a few dozen polls.
        let next = |sample: u64| Self(sample.min(LATE).max(self.0 * 3 / 4).max(1));
        busy.checked_div(polls).map_or(self, next)
    }

    /// How many polls to run before the next maintenance.
    pub(crate) fn stride(self) -> u32 {
        (MAINTENANCE_INTERVAL / self.0).clamp(1, MAX_STRIDE.into()) as u32
    }

    /// Whether polling this many tasks takes longer than it does to have another worker take one.
    #[inline]
    pub(crate) fn is_long(self, tasks: usize) -> bool {
        self.0 * tasks as u64 >= THEFT_COST
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MILLISECOND;

    #[test]
    fn one_long_poll_counts_at_once_and_is_soon_forgotten() {
        let quick = |pace: Pace, _| pace.after(50 * u64::from(pace.stride()), pace.stride().into());
        let pace = (0..30).fold(Pace::default(), quick);
        assert_eq!((pace.stride(), pace.is_long(1)), (MAX_STRIDE, false));
        assert!(pace.is_long(1000));

        let pace = pace.after(1000 * MILLISECOND, 64);
        assert_eq!((pace.stride(), pace.is_long(1)), (1, true));
        assert_eq!((0..30).fold(pace, quick).stride(), MAX_STRIDE);
    }

    #[test]
    fn no_polls_teach_nothing_and_a_coarse_clock_does_no_harm() {
        assert_eq!(Pace::default().after(MILLISECOND, 0), Pace::default());
        let pace = (0..100).fold(Pace::default(), |pace, _| pace.after(0, 1));
        assert_eq!(pace.stride(), MAX_STRIDE);
    }
}
