//! Allocating a task.

use std::mem::ManuallyDrop;
use std::panic::Location;

use async_task::WithInfo;

use super::harness::{Harness, cancel, schedule};
use super::join::JoinHandle;
use super::meta::{Meta, Runnable};
use super::raw::RawTask;

/// Whether a future or closure should be boxed before it is passed on, because each function that
/// it passes through may copy it on the stack. Debug builds really do.
pub const fn is_large<T>() -> bool {
    size_of::<T>() > if cfg!(debug_assertions) { 2048 } else { 16_384 }
}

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

impl<T: 'static> JoinHandle<T> {
    /// The handle of a task that was cancelled before it began.
    #[track_caller]
    pub(crate) fn cancelled() -> Self {
        let meta = Meta::new::<T>(None, Location::caller());
        // SAFETY: the task is run here.
        let (runnable, handle) = unsafe { allocate_unchecked(meta, std::future::pending()) };
        cancel(runnable);
        handle
    }
}
