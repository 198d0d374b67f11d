//! Whether and where a seat's holder sleeps, so that waking it costs a system call only if it does.
//!
//! The sleeper moves the state from `AWAKE` to one of the two sleeping states, and only then waits.
//! A waker swaps in `NOTIFIED`. Both steps change one atomic, so one of them comes first. If the
//! waker's does, the sleeper's fails and it does not wait. If the sleeper's does, the waker learns
//! where it sleeps. A poller keeps a wake until a wait takes it. A sleeper on the condition
//! variable reads the state under the lock, which the waker takes before it notifies. A lost wake
//! here is a hang.

use std::time::Duration;

use tendu_executor::sync::atomic::{AtomicU8, Ordering};
use tendu_executor::sync::{Condvar, Mutex};

const AWAKE: u8 = 0;
const NOTIFIED: u8 = 1;
const IN_POLLER: u8 = 2;
const ON_CONDVAR: u8 = 3;

#[derive(Default)]
pub(super) struct Parker {
    state: AtomicU8,
    lock: Mutex<()>,
    condvar: Condvar,
}

impl Parker {
    /// Announces a sleep. Returns false if there is a notification, and the caller must not sleep.
    /// Either way, [`end`](Self::end) follows. Release: a waker must find the poller that was opened.
    pub(super) fn begin(&self, in_poller: bool) -> bool {
        let asleep = if in_poller { IN_POLLER } else { ON_CONDVAR };
        (self.state)
            .compare_exchange(AWAKE, asleep, Ordering::Release, Ordering::Relaxed)
            .is_ok()
    }

    /// The sleep of a shard that has no poller. It may end for no reason.
    pub(super) fn wait(&self, timeout: Option<Duration>) {
        let lock = self.lock.lock();
        if self.state.load(Ordering::Relaxed) == ON_CONDVAR {
            match timeout {
                Some(timeout) => drop(self.condvar.wait_timeout(lock, timeout)),
                None => drop(self.condvar.wait(lock)),
            }
        }
    }

    /// Takes the notification, if there is one. Acquire: the caller goes on to look for the work
    /// that the notifier published.
    pub(super) fn end(&self) -> bool {
        self.state.swap(AWAKE, Ordering::Acquire) == NOTIFIED
    }

    /// A hint, which may be stale at once.
    pub(super) fn is_parked(&self) -> bool {
        matches!(self.state.load(Ordering::Relaxed), IN_POLLER | ON_CONDVAR)
    }

    /// Leaves a notification. Returns true if the caller has to wake the poller.
    pub(super) fn notify(&self) -> bool {
        let before = self.state.swap(NOTIFIED, Ordering::AcqRel);
        if before == ON_CONDVAR {
            drop(self.lock.lock());
            self.condvar.notify_one();
        }
        before == IN_POLLER
    }
}
