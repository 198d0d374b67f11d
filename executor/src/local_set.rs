//! Tasks that need not be `Send`, run by whoever polls their set.
//!
//! A set belongs to no scheduler. Its tasks' wakers push to its queue from any thread, and wake the
//! futures that drive it. Only a [`LocalTasks`] takes tasks out, and that cannot leave its thread,
//! so a task is polled and dropped only where it was spawned.
//!
//! A driver stores its waker in the critical section in which it finds the queue empty, and a wake
//! takes the wakers in the one in which it pushes. So no wake is missed. While the set is being
//! driven, its own thread pushes to a queue without a lock, and wakes the drivers once at the end.
//!
//! An unfinished task is queued, or has been pending and is in the registry. Closing aborts those
//! in the registry, which queues them, and cancels what is queued until no task is left. A wake
//! that another thread has begun may push late, and closing waits for it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Waker};
use std::{fmt, ptr, thread};

use crate::context;
use crate::policy::{MAX_STRIDE, is_oversized};
use crate::spin_lock::Lock;
use crate::task::{
    self, Flags, JoinHandle, Meta, Owner, OwnerRef, PolledWaker, Registry, Runnable,
};

thread_local! {
    /// The set that `spawn_local` uses. Without a destructor, it outlives other thread-locals.
    static ENTERED: ManuallyDrop<RefCell<Option<Rc<Set>>>> =
        const { ManuallyDrop::new(RefCell::new(None)) };
    /// The set that is being polled further up the stack, if any. That call keeps it alive.
    static DRIVEN: Cell<*const Set> = const { Cell::new(ptr::null()) };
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
    queue: Lock<Queue>,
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
    /// Queues `task`, if there is one, and wakes the drivers.
    #[inline]
    fn push(&self, task: Option<Runnable>) {
        let mut queue = self.queue.lock();
        queue.tasks.extend(task);
        let last = queue.drivers.pop();
        // For one driver this allocates nothing, and the list keeps its memory.
        let others = Vec::from_iter(queue.drivers.drain(..));
        drop(queue);
        others.into_iter().chain(last).for_each(task::forward_wake);
    }
}

impl Owner for Shared {
    fn schedule(&self, task: Runnable, _: bool) -> Option<Runnable> {
        // SAFETY: the pointer is null, or borrowed by a call of `driving` that is on the stack.
        let driven = unsafe { DRIVEN.get().as_ref() };
        let Some(set) = driven.filter(|set| ptr::eq(&*set.shared, self) && !set.has_waiter.get())
        else {
            return Some(task);
        };
        set.ready.borrow_mut().push_back(task);
        None
    }

    fn schedule_from_outside(&self, task: Runnable) {
        self.push(Some(task));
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
    /// Tasks that this thread has queued, or has taken from the shared queue.
    ready: RefCell<VecDeque<Runnable>>,
    /// Whether a driver has begun to wait since the last one was entered. It may be a nested one.
    has_waiter: Cell<bool>,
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
        let alive = &self.shared.alive;
        alive.store(alive.load(Relaxed) + 1, Relaxed);
        let meta = Meta::new::<F>(Some(&self.shared.as_owner), location);
        // SAFETY: only this set runs the task, and an `Rc` keeps the set on this thread.
        let (task, handle) = unsafe { task::allocate_unchecked(meta, future) };
        if self.is_closed.get() {
            task::cancel(task);
        } else if let Some(task) = self.shared.schedule(task, false) {
            self.shared.push(Some(task));
        }
        handle
    }

    fn take_queued(&self) {
        let (queued, ready) = (
            &mut self.shared.queue.lock().tasks,
            &mut *self.ready.borrow_mut(),
        );
        ready.append(queued);
        for queue in [queued, ready]
            .into_iter()
            .filter(|it| is_oversized(it.len(), it.capacity()))
        {
            queue.shrink_to_fit();
        }
    }

    #[inline]
    fn next(&self) -> Option<Runnable> {
        self.ready.borrow_mut().pop_front()
    }

    /// Has `waker` called when there is a task to run, which may be now.
    fn wake_for_work(&self, waker: Waker) {
        self.has_waiter.set(true);
        let mut queue = self.shared.queue.lock();
        if !queue.tasks.is_empty() || !self.ready.borrow().is_empty() {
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
                queue: Lock::new(Queue::default()),
                registry: Registry::new(1),
                alive: AtomicUsize::new(0),
                as_owner: me.clone(),
            }),
            ready: RefCell::default(),
            has_waiter: Cell::new(false),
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
        /// Another future may be waiting to run what this one leaves, also by a panic.
        struct Leaving<'a>(&'a Set);
        impl Drop for Leaving<'_> {
            fn drop(&mut self) {
                if !self.0.ready.borrow().is_empty() {
                    self.0.shared.push(None);
                }
            }
        }
        self.0.has_waiter.set(false);
        let (_entered, _leaving) = (self.enter(), Leaving(&self.0));
        DRIVEN.with(|driven| context::scoped(driven, Rc::as_ptr(&self.0), poll))
    }

    /// Runs some of the tasks that are ready, and has `cx` woken when there are more. The caller's
    /// own future, and its runtime's timers and sockets, get their turn between two calls.
    pub fn run(&self, cx: &Context<'_>) {
        self.0.take_queued();
        // If this thread also drives a runtime, a task that yields waits for that to have had a turn.
        let drives_runtime = context::with(|context| context.poll_driver.get().is_some());
        let (round, mut has_yielded) = (self.0.ready.borrow().len(), false);
        for polls in 1..=MAX_STRIDE as usize {
            let Some(task) = self.0.next() else { break };
            has_yielded |= task.run();
            if drives_runtime && has_yielded && polls >= round {
                break;
            }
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
            self.0.take_queued();
            self.0.next().map_or_else(thread::yield_now, task::cancel);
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
