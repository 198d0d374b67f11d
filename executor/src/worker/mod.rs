//! A thread that polls tasks, and the loop that it runs while it holds a seat.
//!
//! # Why every runnable task gets its turn
//!
//! 1. A seat's queue is first in, first out, and stays with the seat. A task in it only ever moves
//!    forward: a thief takes the oldest tasks, into a queue that is empty.
//! 2. Everything else reaches a queue through *maintenance*, which appends the oldest tasks of the
//!    injector and the tasks whose timers or sockets are ready. So new events never overtake a task
//!    that was ready before them.
//! 3. A holder does its maintenance at least every 64 polls, and **each new holder begins with it**.
//!    So it happens however often the seat changes hands, even after every poll.
//! 4. A seat whose poll does not return is vacated by the monitor, and vacancies are filled oldest
//!    first. If no thread can be had, the workers that are left take the seats in rotation.
//!
//! None of this rests on the slow lane, which only takes tasks out of these queues and has its own.

mod idle;
mod lane;
mod meter;
mod share;
mod testing;

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::time::Duration;

use self::meter::Meter;
use self::share::Sharing;
use crate::context::{self, per_thread};
use crate::panics::wake_all;
use crate::policy::{DRIVER_INTERVAL, LAZY_TICK, Pace, TICK, is_oversized};
use crate::shared::{NoTask, Seat, Shared, WorkerState};
use crate::spin::Spinner;
use crate::task::{self, Runnable};

per_thread! {
    /// Null, or borrowed by a call of [`Worker::enter`] that is on the stack.
    static WORKER: Cell<*const Worker<'static>> = Cell::new(ptr::null());
}

