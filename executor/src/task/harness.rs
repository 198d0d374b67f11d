//! The wrapper through which every task is polled, dropped and scheduled.

use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use async_task::ScheduleInfo;
use tendu_diagnostics::{Id, TracedPoll};

use super::error::JoinError;
use super::meta::{Flags, Meta, Owner, PolledWaker, Request, Runnable};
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
            let has_requests = meta.has_requests();
            let mut result = if has_requests && meta.is_aborted() {
                Err(JoinError::cancelled(meta.id()))
            } else {
                let poll = |live: Pin<&mut F>| match has_requests {
                    false => live.poll(cx),
                    true => poll_observed(meta, owner(), live, cx),
                };
                match catch_unwind(AssertUnwindSafe(|| poll_or_drop(future.as_mut(), poll))) {
                    Ok(Poll::Ready(output)) => Ok(output),
                    Ok(Poll::Pending) => {
                        owner().inspect(|owner| owner.suspended(meta, &PolledWaker(cx.waker())));
                        return Poll::Pending;
                    }
                    Err(payload) => {
                        count_panic(owner());
                        Err(JoinError::panicked(meta.id(), payload))
                    }
                }
            };
            // An assignment writes its new value even if dropping the old one panics.
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| future.set(None))) {
                let mut loser = Err(JoinError::panicked(meta.id(), payload));
                if !result.as_ref().is_err_and(JoinError::is_panic) {
                    count_panic(owner());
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
fn poll_or_drop<F: Future>(
    future: Pin<&mut Option<F>>,
    poll: impl FnOnce(Pin<&mut F>) -> Poll<F::Output>,
) -> Poll<F::Output> {
    struct DropOnPanic<'a, F>(Pin<&'a mut Option<F>>);
    impl<F> Drop for DropOnPanic<'_, F> {
        fn drop(&mut self) {
            contain(|| self.0.set(None));
        }
    }
    let mut guard = DropOnPanic(future);
    let live = guard.0.as_mut().as_pin_mut();
    let poll = poll(live.expect("polled until ready"));
    mem::forget(guard);
    poll
}

/// Polls a task that is being traced or sampled.
#[cold]
#[inline(never)]
fn poll_observed<T>(
    meta: &Meta,
    owner: Option<&dyn Owner>,
    future: Pin<&mut dyn Future<Output = T>>,
    cx: &Context<'_>,
) -> Poll<T> {
    let is_sampled = meta.take_request(Request::Sample);
    let is_traced = meta.take_request(Request::Trace);
    let traced = is_traced.then(|| TracedPoll::new(meta.id(), cx.waker()));
    let instruments = owner.and_then(Owner::instruments);
    let sampled = instruments.filter(|_| is_sampled && !is_traced);
    let _timing = sampled.map(|it| it.polls.polling(meta.id()));
    let waker = traced.as_ref().map_or(cx.waker(), TracedPoll::waker);
    future.poll(&mut Context::from_waker(waker))
}

#[cold]
fn count_panic(owner: Option<&dyn Owner>) {
    if let Some(instruments) = owner.and_then(Owner::instruments) {
        instruments.panics.fetch_add(1, Relaxed);
    }
}
