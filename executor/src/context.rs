//! What a thread is doing for a runtime right now.
//!
//! Nothing here has a destructor, so it can be read while other thread-locals are being dropped.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::task::Waker;
use std::{fmt, ptr, thread};

use crate::coop::Budget;
use crate::scheduler::Shared;
use crate::worker::Worker;
use crate::{Id, Scheduler};

pub(crate) struct Context {
    /// The runtime that `spawn`, timers and sockets use.
    scheduler: ManuallyDrop<RefCell<Option<Scheduler>>>,
    /// How many [`EnterGuard`]s are alive.
    depth: Cell<usize>,
    /// Null, or borrowed by a call of [`as_worker`] that is on the stack.
    worker: Cell<*const Worker>,
    /// The runtime whose shutdown waits for this thread. Only ever compared.
    pub(crate) employer: Cell<*const Shared>,
    /// Whether async code is on the stack, so that `block_on` must refuse.
    pub(crate) in_async: Cell<bool>,
    pub(crate) task: Cell<Option<Id>>,
    /// The data of the waker that Tendu gave to the running poll. Only ever compared.
    waker: Cell<*const ()>,
    pub(crate) budget: Cell<Budget>,
}

thread_local! {
    static CONTEXT: Context = const {
        Context {
            scheduler: ManuallyDrop::new(RefCell::new(None)),
            depth: Cell::new(0),
            worker: Cell::new(ptr::null()),
            employer: Cell::new(ptr::null()),
            in_async: Cell::new(false),
            task: Cell::new(None),
            waker: Cell::new(ptr::null()),
            budget: Cell::new(Budget::UNLIMITED),
        }
    };
}

#[inline(always)]
pub(crate) fn with<R>(f: impl FnOnce(&Context) -> R) -> R {
    // `f` stays out of `LocalKey::with`, which is then small enough to always be inlined.
    let context = CONTEXT.with(ptr::from_ref);
    // SAFETY: a thread-local without a destructor lives as long as its thread.
    f(unsafe { &*context })
}

/// Runs `f` with `value` in `cell`, and puts the old value back even if it panics.
#[inline(always)]
pub(crate) fn scoped<T: Copy, R>(cell: &Cell<T>, value: T, f: impl FnOnce() -> R) -> R {
    struct Restore<'a, T: Copy>(&'a Cell<T>, T);
    impl<T: Copy> Drop for Restore<'_, T> {
        #[inline(always)]
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let _restore = Restore(cell, cell.replace(value));
    f()
}

/// Runs one poll of a task, or of a future in `block_on`, with a fresh budget.
#[inline(always)]
pub(crate) fn polling<R>(task: Option<Id>, waker: &Waker, poll: impl FnOnce() -> R) -> R {
    with(|context| {
        scoped(&context.task, task, || {
            scoped(&context.waker, waker.data(), || {
                scoped(&context.budget, Budget::FULL, poll)
            })
        })
    })
}

/// Whether `waker` is the one that Tendu gave to the running poll, and so holds no user code.
#[inline]
pub(crate) fn is_own_waker(waker: &Waker) -> bool {
    !waker.data().is_null() && with(|context| context.waker.get() == waker.data())
}

/// Runs `f` as code that the shutdown of `shared` waits for.
pub(crate) fn employed<R>(shared: &Shared, f: impl FnOnce() -> R) -> R {
    with(|context| {
        scoped(&context.employer, shared, || {
            scoped(&context.in_async, true, f)
        })
    })
}

/// Runs `f` with `worker` taking the tasks that this thread wakes.
pub(crate) fn as_worker<R>(worker: &Worker, f: impl FnOnce() -> R) -> R {
    employed(worker.shared(), || {
        with(|context| scoped(&context.worker, worker, f))
    })
}

/// Runs `f` as plain blocking code, on a thread that is no worker meanwhile.
pub(crate) fn outside_async<R>(f: impl FnOnce() -> R) -> R {
    with(|context| {
        scoped(&context.in_async, false, || {
            scoped(&context.worker, ptr::null(), f)
        })
    })
}

/// Gives `f` this thread's worker, of whichever runtime.
#[inline(always)]
pub(crate) fn with_worker<R>(f: impl FnOnce(Option<&Worker>) -> R) -> R {
    // SAFETY: the call of `as_worker` that set the pointer borrows the worker, and is below us on
    // the stack.
    f(unsafe { with(|context| context.worker.get()).as_ref() })
}

/// Gives `f` this thread's worker if it works for `shared`.
#[inline(always)]
pub(crate) fn with_worker_of<R>(shared: *const Shared, f: impl FnOnce(Option<&Worker>) -> R) -> R {
    with_worker(|worker| f(worker.filter(|worker| ptr::eq(worker.shared(), shared))))
}

/// Gives `f` the current scheduler, and the seat of it that this thread holds.
///
/// The seat is a hint, as it can be lost at any moment. `f` must not enter or leave a runtime.
#[inline]
pub fn with_current<R>(f: impl FnOnce(Option<&Scheduler>, Option<usize>) -> R) -> R {
    with(|context| {
        let scheduler = context.scheduler.borrow();
        let seat = scheduler
            .as_ref()
            .and_then(|scheduler| with_worker_of(scheduler.shared(), |worker| worker?.held_seat()));
        f(scheduler.as_ref(), seat)
    })
}

/// Keeps a runtime current on this thread until it is dropped.
#[must_use = "the runtime is left when the guard is dropped"]
pub struct EnterGuard {
    /// `None` if the runtime was current already.
    previous: Option<Option<Scheduler>>,
    depth: usize,
    /// What the enter hook returned. It also keeps the guard on its thread.
    _hook: Option<Box<dyn Any>>,
}

impl EnterGuard {
    pub(crate) fn new(scheduler: &Scheduler) -> Self {
        let hook = scheduler.shared().on_enter.as_ref().map(|hook| hook());
        with(|context| {
            let same = context.scheduler.borrow().as_ref() == Some(scheduler);
            let previous = (!same).then(|| context.scheduler.replace(Some(scheduler.clone())));
            context.depth.update(|depth| depth + 1);
            Self {
                previous,
                depth: context.depth.get(),
                _hook: hook,
            }
        })
    }
}

impl Drop for EnterGuard {
    fn drop(&mut self) {
        with(|context| {
            let in_order = context.depth.replace(self.depth - 1) == self.depth;
            if let Some(previous) = self.previous.take() {
                context.scheduler.replace(previous);
            }
            assert!(
                in_order || thread::panicking(),
                "`EnterGuard`s must be dropped in the reverse of the order that made them"
            );
        });
    }
}

impl fmt::Debug for EnterGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EnterGuard").finish_non_exhaustive()
    }
}
