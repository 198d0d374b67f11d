//! Why a job on a named pool gave no result.

use std::any::Any;
use std::error::Error;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, io};

/// Why a job on a [`Pool`](crate::Pool) gave no result.
///
/// Only after [`is_panic`](Self::is_panic) has any of the job run. In every other case it is safe
/// to submit the same work again.
pub struct PoolError {
    pool: Arc<str>,
    /// Boxed, to keep a job's `Result` small.
    cause: Box<Cause>,
}

pub(crate) enum Cause {
    Full,
    Closed,
    LeaseLost,
    Resource(Arc<dyn Error + Send + Sync>),
    Thread(io::Error),
    /// The lock only makes the payload `Sync`.
    Panic(Option<String>, Mutex<Box<dyn Any + Send>>),
}

impl Cause {
    pub(crate) fn panic(payload: Box<dyn Any + Send>) -> Self {
        Self::Panic(panic_message(&*payload), Mutex::new(payload))
    }
}

pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> Option<String> {
    let literal = payload.downcast_ref::<&str>().map(|text| text.to_string());
    literal.or_else(|| payload.downcast_ref::<String>().cloned())
}

impl PoolError {
    pub(crate) fn new(pool: &Arc<str>, cause: Cause) -> Self {
        Self {
            pool: pool.clone(),
            cause: Box::new(cause),
        }
    }

    /// The name of the pool.
    pub fn pool_name(&self) -> &str {
        &self.pool
    }

    /// [`try_run`](crate::Pool::try_run) found every thread and every place in the queue taken.
    pub fn is_full(&self) -> bool {
        matches!(*self.cause, Cause::Full)
    }

    /// The pool was closed before it accepted the job.
    pub fn is_closed(&self) -> bool {
        matches!(*self.cause, Cause::Closed)
    }

    /// An earlier call on the [`Lease`](crate::Lease) was cancelled or panicked, and its resource
    /// is gone.
    pub fn is_lease_lost(&self) -> bool {
        matches!(*self.cause, Cause::LeaseLost)
    }

    /// The factory failed. [`Error::source`] is its error, and can be downcast.
    pub fn is_resource(&self) -> bool {
        matches!(*self.cause, Cause::Resource(_))
    }

    /// The pool had no thread and the OS refused one. [`Error::source`] is the [`io::Error`].
    pub fn is_thread_refused(&self) -> bool {
        matches!(*self.cause, Cause::Thread(_))
    }

    /// The job panicked.
    pub fn is_panic(&self) -> bool {
        matches!(*self.cause, Cause::Panic(..))
    }

    /// What the job panicked with, for [`std::panic::resume_unwind`].
    ///
    /// # Errors
    ///
    /// The error itself, if it is not a panic.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send>, Self> {
        match *self.cause {
            Cause::Panic(_, payload) => {
                Ok(payload.into_inner().unwrap_or_else(PoisonError::into_inner))
            }
            _ => Err(self),
        }
    }

    /// What the job panicked with.
    ///
    /// # Panics
    ///
    /// If the error is not a panic.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send> {
        match self.try_into_panic() {
            Ok(payload) => payload,
            Err(error) => panic!("`into_panic` needs an error that is a panic, but {error}"),
        }
    }
}

impl fmt::Display for PoolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pool = &self.pool;
        match &*self.cause {
            Cause::Full => write!(f, "the pool {pool:?} is full"),
            Cause::Closed => write!(f, "the pool {pool:?} is closed"),
            Cause::LeaseLost => write!(
                f,
                "the lease on the pool {pool:?} ended when an earlier call on it was cancelled or \
                 panicked"
            ),
            Cause::Resource(error) => {
                write!(f, "the pool {pool:?} could not make its resource: {error}")
            }
            Cause::Thread(error) => {
                write!(f, "the pool {pool:?} could not start a thread: {error}")
            }
            Cause::Panic(Some(text), _) => {
                write!(f, "a job in the pool {pool:?} panicked with {text:?}")
            }
            Cause::Panic(None, _) => write!(f, "a job in the pool {pool:?} panicked"),
        }
    }
}

impl fmt::Debug for PoolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PoolError({self})")
    }
}

impl Error for PoolError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &*self.cause {
            Cause::Resource(error) => Some(&**error),
            Cause::Thread(error) => Some(error),
            _ => None,
        }
    }
}

/// Lets `?` work in a function that returns [`io::Result`].
impl From<PoolError> for io::Error {
    fn from(error: PoolError) -> Self {
        let kind = match &*error.cause {
            Cause::Full => io::ErrorKind::ResourceBusy,
            Cause::Thread(error) => error.kind(),
            Cause::Resource(error) => error
                .downcast_ref()
                .map_or(io::ErrorKind::Other, io::Error::kind),
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
