//! The public semaphore: [`raw`]'s counting, with permits that release themselves.

pub(crate) mod raw;

use std::sync::Arc;
use std::{fmt, mem, ptr};

use tendu_executor::park_until;

use self::raw::RawSemaphore;

/// A number of permits that tasks take and give back, to limit how many do something at once.
///
/// Callers are served strictly in order of arrival. One that asks for many permits holds up later
/// ones that ask for few, and so cannot starve. Whatever a task wrote before it released a permit
/// is visible to the tasks that acquire one later.
///
/// ```
/// use std::sync::Arc;
/// use tendu::sync::Semaphore;
///
/// # tendu::block_on(async {
/// let uploads = Arc::new(Semaphore::new(2));
/// for _ in 0..10 {
///     let permit = uploads.clone().acquire_owned().await.unwrap();
///     tendu::spawn(async move {
///         // At most two tasks are here at a time.
///         drop(permit);
///     });
/// }
/// // Both permits are free only when every task has finished.
/// let _all = uploads.acquire_many(2).await.unwrap();
/// # });
/// ```
///
/// # Errors
///
/// Every way to acquire fails once the semaphore is [closed](Self::close). Those named `try_` also
/// fail where the others would wait.
///
/// # Panics
///
/// The `blocking_` methods panic in async code. Asking for more than [`Self::MAX_PERMITS`], which
/// is possible only on a 32-bit target, panics too.
///
/// # Cancel safety
///
/// A wait that is dropped loses its place in the queue, and no permit is lost.
pub struct Semaphore(RawSemaphore);

impl Semaphore {
    /// The most permits that can be free at one time.
    pub const MAX_PERMITS: usize = raw::MAX_PERMITS;

    /// Makes a semaphore with this many free permits.
    ///
    /// # Panics
    ///
    /// If they are more than [`Self::MAX_PERMITS`].
    #[track_caller]
    pub fn new(permits: usize) -> Self {
        Self::const_new(permits)
    }

    const_fn! {
        /// [`new`](Self::new) for a `static`.
        #[track_caller]
        pub fn const_new(permits: usize) -> Self {
            Self(RawSemaphore::new(permits))
        }
    }

    /// How many permits are free. While anybody waits, none is.
    #[inline]
    pub fn available_permits(&self) -> usize {
        self.0.available()
    }

    /// Creates `n` permits, which go to the waiters first.
    ///
    /// # Panics
    ///
    /// If more than [`Self::MAX_PERMITS`] would be free.
    #[track_caller]
    #[inline]
    pub fn add_permits(&self, n: usize) {
        self.0.release(n);
    }

    /// Destroys up to `n` of the free permits, and returns how many it found.
    pub fn forget_permits(&self, n: usize) -> usize {
        self.0.take_up_to(n)
    }

    /// Makes every waiting and later acquisition fail. Permits that are held stay valid.
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether [`close`](Self::close) has been called.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Waits for one permit.
    #[inline]
    pub async fn acquire(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        self.0.acquire(1).await?;
        Ok(SemaphorePermit::new(self, 1))
    }

    /// Waits until it has `n` permits.
    #[inline]
    pub async fn acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, AcquireError> {
        self.0.acquire(n as usize).await?;
        Ok(SemaphorePermit::new(self, n))
    }

