//! What a named pool's handles, leases and threads share, and the path of a job through it.
//!
//! **Invariant:** by the time a caller has its result, the job's place is free, it is in the
//! metrics, and a resource that it spoilt has been dropped.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Instant;

use tendu_diagnostics::{PoolMetrics, PoolWatch};
use tendu_executor::Scheduler;
use tendu_executor::thread_pool::{PoolThread, Service, ThreadMain, ThreadPool};
use tendu_sync::oneshot;

use super::admission::{Admission, LeaseReceiver, Request, Ticket};
use super::error::{Cause, PoolError};
use super::job::{self, Job, LeaseMessage, Runnable};
use super::resource::{Factory, Slot};
use crate::context::{self, Context};
use crate::job_queue::{Outcome, copy_of};
use crate::trace;
use crate::tracker::Site;

pub(crate) struct PoolService<R> {
    pub(crate) admission: Admission<R>,
    factory: Factory<R>,
    watch: Arc<PoolWatch>,
    me: Weak<Self>,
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
    pub(crate) fn name(&self) -> &Arc<str> {
        &self.admission.jobs.name
    }

    pub(crate) fn metrics(&self) -> PoolMetrics {
        let mut readings = self.admission.readings();
        readings.resources = self.factory.live.load(Relaxed);
        readings.into()
    }

    fn count(&self, outcome: Outcome) {
        self.admission.jobs.count(outcome);
    }

    fn failure(&self, cause: Cause) -> PoolError {
        self.count(Outcome::Failed);
        PoolError::new(self.name(), cause)
    }

    fn refusal(&self, cause: Cause) -> PoolError {
        let error = PoolError::new(self.name(), cause);
        self.count(Outcome::Refused);
        trace::refusal(self.name(), &error);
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
    let _token = job.take_token();
    context::as_job_of_any(|| job.finish(Some(error)));
}

impl<R: 'static> PoolService<R> {
    pub(crate) fn new(admission: Admission<R>, factory: Factory<R>) -> Arc<Self> {
        Arc::new_cyclic(|me: &Weak<Self>| {
            let (pool, jobs) = (me.clone(), &admission.jobs);
            let metrics = move || Some(pool.upgrade()?.metrics());
            Self {
                watch: PoolWatch::new(jobs.name.clone(), jobs.max_threads, metrics),
                admission,
                factory,
                me: me.clone(),
            }
        })
    }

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
        self.watch.check();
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
        let mut context = Context::new(Some(self.name().clone()));
        let mut slot = Slot::new(&self.factory);
        loop {
            while let Some(mut request) = thread.next(self, || context.exit()) {
                context.run(request.job.take_token(), || {
                    self.serve_request(&mut request, &mut slot, &mut thread);
                });
                if let Some(lease) = request.lease {
                    self.serve_lease(*lease, &mut slot, &mut context);
                }
            }
            // While the thread still counts, so that there are never more resources than threads.
            slot.discard();
            if thread.leave(self) {
                return self.admission.notify_closers();
            }
        }
    }

    /// Runs a job to its end. The request keeps its lease only if that has been granted.
    fn serve_request(&self, request: &mut Request<R>, slot: &mut Slot<R>, thread: &mut PoolThread) {
        self.admission.jobs.count_wait(request.since);
        // A refusal that this thread met on its way here had no runtime to ask again for it.
        if self.admission.jobs.was_refused.load(Relaxed) {
            self.notify();
        }
        let ran = match slot.prepare(request.since, || request.job.is_wanted()) {
            Ok(()) => self.call(&*request.job, slot),
            Err(error) => Err(self.failure(Cause::Resource(error))),
        };
        // A lease that was granted keeps its place, and frees it itself.
        if request.lease.is_none() || !matches!(ran, Ok(true)) {
            self.admission.release(request.lease.take().is_some());
            thread.promise_to_look(self.pool());
        }
        request.job.finish(ran.err());
    }

    fn serve_lease(&self, lease: LeaseReceiver<R>, slot: &mut Slot<R>, context: &mut Context) {
        let (mut messages, site) = lease;
        loop {
            // The wait may be long.
            context.exit();
            match self.watch.while_idle(site, || messages.blocking_recv()) {
                None => return,
                Some(LeaseMessage::Discard(token)) => context.run(token, || slot.discard()),
                Some(LeaseMessage::Run(job)) => context.run(job.take_token(), || {
                    job.finish(self.call(&*job, slot).err());
                }),
            };
        }
    }

    /// Runs a job if it is still wanted, and says whether it was. A panic drops the resource.
    fn call(&self, job: &dyn Runnable<R>, slot: &mut Slot<R>) -> Result<bool, PoolError> {
        let run = || slot.get().is_some_and(|resource| job.run(resource));
        let ran = panic::catch_unwind(AssertUnwindSafe(run));
        self.count(match ran {
            Ok(false) => Outcome::Skipped,
            _ => Outcome::Done,
        });
        ran.map_err(|payload| {
            slot.discard();
            PoolError::new(self.name(), Cause::panic(payload))
        })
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
        if let Some(pool) = self.me.upgrade().filter(|_| stranded.is_empty()) {
            let notify = move || _ = pool.notify();
            (self.admission.jobs).retry_later(&cause, Scheduler::current(), notify);
        }
        for request in stranded {
            self.admission.release(request.lease.is_some());
            reject(&*request.job, self.failure(Cause::Thread(copy_of(&cause))));
        }
        self.admission.notify_closers();
    }
}
