//! What a named pool's handles, leases and threads share, and the path of a job through it.
//!
//! **Invariant:** by the time a caller has its result, the job's place is free, it is in the
//! metrics, and a resource that it spoilt has been dropped.

use std::io;
use std::panic::Location;
use std::sync::{Arc, Weak};
use std::time::Instant;

use tendu_executor::Scheduler;
use tendu_executor::thread_pool::{PoolThread, Service, ThreadMain, ThreadPool};

use super::call::{self, Job, Ran, Site, Work};
use super::error::{Cause, PoolError};
use super::gate::{Admission, Entry, Gate, Turn};
use super::lease::{self, Inbox};
use super::resource::{Factory, Slot};
use crate::context::{self, Context};
use crate::metrics::Outcome;
use crate::trace;

pub(crate) struct Shared<R> {
    pub(crate) name: Arc<str>,
    pub(crate) gate: Gate<R>,
    pub(crate) factory: Factory<R>,
    pub(crate) me: Weak<Self>,
}

/// A caller's place in the waiting line, which it gives up if it goes away.
struct InLine<'a, R>(&'a Shared<R>, Option<Turn>);

impl<R> Drop for InLine<'_, R> {
    fn drop(&mut self) {
        if let Some(_entry) = self.1.and_then(|turn| self.0.gate.withdraw(turn)) {
            self.0.count(Outcome::Skipped);
        }
    }
}

impl<R> Shared<R> {
    pub(crate) fn error(&self, cause: Cause) -> PoolError {
        PoolError::new(&self.name, cause)
    }

    pub(crate) fn count(&self, outcome: Outcome) {
        self.gate.jobs.counters.count(outcome);
    }

    fn refusal(&self, cause: Cause) -> PoolError {
        let error = self.error(cause);
        self.count(Outcome::Refused);
        trace::refusal(&self.name, &error);
        error
    }

    /// Runs a job if it is still wanted, and drops the resource if the job panics.
    pub(crate) fn run_on(&self, slot: &mut Slot<'_, R>, work: &dyn Work<R>) -> Ran {
        let ran = slot
            .get()
            .map_or(Ran::Skipped, |resource| work.run(resource, &self.name));
        if ran == Ran::Panicked {
            slot.discard();
        }
        self.count(match ran {
            Ran::Skipped => Outcome::Skipped,
            Ran::Returned | Ran::Panicked => Outcome::Done,
        });
        ran
    }

    /// Tells the closers, if the pool has drained.
    pub(crate) fn settle(&self) {
        for closer in self.gate.drained() {
            reject(&*closer, self.error(Cause::Closed));
        }
    }

    /// Closes the pool. The job returned ends, with an error, when the pool has drained.
    pub(crate) fn close(&self) -> Job<()> {
        let (closer, drained) = call::pair(|_| (), Location::caller());
        for entry in self.gate.close(closer) {
            reject(&*entry.work, self.refusal(Cause::Closed));
        }
        self.settle();
        drained
    }
}

/// Ends, with an error, a job that never reached a thread.
fn reject<R>(work: &dyn Work<R>, error: PoolError) {
    let _token = work.claim();
    context::as_job_of_any(|| work.fail(error));
    work.deliver();
}

impl<R: 'static> Shared<R> {
    /// Submits a job. If it has to `wait` for room, its turn comes back with it.
    pub(crate) fn submit<F, T>(
        self: &Arc<Self>,
        f: F,
        lease: Option<Box<Inbox<R>>>,
        wait: bool,
        site: Site,
    ) -> Result<(Job<T>, Option<Turn>), PoolError>
    where
        F: FnOnce(&mut R) -> T + Send + 'static,
        T: Send + 'static,
    {
        let (work, job) = call::pair(f, site);
        let since = Instant::now();
        match self.gate.admit(Entry { work, lease, since }, wait) {
            Admission::Accepted => _ = self.notify(),
            Admission::Waiting(turn) => return Ok((job, Some(turn))),
            Admission::Full(_entry) => return Err(self.refusal(Cause::Full)),
            Admission::Closed(_entry) => return Err(self.refusal(Cause::Closed)),
        }
        Ok((job, None))
    }

    /// Submits a job, waiting for room if need be, and waits for its result.
    pub(crate) async fn run<F, T>(
        self: &Arc<Self>,
        f: F,
        lease: Option<Box<Inbox<R>>>,
        site: Site,
    ) -> Result<T, PoolError>
    where
        F: FnOnce(&mut R) -> T + Send + 'static,
        T: Send + 'static,
    {
        let (mut job, turn) = self.submit(f, lease, true, site)?;
        let mut in_line = InLine(self, turn);
        let result = (&mut job).await;
        in_line.1 = None;
        result
    }

    fn serve_one(
        &self,
        Entry { work, lease, since }: Entry<R>,
        slot: &mut Slot<'_, R>,
        thread: &mut PoolThread,
        context: &mut Context,
    ) {
        self.gate.jobs.counters.waited(since);
        let (token, site) = work.claim();
        let mut leased = false;
        context.run(token, site, || {
            // A refusal that this thread met on its way here had no runtime to turn to.
            self.retry_if_refused();
            match slot.prepare(since, || work.is_wanted()) {
                Ok(()) => leased = self.run_on(slot, &*work) == Ran::Returned && lease.is_some(),
                Err(error) => {
                    self.count(Outcome::Failed);
                    work.fail(self.error(Cause::Resource(error)));
                }
            }
            // A lease that was granted keeps its place, and frees it itself.
            if !leased {
                self.gate.finish(lease.is_some());
                thread.promise_to_look(self.pool());
            }
            work.deliver();
        });
        if let Some(inbox) = lease.filter(|_| leased) {
            lease::serve(self, &inbox, slot, context);
        }
    }
}

impl<R: 'static> Shared<R> {
    fn serve(&self, mut thread: PoolThread) {
        let (mut context, mut slot) = (
            Context::new(Some(self.name.clone())),
            Slot::new(&self.factory),
        );
        loop {
            while let Some(entry) = thread.next(self, || context.exit()) {
                self.serve_one(entry, &mut slot, &mut thread, &mut context);
            }
            // While the thread still counts, so that there are never more resources than threads.
            slot.discard();
            if thread.leave(self) {
                return self.settle();
            }
        }
    }

    fn retry_if_refused(&self) {
        (self.gate.jobs).retry_if_refused(|| Scheduler::current().zip(self.me.upgrade()));
    }
}

impl<R: 'static> Service for Shared<R> {
    type Job = Entry<R>;

    const FAILS_JOBS: bool = true;

    fn pool(&self) -> &ThreadPool {
        &self.gate.jobs.pool
    }

    fn max_threads(&self) -> usize {
        self.gate.jobs.max_threads
    }

    fn has_job(&self) -> bool {
        !self.gate.jobs.queue.is_empty()
    }

    fn take_job(&self) -> Option<Entry<R>> {
        self.gate.jobs.queue.pop()
    }

    fn thread_main(&self) -> ThreadMain {
        let pool = self.me.upgrade().expect("the caller has a reference");
        Box::new(move |thread| pool.serve(thread))
    }

    fn refused(&self, cause: io::Error, stranded: Vec<Entry<R>>) {
        self.gate.jobs.refused(&cause, stranded, |entry, cause| {
            self.count(Outcome::Failed);
            self.gate.finish(entry.lease.is_some());
            reject(&*entry.work, self.error(Cause::Thread(cause)));
        });
        self.retry_if_refused();
        self.settle();
    }
}
