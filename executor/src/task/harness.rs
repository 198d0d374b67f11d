//! The wrapper through which every task is polled, dropped and scheduled.

use std::mem::{self, ManuallyDrop};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use async_task::{ScheduleInfo, WithInfo};

use super::raw::RawTask;
use super::{JoinError, JoinHandle, Meta, Runnable, Traits};
use crate::panics::Contained;
use crate::worker::Arrival;
use crate::{Scheduler, contain, context};

/// A future above this many bytes is boxed first, because each function that it passes through may
/// copy it on the stack. Debug builds really do.
const LARGE: usize = if cfg!(debug_assertions) {
    2 << 10
} else {
    16 << 10
};

/// Whether a future or closure should be boxed before it is passed on.
pub const fn is_large<T>() -> bool {
    size_of::<T>() > LARGE
}

/// What a task leaves in its allocation. `async-task` drops it if the task is detached.
pub(super) type Outcome<T> = Contained<Result<T, JoinError>>;

/// Allocates a task without scheduling it.
#[inline]
pub(crate) fn allocate<F>(meta: Meta, future: F) -> (Runnable, JoinHandle<F::Output>)
where
    F: Future<Output: Send> + Send + 'static,
{
    // SAFETY: the future and its output are `Send`.
    unsafe { allocate_unchecked(meta, future) }
}

/// # Safety
///
/// Unless the future and its output are `Send`, the task is run only on the calling thread.
#[inline]
pub(crate) unsafe fn allocate_unchecked<F: Future + 'static>(
    meta: Meta,
    future: F,
) -> (Runnable, JoinHandle<F::Output>) {
    let builder = async_task::Builder::new().metadata(meta);
    let harness = |_| Harness(ManuallyDrop::new(Some(future)));
    // SAFETY: the future is `'static`, `schedule` has no state, and the caller answers for threads.
    let (runnable, task) = unsafe { builder.spawn_unchecked(harness, WithInfo(schedule)) };
    let (raw, runnable) = RawTask::of(runnable);
    (runnable, JoinHandle::new(task, raw))
}

/// Drops a task's future, here and now.
pub(crate) fn cancel(runnable: Runnable) {
    runnable.metadata().abort(|| {});
    runnable.run();
}

/// Ends a task without touching its future, and wakes its joiner.
pub(crate) fn leak(runnable: Runnable) {
    runnable.metadata().set(Traits::LEAKED);
    // The future is pinned, so its memory must stay for ever.
    mem::forget(runnable.waker());
    drop(runnable);
}

/// Queues a woken task. It captures nothing, which spares `async-task` two atomic operations.
fn schedule(runnable: Runnable, info: ScheduleInfo) {
    let shared = runnable
        .metadata()
        .shared
        .expect("a job is never pending")
        .as_ptr();
    context::with_worker_of(shared, |worker| match worker {
        Some(worker) if info.woken_while_running => worker.push(runnable, Arrival::Yielded),
        Some(worker) => worker.push(runnable, Arrival::Woken),
        // Once the task is queued it may finish, and the scheduler be freed, so hold on to that.
        None => context::with_current(|current, _| match current {
            Some(current) if std::ptr::eq(current.shared(), shared) => current.inject(runnable),
            // SAFETY: the task has not finished, as we hold its runnable, so the pointer is valid.
            _ => unsafe { Scheduler::from_pointer(shared) }.inject(runnable),
        }),
    });
}

/// Only its own poll drops the future, so that [`leak`] can leave one untouched.
struct Harness<F>(ManuallyDrop<Option<F>>);

impl<F: Future> Future for Harness<F> {
    type Output = Outcome<F::Output>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // SAFETY: only `async-task` polls a harness, with the waker of the task that holds it.
        let (task, meta) = unsafe {
            let task = RawTask::of_waker(cx.waker());
            (task, task.meta())
        };
        // SAFETY: the future is never moved. Every task ends by a poll, which drops it in place,
        // or by `leak`, which keeps its memory from being reused.
        let mut future = unsafe { self.map_unchecked_mut(|harness| &mut *harness.0) };
        context::polling(Some(meta.id), cx.waker(), || {
            // Checked here, and not before `run`, where a wake that comes with it could be missed.
            let mut result = if meta.is_aborted() {
                Err(JoinError::cancelled(meta.id))
            } else {
                let live = future.as_mut().as_pin_mut().expect("polled until ready");
                match catch_unwind(AssertUnwindSafe(|| live.poll(cx))) {
                    Ok(Poll::Ready(output)) => Ok(output),
                    Ok(Poll::Pending) => {
                        if !meta.is(Traits::REGISTERED) {
                            register(task, meta);
                        }
                        return Poll::Pending;
                    }
                    Err(payload) => Err(JoinError::panicked(meta.id, payload)),
                }
            };
            // An assignment writes its new value even if dropping the old one panics.
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| future.set(None))) {
                let mut loser = Err(JoinError::panicked(meta.id, payload));
                if !result.as_ref().is_err_and(JoinError::is_panic) {
                    mem::swap(&mut result, &mut loser);
                }
                contain(|| drop(loser));
            }
            finish(meta);
            Poll::Ready(Contained::new(result))
        })
    }
}

/// Enters a task in the registry at its first `Pending`. A short task never pays for that.
fn register(task: RawTask, meta: &Meta) {
    let shared = meta.shared.expect("a job is never pending");
    // SAFETY: the task is being polled, so it and its scheduler are alive.
    let (task, shared) = unsafe { (task.retain(), shared.as_ref()) };
    let seat = context::with_worker_of(shared, |worker| worker.map_or(0, |worker| worker.seat()));
    shared.registry.insert(seat, task);
}

/// Undoes all that spawning and registering the task did.
fn finish(meta: &Meta) {
    if let Some(shared) = meta.shared {
        // SAFETY: the thread that polls a task holds a reference to its scheduler.
        let shared = unsafe { shared.as_ref() };
        shared.registry.remove(meta);
        if meta.is(Traits::LOCAL) {
            shared.local_task_ended();
        }
        context::with_worker_of(shared, |worker| match worker {
            Some(worker) => worker.task_finished(),
            None => shared.outside.count_finished(),
        });
    }
    meta.set(Traits::FINISHED);
}
