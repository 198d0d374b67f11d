//! Whether a seat's holder is asleep, so that waking it costs a system call only when it is.
//!
//! The sleeper moves the state from `AWAKE` to `PARKED`, and only then waits in the poller. A waker
//! swaps in `NOTIFIED`. Both steps change one atomic, so one of them comes first. If the waker's
//! does, the sleeper's fails and it does not wait. If the sleeper's does, the waker reads `PARKED`
//! and rings the poller, which keeps the ring until a wait takes it. A lost wake here is a hang.

use tendu_executor::sync::atomic::{AtomicU8, Ordering};

const AWAKE: u8 = 0;
const PARKED: u8 = 1;
const NOTIFIED: u8 = 2;

pub(crate) struct Parker(AtomicU8);

impl Parker {
    pub(crate) fn new() -> Parker {
        Parker(AtomicU8::new(AWAKE))
    }

    /// Announces a sleep. Returns false if there is a notification, and the caller must not sleep.
    /// Either way, [`end`](Self::end) follows.
    #[inline]
    pub(crate) fn begin(&self) -> bool {
        self.0
            .compare_exchange(AWAKE, PARKED, Ordering::Relaxed, Ordering::Relaxed)
            .is_ok()
    }

    /// Takes the notification, if there is one. Acquire: the caller goes on to look for the work
    /// that the notifier published.
    #[inline]
    pub(crate) fn end(&self) -> bool {
        self.0.swap(AWAKE, Ordering::Acquire) == NOTIFIED
    }

    /// A hint, which may be stale at once.
    pub(crate) fn is_parked(&self) -> bool {
        self.0.load(Ordering::Relaxed) == PARKED
    }

    /// Leaves a notification. Returns true if the caller has to ring the poller.
    #[inline]
    pub(crate) fn notify(&self) -> bool {
        self.0.swap(NOTIFIED, Ordering::Release) == PARKED
    }
}
