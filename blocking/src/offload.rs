//! The pool behind `spawn_blocking`: one for each runtime, with a queue that has no bound.
//!
//! Shutdown is `close`, then `wait`. A submission is counted first and looks for the close second, so
//! it is either refused or waited for. An accepted job that reaches the queue after the last thread
//! has gone starts a new one.
//!
//! A job that is not *awaited* is one of Tendu's own calls that may never return, such as a read of
//! stdin. A thread shows that it is in one, under the lock of its status, and then looks for the
//! close; `close` raises the flag and then visits the threads. So the job is cancelled before it
//! starts, or its thread is abandoned, which makes room under the cap for the jobs that must still run.

use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;
use std::{fmt, io};

use tendu_diagnostics::PoolMetrics;
use tendu_executor::thread_pool::{PoolThread, Service, ThreadMain, ThreadPool};
use tendu_executor::{Attached, Attachment, Job, JoinHandle, Scheduler, Slot, ThreadConfig, job};

use crate::context::{self, Context};
use crate::job_queue::{JobQueue, Outcome, copy_of};
use crate::trace::{self, CallersSpan};
use crate::tracker::{JobToken, JobTracker, Site, TRACKER};

thread_local!(static CURRENT: Slot<Shared> = const { Slot::empty() });

/// A runtime's scheduler with its pool for `spawn_blocking`, and its count of the jobs that it has in
/// any pool.
#[derive(Clone)]
pub struct Offload(Attached<Shared>);

struct Shared {
    jobs: JobQueue<Queued>,
    tracker: Arc<JobTracker>,
}

/// A job, whether it is awaited, and when it was submitted. It is counted in the tracker, but gets
/// its token only from the thread that takes it, so that the two threads write no count in common.
type Queued = (Job, bool, Instant);

/// Wraps a job so that it runs in its caller's span, and is counted before its result can be seen.
fn counted<R>(f: impl FnOnce() -> R) -> impl FnOnce() -> R {
    struct CountOnDrop;
    impl Drop for CountOnDrop {
        fn drop(&mut self) {
            Attached::with_current(&CURRENT, |it| it.map(|it| it.jobs.count(Outcome::Done)));
        }
    }

    let span = CallersSpan::current();
    move || {
        let _count = CountOnDrop;
        span.in_scope(f)
    }
}

impl Offload {
    /// Makes a pool that starts up to `max_threads` threads as jobs need them, for a scheduler to own.
    ///
    /// The function says whether a job from that runtime, in any pool, is running or is on its way to
    /// a thread. A lease with no call in flight does not count, nor does a job that only the end of a
    /// lease can let run. Once it has been asked, the scheduler is unparked whenever the answer turns
    /// false, after the job's caller has been woken.
    pub fn attach(
        max_threads: usize,
        threads: ThreadConfig,
    ) -> ([Attachment; 2], impl Fn() -> bool + Send + Sync) {
        let tracker = Arc::new(JobTracker::default());
        let pool = ThreadPool::new("tendu-blocking".into(), threads);
        let shared = Shared {
            jobs: JobQueue::new("spawn_blocking".into(), pool, max_threads),
            tracker: tracker.clone(),
        };
        let attachments = [
            Attachment::new(&CURRENT, Arc::new(shared)),
            Attachment::new(&TRACKER, tracker.clone()),
        ];
        (attachments, move || tracker.any_active())
    }

    /// The pool of the runtime that is current on this thread.
    #[inline]
    pub fn current() -> Option<Self> {
        Attached::with_current(&CURRENT, |shared| shared.cloned().map(Self))
    }

    /// The pool that `scheduler` was given from [`attach`](Self::attach).
    pub fn of(scheduler: &Scheduler) -> Option<Self> {
        Attached::of(scheduler, &CURRENT).map(Self)
    }

    /// The scheduler that owns the pool.
    #[inline]
    pub fn scheduler(&self) -> &Scheduler {
        self.0.scheduler()
    }