/// Gives `f` this thread's worker, of whichever runtime.
#[inline(always)]
pub(crate) fn with_worker<R>(f: impl FnOnce(Option<&Worker<'_>>) -> R) -> R {
    // SAFETY: the call that set the pointer borrows the worker, and is below us on the stack. `f`
    // takes any lifetime, so it cannot rely on the one that was erased.
    f(unsafe { WORKER.with(Cell::get).as_ref() })
}

/// Gives `f` this thread's worker if it works for `shared`.
#[inline(always)]
pub(crate) fn with_worker_of<R>(shared: &Shared, f: impl FnOnce(Option<&Worker<'_>>) -> R) -> R {
    with_worker(|worker| f(worker.filter(|worker| ptr::eq(worker.shared, shared))))
}

/// Runs `f` as plain blocking code, on a thread that is no worker meanwhile.
pub(crate) fn outside_async<R>(f: impl FnOnce() -> R) -> R {
    WORKER.with(|worker| context::scoped(worker, ptr::null(), || context::set_async(false, f)))
}

/// How a task comes to be pushed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arrival {
    Spawned,
    Woken,
}

pub(crate) struct Worker<'a> {
    pub(crate) shared: &'a Shared,
    pub(crate) state: &'a Arc<WorkerState>,
    /// The seat that the thread holds, unless it has lost it and has yet to find out.
    seat: Cell<Option<&'a Seat>>,
    /// The seat that it is moving to.
    pub(crate) next_seat: Cell<Option<usize>>,
    /// When the thread took the seat, and from then on a time within the last tick.
    seated_at: Cell<u64>,
    /// The task of the last poll, if that woke itself.
    yielded: Cell<Option<Runnable>>,
    /// When the driver is next to be polled.
    driver_due: Cell<u64>,
    /// Whether user code is running that may go on for long, as far as the worker can tell.
    mid_poll: Cell<bool>,
    pace: Cell<Pace>,
    /// The count of steps at the last maintenance.
    steps: Cell<u64>,
    meter: Meter,
    sharing: Sharing<'a>,
    spinner: Cell<Spinner>,
    /// How long its last wait for work took, if it slept.
    last_sleep: Cell<u64>,
    wakers: RefCell<Vec<Waker>>,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(shared: &'a Shared, state: &'a Arc<WorkerState>) -> Self {
        Self {
            shared,
            state,
            seat: Cell::new(None),
            next_seat: Cell::new(None),
            seated_at: Cell::new(0),
            yielded: Cell::new(None),
            driver_due: Cell::new(0),
            mid_poll: Cell::new(false),
            pace: Cell::default(),
            steps: Cell::new(state.steps.get()),
            meter: Meter::new(shared.current_thread.is_some() && shared.reporter.fails_on_stall()),
            sharing: Sharing::default(),
            spinner: Cell::default(),
            last_sleep: Cell::new(TICK),
            wakers: RefCell::default(),
        }
    }

    /// Runs `f` with this worker taking the tasks that the thread wakes.
    pub(crate) fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        let pointer = ptr::from_ref(self).cast();
        WORKER.with(|worker| context::scoped(worker, pointer, || context::set_async(true, f)))
    }

    /// The index of the seat that the thread holds. It can be lost at any moment.
    #[inline]
    pub(crate) fn held_seat(&self) -> Option<usize> {
        let is_held = |seat: &&Seat| seat.is_held_by(self.state.key());
        self.seat.get().filter(is_held).map(|seat| seat.index)
    }

    /// Takes a seat if it is vacant. `unlist` says that it came from the queue of vacancies.
    pub(crate) fn sit(&self, index: usize, unlist: bool) -> bool {
        let (seat, now) = (&self.shared.seats[index], self.shared.now());
        self.state.checked_at.set(now);
        self.state.seat.store(index, Relaxed);
        if !seat.sit(self.state.key(), unlist) {
            return false;
        }
        self.seat.set(Some(seat));
        self.state.countdown.set(1);
        self.seated_at.set(now);
        self.become_active(now);
        true
    }

    /// Runs tasks until the seat is lost.
    pub(crate) fn run(&self) {
        self.driver_due.set(0);
        self.maintain();
        loop {
            match self.step() {
                Ok(()) => {}
                Err(NoTask::QueueIsEmpty) => self.find_work(None),
                Err(NoTask::SeatIsLost) => return self.leave_seat(),
            }
        }
    }

    /// Lets go of the seat if the thread still has it, and passes on what the thread still holds.
    pub(crate) fn leave_seat(&self) {
        self.meter.cancel();
        if let Some(seat) = self.seat.take() {
            seat.vacate(self.state.key(), true);
        }
        self.account();
        self.state.active.store(false, Relaxed);
        if let Some(task) = self.yielded.take() {
            self.shared.inject(task);
        }
    }

    /// Takes the next task of the seat's queue, and polls it or sends it to the slow lane.
    #[inline(always)]
    pub(crate) fn step(&self) -> Result<(), NoTask> {
        let seat = self.seat.get().ok_or(NoTask::SeatIsLost)?;
        let task = seat.next(self.state.key(), &self.yielded)?;
        if let Some(class) = self.shared.lane.route(task.metadata()) {
            self.shared.divert(class, task);
        } else {
            self.poll(task, |task| {
                if self.meter.is_sampling() && !task.metadata().is_job() {
                    self.start_measured_poll();
                }
                task.run();
            });
        }
        self.tick();
        Ok(())
    }

    /// Every poll of a task goes through here, on a seat or not.
    #[inline(always)]
    fn poll(&self, task: Runnable, run: impl FnOnce(Runnable)) {
        self.state.start_poll(task.metadata());
        self.mid_poll.set(true);
        run(task);
        self.state.steps.add(1);
    }

    /// Counts a poll, and does the maintenance if it is due.
    #[inline(always)]
    pub(crate) fn tick(&self) {
        match self.state.countdown.get() {
            0 | 1 => self.maintain(),
            left => self.state.countdown.set(left - 1),
        }
    }

    /// Queues a task on this thread's seat, or gives it back if the thread has none.
    #[inline]
    pub(crate) fn push(&self, task: Runnable, arrival: Arrival) -> Option<Runnable> {
        let Some(seat) = self.seat.get() else {
            return Some(task);
        };
        let mut task = Some(task);
        seat.with_queue(self.state.key(), |queue| {
            if let Some(task) = task.take() {
                queue.push_back(task);
            }
        });
        if task.is_none() && self.mid_poll.get() {
            self.consider_offer(seat, arrival);
        }
        task
    }

    /// Keeps the task whose poll is ending, which has woken itself, to be queued behind the others.
    #[inline]
    pub(crate) fn requeue(&self, task: Runnable) {
        self.poll_driver_after_queue();
        if let Some(other) = self.yielded.replace(Some(task)) {
            self.shared.inject(other);
        }
    }

    /// Whether the task of the last poll woke itself, and has yet to be queued.
    #[inline]
    pub(crate) fn has_yielded_task(&self) -> bool {
        let yielded = self.yielded.take();
        let has_yielded = yielded.is_some();
        std::mem::forget(self.yielded.replace(yielded));
        has_yielded
    }

    /// Has the driver polled before anything that yields now runs again. A task that yields in order
    /// to wait for a timer or a socket then needs to do so only once.
    #[inline]
    pub(crate) fn poll_driver_after_queue(&self) {
        let queued = self.seat.get().map_or(0, Seat::len);
        let countdown = &self.state.countdown;
        countdown.set(countdown.get().min(queued as u64 + 1));
        self.driver_due.set(0);
    }

    /// Counts a task as finished. Whatever is woken from here on waits for no user code.
    #[inline]
    pub(crate) fn count_finished(&self) {
        self.state.finished.add(1);
        self.mid_poll.set(false);
    }

    #[inline(never)]
    fn maintain(&self) {
        let now = self.account();
        let Some(index) = self.held_seat() else {
            return;
        };
        let seat = &self.shared.seats[index];
        self.take_injected();
        self.fetch_wakers_if_due(seat, now);
        self.call_wakers();
        self.prepare_to_poll(seat, now);
        if now - self.seated_at.get() >= TICK {
            self.seated_at.set(now);
            seat.shrink();
            self.rotate_if_asked(seat);
        }
    }

    /// Accounts for the polls since the last call, and gives the time.
    fn account(&self) -> u64 {
        let now = self.shared.now();
        let busy = now.saturating_sub(self.state.checked_at.get());
        self.state.busy_nanos.add(busy);
        self.state.checked_at.set(now);
        let steps = self.state.steps.get();
        let polls = (steps - self.steps.replace(steps)) / 2;
        self.pace.update(|pace| pace.after(busy, polls));
        self.state.countdown.set(self.pace.get().stride().into());
        self.mid_poll.set(false);
        if let Some(seat) = self.seat.get() {
            self.sharing.note_busy(seat, busy);
            if seat.is_held_by(self.state.key()) {
                seat.busy_nanos.add(busy);
            }
            if self.shared.lane.is_open.load(Relaxed) {
                self.meter.sample_if_due(now, busy);
            }
        }
        now
    }

    fn become_active(&self, now: u64) {
        self.state.checked_at.set(now);
        if let Some(alarm) = &self.shared.alarm {
            alarm.watch(self.state, now);
        }
    }

    /// Shares the queue if that is worth it, and urges the alarm if a stall now would be felt.
    fn prepare_to_poll(&self, seat: &Seat, now: u64) {
        self.review_offer(seat, now);
        let Some(alarm) = &self.shared.alarm else {
            return;
        };
        let (queued, near) = (seat.len(), Duration::from_nanos(LAZY_TICK));
        if queued > 1 || queued == 1 && self.shared.driver.has_timer_within(seat.index, near) {
            alarm.urge(now, 2 * TICK);
        }
        alarm.keep_ahead(now);
    }

    /// Takes this seat's share of the injector, and says whether there was any.
    pub(crate) fn take_injected(&self) -> bool {
        let injector = &self.shared.injector;
        let Some(seat) = self.seat.get().filter(|_| !injector.is_empty()) else {
            return false;
        };
        // With one seat the order of tasks does not depend on the clock.
        let share = match self.shared.seats.len() {
            1 => injector.len(),
            _ => self.pace.get().stride() as usize,
        };
        let tasks = (0..share).map_while(|_| injector.pop());
        seat.with_queue(self.state.key(), |queue| queue.extend(tasks));
        seat.len() > 0
    }

    fn fetch_wakers_if_due(&self, seat: &Seat, now: u64) -> bool {
        now >= self.driver_due.get() && {
            self.driver_due.set(now + DRIVER_INTERVAL);
            self.fetch_wakers(seat, false)
        }
    }

    /// Polls the driver, and keeps its wakers for later. Says whether there are any.
    fn fetch_wakers(&self, seat: &Seat, wait: bool) -> bool {
        let mut wakers = self.wakers.borrow_mut();
        self.shared.driver.turn(seat.index, wait, &mut wakers);
        !wakers.is_empty()
    }

    /// Calls the fetched wakers. In a pool, each that may be user code is queued as a job of its own,
    /// so that the next holder of the seat calls the rest if one blocks.
    fn call_wakers(&self) {
        if self.wakers.borrow().is_empty() {
            return;
        }
        let mut wakers = self.wakers.take();
        if self.shared.current_thread.is_some() {
            wake_all(wakers.drain(..));
        }
        let jobs = wakers.drain(..).filter_map(task::wake_or_defer);
        let refused = jobs.filter_map(|job| self.push(job, Arrival::Woken));
        self.shared.clean_up(refused);
        if !is_oversized(0, wakers.capacity()) {
            self.wakers.replace(wakers);
        }
    }

    /// Polls the driver from inside a poll that does not yield, and calls the wakers there.
    pub(crate) fn poll_driver_now(&self) {
        let mut wakers = Vec::new();
        self.held_seat()
            .inspect(|&seat| self.shared.driver.turn(seat, false, &mut wakers));
        wake_all(wakers);
    }

    /// Gives the seat up for one that has been vacant longer, if the monitor asks for that.
    fn rotate_if_asked(&self, seat: &Seat) -> bool {
        let staffing = &self.shared.staffing;
        let one_less = |rotations: usize| rotations.checked_sub(1);
        if (staffing.rotations.fetch_update(Relaxed, Relaxed, one_less)).is_ok()
            // In this order, the monitor never finds every seat on the list.
            && let Some(next) = staffing.vacancies.pop()
        {
            self.next_seat.set(Some(next));
            staffing.vacate(seat, self.state.key(), true);
        }
        self.next_seat.get().is_some()
    }
}
