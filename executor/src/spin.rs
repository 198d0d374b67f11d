//! Waiting without sleeping, for as long as that pays.

use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::policy::{Backoff, SPIN, YIELD_EVERY};

/// One thread's memory of whether spinning has been cheaper than sleeping.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spinner(pub(crate) Backoff);

impl Spinner {
    /// Spins briefly until `ready` holds, if that has been paying. On `false` the caller sleeps.
    pub fn spin(&mut self, mut ready: impl FnMut() -> bool) -> bool {
        if !self.0.is_due() {
            return false;
        }
        let paid = spin_until(|_| ready().then_some(())).is_some();
        self.0.record(paid);
        paid
    }
}

/// Calls `look` until it finds something or the time is up. Its argument is true every few
/// microseconds, when there is time for a system call.
pub(crate) fn spin_until<T>(mut look: impl FnMut(bool) -> Option<T>) -> Option<T> {
    if cfg!(tendu_loom) {
        return look(false);
    }
    let (start, mut yield_at) = (Instant::now(), Duration::from_nanos(YIELD_EVERY));
    loop {
        let spun = start.elapsed();
        if spun > Duration::from_nanos(SPIN) {
            return None;
        }
        if let Some(found) = look(spun > yield_at) {
            return Some(found);
        }
        if spun > yield_at {
            thread::yield_now();
            yield_at = spun + Duration::from_nanos(YIELD_EVERY);
        } else {
            hint::spin_loop();
        }
    }
}
