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

use std::mem;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::thread::{self, ThreadId};

use crate::block_on::Caller;
use crate::scheduler::Shared;
use crate::sync::Mutex;
use crate::sys::Probe;
use crate::task::{self, Traits};
use crate::watch::Counter;
use crate::worker::Worker;
use crate::{JoinHandle, Scheduler, context, crew, shutdown, wake_all};

/// How many tasks may run between two polls of the `block_on` future, if it is ready to go on.
const TASKS_PER_MAIN_POLL: usize = 61;

#[derive(Default)]
pub(crate) struct CurrentThread {
    state: Mutex<State>,
    /// Local tasks spawned, less those finished. Only the seat's holder writes these.
    locals_spawned: Counter,
    locals_finished: Counter,
}

#[derive(Default)]
struct State {
    /// `None` while the seat is held, and after shutdown.
    worker: Option<Box<Worker>>,
    /// The last thread to hold the seat.
    thread: Option<ThreadId>,
    /// Threads in `block_on` that wait for the seat.
    waiting: Vec<Waker>,
}

impl CurrentThread {
    pub(crate) fn start(&self, scheduler: &Scheduler) {
        let worker = Box::new(Worker::new(scheduler.clone()));
        let mut roster = scheduler.shared().crew.roster();
        roster.watches.push(worker.watch.clone());
        crew::sit(&worker, 0);
        drop(roster);
        worker.leave_seat();
        self.state.lock().worker = Some(worker);
    }

    /// Takes the seat, or has `caller` woken when it is free.
    #[track_caller]
    pub(crate) fn take_seat<'a>(&'a self, caller: &'a Caller) -> Option<HeldSeat<'a>> {
        let mut state = self.state.lock();
        let me = thread::current().id();
        if state.thread != Some(me) && self.has_local_tasks() {
            drop(state);
            panic!(
                "`block_on` was called on another thread than the one that this runtime's \
                 `spawn_local` tasks live on. Let them end first, or use `spawn`"
            );
        }
        let Some(worker) = state.worker.take() else {
            if !state
                .waiting
                .iter()
                .any(|waker| waker.will_wake(&caller.waker))
            {
                state.waiting.push(caller.waker.clone());
            }
            return None;
        };
        if state.thread.replace(me) != Some(me) && worker.shared().alarm.is_some() {
            *worker.watch.probe.lock() = Some(Probe::of_this_thread());
        }
        drop(state);
        *caller.signal.driving.lock() = Some(worker.scheduler.clone());
        Some(HeldSeat {
            worker: Some(worker),
            flavor: self,
            caller,
        })
    }

    fn has_local_tasks(&self) -> bool {
        self.locals_spawned.get() != self.locals_finished.get()
    }

    /// Shuts down now if the seat is free. Otherwise its holder does, when it lets go.
    pub(crate) fn shut_down_if_free(&self) {
        let mut state = self.state.lock();
        let Some(worker) = state.worker.take() else {
            return;
        };
        let foreign = self.has_local_tasks() && state.thread != Some(thread::current().id());
        drop(state);
        self.shut_down(&worker, foreign);
    }

    fn shut_down(&self, worker: &Worker, foreign: bool) {
        worker.pass_on_queue();
        shutdown::finish(&worker.scheduler, foreign);
        if foreign {
            let leaked = self.locals_spawned.get() - self.locals_finished.get();
            crate::notice(format_args!(
                "leaked {leaked} `spawn_local` task(s), because their runtime was dropped on \
                 another thread than theirs. Drop it where `block_on` ran"
            ));
            self.locals_finished.add(leaked);
        }
    }
}

/// The seat, for the length of a `block_on`. Dropping it frees the seat, also after a panic.
pub(crate) struct HeldSeat<'a> {
    worker: Option<Box<Worker>>,
    flavor: &'a CurrentThread,
    caller: &'a Caller,
}

impl HeldSeat<'_> {
    /// Runs the tasks and `future` until that is ready, or until the scheduler closes.
    pub(crate) fn drive<F: Future>(&mut self, mut future: Pin<&mut F>) -> Option<F::Output> {
        let (worker, caller) = (self.worker.as_deref()?, self.caller);
        context::as_worker(worker, || {
            worker.return_to_seat().then_some(())?;
            loop {
                caller.signal.reset();
                if let Poll::Ready(output) = caller.poll(future.as_mut()) {
                    return Some(output);
                }
                (worker.tick() && run_tasks_until_woken(worker, caller)).then_some(())?;
            }
        })
    }
}

/// Says whether the seat is still held.
fn run_tasks_until_woken(worker: &Worker, caller: &Caller) -> bool {
    // What other threads spawned before the future yielded is owed its turn as well.
    worker.take_injected();
    loop {
        let mut ran_dry = false;
        for _ in 0..TASKS_PER_MAIN_POLL {
            match worker.run_next() {
                Some(true) => {}
                Some(false) => return false,
                None => {
                    ran_dry = true;
                    break;
                }
            }
        }
        if caller.signal.is_woken() {
            return true;
        }
        if ran_dry && !worker.find_work(Some(&caller.signal)) {
            return false;
        }
    }
}

impl Drop for HeldSeat<'_> {
    fn drop(&mut self) {
        *self.caller.signal.driving.lock() = None;
        let worker = self.worker.take().expect("only this takes it");
        worker.leave_seat();
        let mut state = self.flavor.state.lock();
        let waiting = mem::take(&mut state.waiting);
        // `close` sets its flag before it takes the lock, so one of us finds both it and the seat.
        // A closed seat is not put back, where `close` would take it and leak the local tasks.
        if worker.scheduler.is_closed() {
            drop(state);
            self.flavor.shut_down(&worker, false);
        } else {
            state.worker = Some(worker);
            drop(state);
        }
        wake_all(waiting);
    }
}

impl Shared {
    pub(crate) fn local_task_ended(&self) {
        self.current_thread
            .as_ref()
            .inspect(|flavor| flavor.locals_finished.add(1));
    }
}

impl Scheduler {
    /// Starts a task that need not be `Send`, on the current-thread scheduler that this thread runs.
    ///
    /// # Panics
    ///
    /// If this thread runs none.
    #[track_caller]
    #[inline]
    pub fn spawn_local<F: Future + 'static>(
        future: F,
        name: Option<Arc<str>>,
    ) -> JoinHandle<F::Output> {
        let location = Location::caller();
        let spawned = context::with_worker(|worker| {
            let scheduler = &worker?.scheduler;
            scheduler
                .shared()
                .current_thread
                .as_ref()?
                .locals_spawned
                .add(1);
            let meta = scheduler.meta(name, location);
            meta.set(Traits::LOCAL);
            // SAFETY: by the module's rule for local tasks, it runs only on this thread.
            let (runnable, handle) = unsafe { task::allocate_unchecked(meta, future) };
            scheduler.admit(runnable);
            Some(handle)
        });
        // A destructor that runs at shutdown may spawn, and has no way to know.
        spawned
            .or_else(|| shutdown::is_finishing_here().then(JoinHandle::cancelled))
            .expect(
                "`spawn_local` works only inside the `block_on` of a current-thread runtime. \
             Use `#[tendu::main(flavor = \"current_thread\")]`, or `spawn` for a `Send` future",
            )
    }
}
