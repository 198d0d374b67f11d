//! Tasks that need not be `Send`, run by whoever polls their set.
//!
//! A set belongs to no scheduler. Its tasks' wakers push to its queue from any thread, and wake the
//! futures that drive it. Only a [`LocalTasks`] takes tasks out, and that cannot leave its thread,
//! so a task is polled and dropped only where it was spawned.
//!
//! A driver stores its waker in the critical section in which it finds the queue empty, and a wake
//! takes the wakers in the one in which it pushes. So no wake is missed.
//!
//! An unfinished task is queued, or has been pending and is in the registry. Closing aborts those
//! in the registry, which queues them, and cancels what is queued until no task is left. A wake
//! that another thread has begun may push late, and closing waits for it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::{self, ManuallyDrop};
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Waker};
use std::{fmt, ptr, thread};

use crate::context;
use crate::panics::wake_all;
use crate::policy::{MAX_STRIDE, is_oversized};
use crate::sync::Mutex;
use crate::task::{
    self, Flags, JoinHandle, Meta, Owner, OwnerRef, PolledWaker, Registry, Runnable,
};

thread_local! {
    /// The set that `spawn_local` uses. Without a destructor, it outlives other thread-locals.
    static ENTERED: ManuallyDrop<RefCell<Option<Rc<Set>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
    /// The set that is being polled further up the stack, if any. Only ever compared.
    static DRIVEN: Cell<*const Shared> = const { Cell::new(ptr::null()) };
}

/// The set that this thread has entered.
#[inline]
pub(crate) fn entered() -> Option<Rc<Set>> {
    ENTERED.with(|entered| entered.borrow().clone())
}

/// Whether the caller is a task of a set, or a future that drives one.
pub(crate) fn is_driven() -> bool {
    !DRIVEN.get().is_null()
}

/// The part of a set that its tasks point to.
struct Shared {
    queue: Mutex<Queue>,
    registry: Registry,
    /// The tasks that have not finished. Only the set's thread uses it.
    alive: AtomicUsize,
    as_owner: OwnerRef,
}

#[derive(Default)]
struct Queue {
    tasks: VecDeque<Runnable>,
    /// The futures that drive the set and wait for a task. There is rarely more than one.
    drivers: Vec<Waker>,
}

impl Shared {
    #[inline]
    fn push(&self, task: Runnable) {
        let mut queue = self.queue.lock();
        queue.tasks.push_back(task);
        let last = queue.drivers.pop();
        // For one driver this allocates nothing, and the list keeps its memory.
        let others = Vec::from_iter(queue.drivers.drain(..));
        drop(queue);
        wake_all(others.into_iter().chain(last));
    }
}

impl Owner for Shared {
    fn schedule(&self, task: Runnable, _: bool) -> Option<Runnable> {
        if !ptr::eq(DRIVEN.get(), self) {
            return Some(task);
        }
        self.push(task);
        None
    }

    fn schedule_from_outside(&self, task: Runnable) {
        self.push(task);
    }

    fn suspended(&self, task: &Meta, waker: &PolledWaker<'_>) {
        if !task.is(Flags::REGISTERED) {
            self.registry.insert(0, waker);
        }
    }

    fn finished(&self, task: &Meta) {
        self.registry.remove(task);
        self.alive.store(self.alive.load(Relaxed) - 1, Relaxed);
    }
}

pub(crate) struct Set {
    shared: Arc<Shared>,
    /// Tasks that were taken from the queue under one lock, and have yet to run.
    batch: RefCell<VecDeque<Runnable>>,
    /// Nothing will empty the queue again.
    is_closed: Cell<bool>,
}

