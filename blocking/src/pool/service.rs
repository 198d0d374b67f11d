//! What a named pool's handles, leases and threads share, and the path of a job through it.
//!
//! **Invariant:** by the time a caller has its result, the job's place is free, it is in the
//! metrics, and a resource that it spoilt has been dropped.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Weak};
use std::time::Instant;

use tendu_executor::Scheduler;
use tendu_executor::thread_pool::{PoolThread, Service, ThreadMain, ThreadPool};
use tendu_sync::oneshot;

use super::admission::{Admission, LeaseReceiver, Request, Ticket};
use super::error::{Cause, PoolError};
use super::inspect::{IdleLeases, Inspected};
use super::job::{self, Call, Job, LeaseMessage, Runnable, Site};
use super::resource::{Factory, Slot};
use crate::context::{self, Context};
use crate::metrics::{Outcome, PoolMetrics};
use crate::trace;

pub(crate) struct PoolService<R> {
    pub(crate) name: Arc<str>,
    pub(crate) admission: Admission<R>,
    pub(crate) factory: Factory<R>,
    pub(crate) idle_leases: IdleLeases,
    pub(crate) me: Weak<Self>,
}

/// Withdraws a request that still waits for room when its caller goes away.
struct WithdrawOnDrop<'a, R>(&'a PoolService<R>, Option<Ticket>);

impl<R> Drop for WithdrawOnDrop<'_, R> {
    fn drop(&mut self) {
        if let Some(_request) = self.1.and_then(|ticket| self.0.admission.withdraw(ticket)) {
            self.0.count(Outcome::Skipped);
        }
    }
}

impl<R> PoolService<R> {
    fn count(&self, outcome: Outcome) {
        self.admission.jobs.counters.count(outcome);
    }

    fn failure(&self, cause: Cause) -> PoolError {
        self.count(Outcome::Failed);
        PoolError::new(&self.name, cause)
    }

    fn refusal(&self, cause: Cause) -> PoolError {
        let error = PoolError::new(&self.name, cause);
        self.count(Outcome::Refused);
        trace::refusal(&self.name, &error);
        error
    }

    /// Closes the pool. The channel closes when the pool has drained.
    pub(crate) fn close(&self) -> oneshot::Receiver<()> {
        let (closer, drained) = oneshot::channel();
        for request in self.admission.close(closer) {
            reject(&*request.job, self.refusal(Cause::Closed));
        }
        self.admission.notify_closers();
        drained
    }
}

/// Ends, with an error, a job that never reached a thread.
fn reject<R>(job: &dyn Runnable<R>, error: PoolError) {
    let (_token, mut error) = (job.take_token(), Some(error));
    context::as_job_of_any(|| job.complete(&mut |_| error.take().map_or(Ok(()), Err)));
}

