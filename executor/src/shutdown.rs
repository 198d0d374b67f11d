//! Stopping a scheduler: close, then drain.
//!
//! 1. **Close.** Every seat is taken away for good. Each thread ends its current poll, moves its
//!    queue to the injector, and leaves. From now on every wake goes to the injector, and a spawn
//!    is cancelled by its caller.
//! 2. **Drain.** One thread (the monitor, or for the current-thread flavour whoever has the seat)
//!    aborts every registered task, shuts the driver down, and polls whatever reaches the injector
//!    with its abort flag set. A destructor that wakes only adds to that queue, so the stack stays
//!    flat.
//! 3. **Finish.** Once no thread is left and the registry is empty, no task exists that could be
//!    woken, and the injector is closed and emptied. A spawn that races with this either got in, and
//!    is drained, or is refused, and its caller cancels it.
//!
//! Tasks point at their scheduler without counting, so it keeps itself alive until step 3.

use std::cell::Cell;
use std::mem;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::scheduler::Shared;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, SeqCst};
use crate::sync::atomic::{AtomicBool, fence};
use crate::sync::{Condvar, Mutex};
use crate::task::{self, Runnable, Traits};
use crate::{Scheduler, context, diagnostics, wake_all};

/// How long shutdown waits for a poll before it says so. The wait doubles each time.
const FIRST_NOTICE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Shutdown {
    begun: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Something happened that the draining thread must look at.
    news: bool,
    finished: bool,
    keep_alive: Option<Scheduler>,
    monitor: Option<JoinHandle<()>>,
}

impl Shutdown {
    pub(crate) fn keep_alive(&self, scheduler: Scheduler) {
        self.state.lock().keep_alive = Some(scheduler);
    }

    pub(crate) fn set_monitor(&self, monitor: JoinHandle<()>) {
        self.state.lock().monitor = Some(monitor);
    }

    /// Says whether this call was the first.
    pub(crate) fn begin(&self) -> bool {
        !self.begun.swap(true, AcqRel)
    }

    #[inline]
    pub(crate) fn has_begun(&self) -> bool {
        self.begun.load(Acquire)
    }

    /// Tells the draining thread that a task was queued or a thread left.
    pub(crate) fn announce(&self) {
        if !mem::replace(&mut self.state.lock().news, true) {
            self.changed.notify_all();
        }
    }

    /// Called after queueing a task and then fencing.
    #[inline]
    pub(crate) fn announce_if_begun(&self) {
        if self.has_begun() {
            self.announce();
        }
    }

    /// Calls `drain` after each announcement until `is_over`, and once more after `close_queue`.
    ///
    /// The caller has seen that shutdown has begun. If a pusher's fence comes before the one here,
    /// `drain` finds its task; if after, the pusher sees the shutdown and announces the task.
    pub(crate) fn drain_to_the_end(
        &self,
        drain: impl Fn(),
        is_over: impl Fn() -> bool,
        close_queue: impl FnOnce(),
        on_long_wait: impl Fn(Duration),
    ) {
        fence(SeqCst);
        let (start, mut next_notice) = (Instant::now(), FIRST_NOTICE);
        drain();
        while !is_over() {
            self.await_news(next_notice.saturating_sub(start.elapsed()));
            if start.elapsed() >= next_notice {
                on_long_wait(next_notice);
                next_notice *= 2;
            }
            drain();
        }
        close_queue();
        drain();
    }

    /// Waits for an announcement, for at most `timeout`.
    fn await_news(&self, timeout: Duration) {
        let mut state = self.state.lock();
        if !state.news {
            state = self.changed.wait_timeout(state, timeout).0;
        }
        state.news = false;
    }
}

impl Scheduler {
    /// Begins to shut down: no task is polled again, and each is dropped.
    ///
    /// It does not wait, except that an idle current-thread scheduler drops its tasks here.
    pub fn close(&self) {
        let shared = self.shared();
        if !shared.shutdown.begin() {
            return;
        }
        shared.crew.close();
        self.unpark_all();
        shared.alarm.as_ref().inspect(|alarm| alarm.ring());
        shared
            .current_thread
            .as_ref()
            .inspect(|flavor| flavor.shut_down_if_free());
    }

    /// Whether shutdown has begun.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.shared().shutdown.has_begun()
    }

    /// Waits until a closed scheduler has dropped its tasks and its threads have exited, or until
    /// `deadline`. Says whether it has.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        let shutdown = &self.shared().shutdown;
        let mut state = shutdown.state.lock();
        // The monitor finishes a pool's shutdown, so joining it is the quickest way to wait.
        while !state.finished && (deadline.is_some() || self.is_current_thread()) {
            state = match deadline.map(|at| at.saturating_duration_since(Instant::now())) {
                None => shutdown.changed.wait(state),
                Some(Duration::ZERO) => return false,
                Some(left) => shutdown.changed.wait_timeout(state, left).0,
            };
        }
        let monitor = state.monitor.take();
        drop(state);
        drop(monitor.map(JoinHandle::join));
        true
    }
}

/// Drains a closed scheduler. Local tasks are leaked if this thread is `foreign` to them.
pub(crate) fn finish(scheduler: &Scheduler, foreign: bool) {
    let shared = scheduler.shared();
    let entered = scheduler.enter();
    let drain = || {
        shared
            .injector
            .try_iter()
            .for_each(|task| dispose(shared, task, foreign))
    };
    context::outside_async(|| {
        context::employed(shared, || {
            shared.registry.close();
            let watches = shared.crew.roster().watches.clone();
            watches
                .iter()
                .for_each(|watch| shared.inject(watch.take_queue()));

            // First, as a running poll or a destructor may block on a timer or a socket.
            let mut wakers = Vec::new();
            shared.driver.shut_down(&mut wakers);
            wake_all(wakers);

            shared.shutdown.drain_to_the_end(
                drain,
                // In this order, since a thread that is still here could register a task.
                || shared.crew.roster().threads == 0 && shared.registry.is_empty(),
                || _ = shared.injector.close(),
                |waited| diagnostics::explain_slow_shutdown(scheduler, waited),
            );
            shared.crew.join();
            shared.reporter.stop();
        });
    });
    drop(entered);
    let mut state = shared.shutdown.state.lock();
    state.finished = true;
    // Not the last reference: the caller has one.
    state.keep_alive = None;
    drop(state);
    shared.shutdown.changed.notify_all();
}

/// Cancels a task that was spawned after the close, at once: the spawner may be a destructor that
/// goes on to wait for it, on the very thread that drains.
#[cold]
pub(crate) fn turn_away(shared: &Shared, task: Runnable) {
    thread_local!(static NESTED: Cell<bool> = const { Cell::new(false) });
    // What its own destructor spawns is left to the drain, so that a chain does not grow the stack.
    let left = if NESTED.get() {
        shared.try_inject(task)
    } else {
        Some(task)
    };
    if let Some(task) = left {
        NESTED.with(|nested| context::scoped(nested, true, || task::cancel(task)));
    }
}

fn dispose(shared: &Shared, task: Runnable, foreign: bool) {
    if foreign && task.metadata().is(Traits::LOCAL) {
        shared.registry.remove(task.metadata());
        shared.outside.count_finished();
        task::leak(task);
    } else {
        task::cancel(task);
    }
}

/// Whether this thread is dropping the tasks of the scheduler that is current on it.
pub(crate) fn is_finishing_here() -> bool {
    context::with_current(|current, _| {
        current.is_some_and(|current| current.is_closed() && current.is_own_thread())
    })
}
