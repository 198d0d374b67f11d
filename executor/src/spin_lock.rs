//! A lock for state that is held for a few nanoseconds.
//!
//! Unlocking is a plain store, so a critical section costs one atomic read-modify-write where
//! `std`'s mutex costs two. Those operations are most of the time that a channel or a run queue takes. The price is
//! that nobody wakes a thread that waits for the lock. It spins, then gives up its core, and at last
//! sleeps in short steps, so a holder that was preempted gets to run whatever its priority.
//!
//! Loom cannot explore two threads that spin at once. It checks this lock alone, and checks its
//! users with its own mutex in the place of this one.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::time::Duration;
use std::{hint, thread};

use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crossbeam_utils::Backoff;

/// How often a thread that finds the lock held spins before it looks again: about half a microsecond.
/// Each look takes the cache line from the holder. Left alone for that long, a sender adds a batch of
/// messages, which halves the cost of a stream between two cores.
const FIRST_WAIT_SPINS: usize = 24;

/// Failed tries after which the holder is taken to be off its core. They last some microseconds.
const TRIES_BEFORE_SLEEP: usize = 64;

/// The step in which a thread sleeps after that. It is about the least that an OS timer gives.
const SLEEP_STEP: Duration = Duration::from_micros(50);

#[cfg(not(tendu_loom))]
pub use self::{SpinGuard as Guard, SpinLock as Lock};
#[cfg(tendu_loom)]
pub use crate::sync::{Mutex as Lock, MutexGuard as Guard};

/// See the [module](self). It is never held across user code.
#[derive(Debug)]
#[repr(C)] // The flag shares a cache line with the value's first fields.
pub struct SpinLock<T> {
    locked: AtomicBool,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, and one guard exists at a time.
unsafe impl<T: Send> Sync for SpinLock<T> {}

// Every user leaves its state whole at each point that can panic.
impl<T> UnwindSafe for SpinLock<T> {}
impl<T> RefUnwindSafe for SpinLock<T> {}

impl<T> SpinLock<T> {
    /// Makes an unlocked lock.
    #[cfg(not(tendu_loom))]
    pub const fn new(value: T) -> Self {
        Self {
            locked: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    /// Makes an unlocked lock. Loom's atomics are not `const`.
    #[cfg(tendu_loom)]
    pub fn new(value: T) -> Self {
        Self {
            locked: AtomicBool::new(false),
            value: UnsafeCell::new(value),
        }
    }

    /// Gives a guard without taking the lock.
    ///
    /// # Safety
    ///
    /// No other guard exists meanwhile, and the last one was dropped before this call.
    #[cfg(not(tendu_loom))]
    #[inline(always)]
    pub(crate) unsafe fn assume_locked(&self) -> SpinGuard<'_, T> {
        SpinGuard(self, PhantomData)
    }

    /// Waits for the lock.
    #[inline(always)]
    pub fn lock(&self) -> SpinGuard<'_, T> {
        if !try_lock(&self.locked) {
            lock_contended(&self.locked);
        }
        SpinGuard(self, PhantomData)
    }
}

#[inline(always)]
fn try_lock(locked: &AtomicBool) -> bool {
    locked
        .compare_exchange(false, true, Acquire, Relaxed)
        .is_ok()
}

#[cold]
fn lock_contended(locked: &AtomicBool) {
    (0..FIRST_WAIT_SPINS).for_each(|_| hint::spin_loop());
    let backoff = Backoff::new();
    let mut tries = 0;
    while locked.load(Relaxed) || !try_lock(locked) {
        #[cfg(tendu_loom)]
        loom::thread::yield_now();
        if tries < TRIES_BEFORE_SLEEP {
            tries += 1;
            backoff.snooze();
        } else {
            thread::sleep(SLEEP_STEP);
        }
    }
}

/// Holds a [`SpinLock`] until it is dropped.
#[derive(Debug)]
pub struct SpinGuard<'a, T>(&'a SpinLock<T>, PhantomData<&'a mut T>);

impl<T> Deref for SpinGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for SpinGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for SpinGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.locked.store(false, Release);
    }
}