impl<R: 'static> PoolService<R> {
    /// Submits a job. If it has to `wait` for room, its ticket comes back with it.
    pub(crate) fn submit<T: Send + 'static>(
        &self,
        f: impl FnOnce(&mut R) -> T + Send + 'static,
        lease: Option<Box<LeaseReceiver<R>>>,
        wait: bool,
        site: Site,
    ) -> Result<(Job<T>, Option<Ticket>), PoolError> {
        let ((job, handle), since) = (job::new(f, site), Instant::now());
        let admitted = self.admission.admit(Request { job, lease, since }, wait);
        let ticket = admitted.map_err(|cause| self.refusal(cause))?;
        if ticket.is_none() {
            self.notify();
        }
        self.idle_leases.watch_for_hang();
        Ok((handle, ticket))
    }

    /// Submits a job, waiting for room if need be, and waits for its result.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        f: impl FnOnce(&mut R) -> T + Send + 'static,
        lease: Option<Box<LeaseReceiver<R>>>,
        site: Site,
    ) -> Result<T, PoolError> {
        let (mut job, ticket) = self.submit(f, lease, true, site)?;
        let mut waiting = WithdrawOnDrop(self, ticket);
        let result = (&mut job).await;
        waiting.1 = None;
        result
    }

    /// The life of one of the pool's threads.
    fn serve(&self, mut thread: PoolThread) {
        let mut context = Context::new(Some(self.name.clone()));
        let mut slot = Slot::new(&self.factory);
        loop {
            while let Some(request) = thread.next(self, || context.exit()) {
                self.serve_request(request, &mut slot, &mut thread, &mut context);
            }
            // While the thread still counts, so that there are never more resources than threads.
            slot.discard();
            if thread.leave(self) {
                return self.admission.notify_closers();
            }
        }
    }

    fn serve_request(
        &self,
        Request { job, lease, since }: Request<R>,
        slot: &mut Slot<'_, R>,
        thread: &mut PoolThread,
        context: &mut Context,
    ) {
        self.admission.jobs.counters.waited(since);
        let ((token, site), mut leased) = (job.take_token(), false);
        context.run(token, site, || {
            // A refusal that this thread met on its way here had no runtime to turn to.
            self.retry_if_refused();
            let mut unprepared = slot.prepare(since, || job.is_wanted()).err();
            job.complete(&mut |call| {
                let grants_lease = lease.is_some() && call.is_some();
                let result = match unprepared.take() {
                    Some(error) => Err(self.failure(Cause::Resource(error))),
                    None => self.call(slot, call),
                };
                // A lease that was granted keeps its place, and frees it itself.
                leased = grants_lease && result.is_ok();
                if !leased {
                    self.admission.release(lease.is_some());
                    thread.promise_to_look(self.pool());
                }
                result
            });
        });
        if let Some(messages) = lease.filter(|_| leased) {
            self.serve_lease(*messages, site, slot, context);
        }
    }

    fn serve_lease(
        &self,
        mut messages: LeaseReceiver<R>,
        taken_at: Site,
        slot: &mut Slot<'_, R>,
        context: &mut Context,
    ) {
        loop {
            // The wait may be long.
            context.exit();
            match self
                .idle_leases
                .while_idle(taken_at, || messages.blocking_recv())
            {
                None => return,
                Some(LeaseMessage::Run(job)) => {
                    let (token, site) = job.take_token();
                    context.run(token, site, || {
                        job.complete(&mut |call| self.call(slot, call))
                    })
                }
                Some(LeaseMessage::Discard(token, site)) => {
                    context.run(token, site, || slot.discard())
                }
            };
        }
    }

    /// Runs a job that is still wanted, and drops the resource if it panics.
    fn call(&self, slot: &mut Slot<'_, R>, call: Call<'_, R>) -> Result<(), PoolError> {
        let Some(call) = call else {
            self.count(Outcome::Skipped);
            return Ok(());
        };
        let resource = slot.get().expect("a wanted job's resource is prepared");
        let result = panic::catch_unwind(AssertUnwindSafe(|| call(resource)));
        self.count(Outcome::Done);
        result.map_err(|payload| {
            slot.discard();
            PoolError::new(&self.name, Cause::panic(payload))
        })
    }

    fn retry_if_refused(&self) {
        (self.admission.jobs).retry_if_refused(|| Scheduler::current().zip(self.me.upgrade()));
    }
}

impl<R> Drop for PoolService<R> {
    fn drop(&mut self) {
        super::inspect::forget_dropped();
    }
}

impl<R> Inspected for PoolService<R> {
    fn name(&self) -> Arc<str> {
        self.name.clone()
    }

    fn metrics(&self) -> PoolMetrics {
        self.admission.metrics()
    }

    fn idle_leases(&self) -> &IdleLeases {
        &self.idle_leases
    }
}

impl<R: 'static> Service for PoolService<R> {
    type Job = Request<R>;

    const FAILS_JOBS: bool = true;

    fn pool(&self) -> &ThreadPool {
        &self.admission.jobs.pool
    }

    fn max_threads(&self) -> usize {
        self.admission.jobs.max_threads
    }

    fn has_job(&self) -> bool {
        !self.admission.jobs.queue.is_empty()
    }

    fn take_job(&self) -> Option<Request<R>> {
        self.admission.jobs.queue.pop()
    }

    fn thread_main(&self) -> ThreadMain {
        let pool = self.me.upgrade().expect("the caller has a reference");
        Box::new(move |thread| pool.serve(thread))
    }

    fn refused(&self, cause: io::Error, stranded: Vec<Request<R>>) {
        (self.admission.jobs).refused(&cause, stranded, |request, cause| {
            self.admission.release(request.lease.is_some());
            reject(&*request.job, self.failure(Cause::Thread(cause)));
        });
        self.retry_if_refused();
        self.admission.notify_closers();
    }
}
