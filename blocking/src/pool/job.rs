//! One job of a named pool: a closure that its caller can take back until a thread starts it, and a
//! one-value channel for its result.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tendu_executor::contain;
use tendu_executor::sync::Mutex;
use tendu_sync::oneshot;

use super::error::PoolError;
use crate::trace::CallersSpan;
use crate::tracker::JobToken;

pub(crate) type Site = &'static Location<'static>;

/// A job's closure with its result left out. It is `None` if the job has been cancelled.
pub(crate) type Call<'a, R> = Option<&'a mut dyn FnMut(&mut R)>;

/// The pool's side of a job.
pub(crate) trait Runnable<R>: Send + Sync {
    /// Records in the submitter's tracker whether shutdown waits for the job (never, once it has
    /// been cancelled) and whether it holds the paused clock. It runs no user code.
    fn track(&self, awaited: bool, active: bool);

    /// Takes the token, which the pool ends after [`complete`](Self::complete).
    fn take_token(&self) -> (Option<JobToken>, Site);

    fn is_wanted(&self) -> bool;

    /// Calls `run` once, which runs the closure or gives an error, and then tells the caller.
    fn complete(&self, run: &mut dyn FnMut(Call<'_, R>) -> Result<(), PoolError>);
}

/// The caller's side of a job.
trait Cancel: Send + Sync {
    fn cancel(&self);
}

type ResultSender<T> = oneshot::Sender<Result<T, PoolError>>;

struct State<F, T> {
    /// Whoever takes it drops it, outside the lock.
    unstarted: Option<(F, CallersSpan, ResultSender<T>)>,
    token: Option<JobToken>,
    site: Site,
}

/// Makes the two sides of a job that belongs to the current runtime and span.
pub(crate) fn new<R, F, T>(f: F, site: Site) -> (Arc<dyn Runnable<R>>, Job<T>)
where
    F: FnOnce(&mut R) -> T + Send + 'static,
    T: Send + 'static,
{
    let (sender, result) = oneshot::channel();
    let state = Arc::new(Mutex::new(State {
        unstarted: Some((f, CallersSpan::current(), sender)),
        token: JobToken::current(),
        site,
    }));
    let cancel = Some(state.clone() as _);
    (state, Job { result, cancel })
}

impl<R, F: FnOnce(&mut R) -> T + Send, T: Send> Runnable<R> for Mutex<State<F, T>> {
    fn track(&self, awaited: bool, active: bool) {
        let state = &mut *self.lock();
        if let Some(token) = &mut state.token {
            token.set(awaited && state.unstarted.is_some(), active);
        }
    }

    fn take_token(&self) -> (Option<JobToken>, Site) {
        let mut state = self.lock();
        (state.token.take(), state.site)
    }

    fn is_wanted(&self) -> bool {
        self.lock().unstarted.is_some()
    }

    fn complete(&self, run: &mut dyn FnMut(Call<'_, R>) -> Result<(), PoolError>) {
        let Some((f, span, sender)) = self.lock().unstarted.take() else {
            return drop(run(None));
        };
        let (mut closure, mut output) = (Some((f, span)), None);
        let ran = run(Some(&mut |resource| {
            output = closure
                .take()
                .map(|(f, span)| span.in_scope(|| f(resource)));
            // Dropping an output that nobody wants is a part of the job.
            contain(|| drop(output.take_if(|_| sender.is_closed())));
        }));
        contain(|| drop(closure));
        contain(|| drop(ran.map(|()| output).transpose().map(|it| sender.send(it))));
    }
}

impl<F: Send, T: Send> Cancel for Mutex<State<F, T>> {
    fn cancel(&self) {
        let mut state = self.lock();
        let _unstarted = state.unstarted.take();
        // A cancelled job keeps its place until a thread skips it, and those behind it depend on
        // that, so it goes on holding the clock.
        if let Some(token) = &mut state.token {
            token.set(false, token.is_active());
        }
        drop(state);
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
    cancel: Option<Arc<dyn Cancel>>,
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
            // First, or dropping the sender would wake the caller.
            self.result.close();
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
    Discard(Option<JobToken>, Site),
}
