//! Leases: one thread of a named pool, and its resource, kept for one caller.
//!
//! A request for a lease queues like any job, and its result is a [`Hold`]. The thread then serves
//! that hold's channel alone until the hold is dropped. The hold is out of the [`Lease`] while a call
//! is in flight, and goes back only if the call returns, so every other way out drops it.
//!
//! **Invariant:** another job gets a leased resource only if the lease was released after every call
//! on it had returned to its caller, or if nobody ever saw the lease.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use tendu_executor::Spinner;
use tendu_executor::thread_pool::Service;

use super::call::{self, Site, Work};
use super::error::{Cause, PoolError};
use super::resource::Slot;
use super::shared::Shared;
use crate::context::Context;
use crate::tracker::JobToken;

pub(crate) type Inbox<R> = Receiver<Message<R>>;

pub(crate) enum Message<R> {
    Run(Arc<dyn Work<R>>),
    Keep,
    /// Dropping a resource, which may roll a transaction back, is a job that shutdown waits for.
    Discard(Option<JobToken>, Site),
}

/// The pool thread's side of a lease.
pub(crate) fn serve<R>(
    pool: &Shared<R>,
    inbox: &Inbox<R>,
    slot: &mut Slot<'_, R>,
    context: &mut Context,
) {
    let mut spinner = Spinner::default();
    loop {
        let mut message = None;
        let mut ready = || {
            message = message.take().or_else(|| inbox.try_recv().ok());
            message.is_some()
        };
        if !ready() {
            spinner.spin(ready);
        }
        if message.is_none() {
            context.exit();
            message = inbox.recv().ok();
        }
        match message.expect("a hold sends its end before it disconnects") {
            Message::Run(work) => {
                let (token, site) = work.claim();
                context.run(token, site, || {
                    pool.run_on(slot, &*work);
                    work.deliver();
                });
            }
            Message::Keep => return,
            Message::Discard(token, site) => {
                context.run(token, site, || slot.discard());
                return;
            }
        }
    }
}

/// A thread of the pool, and the place that goes with it.
struct Hold<R: 'static> {
    pool: Arc<Shared<R>>,
    outbox: Sender<Message<R>>,
    keep_resource: bool,
    site: Site,
}

impl<R> Hold<R> {
    fn send(&self, message: Message<R>) {
        if self.outbox.send(message).is_err() {
            unreachable!("a leased thread listens until its hold is dropped");
        }
    }
}

impl<R> Drop for Hold<R> {
    fn drop(&mut self) {
        // Before the thread is let go, so that it finds a closed pool drained when it leaves.
        self.pool.gate.finish(true);
        self.send(if self.keep_resource {
            Message::Keep
        } else {
            let mut token = JobToken::current();
            token.iter_mut().for_each(|token| token.set(true, true));
            Message::Discard(token, self.site)
        });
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
    hold: Option<Hold<R>>,
}

impl<R> Lease<R> {
    pub(crate) async fn acquire(pool: &Arc<Shared<R>>, site: Site) -> Result<Self, PoolError> {
        let (outbox, inbox) = mpsc::channel();
        let owner = pool.clone();
        let grant = move |_: &mut R| Hold {
            pool: owner,
            outbox,
            keep_resource: true,
            site,
        };
        let mut hold = pool.run(grant, Some(Box::new(inbox)), site).await?;
        hold.keep_resource = false;
        Ok(Self {
            pool: pool.name.clone(),
            hold: Some(hold),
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
        let hold = self.hold.take();
        async move {
            let hold = hold.ok_or_else(|| PoolError::new(&self.pool, Cause::LeaseLost))?;
            let (work, job) = call::pair(f, site);
            work.stand(true, true);
            hold.send(Message::Run(work));
            let output = job.await?;
            self.hold = Some(hold);
            Ok(output)
        }
    }

    /// Gives the resource back for other jobs to use as it is, so commit or roll back first.
    ///
    /// After a call that panicked or was cancelled, the resource is already gone and this does
    /// nothing.
    pub fn release(mut self) {
        if let Some(hold) = &mut self.hold {
            hold.keep_resource = true;
        }
    }
}

impl<R> fmt::Debug for Lease<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("pool", &self.pool)
            .field("lost", &self.hold.is_none())
            .finish()
    }
}
