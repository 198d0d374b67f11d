//! A closure as a task, for the blocking pools to run.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::task::{Poll, Waker};

use super::error::REFUSAL;
use super::harness::cancel;
use super::join::JoinHandle;
use super::meta::{Meta, Runnable};
use super::raw::is_task_waker;
use super::spawn::allocate;
use crate::context::per_thread;
use crate::coop;
use crate::panics::{Contained, contain};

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

per_thread! {
    /// Inside [`wake_or_defer`], the wakers that a task's own would have gone on to call.
    static DEFERRED: ManuallyDrop<RefCell<Option<Vec<Waker>>>> = ManuallyDrop::new(RefCell::new(None));
}

/// Calls `waker` as far as that is known to run no user code, and gives a job for the rest.
#[inline]
pub(crate) fn wake_or_defer(waker: Waker) -> Option<Runnable> {
    DEFERRED.with(|deferred| deferred.replace(Some(Vec::new())));
    forward_wake(waker);
    let rest = DEFERRED.with(|deferred| deferred.take());
    let rest = rest.filter(|rest| !rest.is_empty())?;
    // Each is dropped after its call, since a second panic during the first would abort the process.
    let call = |waker| Contained::new(waker).call();
    let (mut job, _) = job(move || rest.into_iter().for_each(call), Location::caller());
    job.0.take()
}

/// How a task's waker calls another, as that of a `LocalSet`'s task does.
#[inline]
pub(crate) fn forward_wake(waker: Waker) {
    if is_task_waker(&waker) || DEFERRED.with(|deferred| deferred.borrow().is_none()) {
        return contain(|| waker.wake());
    }
    DEFERRED.with(|deferred| deferred.borrow_mut().get_or_insert_default().push(waker));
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
