//! Waiting without sleeping, for as long as that pays.

use std::time::{Duration, Instant};
use std::{hint, thread};

/// The longest spin. It must outlast waking a sleeping thread, or two threads that wait for each
/// other in turn never both get to be awake.
const LIMIT: Duration = Duration::from_micros(50);

/// A spin gives up its core this often, in case the thread that it waits for needs that core.
const YIELD_EVERY: Duration = Duration::from_micros(3);

/// A yield that takes this long has let another thread run, so the core is shared.
const SLOW_YIELD: Duration = Duration::from_nanos(1_200);

/// After this many spins in a row on a shared core, the thread sleeps once. The kernel is slow to
/// part two threads that keep yielding to each other, but looks for a free core at each wake-up.
const CROWDED_SPINS: u8 = 16;

/// After a sleep this long no spin would have been close, so none is tried.
const HOPELESS: Duration = Duration::from_micros(200);

/// The most turns that a [`Backoff`] sits out, which bounds both its waste and its time to recover.
const MAX_SKIPS: u8 = 63;

/// Decides whether to try something that may not pay. Each failure doubles the turns sat out.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backoff {
    skips: u8,
    penalty: u8,
}

impl Backoff {
    /// Takes a turn, and says whether to try on it.
    pub(crate) fn due(&mut self) -> bool {
        let due = self.skips == 0;
        self.skips = self.skips.saturating_sub(1);
        due
    }

    /// Notes how a try went. One failure among successes costs no turn.
    pub(crate) fn record(&mut self, paid: bool) {
        if paid {
            self.penalty /= 2;
        } else {
            self.skips = self.penalty;
            self.penalty = (self.penalty * 2 + 1).min(MAX_SKIPS);
        }
    }
}

/// One thread's memory of whether spinning has been cheaper than sleeping.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spinner {
    backoff: Backoff,
    hopeless: bool,
    /// How many of the latest spins gave their core to another thread.
    crowded: u8,
}

impl Spinner {
    /// Spins briefly until `ready` holds, if that has been paying. On `false` the caller sleeps.
    pub fn spin(&mut self, mut ready: impl FnMut() -> bool) -> bool {
        if !self.due() {
            return false;
        }
        let paid = self.until(|_| ready().then_some(())).is_some();
        self.record(paid);
        paid
    }

    /// Notes how long the thread slept after [`spin`](Self::spin) gave up.
    pub fn slept(&mut self, duration: Duration) {
        self.hopeless = duration > HOPELESS;
    }

    pub(crate) fn due(&mut self) -> bool {
        if self.crowded >= CROWDED_SPINS {
            self.crowded = 0;
            return false;
        }
        !self.hopeless && self.backoff.due()
    }

    pub(crate) fn record(&mut self, paid: bool) {
        self.backoff.record(paid);
    }

    /// Calls `look` until it finds something or the limit is reached. Its argument is true every
    /// few microseconds, when a dearer look is in order.
    pub(crate) fn until<T>(&mut self, mut look: impl FnMut(bool) -> Option<T>) -> Option<T> {
        let start = Instant::now();
        let mut yield_at = if self.crowded > 0 {
            Duration::ZERO
        } else {
            YIELD_EVERY
        };
        let mut gave_way = false;
        let found = loop {
            let spun = start.elapsed();
            if spun > LIMIT {
                break None;
            }
            if let Some(found) = look(spun > yield_at.max(YIELD_EVERY)) {
                break Some(found);
            }
            if spun > yield_at {
                thread::yield_now();
                gave_way |= start.elapsed() - spun > SLOW_YIELD;
                yield_at = spun + YIELD_EVERY;
            } else {
                hint::spin_loop();
            }
        };
        self.crowded = if gave_way { self.crowded + 1 } else { 0 };
        found
    }
}
