//! The wrapper through which every task is polled, dropped and scheduled.

use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use async_task::ScheduleInfo;

use super::error::JoinError;
use super::meta::{Flags, Meta, Owner, PolledWaker, Runnable};
use super::raw::RawTask;
use crate::context;
use crate::panics::{Contained, contain};

/// What a task leaves in its allocation. `async-task` drops it if the task is detached.
pub(super) type Outcome<T> = Contained<Result<T, JoinError>>;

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
                let live = future.as_mut().as_pin_mut().expect("polled until ready");
                match catch_unwind(AssertUnwindSafe(|| live.poll(cx))) {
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
            Poll::Ready(Contained::new(result))
        })
    }
}
