//! Atomics and locks. `--cfg tendu_loom` swaps in loom's, so that the shipped code is the code
//! that the models check.
//!
//! No user code runs under these locks, so poisoning would say nothing, and is left out.

use std::fmt;
use std::sync::{PoisonError, TryLockError};
use std::time::Duration;

#[cfg(tendu_loom)]
use loom::sync as base;
#[cfg(not(tendu_loom))]
use std::sync as base;

#[cfg(tendu_loom)]
pub use loom::thread;
#[cfg(not(tendu_loom))]
pub use std::thread;

pub use base::{MutexGuard, atomic};
pub use std::sync::Arc;

/// A mutex without poisoning.
#[derive(Default)]
pub struct Mutex<T>(base::Mutex<T>);

impl<T> Mutex<T> {
    /// Makes an unlocked mutex.
    pub fn new(value: T) -> Self {
        Self(base::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes the lock unless it is held.
    #[inline]
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

impl<T> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mutex").finish_non_exhaustive()
    }
}

/// A condition variable for [`Mutex`]. Its waits may end for no reason.
#[derive(Debug, Default)]
pub struct Condvar(base::Condvar);

impl Condvar {
    /// Releases the lock until notified.
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        self.0.wait(guard).unwrap_or_else(PoisonError::into_inner)
    }

    /// Releases the lock until notified, for at most `timeout`. Also says whether that ran out.
    pub fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
    ) -> (MutexGuard<'a, T>, bool) {
        let waited = self.0.wait_timeout(guard, timeout);
        let (guard, result) = waited.unwrap_or_else(PoisonError::into_inner);
        (guard, result.timed_out())
    }

    /// Wakes one waiter.
    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    /// Wakes every waiter.
    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}
