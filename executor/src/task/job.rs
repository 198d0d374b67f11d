//! A closure as a task, for the blocking pools to run.

use std::future::poll_fn;
use std::panic::Location;
use std::task::Poll;
use std::{fmt, io};

use super::error::REFUSAL;
use super::harness::cancel;
use super::join::JoinHandle;
use super::meta::{Meta, Runnable};
use super::spawn::allocate;
use crate::coop;

/// A closure that has not run yet. Dropping it cancels it.
pub struct Job(Option<Runnable>);

/// Makes a job, and the handle of its result, in one allocation.
pub fn job<F, R>(f: F, location: &'static Location<'static>) -> (Job, JoinHandle<R>)
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let mut f = Some(f);
    let future =
        poll_fn(move |_| Poll::Ready(coop::without_budget(f.take().expect("polled once"))));
    let (runnable, handle) = allocate(Meta::new::<()>(None, location), future);
    (Job(Some(runnable)), handle)
}

/// Makes a job that nobody waits for, to go into a queue of tasks.
#[track_caller]
pub(crate) fn into_runnable(f: impl FnOnce() + Send + 'static) -> Runnable {
    let (mut job, _) = job(f, Location::caller());
    job.0.take().expect("it has not run")
}

impl Job {
    /// Runs the closure, or drops it if it was aborted. A panic goes to the handle.
    pub fn run(mut self) {
        self.0.take().map(Runnable::run);
    }

    /// Cancels the job, and has its handle name the cause.
    pub fn fail(self, cause: io::Error) {
        // While the thread is exiting, the cause is lost but the job is still cancelled.
        let _ = REFUSAL.try_with(|refusal| refusal.set(Some(cause)));
    }

    /// Whether the job was aborted, so that running it would only drop it.
    pub fn is_aborted(&self) -> bool {
        self.meta().is_aborted()
    }

    /// Where the job was made.
    pub fn location(&self) -> &'static Location<'static> {
        self.meta().location
    }

    fn meta(&self) -> &Meta {
        self.0
            .as_ref()
            .expect("only `run` and `drop` empty it")
            .metadata()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if let Some(runnable) = self.0.take() {
            cancel(runnable);
        }
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("location", self.location())
            .finish()
    }
}