impl Set {
    #[inline]
    pub(crate) fn spawn<F: Future + 'static>(
        &self,
        future: F,
        location: &'static Location<'static>,
    ) -> JoinHandle<F::Output> {
        let Shared {
            alive, as_owner, ..
        } = &*self.shared;
        alive.store(alive.load(Relaxed) + 1, Relaxed);
        let meta = Meta::new::<F>(Some(as_owner), location);
        // SAFETY: only this set runs the task, and an `Rc` keeps the set on this thread.
        let (task, handle) = unsafe { task::allocate_unchecked(meta, future) };
        if self.is_closed.get() {
            task::cancel(task);
        } else {
            self.shared.push(task);
        }
        handle
    }

    /// The next task of the batch. At its end, the queue becomes the next batch if `may_refill`.
    #[inline]
    fn next(&self, may_refill: bool) -> Option<Runnable> {
        let mut batch = self.batch.borrow_mut();
        if batch.is_empty() && is_oversized(0, batch.capacity()) {
            *batch = VecDeque::new();
        }
        if batch.is_empty() && may_refill {
            mem::swap(&mut *batch, &mut self.shared.queue.lock().tasks);
        }
        batch.pop_front()
    }

    /// Has `waker` called when there is a task to run, which may be now.
    fn wake_for_work(&self, waker: Waker) {
        let mut queue = self.shared.queue.lock();
        if !queue.tasks.is_empty() || !self.batch.borrow().is_empty() {
            drop(queue);
            waker.wake();
        } else if !queue.drivers.iter().any(|it| it.will_wake(&waker)) {
            queue.drivers.push(waker);
        }
    }
}

/// A set of tasks that run on this thread. Dropping it cancels them.
pub struct LocalTasks(Rc<Set>);

impl Default for LocalTasks {
    fn default() -> Self {
        Self(Rc::new(Set {
            shared: Arc::new_cyclic(|me: &Weak<Shared>| Shared {
                queue: Mutex::default(),
                registry: Registry::new(1),
                alive: AtomicUsize::new(0),
                as_owner: me.clone(),
            }),
            batch: RefCell::default(),
            is_closed: Cell::new(false),
        }))
    }
}

impl LocalTasks {
    /// Queues a new task, which runs when the set is next driven.
    #[inline]
    pub fn spawn<F: Future + 'static>(
        &self,
        future: F,
        location: &'static Location<'static>,
    ) -> JoinHandle<F::Output> {
        self.0.spawn(future, location)
    }

    /// Makes this the set that `spawn_local` uses on this thread.
    #[inline]
    pub fn enter(&self) -> LocalEnterGuard {
        let previous = ENTERED.with(|entered| entered.replace(Some(self.0.clone())));
        LocalEnterGuard { previous }
    }

    /// Runs `poll` as the future that drives the set.
    #[inline]
    pub fn driving<R>(&self, poll: impl FnOnce() -> R) -> R {
        let _entered = self.enter();
        DRIVEN.with(|driven| context::scoped(driven, Arc::as_ptr(&self.0.shared), poll))
    }

    /// Runs some of the tasks that are ready, and has `cx` woken when there are more. The caller's
    /// own future, and its runtime's timers and sockets, get their turn between two calls.
    pub fn run(&self, cx: &Context<'_>) {
        // A task that has yielded runs again only after the caller has yielded too.
        let mut has_yielded = false;
        for _ in 0..MAX_STRIDE {
            let Some(task) = self.0.next(!has_yielded) else {
                break;
            };
            has_yielded |= task.run();
        }
        self.0.wake_for_work(cx.waker().clone());
    }

    /// Whether every task has finished.
    pub fn is_empty(&self) -> bool {
        self.0.shared.alive.load(Relaxed) == 0
    }
}

impl Drop for LocalTasks {
    fn drop(&mut self) {
        // The tasks' destructors may spawn.
        let _entered = self.enter();
        self.0.shared.registry.close();
        while !self.is_empty() {
            self.0
                .next(true)
                .map_or_else(thread::yield_now, task::cancel);
        }
        self.0.is_closed.set(true);
    }
}

impl fmt::Debug for LocalTasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalTasks").finish_non_exhaustive()
    }
}

/// Keeps a `LocalSet` the one that `spawn_local` uses on this thread, until it is dropped.
#[must_use = "the set is left when the guard is dropped"]
pub struct LocalEnterGuard {
    previous: Option<Rc<Set>>,
}

impl Drop for LocalEnterGuard {
    #[inline]
    fn drop(&mut self) {
        ENTERED.with(|entered| entered.replace(self.previous.take()));
    }
}

impl fmt::Debug for LocalEnterGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalEnterGuard").finish_non_exhaustive()
    }
}
