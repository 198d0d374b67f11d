//! The guards of an [`RwLock`]. Each is some permits and a pointer into the value.
//!
//! Each `new` is for permits that the caller has just acquired.

use std::marker::PhantomData;
use std::mem;
use std::ptr::NonNull;
use std::sync::Arc;

use super::RwLock;
use crate::semaphore::raw::Held;

/// [`Held`] for a lock in an `Arc`.
struct OwnedHeld<T: ?Sized> {
    lock: Arc<RwLock<T>>,
    permits: usize,
}

impl<T: ?Sized> Drop for OwnedHeld<T> {
    #[inline]
    fn drop(&mut self) {
        self.lock.semaphore.release(self.permits);
    }
}

/// Shares a borrowed [`RwLock`]'s value, or a part of it, until it is dropped.
#[must_use = "the lock is released when the guard is dropped"]
#[clippy::has_significant_drop]
pub struct RwLockReadGuard<'a, T: ?Sized> {
    held: Held<'a>,
    part: *const T,
    borrow: PhantomData<&'a T>,
}

/// Has a borrowed [`RwLock`]'s value alone until it is dropped.
#[must_use = "the lock is released when the guard is dropped"]
#[clippy::has_significant_drop]
pub struct RwLockWriteGuard<'a, T: ?Sized>(RwLockMappedWriteGuard<'a, T>);

/// An [`RwLockWriteGuard`] that shows only a part of the value.
///
/// It cannot be downgraded, since the part came from a mutable borrow of the whole.
#[clippy::has_significant_drop]
pub struct RwLockMappedWriteGuard<'a, T: ?Sized> {
    held: Held<'a>,
    part: *mut T,
    borrow: PhantomData<&'a mut T>,
}

/// Shares the value of an [`RwLock`] in an `Arc`, or a part of it, until it is dropped.
#[clippy::has_significant_drop]
pub struct OwnedRwLockReadGuard<T: ?Sized, U: ?Sized = T> {
    held: OwnedHeld<T>,
    part: *const U,
}

/// Has the value of an [`RwLock`] in an `Arc` alone until it is dropped.
#[clippy::has_significant_drop]
pub struct OwnedRwLockWriteGuard<T: ?Sized>(OwnedHeld<T>);

/// An [`OwnedRwLockWriteGuard`] that shows only a part of the value.
#[clippy::has_significant_drop]
pub struct OwnedRwLockMappedWriteGuard<T: ?Sized, U: ?Sized = T> {
    held: OwnedHeld<T>,
    part: *mut U,
}

