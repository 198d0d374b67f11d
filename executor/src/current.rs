//! A reference to a scheduler, and which one is current on this thread.
//!
//! Nothing in the thread-local has a destructor, so it can be read while others are being dropped.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::thread::LocalKey;
use std::{fmt, thread};

use crate::attachment::Slot;
use crate::context::{self, per_thread};
use crate::shared::Shared;

/// A reference to one runtime's scheduler. It runs until [`close`](Self::close) is called.
// Each of the runtime's threads has an outer `Arc` of its own, so the clones that it makes write to
// no count that the others write to.
#[derive(Clone)]
#[expect(clippy::redundant_allocation)]
pub struct Scheduler(Arc<Arc<Shared>>);

struct Current {
    /// The runtime that `spawn`, timers and sockets use.
    scheduler: ManuallyDrop<RefCell<Option<Scheduler>>>,
    /// How many [`EnterGuard`]s are alive.
    depth: Cell<usize>,
    /// The runtime whose shutdown waits for this thread. Only ever compared.
    employer: Cell<*const Shared>,
}

per_thread! {
    static CURRENT: Current = Current {
        scheduler: ManuallyDrop::new(RefCell::new(None)),
        depth: Cell::new(0),
        employer: Cell::new(ptr::null()),
    };
}

#[inline(always)]
fn with<R>(f: impl FnOnce(&Current) -> R) -> R {
    // `f` stays out of `LocalKey::with`, which is then small enough to always be inlined.
    let current = CURRENT.with(ptr::from_ref);
    // SAFETY: a thread-local without a destructor lives as long as its thread.
    f(unsafe { &*current })
}

impl Current {
    /// A slot is full only while the scheduler that owns its value is in `self.scheduler`.
    fn replace(&self, new: Option<Scheduler>) -> Option<Scheduler> {
        let mut current = self.scheduler.borrow_mut();
        for (scheduler, is_current) in [(&*current, false), (&new, true)] {
            let attachments = scheduler.iter().flat_map(|it| &it.shared().attachments);
            attachments.for_each(|attachment| attachment.set_current(is_current));
        }
        std::mem::replace(&mut current, new)
    }
}

/// Gives `f` the current scheduler. `f` must not enter or leave a runtime.
#[inline]
pub fn with_current<R>(f: impl FnOnce(Option<&Scheduler>) -> R) -> R {
    with(|current| f(current.scheduler.borrow().as_ref()))
}

/// Runs `f` as code that the shutdown of `shared` waits for.
pub(crate) fn employed<R>(shared: &Shared, f: impl FnOnce() -> R) -> R {
    with(|current| context::scoped(&current.employer, shared, f))
}

impl Scheduler {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self(Arc::new(shared))
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Shared {
        &self.0
    }

    /// A clone for another thread, whose own clones will not contend with this one's.
    pub fn for_another_thread(&self) -> Self {
        Self::new(Arc::clone(&self.0))
    }

    /// The scheduler that is current on this thread.
    pub fn current() -> Option<Self> {
        with_current(|current| current.cloned())
    }

    /// Makes this scheduler current on this thread.
    pub fn enter(&self) -> EnterGuard {
        let hook = self.shared().on_enter.as_ref().map(|hook| hook());
        with(|current| {
            let same = current.scheduler.borrow().as_ref() == Some(self);
            current.depth.update(|depth| depth + 1);
            EnterGuard {
                previous: (!same).then(|| current.replace(Some(self.clone()))),
                depth: current.depth.get(),
                _hook: hook,
            }
        })
    }

    /// Whether this thread runs the scheduler's tasks or hooks, and so cannot wait for it to stop.
    pub fn is_own_thread(&self) -> bool {
        with(|current| ptr::eq(current.employer.get(), self.shared()))
    }
}

impl PartialEq for Scheduler {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.shared(), other.shared())
    }
}

impl Eq for Scheduler {}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler")
            .field("seats", &self.shared().seats.len())
            .field("closed", &self.shared().is_closed())
            .finish_non_exhaustive()
    }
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

// SAFETY: a shared reference to the guard gives access to nothing.
unsafe impl Sync for EnterGuard {}

impl Drop for EnterGuard {
    fn drop(&mut self) {
        with(|current| {
            let in_order = current.depth.replace(self.depth - 1) == self.depth;
            drop(self.previous.take().map(|it| current.replace(it)));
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

/// A scheduler, and one of its attachments.
#[derive(Debug)]
pub struct Attached<T> {
    scheduler: Scheduler,
    value: NonNull<T>,
}

// SAFETY: it is a `Scheduler` and a `&T` that the scheduler keeps alive.
unsafe impl<T: Sync> Send for Attached<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Attached<T> {}

impl<T> Attached<T> {
    /// Gives `f` the current scheduler and its value for `slot`, if there are both. `f` must not
    /// enter or leave a runtime.
    #[inline]
    pub fn with_current<R>(
        slot: &'static LocalKey<Slot<T>>,
        f: impl FnOnce(Option<&Self>) -> R,
    ) -> R {
        with_current(|scheduler| {
            let attached =
                scheduler
                    .zip(slot.with(|slot| slot.0.get()))
                    .map(|(scheduler, value)| {
                        // SAFETY: the copy is only lent while the original is borrowed, and is not dropped.
                        let scheduler = unsafe { ptr::read(scheduler) };
                        ManuallyDrop::new(Self { scheduler, value })
                    });
            f(attached.as_deref())
        })
    }

    /// The value that `scheduler` has for `slot`, whichever scheduler is current.
    pub fn of(scheduler: &Scheduler, slot: &'static LocalKey<Slot<T>>) -> Option<Self> {
        let previous = with(|current| current.replace(Some(scheduler.clone())));
        let attached = Self::with_current(slot, |attached| attached.cloned());
        with(|current| current.replace(previous));
        attached
    }

    /// The scheduler.
    #[inline]
    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    /// The same scheduler, with a part of the value.
    #[inline]
    pub fn map<U>(self, part: impl FnOnce(&T) -> &U) -> Attached<U> {
        let value = NonNull::from(part(&self));
        let scheduler = self.scheduler;
        Attached { scheduler, value }
    }

    /// See [`Scheduler::for_another_thread`].
    pub fn for_another_thread(&self) -> Self {
        let scheduler = self.scheduler.for_another_thread();
        Self { scheduler, ..*self }
    }
}

impl<T> Clone for Attached<T> {
    #[inline]
    fn clone(&self) -> Self {
        let scheduler = self.scheduler.clone();
        Self { scheduler, ..*self }
    }
}

impl<T> Deref for Attached<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the value was in its slot while the scheduler was current, so that owns it.
        unsafe { self.value.as_ref() }
    }
}
