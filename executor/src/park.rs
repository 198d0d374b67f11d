//! Putting a thread to sleep until another wakes it. `block_on`, the pools' threads and the
//! reactor's pollers all sleep through this.
//!
//! The sleeper changes *awake* to *parked*, and only then sleeps. A waker swaps in *notified*. Both
//! change one atomic, so one of them comes first. If the waker does, the sleeper's change fails and
//! it does not sleep. If the sleeper does, the waker reads *parked* and ends the sleep. Whatever the
//! thread sleeps in must keep a wake that comes early. A lost wake here is a hang.

use std::time::{Duration, Instant};

use crate::sync::atomic::AtomicU8;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sync::thread;

const AWAKE: u8 = 0;
const PARKED: u8 = 1;
const NOTIFIED: u8 = 2;

/// Whether a thread is asleep, so that waking it costs a system call only when it is.
#[derive(Debug, Default)]
pub struct Parker(AtomicU8);

impl Parker {
    /// Announces a sleep. Returns false if there is a notification, and the caller must not sleep.
    #[inline]
    pub fn begin(&self) -> bool {
        let announced = self.0.compare_exchange(AWAKE, PARKED, AcqRel, Acquire);
        announced != Err(NOTIFIED)
    }

    /// Ends a sleep. Takes the notification, and returns whether there was one.
    #[inline]
    pub fn end(&self) -> bool {
        self.0.swap(AWAKE, AcqRel) == NOTIFIED
    }

    /// Leaves a notification. Returns true if the caller has to end the thread's sleep.
    #[inline]
    pub fn notify(&self) -> bool {
        self.0.swap(NOTIFIED, AcqRel) == PARKED
    }

    /// Whether there is a notification. It stays until [`end`](Self::end).
    #[inline]
    pub fn is_notified(&self) -> bool {
        self.0.load(Acquire) == NOTIFIED
    }

    /// Whether the thread is asleep. It is a hint, which may be stale at once.
    #[inline]
    pub fn is_parked(&self) -> bool {
        self.0.load(Relaxed) == PARKED
    }

    /// Ends a sleep, but leaves the notification if there is one.
    pub(crate) fn cancel(&self) {
        let _ = self.0.compare_exchange(PARKED, AWAKE, Relaxed, Relaxed);
    }

    /// Sleeps in `thread::park` until there is a notification, or for at most `timeout`.
    pub(crate) fn park(&self, timeout: Duration) {
        let deadline = Instant::now().checked_add(timeout);
        while self.begin() {
            match deadline.map(|at| at.saturating_duration_since(Instant::now())) {
                Some(Duration::ZERO) => return self.cancel(),
                #[cfg(not(tendu_loom))]
                Some(left) => thread::park_timeout(left),
                _ => thread::park(),
            }
        }
    }
}
