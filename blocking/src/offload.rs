//! The pool behind `spawn_blocking`: one for each runtime, with a queue that has no bound.
//!
//! Shutdown is `close`, then `wait`. A submission enters the ledger first and looks for the close
//! second, so it is either refused or waited for; an accepted job that reaches the queue after the
//! last thread has gone starts a new one.
//!
//! An *abandonable* job is one of Tendu's own calls that may never return, such as a read of
//! stdin. A thread shows that it is in one, under its post's lock, and then looks for the close;
//! `close` raises the flag and then visits the posts. So the job is cancelled before it starts, or
//! its thread is written off, which makes room under the cap for the jobs that must still run.

use std::panic::Location;
use std::sync::Arc;
use std::time::Instant;
use std::{fmt, io};

use tendu_executor::{Job, JoinHandle, Scheduler, ThreadConfig, job, with_current};

use crate::context::{self, Context};
use crate::crew::{Crew, PoolThread, Service};
use crate::ledger::{Ledger, Ticket};
use crate::metrics::{Outcome, PoolMetrics};
use crate::trace::{self, CallersSpan};

/// A runtime's pool for `spawn_blocking`, and its count of the jobs that it has in any pool.
///
/// It must be the extension of the runtime's [`Scheduler`]. Only its threads refer back to that, and
/// they end after the keep-alive or [`Offload::close`].
#[derive(Clone)]
pub struct Offload(Arc<Shared>);

struct Shared {
    crew: Crew<Queued>,
    ledger: Ledger,
}

struct Queued {
    job: Job,
    ticket: Ticket,
    since: Instant,
}

/// Runs `f` on the scheduler's offload pool, inside the scheduler. Shutdown waits for it.
///
/// After [`Offload::close`] the handle reports cancellation.
///
/// # Panics
///
/// If the scheduler has no [`Offload`].
pub fn spawn<F, R>(
    scheduler: &Scheduler,
    f: F,
    location: &'static Location<'static>,
) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let (job, handle) = prepare(f, location);
    submit(scheduler, job, true);
    handle
}

/// Like [`spawn`], but shutdown cancels `f` if it has not started, and leaves it behind if it has.
///
/// # Panics
///
/// If the scheduler has no [`Offload`].
#[track_caller]
pub fn spawn_abandonable<F, R>(scheduler: &Scheduler, f: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let (job, handle) = prepare(f, Location::caller());
    submit(scheduler, job, false);
    handle
}

/// Counts a job as it ends, before its result can be seen.
struct CountDone;

impl Drop for CountDone {
    fn drop(&mut self) {
        with_current(|scheduler, _| {
            if let Some(scheduler) = scheduler {
                Offload::of(scheduler).0.crew.counters.count(Outcome::Done);
            }
        });
    }
}

fn prepare<F, R>(f: F, location: &'static Location<'static>) -> (Job, JoinHandle<R>)
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let span = CallersSpan::current();
    let counted = move || {
        let _count = CountDone;
        span.in_scope(f)
    };
    job(counted, location)
}

fn submit(scheduler: &Scheduler, job: Job, awaited: bool) {
    let shared = &Offload::of(scheduler).0;
    let mut ticket = Ticket::new(scheduler);
    ticket.set(awaited, true);
    if shared.ledger.is_closed() {
        drop(ticket);
        shared.crew.counters.count(Outcome::Refused);
        trace::refusal("spawn_blocking", &"its runtime has shut down");
        return drop(job);
    }
    let since = Instant::now();
    shared.crew.push(Queued { job, ticket, since });
    shared.staff(Some(scheduler));
}

impl Shared {
    fn run(&self, Queued { job, ticket, since }: Queued, context: &mut Context) {
        self.crew.counters.waited(since);
        let awaited = ticket.is_awaited();
        context.run(Some(ticket), job.location(), || {
            if job.is_aborted() || !awaited && self.ledger.is_closed() {
                self.crew.counters.count(Outcome::Skipped);
            } else {
                job.run();
            }
        });
    }
}

impl Service for Shared {
    type Job = Queued;

    fn crew(&self) -> &Crew<Queued> {
        &self.crew
    }

    fn serve(thread: &mut PoolThread<Self>) {
        let mut context = thread.context();
        while !context.is_abandoned() {
            if let Some(queued) = thread.next(&mut context) {
                thread.service.run(queued, &mut context);
            } else if thread.leave() {
                break;
            }
        }
    }

    fn fail(&self, Queued { job, ticket, .. }: Queued, cause: io::Error) {
        self.crew.counters.count(Outcome::Failed);
        context::as_job_of_any(|| job.fail(cause));
        drop(ticket);
    }
}

impl Offload {
    /// A pool that starts up to `max_threads` threads as jobs need them.
    ///
    /// # Panics
    ///
    /// If `max_threads` is 0.
    #[track_caller]
    pub fn new(max_threads: usize, threads: ThreadConfig) -> Self {
        assert!(max_threads > 0, "a blocking pool needs at least 1 thread");
        Self(Arc::new(Shared {
            crew: Crew::new(None, max_threads, threads),
            ledger: Ledger::new(),
        }))
    }

    pub(crate) fn of(scheduler: &Scheduler) -> &Self {
        scheduler
            .extension()
            .expect("the scheduler was built without an offload pool")
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }

    /// Whether a job from this runtime, in any pool, is running or is on its way to a thread.
    ///
    /// A lease with no call in flight does not count, nor does a job that only the end of a lease
    /// can let run. Once this has been asked, the scheduler is unparked whenever it turns false,
    /// after the job's caller has been woken.
    pub fn jobs_out(&self) -> bool {
        self.0.ledger.any_active()
    }

    /// Refuses new jobs, and lets the threads go once the accepted ones are done. It does not block.
    pub fn close(&self) {
        let Shared { crew, ledger } = &*self.0;
        ledger.close();
        crew.close();
        let posts = ledger.posts.lock().clone();
        for (thread, (post, scheduler)) in posts {
            if post.abandon() {
                crew.write_off(thread);
                self.0.staff(Some(&scheduler));
            }
        }
    }

    /// Waits, after [`Offload::close`], until the jobs accepted from this runtime have ended in
    /// every pool and this pool's threads are gone. Returns false if the deadline came first.
    ///
    /// A wait of over a second says on stderr what it is waiting for.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        self.0.ledger.wait(deadline) && self.0.crew.join(deadline)
    }

    /// Whether this thread is running a job from this runtime, or something that such a job may be
    /// queued behind. If so, [`Offload::wait`] would wait for itself.
    pub fn is_own_job(&self) -> bool {
        context::is_job_of(&self.0.ledger)
    }

    /// A snapshot of this pool. Named pools have their own.
    pub fn metrics(&self) -> PoolMetrics {
        self.0.crew.metrics()
    }
}

impl fmt::Debug for Offload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Offload").field(&self.metrics()).finish()
    }
}
