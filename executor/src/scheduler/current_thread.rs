//! The current-thread flavour: one seat, held by whichever thread is in `block_on`.
//!
//! It runs the same [`Worker`] as the pool does. A second thread in `block_on` polls only its own
//! future until the seat is free.
//!
//! # Local tasks
//!
//! A task is polled, and so dropped, only by the seat's holder. Only the holder can spawn a local
//! task, and while any lives no other thread is given the seat. A shutdown on another thread leaks
//! them. So a local task never leaves its thread, though its waker may.
//!
//! A scheduler can be *bound* to a thread, which is then the only one to be given the seat. That
//! thread can spawn local tasks without holding it.

use std::mem;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use tendu_diagnostics::{notice, random_below};

use super::{admit, meta};
use crate::caller::Caller;
use crate::current::{self, Scheduler, with_current};
use crate::panics::wake_all;
use crate::policy::MAX_STRIDE;
use crate::shared::{CurrentThread, NoTask, Shared};
use crate::sync::thread;
use crate::task::{self, Flags, JoinHandle};
use crate::worker::{Worker, outside_async, with_worker};
use crate::{context, local_set, shutdown};

/// The seat, for the length of a `block_on`. Dropping it frees the seat, also after a panic.
pub(super) struct Turn<'a> {
    scheduler: &'a Scheduler,
    flavor: &'a CurrentThread,
    caller: &'a Caller,
    worker: Worker<'a>,
}

impl<'a> Turn<'a> {
    /// Takes the seat of a current-thread scheduler, or has `caller` woken when it is free.
    #[inline]
    #[track_caller]
    pub(super) fn take(scheduler: &'a Scheduler, caller: &'a Caller) -> Option<Self> {
        let shared = scheduler.shared();
        let flavor = shared.current_thread.as_ref()?;
        let (mut callers, me) = (flavor.callers.lock(), thread::current().id());
        if callers.thread != Some(me) && callers.is_bound {
            return None;
        }
        if callers.thread != Some(me) && flavor.local_tasks.get() > 0 {
            drop(callers);
            panic!(
                "`block_on` was called on another thread than the one that this runtime's \
                 `spawn_local` tasks live on. Let them end first, or use `spawn`"
            );
        }
        if mem::replace(&mut callers.is_taken, true) {
            if !callers.waiting.iter().any(|it| it.will_wake(&caller.waker)) {
                callers.waiting.push(caller.waker.clone());
            }
            return None;
        }
        if callers.thread.replace(me) != Some(me) && shared.alarm.is_some() {
            flavor.worker.bind_to_this_thread();
        }
        drop(callers);
        caller.sleep_in(Some(shared.driver.clone()));
        let worker = Worker::new(shared, &flavor.worker);
        Some(Self {
            scheduler,
            flavor,
            caller,
            worker,
        })
    }

    /// Runs the tasks and `future` until that is ready, or until the scheduler closes.
    pub(super) fn drive<F: Future>(&self, mut future: Pin<&mut F>) -> Option<F::Output> {
        self.seated(|| {
            loop {
                self.caller.reset();
                if let Poll::Ready(output) = self.caller.poll(future.as_mut()) {
                    return Some(output);
                }
                self.run_tasks_until_woken()?;
            }
        })
    }

    /// Calls `f` as the scheduler's worker, unless the scheduler has closed.
    pub(super) fn seated<R>(&self, f: impl FnOnce() -> Option<R>) -> Option<R> {
        let drive = || self.worker.sit(0, false).then(f)?;
        let poll_driver: fn() = || with_worker(|worker| _ = worker.map(Worker::poll_driver_now));
        context::with(|context| {
            let drive = || current::employed(self.worker.shared, || self.worker.enter(drive));
            context::scoped(&context.poll_driver, Some(poll_driver), drive)
        })
    }

    /// Returns `None` if the seat is lost.
    pub(super) fn run_tasks_until_woken(&self) -> Option<()> {
        let (worker, main) = (&self.worker, self.caller.parker());
        if worker.shared.instruments.seed.get().is_some() {
            return self.run_tasks_at_random();
        }
        if main.is_notified() {
            worker.poll_driver_after_queue();
        }
        worker.tick();
        // What other threads spawned before the future yielded is owed its turn as well.
        worker.take_injected();
        let (round, mut polls, mut has_yielded) = (worker.shared.seats[0].len(), 0, false);
        loop {
            let step = worker.step();
            polls += 1;
            has_yielded |= worker.has_yielded_task();
            // The future waits for the tasks that the others wake, but not for one to run again.
            let is_due = polls >= MAX_STRIDE as usize || has_yielded && polls >= round;
            match step {
                Err(NoTask::SeatIsLost) => return None,
                Ok(()) if !(is_due && main.is_notified()) => {}
                _ if main.is_notified() => return Some(()),
                _ => worker.find_work(Some(main)),
            }
        }
    }

