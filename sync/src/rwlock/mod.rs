//! A reader-writer lock is a semaphore that is never closed. A reader holds one permit, and a
//! writer all of them.

mod guards;

use std::cell::UnsafeCell;
use std::fmt;
use std::sync::Arc;

use tendu_executor::park_until;

pub use self::guards::{
    OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard,
    RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard,
};
use crate::TryLockError;
use crate::mutex::{debug_lock, try_lock};
use crate::semaphore::raw::RawSemaphore;

/// The most permits that a semaphore has on a 32-bit target.
const MAX_READERS: u32 = u32::MAX >> 3;

/// A lock for many readers or one writer, which may be held across an `.await`.
///
/// Tasks get it strictly in order of arrival, so a reader waits behind a waiting writer, and no
/// writer starves. A task that already reads and asks to read again can therefore wait for ever.
///
/// ```
/// use tendu::sync::RwLock;
///
/// # tendu::block_on(async {
/// let routes = RwLock::new(vec!["/"]);
/// routes.write().await.push("/health");
///
/// let (one, other) = (routes.read().await, routes.read().await);
/// assert_eq!((one.len(), other[1]), (2, "/health"));
/// assert!(routes.try_write().is_err());
/// # });
/// ```
///
/// # Errors
///
/// The `try_` methods fail where the others would wait.
///
/// # Panics
///
/// The `blocking_` methods panic in async code.
///
/// # Cancel safety
///
/// A wait that is dropped loses its place in the queue, and lets in those that it held up.
pub struct RwLock<T: ?Sized> {
    semaphore: RawSemaphore,
    max_readers: u32,
    value: UnsafeCell<T>,
}

// SAFETY: readers on many threads share the value, and a writer on any thread has it alone.
unsafe impl<T: ?Sized + Send + Sync> Sync for RwLock<T> {}

impl<T> RwLock<T> {
    /// Makes an unlocked lock.
    pub fn new(value: T) -> Self {
        Self::const_new(value)
    }

    /// Makes an unlocked lock that admits at most `max_reads` readers at a time.
    ///
    /// # Panics
    ///
    /// If that is zero, or more than `u32::MAX >> 3`.
    #[track_caller]
    pub fn with_max_readers(value: T, max_reads: u32) -> Self {
        Self::const_with_max_readers(value, max_reads)
    }

    const_fn! {
        /// [`new`](Self::new) for a `static`.
        pub fn const_new(value: T) -> Self {
            Self::const_with_max_readers(value, MAX_READERS)
        }
    }

    const_fn! {
        /// [`with_max_readers`](Self::with_max_readers) for a `static`.
        #[track_caller]
        pub fn const_with_max_readers(value: T, max_reads: u32) -> Self {
            assert!(max_reads > 0, "a RwLock may not be created with 0 readers");
            assert!(max_reads <= MAX_READERS, "a RwLock admits at most `u32::MAX >> 3` readers");
            Self {
                semaphore: RawSemaphore::new(max_reads as usize),
                max_readers: max_reads,
                value: UnsafeCell::new(value),
            }
        }
    }

    /// Gives up the lock for its value.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    #[inline]
    fn all_permits(&self) -> usize {
        self.max_readers as usize
    }

    /// Waits until every earlier writer has finished, and shares the value.
    #[inline]
    pub async fn read(&self) -> RwLockReadGuard<'_, T> {
        let _never_closed = self.semaphore.acquire(1).await;
        RwLockReadGuard::new(self)
    }

    /// Waits until every earlier reader and writer has finished, and has the value alone.
    #[inline]
    pub async fn write(&self) -> RwLockWriteGuard<'_, T> {
        let _never_closed = self.semaphore.acquire(self.all_permits()).await;
        RwLockWriteGuard::new(self)
    }

    /// [`read`](Self::read) for a guard that can move to another task.
    #[inline]
    pub async fn read_owned(self: Arc<Self>) -> OwnedRwLockReadGuard<T> {
        let _never_closed = self.semaphore.acquire(1).await;
        OwnedRwLockReadGuard::new(self)
    }

    /// [`write`](Self::write) for a guard that can move to another task.
    #[inline]
    pub async fn write_owned(self: Arc<Self>) -> OwnedRwLockWriteGuard<T> {
        let _never_closed = self.semaphore.acquire(self.all_permits()).await;
        OwnedRwLockWriteGuard::new(self)
    }

    /// Shares the value, unless a writer holds the lock or waits for it.
    #[inline]
    pub fn try_read(&self) -> Result<RwLockReadGuard<'_, T>, TryLockError> {
        try_lock(&self.semaphore, 1).map(|()| RwLockReadGuard::new(self))
    }

    /// Has the value alone, unless anybody holds the lock.
    #[inline]
    pub fn try_write(&self) -> Result<RwLockWriteGuard<'_, T>, TryLockError> {
        try_lock(&self.semaphore, self.all_permits()).map(|()| RwLockWriteGuard::new(self))
    }

    /// [`try_read`](Self::try_read) for a guard that can move to another task.
    pub fn try_read_owned(self: Arc<Self>) -> Result<OwnedRwLockReadGuard<T>, TryLockError> {
        try_lock(&self.semaphore, 1).map(|()| OwnedRwLockReadGuard::new(self))
    }

    /// [`try_write`](Self::try_write) for a guard that can move to another task.
    pub fn try_write_owned(self: Arc<Self>) -> Result<OwnedRwLockWriteGuard<T>, TryLockError> {
        try_lock(&self.semaphore, self.all_permits()).map(|()| OwnedRwLockWriteGuard::new(self))
    }

    /// [`read`](Self::read) for a plain thread.
    #[track_caller]
    pub fn blocking_read(&self) -> RwLockReadGuard<'_, T> {
        park_until(self.read())
    }

    /// [`write`](Self::write) for a plain thread.
    #[track_caller]
    pub fn blocking_write(&self) -> RwLockWriteGuard<'_, T> {
        park_until(self.write())
    }

    /// [`read_owned`](Self::read_owned) for a plain thread.
    #[track_caller]
    pub fn blocking_read_owned(self: Arc<Self>) -> OwnedRwLockReadGuard<T> {
        park_until(self.read_owned())
    }

    /// [`write_owned`](Self::write_owned) for a plain thread.
    #[track_caller]
    pub fn blocking_write_owned(self: Arc<Self>) -> OwnedRwLockWriteGuard<T> {
        park_until(self.write_owned())
    }

    /// The value, which needs no locking while the lock is borrowed mutably.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }
}

impl<T> From<T> for RwLock<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for RwLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_lock(f, "RwLock", self.try_read())
    }
}