    /// Takes a permit if one is free.
    #[inline]
    pub fn try_acquire(&self) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.try_acquire_many(1)
    }

    /// Takes `n` permits if that many are free, and otherwise none.
    #[inline]
    pub fn try_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.0.try_acquire(n as usize)?;
        Ok(SemaphorePermit::new(self, n))
    }

    /// [`acquire`](Self::acquire) for a plain thread.
    #[track_caller]
    pub fn blocking_acquire(&self) -> Result<SemaphorePermit<'_>, AcquireError> {
        self.blocking_acquire_many(1)
    }

    /// [`acquire_many`](Self::acquire_many) for a plain thread.
    #[track_caller]
    pub fn blocking_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, AcquireError> {
        park_until(self.acquire_many(n))
    }

    /// Waits for one permit that can move to another task.
    #[inline]
    pub async fn acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, AcquireError> {
        self.0.acquire(1).await?;
        Ok(OwnedSemaphorePermit::new(self, 1))
    }

    /// Waits until it has `n` permits that can move to another task.
    #[inline]
    pub async fn acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        self.0.acquire(n as usize).await?;
        Ok(OwnedSemaphorePermit::new(self, n))
    }

    /// [`try_acquire`](Self::try_acquire) for a permit that can move to another task.
    #[inline]
    pub fn try_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.try_acquire_many_owned(1)
    }

    /// [`try_acquire_many`](Self::try_acquire_many) for permits that can move to another task.
    #[inline]
    pub fn try_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.0.try_acquire(n as usize)?;
        Ok(OwnedSemaphorePermit::new(self, n))
    }

    /// [`acquire_owned`](Self::acquire_owned) for a plain thread.
    #[track_caller]
    pub fn blocking_acquire_owned(self: Arc<Self>) -> Result<OwnedSemaphorePermit, AcquireError> {
        self.blocking_acquire_many_owned(1)
    }

    /// [`acquire_many_owned`](Self::acquire_many_owned) for a plain thread.
    #[track_caller]
    pub fn blocking_acquire_many_owned(
        self: Arc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        park_until(self.acquire_many_owned(n))
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("permits", &self.available_permits())
            .field("closed", &self.is_closed())
            .finish()
    }
}

/// Permits of a borrowed [`Semaphore`]. Dropping this releases them.
#[derive(Debug)]
#[must_use = "the permits are released when this is dropped"]
#[clippy::has_significant_drop]
pub struct SemaphorePermit<'a> {
    semaphore: &'a Semaphore,
    permits: usize,
}

/// Permits of a [`Semaphore`] in an `Arc`. Dropping this releases them.
#[derive(Debug)]
#[must_use = "the permits are released when this is dropped"]
#[clippy::has_significant_drop]
pub struct OwnedSemaphorePermit {
    semaphore: Arc<Semaphore>,
    permits: usize,
}

macro_rules! permit_methods {
    ($name:ident $(<$life:lifetime>)?, $holder:ty, $shown:ty) => {
        impl $(<$life>)? $name $(<$life>)? {
            #[inline]
            fn new(semaphore: $holder, permits: u32) -> Self {
                let permits = permits as usize;
                Self { semaphore, permits }
            }

            /// Destroys the permits, so that the semaphore has that many fewer for good.
            #[inline]
            pub fn forget(mut self) {
                self.permits = 0;
            }

            /// Takes over the permits of `other`.
            ///
            /// # Panics
            ///
            /// If they are of another semaphore.
            #[track_caller]
            pub fn merge(&mut self, mut other: Self) {
                assert!(
                    ptr::eq::<Semaphore>(&*self.semaphore, &*other.semaphore),
                    "permits of two different semaphores cannot be merged"
                );
                let sum = self.permits.checked_add(mem::take(&mut other.permits));
                self.permits = sum.expect("too many permits were merged to count them");
            }

            /// Moves `n` of the permits to a value of their own, if there are that many.
            pub fn split(&mut self, n: usize) -> Option<Self> {
                self.permits = self.permits.checked_sub(n)?;
                Some(Self {
                    semaphore: Clone::clone(&self.semaphore),
                    permits: n,
                })
            }

            /// The semaphore that the permits came from.
            pub fn semaphore(&self) -> &$shown {
                &self.semaphore
            }

            /// How many permits this holds.
            pub fn num_permits(&self) -> usize {
                self.permits
            }
        }

        impl $(<$life>)? Drop for $name $(<$life>)? {
            #[inline]
            fn drop(&mut self) {
                if self.permits > 0 {
                    self.semaphore.0.release(self.permits);
                }
            }
        }
    };
}

permit_methods!(SemaphorePermit<'a>, &'a Semaphore, Semaphore);
permit_methods!(OwnedSemaphorePermit, Arc<Semaphore>, Arc<Semaphore>);

/// The [`Semaphore`] is closed.
#[derive(Debug)]
pub struct AcquireError(pub(crate) ());

error!(AcquireError: _ => "semaphore closed");

/// Why a [`Semaphore`] gave no permit at once.
#[derive(Debug, PartialEq, Eq)]
pub enum TryAcquireError {
    /// It is closed.
    Closed,
    /// Too few permits are free.
    NoPermits,
}

error!(TryAcquireError:
    Self::Closed => "semaphore closed",
    Self::NoPermits => "no permits available",
);
