//! Stopping a scheduler: close, then drain.
//!
//! 1. **Close.** Every seat is taken away for good. A thread ends the poll that it has begun and
//!    starts no other, and a spawn is cancelled by its caller.
//! 2. **Drain.** Every registered task is aborted, the driver is shut down, and each task that is or
//!    becomes queued anywhere is dropped. In a pool the monitor sends them to the slow lane's queue
//!    for cleaning up, so that they are dropped in parallel on threads with the user's settings. In
//!    the current-thread flavour whoever has the seat drops them. Either way a destructor that wakes
//!    only adds to a queue, so the stack stays flat.
//! 3. **Finish**, once no thread is left and every task that was counted as spawned has ended.
//!
//! A spawn counts its task and then looks for the close. The drain sees the close and then reads the
//! counts. So a spawn that races with shutdown is either waited for, or cancels its own task.
//!
//! A task that was pushed just as the scheduler closed may still land in the injector or the lane.
//! The drain therefore looks at every queue at every step, and takes steps until it is done.

use std::cell::Cell;
use std::sync::atomic::Ordering::AcqRel;
use std::task::Waker;
use std::time::Instant;

use tendu_diagnostics::ShutdownNotice;

use crate::context::{self, per_thread};
use crate::diagnostics;
use crate::panics::wake_all;
use crate::policy::record::Class;
use crate::shared::Shared;
use crate::sync::thread;
use crate::task::{self, Flags, Owner, Runnable};

/// Takes every seat away. Returns false if that had been done.
pub(crate) fn close(shared: &Shared) -> bool {
    if shared.closed.swap(true, AcqRel) {
        return false;
    }
    shared.seats.iter().for_each(|seat| seat.close());
    shared.request_look(0);
    // With no task to drop, the threads need not wait for the monitor.
    if shared.counters.totals().alive() == 0 {
        shared.pool.close();
    }
    shared.unpark_all();
    true
}

/// The monitor's part in the shutdown of a pool.
pub(crate) struct Drain<'a> {
    shared: &'a Shared,
    notice: ShutdownNotice,
}

impl<'a> Drain<'a> {
    pub(crate) fn start(shared: &'a Shared) -> Self {
        // A poll or a destructor may be blocked on a timer or a socket.
        shared.clean_up(shut_down_driver(shared).filter_map(task::wake_or_defer));
        shared.clean_up(queued_tasks(shared));
        // Last, so that the threads that there are do the work.
        shared.pool.close();
        Self {
            shared,
            notice: ShutdownNotice::new(),
        }
    }

    /// Returns true once the scheduler has finished.
    pub(crate) fn step(&mut self) -> bool {
        let (shared, cleanup) = (self.shared, self.shared.lane.queue(Class::Cleanup));
        if shared.counters.totals().alive() == 0
            && cleanup.is_idle()
            && !shared.counters.is_polling()
        {
            // The threads are leaving, and this is the quickest way to wait for them.
            shared.pool.join(None);
        }
        // Read first, since a thread that is still here could queue or spawn something.
        let is_alone = shared.pool.thread_counts().0 == 0;
        shared.clean_up(queued_tasks(shared));
        self.notice.check(|| diagnostics::awaited_polls(shared));
        is_alone && cleanup.is_idle() && finish(shared)
    }
}

/// Drops the tasks of a closed current-thread scheduler. Local tasks are leaked if this thread is
/// `foreign` to them.
pub(crate) fn drain_here(shared: &Shared, foreign: bool) {
    wake_all(shut_down_driver(shared));
    loop {
        for task in queued_tasks(shared) {
            if foreign && task.metadata().is(Flags::LOCAL) {
                shared.finished(task.metadata());
                task::leak(task);
            } else {
                task::cancel(task);
            }
        }
        if finish(shared) {
            return;
        }
        // Another thread is in the middle of waking or cancelling a task.
        thread::yield_now();
    }
}

/// Aborts every task, and gives the wakers of all who waited for the driver.
fn shut_down_driver(shared: &Shared) -> impl Iterator<Item = Waker> {
    // The caller of `close` may not have come to every seat yet.
    shared.seats.iter().for_each(|seat| seat.close());
    shared.registry.close();
    let mut wakers = Vec::new();
    shared.driver.shut_down(&mut wakers);
    wakers.into_iter()
}

fn queued_tasks(shared: &Shared) -> impl Iterator<Item = Runnable> {
    let seats = shared.seats.iter().flat_map(|seat| seat.take_tasks());
    seats
        .chain(shared.lane.take_tasks())
        .chain(shared.injector.drain())
}

/// Ends the scheduler's life if no task is left, and says whether it did.
fn finish(shared: &Shared) -> bool {
    let is_empty = || shared.counters.totals().alive() == 0;
    if !is_empty() {
        return false;
    }
    shared.pool.join(None);
    shared.reporter.stop();
    let mut lifetime = shared.lifetime.lock();
    // Under the lock, for the sake of `turn_away`.
    if !is_empty() {
        return false;
    }
    // Not the last reference: the caller has one.
    lifetime.keep_alive = None;
    drop(lifetime);
    if shared.current_thread.is_none() {
        shared.alarm.as_ref().inspect(|alarm| alarm.close());
    }
    // A retry holds its pool, and that holds this scheduler.
    shared.retries.drain().for_each(|retry| retry());
    shared.finished.notify_all();
    true
}

/// Waits until a closed scheduler has finished and its threads have exited, or until `deadline`.
/// Says whether it has.
pub(crate) fn wait(shared: &Shared, deadline: Option<Instant>) -> bool {
    let mut lifetime = shared.lifetime.lock();
    // The monitor finishes a pool's shutdown, so joining it is the quickest way to wait.
    let joins = deadline.is_none() && shared.current_thread.is_none() && lifetime.monitor.is_some();
    while lifetime.keep_alive.is_some() && !joins {
        lifetime = match deadline.map(|at| at.saturating_duration_since(Instant::now())) {
            None => shared.finished.wait(lifetime),
            Some(left) if left.is_zero() => return false,
            Some(left) => shared.finished.wait_timeout(lifetime, left).0,
        };
    }
    let monitor = lifetime.monitor.take();
    drop(lifetime);
    drop(monitor.map(thread::JoinHandle::join));
    true
}

/// Cancels a task that was spawned after the close, at once: the spawner may be a destructor that
/// goes on to wait for it, on the very thread that drains.
#[cold]
pub(crate) fn turn_away(shared: &Shared, task: Runnable) {
    per_thread!(
        static NESTED: Cell<bool> = Cell::new(false);
    );
    // What its own destructor spawns is left to the drain, so that a chain does not grow the stack.
    if NESTED.with(Cell::get) && shared.lifetime.lock().keep_alive.is_some() {
        return shared.inject(task);
    }
    NESTED.with(|nested| context::scoped(nested, true, || task::cancel(task)));
}
