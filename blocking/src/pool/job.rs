//! One job of a named pool: a closure that its caller can take back until a thread starts it, and a
//! one-value channel for its result.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tendu_executor::contain;
use tendu_executor::sync::Mutex;
use tendu_sync::oneshot;

use super::error::PoolError;
use crate::trace::CallersSpan;
use crate::tracker::{JobToken, Site};

/// What can be done with a job without knowing its resource.
pub(crate) trait Control: Send + Sync {
    /// Records in the submitter's tracker that the job is accepted, and whether it holds the paused
    /// clock. It runs no user code.
    fn track(&self, active: bool);

    /// Takes the token, which the pool ends after [`finish`](Self::finish).
    fn take_token(&self) -> Option<JobToken>;

    fn is_wanted(&self) -> bool;

    /// Drops the closure, unless it has started.
    fn cancel(&self);

    /// Gives the caller the output, or else the `error`.
    fn finish(&self, error: Option<PoolError>);
}

pub(crate) trait Runnable<R>: Control {
    /// Calls the closure and keeps its output. Returns false if the job has been cancelled.
    fn run(&self, resource: &mut R) -> bool;
}

/// The closure and the output are user code, so whoever takes them drops them outside the lock.
struct State<F, T> {
    closure: Option<(F, CallersSpan)>,
    output: Option<T>,
    sender: Option<oneshot::Sender<Result<T, PoolError>>>,
    token: Option<JobToken>,
}

/// Makes the two sides of a job that belongs to the current runtime and span.
pub(crate) fn new<R, F, T>(f: F, site: Site) -> (Arc<dyn Runnable<R>>, Job<T>)
where
    F: FnOnce(&mut R) -> T + Send + 'static,
    T: Send + 'static,
{
    let (sender, result) = oneshot::channel();
    let state = Arc::new(Mutex::new(State {
        closure: Some((f, CallersSpan::current())),
        output: None,
        sender: Some(sender),
        token: JobToken::current(site),
    }));
    let cancel = Some(state.clone() as _);
    (state, Job { result, cancel })
}

impl<F: Send, T: Send> Control for Mutex<State<F, T>> {
    fn track(&self, active: bool) {
        let state = &mut *self.lock();
        if let Some(token) = &mut state.token {
            token.set(state.closure.is_some(), active);
        }
    }

    fn take_token(&self) -> Option<JobToken> {
        self.lock().token.take()
    }

    fn is_wanted(&self) -> bool {
        self.lock().closure.is_some()
    }

    fn cancel(&self) {
        let mut state = self.lock();
        let _closure = state.closure.take();
        // A cancelled job keeps its place until a thread skips it, and those behind it depend on
        // that, so it goes on holding the clock.
        if let Some(token) = &mut state.token {
            token.set(false, token.active);
        }
        drop(state);
    }

    fn finish(&self, error: Option<PoolError>) {
        let mut state = self.lock();
        let (closure, sender) = (state.closure.take(), state.sender.take());
        let result = state.output.take().map(Ok).or(error.map(Err));
        drop(state);
        contain(|| drop(closure));
        contain(|| drop(sender.zip(result).map(|(to, result)| to.send(result))));
    }
}

impl<R, F: FnOnce(&mut R) -> T + Send, T: Send> Runnable<R> for Mutex<State<F, T>> {
    fn run(&self, resource: &mut R) -> bool {
        let Some((f, span)) = self.lock().closure.take() else {
            return false;
        };
        let mut output = Some(span.in_scope(|| f(resource)));
        let mut state = self.lock();
        state.output = output.take_if(|_| state.sender.as_ref().is_some_and(|it| !it.is_closed()));
        drop(state);
        // Dropping an output that nobody wants may take time, so it is a part of the job.
        contain(|| drop(output));
        true
    }
}

/// A job that [`Pool::try_run`](crate::Pool::try_run) has queued. Await it for the result, or
/// [`detach`](Self::detach) it.
///
/// # Cancel safety
///
/// Dropped before it starts, the job is skipped. Once started, it runs to its end. Awaiting
/// `&mut job` in a `select!` or a `timeout` cancels nothing.
///
/// # Panics
///
/// If it is polled again after it has given its result.
#[must_use = "a job that is dropped before it starts is skipped: await it, or call `detach`"]
pub struct Job<T> {
    result: oneshot::Receiver<Result<T, PoolError>>,
    cancel: Option<Arc<dyn Control>>,
}

impl<T> Job<T> {
    /// Lets the job run with nobody waiting for it. Its result, or its error, is dropped.
    pub fn detach(mut self) {
        self.cancel = None;
    }

    fn is_finished(&self) -> bool {
        self.result.is_terminated()
    }
}

impl<T> Future for Job<T> {
    type Output = Result<T, PoolError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        assert!(!self.is_finished(), "a `Job` was polled after it ended");
        let result = Pin::new(&mut self.result).poll(cx);
        result.map(|result| result.expect("a pool completes every job that it is given"))
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        if let Some(job) = self.cancel.take().filter(|_| !self.is_finished()) {
            job.cancel();
        }
    }
}

impl<T> fmt::Debug for Job<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}

/// What the holder of a lease tells the leased thread. The lease ends when the channel closes.
pub(crate) enum LeaseMessage<R> {
    Run(Arc<dyn Runnable<R>>),
    /// Dropping a resource, which may roll a transaction back, is a job that shutdown waits for.
    Discard(Option<JobToken>),
}
