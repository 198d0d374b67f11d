//! Waiting without sleeping, for as long as that pays.

use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::policy::{Backoff, MAX_STRIDE, SPIN, YIELD_EVERY};

/// One thread's memory of whether spinning has been cheaper than sleeping.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spinner {
    pub(crate) backoff: Backoff,
    /// How many of the latest spins gave their core to another thread.
    crowded: u8,
}

impl Spinner {
    /// Spins briefly until `ready` holds, if that has been paying. On `false` the caller sleeps.
    pub fn spin(&mut self, mut ready: impl FnMut() -> bool) -> bool {
        if !self.is_due() {
            return false;
        }
        let paid = self.until(|_| ready().then_some(())).is_some();
        self.backoff.record(paid);
        paid
    }

    /// A thread that keeps sharing its core sleeps now and then. The kernel is slow to part two
    /// threads that yield to each other, but looks for a free core at each wake-up.
    pub(crate) fn is_due(&mut self) -> bool {
        if u32::from(self.crowded) >= MAX_STRIDE / 4 {
            self.crowded = 0;
            return false;
        }
        self.backoff.is_due()
    }

    /// Calls `look` until it finds something or the time is up. Its argument is true every few
    /// microseconds, when there is time for a system call.
    pub(crate) fn until<T>(&mut self, mut look: impl FnMut(bool) -> Option<T>) -> Option<T> {
        if cfg!(tendu_loom) {
            return look(false);
        }
        let (start, period) = (Instant::now(), Duration::from_nanos(YIELD_EVERY));
        let mut yield_at = if self.crowded > 0 {
            Duration::ZERO
        } else {
            period
        };
        let mut gave_way = false;
        let found = loop {
            let spun = start.elapsed();
            if spun > Duration::from_nanos(SPIN) {
                break None;
            }
            if let Some(found) = look(spun > yield_at.max(period)) {
                break Some(found);
            }
            if spun > yield_at {
                thread::yield_now();
                // A yield that takes this long has let another thread run.
                gave_way |= start.elapsed() - spun > period * 2 / 5;
                yield_at = spun + period;
            } else {
                hint::spin_loop();
            }
        };
        self.crowded = if gave_way { self.crowded + 1 } else { 0 };
        found
    }
}