guard!(RwLockReadGuard<'_, T> => T, |this| this.part);
guard!(mut RwLockWriteGuard<'_, T> => T, |this| this.0.part);
guard!(mut RwLockMappedWriteGuard<'_, T> => T, |this| this.part);
guard!(OwnedRwLockReadGuard<T, U> => U, |this| this.part);
guard!(mut OwnedRwLockWriteGuard<T> => T, |this| this.0.lock.value.get());
guard!(mut OwnedRwLockMappedWriteGuard<T, U> => U, |this| this.part);

// SAFETY: it is a `&T`.
unsafe impl<T: ?Sized + Sync> Send for RwLockReadGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLockReadGuard<'_, T> {}
// SAFETY: it is a `&mut T`, which a downgrade may share with other threads.
unsafe impl<T: ?Sized + Send + Sync> Send for RwLockMappedWriteGuard<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLockMappedWriteGuard<'_, T> {}
// SAFETY: it is a `&U` and an `Arc` of the lock.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Sync> Send for OwnedRwLockReadGuard<T, U> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Send + Sync, U: ?Sized + Send + Sync> Sync for OwnedRwLockReadGuard<T, U> {}
// SAFETY: it is a `&mut U` and an `Arc` of the lock.
unsafe impl<T, U> Send for OwnedRwLockMappedWriteGuard<T, U>
where
    T: ?Sized + Send + Sync,
    U: ?Sized + Send + Sync,
{
}
// SAFETY: as above.
unsafe impl<T, U> Sync for OwnedRwLockMappedWriteGuard<T, U>
where
    T: ?Sized + Send + Sync,
    U: ?Sized + Send + Sync,
{
}

/// Writes the methods that turn a write guard into a read guard, from its method `share`.
macro_rules! downgrade_methods {
    ($whole:ty, $part:ty) => {
        /// Becomes a reader, and lets in the readers that wait next. No writer gets in between.
        pub fn downgrade(self) -> $whole {
            Self::downgrade_map(self, |value| value)
        }

        /// [`downgrade`](Self::downgrade) to the part of the value that `f` picks. `f` runs while
        /// the guard still has the value alone.
        pub fn downgrade_map<F, V: ?Sized>(this: Self, f: F) -> $part
        where
            F: FnOnce(&T) -> &V,
        {
            let part = NonNull::from(f(&this));
            this.share(part.as_ptr())
        }

        /// [`downgrade_map`](Self::downgrade_map) for a part that may be missing.
        ///
        /// # Errors
        ///
        /// Gives the write guard back if `f` returns `None`.
        pub fn try_downgrade_map<F, V: ?Sized>(this: Self, f: F) -> Result<$part, Self>
        where
            F: FnOnce(&T) -> Option<&V>,
        {
            match f(&this).map(NonNull::from) {
                Some(part) => Ok(this.share(part.as_ptr())),
                None => Err(this),
            }
        }
    };
}

impl<'a, T: ?Sized> RwLockReadGuard<'a, T> {
    map_methods!(<F, V> [] T => RwLockReadGuard<'a, V>);

    #[inline]
    pub(super) fn new(lock: &'a RwLock<T>) -> Self {
        let (semaphore, part, borrow) = (&lock.semaphore, lock.value.get(), PhantomData);
        let permits = 1;
        let held = Held { semaphore, permits };
        Self { held, part, borrow }
    }

    fn narrow<V: ?Sized>(self, part: *const V) -> RwLockReadGuard<'a, V> {
        let (held, borrow) = (self.held, PhantomData);
        RwLockReadGuard { held, part, borrow }
    }
}

impl<'a, T: ?Sized> RwLockWriteGuard<'a, T> {
    map_methods!(<F, V> [mut] T => RwLockMappedWriteGuard<'a, V>);
    downgrade_methods!(RwLockReadGuard<'a, T>, RwLockReadGuard<'a, V>);

    /// [`map`](Self::map) to the whole value.
    pub fn into_mapped(this: Self) -> RwLockMappedWriteGuard<'a, T> {
        this.0
    }

    #[inline]
    pub(super) fn new(lock: &'a RwLock<T>) -> Self {
        let (semaphore, part, borrow) = (&lock.semaphore, lock.value.get(), PhantomData);
        let permits = lock.all_permits();
        let held = Held { semaphore, permits };
        Self(RwLockMappedWriteGuard { held, part, borrow })
    }

    fn narrow<V: ?Sized>(self, part: *mut V) -> RwLockMappedWriteGuard<'a, V> {
        self.0.narrow(part)
    }

    fn share<V: ?Sized>(self, part: *const V) -> RwLockReadGuard<'a, V> {
        let (mut held, borrow) = (self.0.held, PhantomData);
        let others = mem::replace(&mut held.permits, 1) - 1;
        held.semaphore.release(others);
        RwLockReadGuard { held, part, borrow }
    }
}

impl<'a, T: ?Sized> RwLockMappedWriteGuard<'a, T> {
    map_methods!(<F, V> [mut] T => RwLockMappedWriteGuard<'a, V>);

    fn narrow<V: ?Sized>(self, part: *mut V) -> RwLockMappedWriteGuard<'a, V> {
        let (held, borrow) = (self.held, PhantomData);
        RwLockMappedWriteGuard { held, part, borrow }
    }
}

impl<T: ?Sized> OwnedRwLockReadGuard<T> {
    #[inline]
    pub(super) fn new(lock: Arc<RwLock<T>>) -> Self {
        let part = lock.value.get();
        let held = OwnedHeld { lock, permits: 1 };
        Self { held, part }
    }
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockReadGuard<T, U> {
    map_methods!(<F, V> [] U => OwnedRwLockReadGuard<T, V>);

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.held.lock
    }

    fn narrow<V: ?Sized>(self, part: *const V) -> OwnedRwLockReadGuard<T, V> {
        let held = self.held;
        OwnedRwLockReadGuard { held, part }
    }
}

impl<T: ?Sized> OwnedRwLockWriteGuard<T> {
    map_methods!(<F, V> [mut] T => OwnedRwLockMappedWriteGuard<T, V>);
    downgrade_methods!(OwnedRwLockReadGuard<T>, OwnedRwLockReadGuard<T, V>);

    /// [`map`](Self::map) to the whole value.
    pub fn into_mapped(this: Self) -> OwnedRwLockMappedWriteGuard<T> {
        Self::map(this, |value| value)
    }

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.0.lock
    }

    #[inline]
    pub(super) fn new(lock: Arc<RwLock<T>>) -> Self {
        let permits = lock.all_permits();
        Self(OwnedHeld { lock, permits })
    }

    fn narrow<V: ?Sized>(self, part: *mut V) -> OwnedRwLockMappedWriteGuard<T, V> {
        OwnedRwLockMappedWriteGuard { held: self.0, part }
    }

    fn share<V: ?Sized>(self, part: *const V) -> OwnedRwLockReadGuard<T, V> {
        let mut held = self.0;
        let others = mem::replace(&mut held.permits, 1) - 1;
        held.lock.semaphore.release(others);
        OwnedRwLockReadGuard { held, part }
    }
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockMappedWriteGuard<T, U> {
    map_methods!(<F, V> [mut] U => OwnedRwLockMappedWriteGuard<T, V>);

    /// The lock that this guard holds.
    pub fn rwlock(this: &Self) -> &Arc<RwLock<T>> {
        &this.held.lock
    }

    fn narrow<V: ?Sized>(self, part: *mut V) -> OwnedRwLockMappedWriteGuard<T, V> {
        let held = self.held;
        OwnedRwLockMappedWriteGuard { held, part }
    }
}
