//! A mutex is a semaphore with one permit, which is never closed. Each guard holds that permit.

use std::cell::UnsafeCell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use tendu_executor::park_until;

use crate::semaphore::raw::{Held, RawSemaphore};

/// A lock that a task waits for without blocking its thread, and may hold across an `.await`.
///
/// Tasks get it strictly in order of arrival. A panic releases it and does not poison it. For data
/// that is locked only between awaits, `std::sync::Mutex` is the cheaper choice.
///
/// ```
/// use std::sync::Arc;
/// use tendu::sync::Mutex;
///
/// # tendu::block_on(async {
/// let log = Arc::new(Mutex::new(Vec::new()));
/// let mut first = log.clone().lock_owned().await;
/// tendu::spawn(async move {
///     tendu::task::yield_now().await;
///     first.push("written under the lock");
/// });
/// assert_eq!(log.lock().await.len(), 1);
/// # });
/// ```
///
/// # Cancel safety
///
/// A wait that is dropped loses its place in the queue, and the lock goes to the next task.
pub struct Mutex<T: ?Sized> {
    semaphore: RawSemaphore,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder of the one permit reaches the value.
unsafe impl<T: ?Sized + Send> Sync for Mutex<T> {}

impl<T> Mutex<T> {
    /// Makes an unlocked mutex.
    pub fn new(t: T) -> Self {
        Self::const_new(t)
    }

    const_fn! {
        /// [`new`](Self::new) for a `static`.
        pub fn const_new(t: T) -> Self {
            Self {
                semaphore: RawSemaphore::new(1),
                value: UnsafeCell::new(t),
            }
        }
    }

    /// Gives up the mutex for its value.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock.
    #[inline]
    pub async fn lock(&self) -> MutexGuard<'_, T> {
        let _never_closed = self.semaphore.acquire(1).await;
        MutexGuard(self)
    }

    /// Waits for the lock, and gives a guard that can move to another task.
    #[inline]
    pub async fn lock_owned(self: Arc<Self>) -> OwnedMutexGuard<T> {
        let _never_closed = self.semaphore.acquire(1).await;
        OwnedMutexGuard(self)
    }

    /// Takes the lock now.
    ///
    /// # Errors
    ///
    /// If it is held.
    #[inline]
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, TryLockError> {
        try_lock(&self.semaphore, 1).map(|()| MutexGuard(self))
    }

    /// [`try_lock`](Self::try_lock) for a guard that can move to another task.
    ///
    /// # Errors
    ///
    /// If the lock is held.
    #[inline]
    pub fn try_lock_owned(self: Arc<Self>) -> Result<OwnedMutexGuard<T>, TryLockError> {
        try_lock(&self.semaphore, 1).map(|()| OwnedMutexGuard(self))
    }

    /// [`lock`](Self::lock) for a plain thread.
    ///
    /// # Panics
    ///
    /// In async code.
    #[track_caller]
    pub fn blocking_lock(&self) -> MutexGuard<'_, T> {
        park_until(self.lock())
    }

    /// [`lock_owned`](Self::lock_owned) for a plain thread.
    ///
    /// # Panics
    ///
    /// In async code.
    #[track_caller]
    pub fn blocking_lock_owned(self: Arc<Self>) -> OwnedMutexGuard<T> {
        park_until(self.lock_owned())
    }

    /// The value, which needs no locking while the mutex is borrowed mutably.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_lock(f, "Mutex", self.try_lock())
    }
}

pub(crate) fn debug_lock(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    guard: Result<impl fmt::Debug, TryLockError>,
) -> fmt::Result {
    let mut lock = f.debug_struct(name);
    match guard {
        Ok(guard) => lock.field("data", &guard).finish(),
        Err(_) => lock.field("data", &format_args!("<locked>")).finish(),
    }
}

/// A [`Mutex`] or an [`RwLock`](crate::RwLock) could not be had without waiting.
#[derive(Debug)]
pub struct TryLockError(());

error!(TryLockError: _ => "operation would block");

#[inline]
pub(crate) fn try_lock(semaphore: &RawSemaphore, permits: usize) -> Result<(), TryLockError> {
    semaphore.try_acquire(permits).map_err(|_| TryLockError(()))
}

