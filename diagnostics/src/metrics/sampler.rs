//! Timing a sample of wakes, and the polls that they lead to.
//!
//! Each thread counts its wakes down to the next sample, so an ordinary wake costs one decrement.
//! The gap adapts to one sample in two milliseconds: a quiet service has every wake timed, and a
//! busy one spends next to nothing.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use super::Histogram;
use super::histogram::SharedHistogram;
use crate::Id;

const SAMPLE_EVERY: Duration = Duration::from_millis(2);

/// The most wakes from one sample to the next. Gaps are odd, so that they do not keep in step with
/// tasks that take turns.
const LONGEST_GAP: u32 = (1 << 14) - 1;

/// Room for the tasks that have been sampled and not yet polled. A task whose place is taken by
/// another meanwhile is left out of the histogram of delays.
const PLACES: usize = 251;

thread_local! {
    static WAKES_LEFT: Cell<u32> = const { Cell::new(1) };
    /// The present gap, and when it began.
    static GAP: Cell<(u32, Option<Instant>)> = const { Cell::new((1, None)) };
}

/// One runtime's histograms.
#[derive(Debug)]
pub struct PollSampler {
    epoch: Instant,
    /// A task's id, and when it was woken.
    woken: Box<[(AtomicU64, AtomicU64)]>,
    delays: SharedHistogram,
    polls: SharedHistogram,
}

impl Default for PollSampler {
    fn default() -> Self {
        Self {
            epoch: Instant::now(),
            woken: (0..PLACES).map(|_| Default::default()).collect(),
            delays: SharedHistogram::default(),
            polls: SharedHistogram::default(),
        }
    }
}

impl PollSampler {
    /// Counts a wake on this thread. If it returns true, call [`woken`](Self::woken).
    #[inline(always)]
    pub fn is_due() -> bool {
        let left = WAKES_LEFT.get() - 1;
        WAKES_LEFT.set(left);
        left == 0
    }

    /// Notes that the task `id` becomes ready now.
    #[cold]
    pub fn woken(&self, id: Id) {
        let (now, (gap, since)) = (Instant::now(), GAP.get());
        let gap = next_gap(gap, since.map_or(SAMPLE_EVERY, |since| now - since));
        GAP.set((gap, Some(now)));
        WAKES_LEFT.set(gap);

        let (task, at) = self.place(id);
        task.store(id.get(), Relaxed);
        at.store((now - self.epoch).as_nanos() as u64, Release);
    }

    /// Notes that the poll of a sampled task starts. It ends when the result is dropped.
    pub fn polling(&self, id: Id) -> impl Sized {
        struct Timing<'a>(&'a SharedHistogram, Instant);
        impl Drop for Timing<'_> {
            fn drop(&mut self) {
                self.0.record(self.1.elapsed());
            }
        }

        let (task, at) = self.place(id);
        let woken_at = self.epoch + Duration::from_nanos(at.load(Acquire));
        if task.load(Relaxed) == id.get() {
            self.delays.record(woken_at.elapsed());
        }
        Timing(&self.polls, Instant::now())
    }

    /// The times from wake to poll, and the lengths of the polls.
    pub fn histograms(&self) -> (Histogram, Histogram) {
        (self.delays.snapshot(), self.polls.snapshot())
    }

    fn place(&self, id: Id) -> &(AtomicU64, AtomicU64) {
        &self.woken[id.get() as usize % PLACES]
    }
}

/// The gap after one of `gap` wakes that `took` this long. It at most doubles.
fn next_gap(gap: u32, took: Duration) -> u32 {
    let even_pace = f64::from(gap) * SAMPLE_EVERY.div_duration_f64(took);
    (even_pace as u32).min(2 * gap).min(LONGEST_GAP) | 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gap_follows_the_rate_of_wakes() {
        let settled =
            |gap, per_wake: Duration| (0..20).fold(gap, |gap, _| next_gap(gap, per_wake * gap));
        assert_eq!(settled(1, Duration::ZERO), LONGEST_GAP);
        assert_eq!(settled(1, SAMPLE_EVERY / 100), 101);
        assert_eq!(settled(LONGEST_GAP, SAMPLE_EVERY), 1);
    }
}
