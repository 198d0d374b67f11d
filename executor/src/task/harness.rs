//! The wrapper through which every task is polled, dropped and scheduled.

use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use async_task::ScheduleInfo;
use tendu_diagnostics::Id;

use super::error::JoinError;
use super::meta::{Flags, Meta, Owner, PolledWaker, Runnable};
use super::raw::RawTask;
use crate::context;
use crate::panics::contain;

/// What a task leaves in its allocation. `async-task` drops it if the task is detached.
pub(super) struct Outcome<T>(Id, ManuallyDrop<Result<T, JoinError>>);

impl<T> Outcome<T> {
    #[inline]
    pub(super) fn into_inner(self) -> Result<T, JoinError> {
        // SAFETY: `self` is never dropped, so the result is taken once.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).1) }
    }
}

impl<T> Drop for Outcome<T> {
    /// The output's destructor runs as part of its task, and cannot unwind.
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the result is not used again.
        let drop_result = || contain(|| unsafe { ManuallyDrop::drop(&mut self.1) });
        context::with(|context| context::scoped(&context.task, Some(self.0), drop_result));
    }
}

/// Drops a task's future, here and now.
pub(crate) fn cancel(runnable: Runnable) {
    runnable.metadata().abort();
    runnable.run();
}

/// Runs a job, or cancels a task.
pub(crate) fn clean_up(runnable: Runnable) {
    if !runnable.metadata().is_job() {
        runnable.metadata().abort();
    }
    runnable.run();
}

/// Ends a task without touching its future, and wakes its joiner.
pub(crate) fn leak(runnable: Runnable) {
    runnable.metadata().set(Flags::LEAKED);
    // The future is pinned, so its memory must stay for ever.
    mem::forget(runnable.waker());
    drop(runnable);
}

/// Queues a woken task. It captures nothing, which spares `async-task` two atomic operations.
pub(super) fn schedule(runnable: Runnable, info: ScheduleInfo) {
    let owner = runnable.metadata().owner.expect("a job is never pending");
    // SAFETY: an owner outlives its unfinished tasks, and this one cannot finish until it is queued.
    // From then on either this thread keeps the owner alive, or the new reference does.
    unsafe {
        let yielded = info.woken_while_running;
        if let Some(runnable) = (*owner.as_ref().as_ptr()).schedule(runnable, yielded) {
            let owner = owner.as_ref().upgrade().expect("the task is unfinished");
            owner.schedule_from_outside(runnable);
        }
    }
}

/// Only its own poll drops the future, so that [`leak`] can leave one untouched.
pub(super) struct Harness<F>(pub(super) ManuallyDrop<Option<F>>);

impl<F: Future> Future for Harness<F> {
    type Output = Outcome<F::Output>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // SAFETY: only `async-task` polls a harness, with the waker of the task that holds it.
        let meta: &Meta = unsafe { RawTask::of_waker(cx.waker()).meta() };
        let owner = || -> Option<&dyn Owner> {
            // SAFETY: the thread that polls a task holds a reference to its owner.
            meta.owner.map(|owner| unsafe { &*owner.as_ref().as_ptr() })
        };
        // SAFETY: the future is never moved. Every task ends by a poll, which drops it in place,
        // or by `leak`, which keeps its memory from being reused.
        let mut future = unsafe { self.map_unchecked_mut(|harness| &mut *harness.0) };
        context::polling(meta.origin.id(), cx.waker(), || {
            // Checked here, and not before `run`, where a wake that comes with it could be missed.
            let mut result = if meta.is_aborted() {
                Err(JoinError::cancelled(meta.id()))
            } else {
                match catch_unwind(AssertUnwindSafe(|| poll_or_drop(future.as_mut(), cx))) {
                    Ok(Poll::Ready(output)) => Ok(output),
                    Ok(Poll::Pending) => {
                        owner().inspect(|owner| owner.suspended(meta, &PolledWaker(cx.waker())));
                        return Poll::Pending;
                    }
                    Err(payload) => Err(JoinError::panicked(meta.id(), payload)),
                }
            };
            // An assignment writes its new value even if dropping the old one panics.
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| future.set(None))) {
                let mut loser = Err(JoinError::panicked(meta.id(), payload));
                if !result.as_ref().is_err_and(JoinError::is_panic) {
                    mem::swap(&mut result, &mut loser);
                }
                contain(|| drop(loser));
            }
            owner().inspect(|owner| owner.finished(meta));
            meta.set(Flags::FINISHED);
            Poll::Ready(Outcome(meta.id(), ManuallyDrop::new(result)))
        })
    }
}

/// Drops a future that panics while the panic unwinds, as if it were on the stack. So its
/// destructor sees `thread::panicking()`, and a lock that it holds is poisoned.
#[inline(always)]
fn poll_or_drop<F: Future>(future: Pin<&mut Option<F>>, cx: &mut Context<'_>) -> Poll<F::Output> {
    struct DropOnPanic<'a, F>(Pin<&'a mut Option<F>>);
    impl<F> Drop for DropOnPanic<'_, F> {
        fn drop(&mut self) {
            contain(|| self.0.set(None));
        }
    }
    let mut guard = DropOnPanic(future);
    let live = guard.0.as_mut().as_pin_mut();
    let poll = live.expect("polled until ready").poll(cx);
    mem::forget(guard);
    poll
}
