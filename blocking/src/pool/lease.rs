//! Leases: one thread of a named pool, and its resource, kept for one caller.
//!
//! A request for a lease queues like any job, and its result is a [`LeasedThread`]. The thread then
//! serves that one's channel alone until it is dropped. It is out of the [`Lease`] while a call is
//! in flight, and goes back only if the call returns, so every other way out drops it.
//!
//! **Invariant:** another job gets a leased resource only if the lease was released after every call
//! on it had returned to its caller, or if nobody ever saw the lease.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use tendu_executor::thread_pool::Service;
use tendu_sync::mpsc;

use super::error::{Cause, PoolError};
use super::job::{self, LeaseMessage};
use super::service::PoolService;
use crate::tracker::{JobToken, Site};

/// A thread of the pool, and the place that goes with it.
struct LeasedThread<R: 'static> {
    pool: Arc<PoolService<R>>,
    messages: mpsc::UnboundedSender<LeaseMessage<R>>,
    keep_resource: bool,
    site: Site,
}

impl<R> LeasedThread<R> {
    fn send(&self, message: LeaseMessage<R>) {
        let sent = self.messages.send(message);
        sent.expect("a leased thread listens until the channel closes");
    }
}

impl<R> Drop for LeasedThread<R> {
    fn drop(&mut self) {
        // Before the thread is let go, so that it finds a closed pool drained when it leaves.
        self.pool.admission.release(true);
        if !self.keep_resource {
            let mut token = JobToken::current(self.site);
            token.iter_mut().for_each(|token| token.set(true, true));
            self.send(LeaseMessage::Discard(token));
        }
        self.pool.notify();
    }
}

/// One resource of a [`Pool`](crate::Pool), kept across several awaits. See
/// [`Pool::lease`](crate::Pool::lease).
///
/// End it with [`release`](Self::release). If it is dropped instead, by an early return, a panic, a
/// timeout or an abort, the pool drops the resource and makes a new one when it is needed. Nobody
/// inherits an open transaction.
#[must_use = "a lease that is dropped without `release` has its resource rebuilt"]
pub struct Lease<R: 'static> {
    pool: Arc<str>,
    thread: Option<LeasedThread<R>>,
}

impl<R> Lease<R> {
    pub(crate) async fn acquire(pool: &Arc<PoolService<R>>, site: Site) -> Result<Self, PoolError> {
        let (messages, receiver) = mpsc::unbounded_channel();
        let owner = pool.clone();
        let grant = move |_: &mut R| LeasedThread {
            pool: owner,
            messages,
            keep_resource: true,
            site,
        };
        let mut thread = pool
            .run(grant, Some(Box::new((receiver, site))), site)
            .await?;
        thread.keep_resource = false;
        Ok(Self {
            pool: pool.name().clone(),
            thread: Some(thread),
        })
    }

    /// Runs `f` on the leased resource. It never waits for room, and it works on a pool that has
    /// been closed since.
    ///
    /// # Errors
    ///
    /// If `f` panics, and for every call after one that panicked or was cancelled. Such a call is
    /// not given a fresh resource, because it would run outside the transaction.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future, polled or not, ends the lease: nobody knows whether `f` ran, and it may
    /// have been the commit. The resource is dropped, after `f` if that has started.
    #[track_caller]
    pub fn run<F, T>(&mut self, f: F) -> impl Future<Output = Result<T, PoolError>> + Send
    where
        F: FnOnce(&mut R) -> T + Send + 'static,
        T: Send + 'static,
    {
        let site = Location::caller();
        let thread = self.thread.take();
        async move {
            let thread = thread.ok_or_else(|| PoolError::new(&self.pool, Cause::LeaseLost))?;
            let (runnable, job) = job::new(f, site);
            runnable.track(true);
            thread.send(LeaseMessage::Run(runnable));
            let output = job.await?;
            self.thread = Some(thread);
            Ok(output)
        }
    }

    /// Gives the resource back for other jobs to use as it is, so commit or roll back first.
    ///
    /// After a call that panicked or was cancelled, the resource is already gone and this does
    /// nothing.
    pub fn release(mut self) {
        if let Some(thread) = &mut self.thread {
            thread.keep_resource = true;
        }
    }
}

impl<R> fmt::Debug for Lease<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("pool", &self.pool)
            .field("lost", &self.thread.is_none())
            .finish()
    }
}
