//! What a thread knows about the poll that it is in.
//!
//! Nothing here has a destructor, so it can be read while other thread-locals are being dropped.

use std::cell::Cell;
use std::ptr;
use std::task::Waker;
use std::time::Instant;

use tendu_diagnostics::Id;

/// Declares a thread-local with a constant value. In the models each loom thread gets its own.
macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(not(all(test, tendu_loom)))]
        thread_local!($(#[$doc])* static $name: $type = const { $value });
        #[cfg(all(test, tendu_loom))]
        loom::thread_local!(static $name: $type = $value);
    };
}
pub(crate) use per_thread;

/// What the running poll may still do before it has to yield.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Operations left if positive, and otherwise minus the refusals so far.
    pub(crate) left: i32,
    /// Counts the operations that were refused or had to wait.
    pub(crate) waits: u32,
}

impl Budget {
    /// Enough operations to make a yield's cost vanish, and few enough to last microseconds.
    pub(crate) const FULL: Self = Self::of(128);
    pub(crate) const UNLIMITED: Self = Self::of(i32::MAX);

    const fn of(left: i32) -> Self {
        Self { left, waits: 0 }
    }
}

pub(crate) struct Context {
    /// Whether async code is on the stack, so that `block_on` must refuse.
    pub(crate) in_async: Cell<bool>,
    /// Set on the monitor's thread, which must not run user code.
    pub(crate) is_monitor: Cell<bool>,
    pub(crate) task: Cell<Option<Id>>,
    /// The data of the waker that Tendu gave to the running poll. Only ever compared.
    waker: Cell<*const ()>,
    pub(crate) budget: Cell<Budget>,
    /// Since when the running poll has gone on in spite of operations that told it to wait.
    pub(crate) waiting_since: Cell<Option<Instant>>,
    /// Polls the driver of the current-thread runtime that this thread runs.
    pub(crate) poll_driver: Cell<Option<fn()>>,
}

per_thread! {
    static CONTEXT: Context = Context {
        in_async: Cell::new(false),
        is_monitor: Cell::new(false),
        task: Cell::new(None),
        waker: Cell::new(ptr::null()),
        budget: Cell::new(Budget::UNLIMITED),
        waiting_since: Cell::new(None),
        poll_driver: Cell::new(None),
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

/// Runs `f` as async code, in which `block_on` is refused, or as blocking code.
#[inline]
pub(crate) fn set_async<R>(in_async: bool, f: impl FnOnce() -> R) -> R {
    with(|context| scoped(&context.in_async, in_async, f))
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

/// The id of the running task or blocking job.
///
/// # Panics
///
/// Outside a task, which includes the future given to `block_on`.
#[track_caller]
pub fn id() -> Id {
    try_id().expect("`task::id` was called outside a task; use `task::try_id` there")
}

/// The id of the running task or blocking job, if there is one.
pub fn try_id() -> Option<Id> {
    with(|context| context.task.get())
}