    /// Runs `f` on the pool, inside the runtime. Shutdown waits for it.
    ///
    /// After [`close`](Self::close) the handle reports cancellation.
    pub fn spawn<R: Send + 'static>(
        &self,
        f: impl FnOnce() -> R + Send + 'static,
        site: Site,
    ) -> JoinHandle<R> {
        let (job, handle) = job(counted(f), site);
        self.submit(job, true);
        handle
    }

    /// Like [`spawn`](Self::spawn), but shutdown cancels `f` if it has not started, and leaves it
    /// behind if it has.
    pub fn spawn_abandonable<R: Send + 'static>(
        &self,
        f: impl FnOnce() -> R + Send + 'static,
    ) -> JoinHandle<R> {
        let (job, handle) = job(counted(f), Location::caller());
        self.submit(job, false);
        handle
    }

    fn submit(&self, job: Job, awaited: bool) {
        let Shared { jobs, tracker } = &*self.0;
        tracker.record(self.scheduler(), (false, false), (awaited, true));
        if tracker.is_closed() {
            tracker.record(self.scheduler(), (awaited, true), (false, false));
            jobs.count(Outcome::Refused);
            return trace::refusal(&jobs.name, &"its runtime has shut down");
        }
        jobs.queue.push((job, awaited, Instant::now()));
        self.notify();
    }

    /// The token of a job that has been counted as active.
    fn token(&self, site: Site, awaited: bool) -> JobToken {
        JobToken {
            tracker: self.0.clone().map(|shared| &*shared.tracker),
            site,
            awaited,
            active: true,
        }
    }

    fn serve(&self, mut thread: PoolThread) {
        let (mut context, mut goes_on) = (Context::new(None), true);
        while goes_on {
            goes_on = match thread.next(self, || {}) {
                Some(queued) => self.run(queued, &mut context),
                None => !thread.leave(self),
            };
        }
        context.exit();
    }

    /// Returns false if the thread was abandoned.
    fn run(&self, (job, awaited, since): Queued, context: &mut Context) -> bool {
        let Shared { jobs, tracker } = &*self.0;
        jobs.count_wait(since);
        context.run(Some(self.token(job.location(), awaited)), || {
            if job.is_aborted() || !awaited && tracker.is_closed() {
                jobs.count(Outcome::Skipped);
            } else {
                job.run();
            }
        })
    }

    /// Refuses new jobs, and lets the threads go once the accepted ones are done. It does not block.
    pub fn close(&self) {
        let abandoned = self.0.tracker.close();
        self.pool().close();
        for thread in abandoned {
            self.pool().abandon(thread);
            self.notify();
        }
    }

    /// Waits, after [`Offload::close`], until the jobs accepted from this runtime have ended in
    /// every pool and this pool's threads are gone. Returns false if the deadline came first.
    ///
    /// A wait of over a second says on stderr what it is waiting for.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        // The scheduler has finished, so it is for this thread to ask again for a refused one.
        self.0.tracker.wait(deadline, || _ = self.notify()) && self.pool().join(deadline)
    }

    /// Whether this thread is running a job from this runtime, or something that such a job may be
    /// queued behind. If so, [`Offload::wait`] would wait for itself.
    pub fn is_own_job(&self) -> bool {
        context::is_job_of(&self.0.tracker)
    }

    /// Whether a job from this runtime, in any pool, is running or is on its way to a thread.
    pub fn has_active_job(&self) -> bool {
        self.0.tracker.any_active()
    }

    /// Counts as an active job until the result is dropped, so that a paused clock stands still.
    pub fn hold_clock(&self) -> impl Send + use<> {
        (self.0.tracker).record(self.scheduler(), (false, false), (false, true));
        self.token(Location::caller(), false)
    }

    /// A snapshot of this pool. Named pools have their own.
    pub fn metrics(&self) -> PoolMetrics {
        self.0.jobs.readings().into()
    }
}

impl Service for Offload {
    type Job = Queued;

    const FAILS_JOBS: bool = true;

    fn pool(&self) -> &ThreadPool {
        &self.0.jobs.pool
    }

    fn max_threads(&self) -> usize {
        self.0.jobs.max_threads
    }

    fn has_job(&self) -> bool {
        !self.0.jobs.queue.is_empty()
    }

    fn take_job(&self) -> Option<Queued> {
        self.0.jobs.queue.pop()
    }

    fn thread_main(&self) -> ThreadMain {
        let offload = Self(self.0.for_another_thread());
        Box::new(move |thread| {
            let _entered = offload.scheduler().enter();
            offload.pool().config().with_hooks(|| offload.serve(thread));
        })
    }

    fn refused(&self, cause: io::Error, stranded: Vec<Queued>) {
        if stranded.is_empty() {
            let (offload, runtime) = (self.clone(), Some(self.scheduler().clone()));
            (self.0.jobs).retry_later(&cause, runtime, move || _ = offload.notify());
        }
        for (job, awaited, _) in stranded {
            let _token = self.token(job.location(), awaited);
            self.0.jobs.count(Outcome::Failed);
            context::as_job_of_any(|| job.fail(copy_of(&cause)));
        }
    }
}

impl fmt::Debug for Offload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Offload").field(&self.metrics()).finish()
    }
}
