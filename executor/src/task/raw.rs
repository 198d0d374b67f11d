//! One-word references to a task.
//!
//! `async-task` reaches a task's metadata and waker only through its `Runnable`. Keeping a waker
//! and a metadata pointer beside every handle and registry entry instead would cost each task 32
//! bytes and two atomic operations. So this module leans on four facts from that crate's source,
//! which is why its exact version is pinned, and which the test below checks:
//!
//! 1. `Runnable::into_raw` and the data of the task's wakers are the same pointer.
//! 2. `Runnable::metadata` and `Runnable::waker` need only the allocation to be alive.
//! 3. The allocation lives while a `Runnable`, a `Waker` or the `Task` does.
//! 4. A waker's functions depend only on the types of the schedule function and the metadata, which
//!    all tasks here share. They find the rest through the allocation.

use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Waker;

use super::meta::{Meta, PolledWaker, Runnable};

/// A task's address, which does not keep it alive.
#[derive(Clone, Copy)]
pub(super) struct RawTask(NonNull<()>);

// SAFETY: it gives access only to the metadata and to wakers, which are `Send` and `Sync`.
unsafe impl Send for RawTask {}
// SAFETY: as above.
unsafe impl Sync for RawTask {}

impl RawTask {
    #[inline]
    pub(super) fn of(runnable: Runnable) -> (Self, Runnable) {
        let pointer = runnable.into_raw();
        // SAFETY: the pointer has just come from `into_raw`.
        (Self(pointer), unsafe { Runnable::from_raw(pointer) })
    }

    /// # Safety
    ///
    /// `waker` is one that `async-task` made for a task with a [`Meta`].
    #[inline]
    pub(super) unsafe fn of_waker(waker: &Waker) -> Self {
        // SAFETY: by fact 1 this is the address of an allocation.
        Self(unsafe { NonNull::new_unchecked(waker.data().cast_mut()) })
    }

    /// # Safety
    ///
    /// The task's allocation outlives `'a`.
    #[inline]
    pub(super) unsafe fn meta<'a>(self) -> &'a Meta {
        // SAFETY: fact 2. The view is never run or dropped, and the metadata is in the allocation.
        unsafe { &*std::ptr::from_ref(ManuallyDrop::new(Runnable::from_raw(self.0)).metadata()) }
    }

    /// # Safety
    ///
    /// The task's allocation is alive.
    #[inline]
    pub(super) unsafe fn retain(self) -> TaskRef {
        // SAFETY: fact 2. The view is never run or dropped.
        let waker = unsafe { ManuallyDrop::new(Runnable::from_raw(self.0)).waker() };
        TaskRef::from_waker(self, waker)
    }
}

/// A counted reference to a task: one of its wakers, less the table that all of them share.
pub(crate) struct TaskRef(RawTask);

/// The first task's table. By fact 4 it serves all.
static WAKER_TABLE: std::sync::OnceLock<&'static std::task::RawWakerVTable> =
    std::sync::OnceLock::new();

/// The tables of the wakers of tasks that have waited, each in the place that its address gives. The
/// compiler makes a copy for each unit of code. One that finds its place taken stays unknown.
static KNOWN_TABLES: [AtomicUsize; 251] = [const { AtomicUsize::new(0) }; 251];

#[inline]
fn place_of_table(waker: &Waker) -> (&'static AtomicUsize, usize) {
    let address = std::ptr::from_ref(waker.vtable()).addr();
    (&KNOWN_TABLES[address % KNOWN_TABLES.len()], address)
}

/// Whether `waker` is known to be a task's own, so that it only queues that task. A task then runs
/// after the jobs of earlier wakers, where a thread that was woken at once could overtake them.
#[inline]
pub(super) fn is_task_waker(waker: &Waker) -> bool {
    let (place, address) = place_of_table(waker);
    place.load(Relaxed) == address
}

impl TaskRef {
    #[inline]
    pub(super) fn of_polled(waker: &PolledWaker<'_>) -> Self {
        let (place, address) = place_of_table(waker.0);
        if place.load(Relaxed) == 0 {
            place.store(address, Relaxed);
        }
        // SAFETY: only the harness makes a `PolledWaker`, of the waker that `async-task` gave it.
        Self::from_waker(unsafe { RawTask::of_waker(waker.0) }, waker.0.clone())
    }

    #[inline]
    fn from_waker(task: RawTask, waker: Waker) -> Self {
        WAKER_TABLE.get_or_init(|| waker.vtable());
        mem::forget(waker);
        Self(task)
    }

    #[inline]
    pub(crate) fn waker(&self) -> ManuallyDrop<Waker> {
        let table = WAKER_TABLE.get().expect("set before any reference is made");
        // SAFETY: the data is that of the waker which `from_waker` forgot (fact 1), and the table
        // does what its own did (fact 4).
        ManuallyDrop::new(unsafe { Waker::new(self.0.0.as_ptr(), table) })
    }

    #[inline]
    pub(crate) fn meta(&self) -> &Meta {
        // SAFETY: fact 3, and `self` owns a waker.
        unsafe { self.0.meta() }
    }

    /// Has the task polled once more, to drop its future.
    pub(super) fn abort(&self) {
        self.meta().abort();
        self.waker().wake_by_ref();
    }
}

impl Clone for TaskRef {
    fn clone(&self) -> Self {
        // SAFETY: fact 3, and `self` owns a waker.
        unsafe { self.0.retain() }
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        drop(ManuallyDrop::into_inner(self.waker()));
    }
}

#[cfg(all(test, not(tendu_loom)))]
mod tests {
    use std::panic::Location;

    use super::*;
    use crate::task::{Flags, allocate};

    #[test]
    fn a_reference_outlives_the_runnable_and_the_handle() {
        // A task of another type and size gives the table, unless an earlier test has.
        let other = allocate(Meta::new::<()>(None, Location::caller()), async {
            [0_u64; 64]
        });
        drop(other.1.abort_handle());
        other.0.run();

        let (runnable, handle) = allocate(Meta::new::<()>(None, Location::caller()), async { 7 });
        let (raw, runnable) = RawTask::of(runnable);
        assert_eq!(runnable.waker().data(), raw.0.as_ptr().cast_const());

        runnable.run();
        let id = handle.id();
        // SAFETY: the handle is alive.
        let reference = unsafe { raw.retain() };
        drop(handle);
        reference.clone().abort();
        assert_eq!(reference.meta().id(), id);
        assert!(reference.meta().is(Flags::FINISHED));
    }
}
