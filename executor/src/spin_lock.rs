//! The lock of a seat's queue.
//!
//! A worker takes it for every push and every pop, and others seldom do. Unlocking is a plain
//! store, so it costs half of what a `Mutex` does. The price is that a waiter cannot be woken: it
//! spins, then yields, then naps. So it is held only to move tasks, and never across user code.

#[cfg(tendu_loom)]
pub(crate) use model::SpinLock;
#[cfg(not(tendu_loom))]
pub(crate) use spinning::SpinLock;

#[cfg(tendu_loom)]
mod model {
    use crate::sync::{Mutex, MutexGuard};

    pub(crate) struct SpinLock<T>(Mutex<T>, bool);

    impl<T> SpinLock<T> {
        pub(crate) unsafe fn new(value: T, is_shared: bool) -> Self {
            Self(Mutex::new(value), is_shared)
        }

        pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
            match self.1 {
                true => self.0.lock(),
                false => self.0.try_lock().expect("one thread at a time uses it"),
            }
        }
    }
}

#[cfg(not(tendu_loom))]
mod spinning {
    use std::cell::UnsafeCell;
    use std::marker::PhantomData;
    use std::ops::{Deref, DerefMut};
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
    use std::time::Duration;

    pub(crate) struct SpinLock<T> {
        is_shared: bool,
        locked: AtomicBool,
        value: UnsafeCell<T>,
    }

    // SAFETY: only the one thread that has a guard reaches the value.
    unsafe impl<T: Send> Sync for SpinLock<T> {}

    /// The marker makes it `Sync` only if `T` is.
    pub(crate) struct Guard<'a, T>(&'a SpinLock<T>, PhantomData<&'a mut T>);

    impl<T> SpinLock<T> {
        /// # Safety
        ///
        /// Without `is_shared` the lock excludes nobody: the caller has to see to it that each use
        /// happens after the one before has ended.
        pub(crate) unsafe fn new(value: T, is_shared: bool) -> Self {
            Self {
                is_shared,
                locked: AtomicBool::new(false),
                value: UnsafeCell::new(value),
            }
        }

        #[inline(always)]
        pub(crate) fn lock(&self) -> Guard<'_, T> {
            if self.is_shared && self.locked.swap(true, Acquire) {
                self.wait_for_lock();
            }
            Guard(self, PhantomData)
        }

        #[cold]
        fn wait_for_lock(&self) {
            let backoff = crossbeam_utils::Backoff::new();
            while self.locked.load(Relaxed) || self.locked.swap(true, Acquire) {
                if backoff.is_completed() {
                    // A yield does not let a holder of lower priority run.
                    std::thread::sleep(Duration::from_micros(1));
                } else {
                    backoff.snooze();
                }
            }
        }
    }

    impl<T> Deref for Guard<'_, T> {
        type Target = T;

        #[inline(always)]
        fn deref(&self) -> &T {
            // SAFETY: the guard holds the lock.
            unsafe { &*self.0.value.get() }
        }
    }

    impl<T> DerefMut for Guard<'_, T> {
        #[inline(always)]
        fn deref_mut(&mut self) -> &mut T {
            // SAFETY: the guard holds the lock.
            unsafe { &mut *self.0.value.get() }
        }
    }

    impl<T> Drop for Guard<'_, T> {
        #[inline(always)]
        fn drop(&mut self) {
            self.0.locked.store(false, Release);
        }
    }
}
