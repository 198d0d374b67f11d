//! The handles of a task.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use async_task::{FallibleTask, Task};
use tendu_diagnostics::Id;

use super::error::JoinError;
use super::harness::Outcome;
use super::meta::{Flags, Meta};
use super::raw::{RawTask, TaskRef};
use crate::panics::Contained;
use crate::{context, coop};

/// Waits for a task's result. Dropping it detaches the task, which runs on.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` in a `select!` or under a timeout loses nothing: await it again.
pub struct JoinHandle<T> {
    /// `None` only while the handle is being dropped.
    task: Option<FallibleTask<Outcome<T>, Meta>>,
    raw: RawTask,
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(super) fn new(task: Task<Outcome<T>, Meta>, raw: RawTask) -> Self {
        Self {
            task: Some(task.fallible()),
            raw,
        }
    }

    fn meta(&self) -> &Meta {
        // SAFETY: `self.task` keeps the allocation alive.
        unsafe { self.raw.meta() }
    }

    /// Cancels the task: its future is dropped instead of being polled again.
    ///
    /// A task that finishes first keeps its result, and so does a blocking job that has started.
    pub fn abort(&self) {
        self.abort_handle().abort();
    }

    /// A handle that can abort the task but not wait for it.
    pub fn abort_handle(&self) -> AbortHandle {
        // SAFETY: `self.task` keeps the allocation alive.
        AbortHandle(unsafe { self.raw.retain() })
    }

    /// Whether the task has ended, so that awaiting it would not wait.
    pub fn is_finished(&self) -> bool {
        self.task.as_ref().is_none_or(FallibleTask::is_finished)
    }

    /// The id of the task.
    pub fn id(&self) -> Id {
        self.meta().id()
    }

    #[inline]
    fn poll_outcome(&mut self, cx: &mut Context<'_>) -> Poll<Result<T, JoinError>> {
        let task = Pin::new(self.task.as_mut().expect("only a drop takes it"));
        let poll = if context::is_own_waker(cx.waker()) {
            task.poll(cx)
        } else if task.is_finished() {
            task.poll(&mut Context::from_waker(Waker::noop()))
        } else {
            // `async-task` aborts the process if the waker that it holds panics.
            let guarded = Waker::from(Arc::new(Contained::new(cx.waker().clone())));
            task.poll(&mut Context::from_waker(&guarded))
        };
        poll.map(|outcome| outcome.map_or_else(|| Err(self.no_outcome()), Outcome::into_inner))
    }

    #[cold]
    fn no_outcome(&self) -> JoinError {
        assert!(
            self.meta().is(Flags::LEAKED),
            "a `JoinHandle` was polled after it gave its result"
        );
        JoinError::cancelled(self.id())
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        coop::poll_budgeted(cx, |cx| self.poll_outcome(cx))
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            task.detach();
        }
    }
}

impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("id", &self.id())
            .finish()
    }
}

/// Aborts a task without owning its result. Dropping it does nothing to the task.
#[derive(Clone)]
pub struct AbortHandle(TaskRef);

impl AbortHandle {
    /// Cancels the task, as [`JoinHandle::abort`] does.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Whether the task has ended and its future has been dropped.
    pub fn is_finished(&self) -> bool {
        self.0.meta().is(Flags::FINISHED) || self.0.meta().is(Flags::LEAKED)
    }

    /// The id of the task.
    pub fn id(&self) -> Id {
        self.0.meta().id()
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle")
            .field("id", &self.id())
            .finish()
    }
}
