//! The handle of a named pool that users hold.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tendu_diagnostics::PoolMetrics;
use tendu_sync::oneshot;

use super::error::PoolError;
use super::job::Job;
use super::lease::Lease;
use super::service::PoolService;

/// A named, bounded pool of threads for blocking calls. Each thread owns one resource `R`, such as
/// a database connection, which it makes, uses and drops itself, so `R` need not be `Send`.
///
/// A pool belongs to no runtime, and works under any executor. A job that is submitted from a Tendu
/// runtime runs inside that runtime, whose shutdown waits for it.
///
/// Clones share the pool. Dropping the last one [closes](Self::close) it.
///
/// ```
/// # use tendu_blocking::Pool;
/// # futures::executor::block_on(async {
/// let logs = Pool::builder()
///     .name("logs")
///     .threads(1)
///     .build_with(|| std::io::Result::Ok(Vec::new()));
///
/// logs.run(|lines| lines.push("started")).await?;
/// assert_eq!(logs.run(|lines| lines.len()).await?, 1);
/// # Ok::<(), tendu_blocking::PoolError>(()) }).unwrap();
/// ```
pub struct Pool<R = ()>(pub(super) Arc<CloseOnDrop<R>>);

/// Threads and leases refer to the service directly, so that only handles keep the pool open.
pub(super) struct CloseOnDrop<R> {
    pub(super) service: Arc<PoolService<R>>,
}

impl<R> Drop for CloseOnDrop<R> {
    fn drop(&mut self) {
        self.service.close();
    }
}

impl<R: 'static> Pool<R> {
    /// Runs `f` on one of the pool's threads, with that thread's resource. If the pool is full it
    /// waits for room, first come, first served. The job is submitted at the first poll.
    ///
    /// If `f` panics, the resource is dropped and the next job gets a new one.
    ///
    /// # Errors
    ///
    /// If the pool is closed before it accepts the job, if the resource or a thread cannot be made,
    /// or if `f` panics.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped before `f` starts, `f` never runs, so a `timeout` sheds load. Once
    /// started, `f` runs to its end and its result is dropped.
    #[track_caller]
    pub fn run<F, T>(&self, f: F) -> impl Future<Output = Result<T, PoolError>> + Send
    where
        F: FnOnce(&mut R) -> T + Send + 'static,
        T: Send + 'static,
    {
        self.0.service.run(f, None, Location::caller())
    }

    /// Queues `f` now, or refuses it now. It never goes ahead of a caller that is waiting for room.
    ///
    /// # Errors
    ///
    /// If the pool [is full](PoolError::is_full) or closed. The job's own errors are those of
    /// [`run`](Self::run).
    #[track_caller]
    pub fn try_run<F, T>(&self, f: F) -> Result<Job<T>, PoolError>
    where
        F: FnOnce(&mut R) -> T + Send + 'static,
        T: Send + 'static,
    {
        let (job, _) = self.0.service.submit(f, None, false, Location::caller())?;
        Ok(job)
    }

    /// Makes sure that one thread has a healthy resource, so that a bad address fails at start-up
    /// and not at the first request. The other threads still start when they are needed.
    ///
    /// # Errors
    ///
    /// If the pool is closed, or the resource or a thread cannot be made.
    ///
    /// # Cancel safety
    ///
    /// An attempt that has begun goes on, and the pool keeps the resource.
    #[track_caller]
    pub fn warm_up(&self) -> impl Future<Output = Result<(), PoolError>> + Send {
        self.run(|_| ())
    }

    /// Keeps one thread and its resource for the caller until the [`Lease`] ends. It waits in the
    /// same queue as [`run`](Self::run).
    ///
    /// While it holds a lease, a task should use only that lease. If it also waits for the pool,
    /// and so do the holders of all the other threads, none of them can go on.
    ///
    /// ```
    /// # use tendu_blocking::Pool;
    /// # futures::executor::block_on(async {
    /// # let db = Pool::builder().build_with(|| std::io::Result::Ok(Vec::new()));
    /// let mut lease = db.lease().await?;
    /// lease.run(|statements| statements.push("BEGIN")).await?;
    /// // Any other await may come between the calls.
    /// lease.run(|statements| statements.push("COMMIT")).await?;
    /// lease.release();
    /// # Ok::<(), tendu_blocking::PoolError>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool is closed before it accepts the request, or the resource or a thread cannot be
    /// made.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future gives up the request and leaves the resource as it was.
    #[track_caller]
    pub fn lease(&self) -> impl Future<Output = Result<Lease<R>, PoolError>> + Send {
        Lease::acquire(&self.0.service, Location::caller())
    }

    /// Closes the pool now, for every clone, without blocking.
    ///
    /// Jobs and leases that it has accepted go on to their end. Callers that are waiting for room,
    /// and later ones, get an error that [`is_closed`](PoolError::is_closed). Then each thread drops
    /// its resource and ends.
    ///
    /// The future need not be awaited. It is ready when all of that has happened, so it waits for
    /// any lease that the caller still holds.
    pub fn close(&self) -> Closed {
        Closed(self.0.service.close())
    }

    /// Whether the pool has been closed. It may still be finishing jobs.
    pub fn is_closed(&self) -> bool {
        self.0.service.admission.is_closed()
    }

    /// The name given to [`Builder::name`](crate::Builder::name).
    pub fn name(&self) -> &str {
        self.0.service.name()
    }

    /// A snapshot of the pool's threads, queue and totals. Taking a lease counts as a job, and so
    /// does each call on it.
    pub fn metrics(&self) -> PoolMetrics {
        self.0.service.metrics()
    }
}

impl<R> Clone for Pool<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<R> fmt::Debug for Pool<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("name", self.0.service.name())
            .finish_non_exhaustive()
    }
}

/// Ready when a closed [`Pool`] has finished its jobs and dropped its resources.
///
/// # Cancel safety
///
/// The pool closes whether this is awaited, dropped or cancelled.
#[derive(Debug)]
pub struct Closed(oneshot::Receiver<()>);

impl Future for Closed {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match self.0.is_terminated() {
            true => Poll::Ready(()),
            false => Pin::new(&mut self.0).poll(cx).map(drop),
        }
    }
}