/// Holds a borrowed [`Mutex`] until it is dropped.
#[must_use = "the lock is released when the guard is dropped"]
#[clippy::has_significant_drop]
pub struct MutexGuard<'a, T: ?Sized>(&'a Mutex<T>);

/// Holds a [`Mutex`] in an `Arc` until it is dropped.
#[clippy::has_significant_drop]
pub struct OwnedMutexGuard<T: ?Sized>(Arc<Mutex<T>>);

/// A [`MutexGuard`] that shows only a part of the value.
#[must_use = "the lock is released when the guard is dropped"]
#[clippy::has_significant_drop]
pub struct MappedMutexGuard<'a, T: ?Sized> {
    held: Held<'a>,
    part: *mut T,
    borrow: PhantomData<&'a mut T>,
}

/// An [`OwnedMutexGuard`] that shows only a part of the value.
#[clippy::has_significant_drop]
pub struct OwnedMappedMutexGuard<T: ?Sized, U: ?Sized = T> {
    held: OwnedMutexGuard<T>,
    part: *mut U,
}

guard!(mut MutexGuard<'_, T> => T, |this| this.0.value.get());
guard!(mut OwnedMutexGuard<T> => T, |this| this.0.value.get());
guard!(mut MappedMutexGuard<'_, T> => T, |this| this.part);
guard!(mut OwnedMappedMutexGuard<T, U> => U, |this| this.part);

// SAFETY: a shared guard gives `&T`, and the mutex.
unsafe impl<T: ?Sized + Send + Sync> Sync for MutexGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync> Sync for OwnedMutexGuard<T> {}
// SAFETY: it is a `&mut T`.
unsafe impl<T: ?Sized + Send> Send for MappedMutexGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Sync> Sync for MappedMutexGuard<'_, T> {}
// SAFETY: it is a `&mut U`, and may be the last owner of the `T`.
unsafe impl<T: ?Sized + Send, U: ?Sized + Send> Send for OwnedMappedMutexGuard<T, U> {}
// SAFETY: a shared guard gives `&U`.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Sync for OwnedMappedMutexGuard<T, U> {}

impl<T: ?Sized> Drop for MutexGuard<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.semaphore.release(1);
    }
}

impl<T: ?Sized> Drop for OwnedMutexGuard<T> {
    #[inline]
    fn drop(&mut self) {
        self.0.semaphore.release(1);
    }
}

impl<'a, T: ?Sized> MutexGuard<'a, T> {
    map_methods!(<V, F> [mut] T => MappedMutexGuard<'a, V>);

    /// The mutex that this guard holds.
    pub fn mutex(this: &Self) -> &'a Mutex<T> {
        this.0
    }

    fn narrow<V: ?Sized>(self, part: *mut V) -> MappedMutexGuard<'a, V> {
        let (semaphore, permits, borrow) = (&self.0.semaphore, 1, PhantomData);
        std::mem::forget(self);
        let held = Held { semaphore, permits };
        MappedMutexGuard { held, part, borrow }
    }
}

impl<T: ?Sized> OwnedMutexGuard<T> {
    map_methods!(<V, F> [mut] T => OwnedMappedMutexGuard<T, V>);

    /// The mutex that this guard holds.
    pub fn mutex(this: &Self) -> &Arc<Mutex<T>> {
        &this.0
    }

    fn narrow<V: ?Sized>(self, part: *mut V) -> OwnedMappedMutexGuard<T, V> {
        OwnedMappedMutexGuard { held: self, part }
    }
}

impl<'a, T: ?Sized> MappedMutexGuard<'a, T> {
    map_methods!(<V, F> [mut] T => MappedMutexGuard<'a, V>);

    fn narrow<V: ?Sized>(self, part: *mut V) -> MappedMutexGuard<'a, V> {
        let (held, borrow) = (self.held, PhantomData);
        MappedMutexGuard { held, part, borrow }
    }
}

impl<T: ?Sized, U: ?Sized> OwnedMappedMutexGuard<T, U> {
    map_methods!(<V, F> [mut] U => OwnedMappedMutexGuard<T, V>);

    fn narrow<V: ?Sized>(self, part: *mut V) -> OwnedMappedMutexGuard<T, V> {
        self.held.narrow(part)
    }
}
