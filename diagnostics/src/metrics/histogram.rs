//! Histograms of durations.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// The upper bounds of the buckets, in microseconds. One more bucket takes the rest.
const BOUNDS: [u64; 15] = [
    1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000,
    10_000_000,
];

const BUCKETS: usize = BOUNDS.len() + 1;

/// A histogram that threads add to while others read it.
#[derive(Debug, Default)]
pub(super) struct SharedHistogram {
    counts: [AtomicU64; BUCKETS],
    sum_nanos: AtomicU64,
}

impl SharedHistogram {
    pub(super) fn snapshot(&self) -> Histogram {
        Histogram {
            counts: self.counts.each_ref().map(|count| count.load(Relaxed)),
            sum: Duration::from_nanos(self.sum_nanos.load(Relaxed)),
        }
    }

    pub(super) fn record(&self, sample: Duration) {
        let nanos = u64::try_from(sample.as_nanos()).unwrap_or(u64::MAX);
        let bucket = BOUNDS.partition_point(|micros| micros * 1000 < nanos);
        self.counts[bucket].fetch_add(1, Relaxed);
        self.sum_nanos.fetch_add(nanos, Relaxed);
    }
}

/// How a sample of durations is spread, in buckets from 1 µs to 10 s.
///
/// Samples are taken, and not every event, so the counts show the shape and not the rate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram {
    counts: [u64; BUCKETS],
    sum: Duration,
}

impl Histogram {
    /// The number of samples.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The sum of the samples.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// Each bucket's upper bound, and how many samples are at most that and above the bound before.
    /// The last bound is `Duration::MAX`.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        let bounds = BOUNDS.into_iter().map(Duration::from_micros);
        bounds.chain([Duration::MAX]).zip(self.counts)
    }

    /// The lowest bound that this fraction of the samples does not exceed, if there are samples.
    ///
    /// # Panics
    ///
    /// If `fraction` is not from 0 to 1.
    #[track_caller]
    pub fn quantile(&self, fraction: f64) -> Option<Duration> {
        let is_valid = (0.0..=1.0).contains(&fraction);
        assert!(is_valid, "a quantile is from 0 to 1, not {fraction}");
        let (rank, mut seen) = ((fraction * self.count() as f64).max(1.0), 0);
        self.buckets().find_map(|(bound, count)| {
            seen += count;
            (seen as f64 >= rank).then_some(bound)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_belongs_to_its_bucket() {
        let shared = SharedHistogram::default();
        assert_eq!(shared.snapshot().quantile(0.5), None);
        for nanos in [0, 1000, 1001, 60_000_000_000] {
            shared.record(Duration::from_nanos(nanos));
        }
        let whole = shared.snapshot();
        assert_eq!((whole.count(), whole.sum().as_nanos()), (4, 60_000_002_001));
        let [one, three] = [1, 3].map(Duration::from_micros);
        let quantiles = [0.0, 0.5, 0.75, 1.0].map(|it| whole.quantile(it).unwrap());
        assert_eq!(quantiles, [one, one, three, Duration::MAX]);
    }
}
