//! One job of a named pool: its closure, then its result, in the one allocation that the caller and
//! the pool share.
//!
//! The pool's side goes `stand`, `claim`, `run` or `fail`, `deliver`. The result is stored before it
//! is delivered, so that the pool can first free the job's place and drop a spoilt resource.
//!
//! **Invariant:** the closure and the result are each dropped exactly once, outside the lock, by
//! whichever side is the last to want them. Once a result is stored, that is never the pool.

use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, mem};

use tendu_executor::sync::Mutex;
use tendu_executor::{contain, coop, wake_all};

use super::error::{Cause, PoolError};
use crate::trace::CallersSpan;
use crate::tracker::JobToken;

pub(crate) type Site = &'static Location<'static>;

/// How [`Work::run`] went.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ran {
    Returned,
    Panicked,
    Skipped,
}

/// The pool's side of a job.
pub(crate) trait Work<R>: Send + Sync {
    /// Records in the submitter's tracker whether shutdown waits for the job (never, once it has
    /// been cancelled) and whether it holds the paused clock. It runs no user code.
    fn stand(&self, awaited: bool, active: bool);
    /// Takes the token, to end it after `deliver`.
    fn claim(&self) -> (Option<JobToken>, Site);
    fn is_wanted(&self) -> bool;
    fn run(&self, resource: &mut R, pool: &Arc<str>) -> Ran;
    fn fail(&self, error: PoolError);
    fn deliver(&self);
}

/// The caller's side of a job.
trait Reply<T>: Send + Sync {
    fn poll(&self, waker: &Waker) -> Poll<Result<T, PoolError>>;
    fn leave(&self, cancel: bool);
}

struct Call<F, T>(Mutex<State<F, T>>);

struct State<F, T> {
    stage: Stage<F, T>,
    delivered: bool,
    caller_left: bool,
    waker: Option<Waker>,
    token: Option<JobToken>,
    site: Site,
}

enum Stage<F, T> {
    Queued(F, CallersSpan),
    Ended(Result<T, PoolError>),
    /// Running, cancelled, or the result has been taken.
    Empty,
}

/// Makes the two sides of a job that belongs to the current runtime and span.
pub(crate) fn pair<R, F, T>(f: F, site: Site) -> (Arc<dyn Work<R>>, Job<T>)
where
    F: FnOnce(&mut R) -> T + Send + 'static,
    T: Send + 'static,
{
    let call = Arc::new(Call(Mutex::new(State {
        stage: Stage::Queued(f, CallersSpan::current()),
        delivered: false,
        caller_left: false,
        waker: None,
        token: JobToken::current(),
        site,
    })));
    (call.clone(), Job(Some(call)))
}

impl<F, T> Call<F, T> {
    fn store(&self, result: Result<T, PoolError>) {
        let mut ended = Stage::Ended(result);
        let mut state = self.0.lock();
        let unrun = match state.caller_left {
            true => mem::replace(&mut state.stage, Stage::Empty),
            false => mem::replace(&mut state.stage, mem::replace(&mut ended, Stage::Empty)),
        };
        drop(state);
        contain(|| drop(unrun));
        contain(|| drop(ended));
    }
}

impl<R, F, T> Work<R> for Call<F, T>
where
    F: FnOnce(&mut R) -> T + Send,
    T: Send,
{
    fn stand(&self, awaited: bool, active: bool) {
        let state = &mut *self.0.lock();
        if let Some(token) = &mut state.token {
            token.set(awaited && matches!(state.stage, Stage::Queued(..)), active);
        }
    }

    fn claim(&self) -> (Option<JobToken>, Site) {
        let mut state = self.0.lock();
        (state.token.take(), state.site)
    }

    fn is_wanted(&self) -> bool {
        matches!(self.0.lock().stage, Stage::Queued(..))
    }

    fn run(&self, resource: &mut R, pool: &Arc<str>) -> Ran {
        let stage = mem::replace(&mut self.0.lock().stage, Stage::Empty);
        let Stage::Queued(f, span) = stage else {
            return Ran::Skipped;
        };
        let result = panic::catch_unwind(AssertUnwindSafe(|| span.in_scope(|| f(resource))));
        let ran = match result {
            Ok(_) => Ran::Returned,
            Err(_) => Ran::Panicked,
        };
        self.store(result.map_err(|payload| PoolError::new(pool, Cause::panic(payload))));
        ran
    }

    fn fail(&self, error: PoolError) {
        self.store(Err(error));
    }

    fn deliver(&self) {
        let mut state = self.0.lock();
        state.delivered = true;
        let waker = state.waker.take();
        drop(state);
        wake_all(waker);
    }
}

impl<F: Send, T: Send> Reply<T> for Call<F, T> {
    fn poll(&self, waker: &Waker) -> Poll<Result<T, PoolError>> {
        // Cloning and dropping a waker are user code, so both happen outside the lock.
        let mut waker = Some(waker.clone());
        let mut state = self.0.lock();
        if !state.delivered {
            mem::swap(&mut state.waker, &mut waker);
            return Poll::Pending;
        }
        match mem::replace(&mut state.stage, Stage::Empty) {
            Stage::Ended(result) => Poll::Ready(result),
            _ => unreachable!("a result is stored before it is delivered, and taken once"),
        }
    }

    fn leave(&self, cancel: bool) {
        let mut state = self.0.lock();
        state.caller_left = true;
        let _waker = state.waker.take();
        let _unwanted = match state.stage {
            Stage::Queued(..) if !cancel => Stage::Empty,
            _ => mem::replace(&mut state.stage, Stage::Empty),
        };
        // A cancelled job keeps its place until a thread skips it, and those behind it depend on
        // that, so it goes on holding the clock.
        if let Some(token) = state.token.as_mut().filter(|_| cancel) {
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
pub struct Job<T>(Option<Arc<dyn Reply<T>>>);

impl<T> Job<T> {
    /// Lets the job run with nobody waiting for it. Its result, or its error, is dropped.
    pub fn detach(mut self) {
        if let Some(call) = self.0.take() {
            call.leave(false);
        }
    }
}

impl<T> Future for Job<T> {
    type Output = Result<T, PoolError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let call = self.0.as_ref().expect("a `Job` was polled after it ended");
        let result = ready!(coop::poll_budgeted(cx, |cx| call.poll(cx.waker())));
        self.0 = None;
        Poll::Ready(result)
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        if let Some(call) = self.0.take() {
            call.leave(true);
        }
    }
}

impl<T> fmt::Debug for Job<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").finish_non_exhaustive()
    }
}