    /// The same, where the woken future has the same chance to be next as each ready task.
    #[cold]
    fn run_tasks_at_random(&self) -> Option<()> {
        let (worker, main) = (&self.worker, self.caller.parker());
        loop {
            let ready = worker.shuffle();
            if main.is_notified() && random_below(ready + 1) == 0 {
                return Some(());
            }
            match worker.step() {
                Err(NoTask::SeatIsLost) => return None,
                Err(NoTask::QueueIsEmpty) if !main.is_notified() => worker.find_work(Some(main)),
                _ => {}
            }
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.caller.sleep_in(None);
        self.worker.leave_seat();
        let mut callers = self.flavor.callers.lock();
        let waiting = mem::take(&mut callers.waiting);
        // `close` sets its flag before it takes the lock, so one of us finds both it and the seat.
        let is_closed = self.scheduler.is_closed();
        callers.is_taken = is_closed;
        drop(callers);
        if is_closed {
            drain(self.scheduler, false);
        }
        wake_all(waiting);
    }
}

/// Drops the tasks of a closed current-thread scheduler now if the seat is free. Otherwise its
/// holder does, when it lets go.
pub(super) fn shut_down_if_free(scheduler: &Scheduler) {
    let Some(flavor) = &scheduler.shared().current_thread else {
        return;
    };
    let mut callers = flavor.callers.lock();
    if mem::replace(&mut callers.is_taken, true) {
        return;
    }
    let is_foreign = callers.thread != Some(thread::current().id());
    drop(callers);
    if let leaked @ 1.. = flavor.local_tasks.get()
        && is_foreign
    {
        notice(format_args!(
            "leaked {leaked} `spawn_local` task(s), because their runtime was dropped on another \
             thread than theirs. Drop it where `block_on` ran"
        ));
    }
    drain(scheduler, is_foreign);
}

fn drain(scheduler: &Scheduler, is_foreign: bool) {
    let (shared, _entered) = (scheduler.shared(), scheduler.enter());
    outside_async(|| current::employed(shared, || shutdown::drain_here(shared, is_foreign)));
}

impl Scheduler {
    /// Binds a current-thread scheduler to this thread. It must also be closed on this one, or its
    /// local tasks are leaked.
    ///
    /// # Panics
    ///
    /// If the scheduler has the other flavour, or has run already.
    pub fn bind_to_this_thread(&self) {
        let flavor = self.shared().current_thread.as_ref();
        let flavor = flavor.expect("a pool has no thread to bind to");
        let mut callers = flavor.callers.lock();
        assert!(callers.thread.is_none(), "the scheduler has run already");
        (callers.thread, callers.is_bound) = (Some(thread::current().id()), true);
        flavor.worker.bind_to_this_thread();
    }

    fn is_bound_here(&self) -> bool {
        self.shared().current_thread.as_ref().is_some_and(|flavor| {
            let callers = flavor.callers.lock();
            callers.is_bound && callers.thread == Some(thread::current().id())
        })
    }

    /// Starts a task that need not be `Send`.
    ///
    /// # Panics
    ///
    /// Unless the scheduler is bound to this thread.
    pub fn spawn_bound<F: Future + 'static>(
        &self,
        future: F,
        location: &'static Location<'static>,
    ) -> JoinHandle<F::Output> {
        assert!(self.is_bound_here());
        // SAFETY: the scheduler is bound to this thread.
        unsafe { spawn_here(self.shared(), future, None, location) }
    }

    /// Starts a task that need not be `Send`. It goes to the first of these that there is: the
    /// `LocalSet` that this thread has entered, the current-thread scheduler that it runs, and the
    /// current scheduler if that is bound to it.
    ///
    /// # Panics
    ///
    /// If there is none.
    #[track_caller]
    #[inline]
    pub fn spawn_local<F: Future + 'static>(
        future: F,
        name: Option<Arc<str>>,
    ) -> JoinHandle<F::Output> {
        let location = Location::caller();
        if let Some(set) = local_set::entered() {
            // Only the dump and stall reports show a name, and they do not see a set's tasks.
            return set.spawn(future, location);
        }
        let spawned = with_worker(|worker| {
            let bound;
            let shared = match worker.filter(|it| it.shared.current_thread.is_some()) {
                Some(worker) => worker.shared,
                None => {
                    bound = Self::current().filter(Self::is_bound_here)?;
                    bound.shared()
                }
            };
            // SAFETY: this thread holds the scheduler's seat, or the scheduler is bound to it.
            Some(unsafe { spawn_here(shared, future, name, location) })
        });
        // A destructor that runs at shutdown may spawn, and has no way to know.
        let is_draining =
            |it: Option<&Self>| it.is_some_and(|it| it.is_closed() && it.is_own_thread());
        // Other crates' tests look for the words up to the first comma.
        spawned
            .or_else(|| with_current(is_draining).then(JoinHandle::cancelled))
            .expect(
                "`spawn_local` called from outside of a `task::LocalSet` or `runtime::LocalRuntime`, \
                 or on another thread than the `LocalRuntime` was built on. Use one of those, \
                 `flavor = \"current_thread\"`, or `spawn` for a `Send` future",
            )
    }
}

/// # Safety
///
/// `shared` is of the current-thread flavour. This thread holds its seat, or it is bound to this one.
#[inline]
unsafe fn spawn_here<F: Future + 'static>(
    shared: &Shared,
    future: F,
    name: Option<Arc<str>>,
    location: &'static Location<'static>,
) -> JoinHandle<F::Output> {
    (shared.current_thread.as_ref()).inspect(|flavor| flavor.local_tasks.add(1));
    let meta = meta::<F>(shared, name, location);
    meta.set(Flags::LOCAL);
    // SAFETY: by the module's rule for local tasks, it runs only on this thread.
    let (runnable, handle) = unsafe { task::allocate_unchecked(meta, future) };
    if let Some(refused) = admit(shared, runnable) {
        shutdown::turn_away(shared, refused);
    }
    handle
}
