//! A thread's run queue, and the loop that it runs while it holds a seat.
//!
//! The queue belongs to the thread and not to the seat, so that a thread can push safely at the
//! very moment that it loses its seat. The new holder empties the old queue, and the old thread
//! checks for its seat *after* each push, and passes on whatever it has queued if the seat is gone.
//! No fence orders those two steps, so in principle both could miss one task. The monitor empties
//! the queue again at its next look, and so does the thread when its poll returns.
//!
//! Between polls, every few tens of microseconds, a worker does its *chores*: it takes work from
//! the injector, turns its driver, and reconsiders its offer. Everything goes to the back of one
//! queue, but for a few polls of an exchange, so every ready task, timer and socket gets its turn.

mod pace;
mod queue;
mod rest;
mod share;
mod theft;

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
use std::task::Waker;
use std::time::Duration;

use self::pace::Pace;
use self::queue::Queue;
use self::share::Sharing;
use crate::monitor::{LAZY_TICK, URGE_FOR};
use crate::scheduler::{MICROSECOND, Shared};
use crate::sync::atomic::Ordering::Relaxed;
use crate::task::Runnable;
use crate::watch::Watch;
use crate::{Scheduler, Spinner, wake_all};

/// How often a busy worker turns its driver. A turn can be a system call, and this keeps its cost
/// under one percent.
const TURN_EVERY: u64 = 50 * MICROSECOND;

/// Room for wakers that a worker keeps after a burst of events.
const KEPT_WAKERS: usize = 1 << 15;

/// How many polls in a row two tasks that wake each other get before the queue moves on.
const EXCHANGE_POLLS: u64 = 8;

/// How a task comes to be pushed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Arrival {
    Spawned,
    Woken,
    /// It woke itself, and its poll has returned.
    Yielded,
}

pub(crate) struct Worker {
    pub(crate) scheduler: Scheduler,
    pub(crate) watch: Arc<Watch>,
    queue: Queue,
    /// Polls left until the next chores.
    countdown: Cell<u32>,
    /// Whether user code is running that may go on for long, as far as the worker can tell.
    mid_poll: Cell<bool>,
    turned_at: Cell<u64>,
    /// Whether tasks have come from the driver or the injector since the alarm was last tended.
    had_events: Cell<bool>,
    /// Until when more of them are to be expected.
    eventful_until: Cell<u64>,
    /// The step of the last poll to wake a task, and how many in a row before it woke just one.
    exchange: Cell<(u64, u64)>,
    pace: Pace,
    sharing: Sharing,
    spinner: Cell<Spinner>,
    last_sleep: Cell<u64>,
    wakers: RefCell<Vec<Waker>>,
}

impl Worker {
    pub(crate) fn new(scheduler: Scheduler) -> Self {
        let queue = Queue::new(scheduler.is_current_thread());
        Self {
            watch: Arc::new(Watch::new(queue.stealers())),
            queue,
            countdown: Cell::new(1),
            mid_poll: Cell::new(false),
            turned_at: Cell::new(0),
            had_events: Cell::new(false),
            exchange: Cell::default(),
            eventful_until: Cell::new(0),
            pace: Pace::new(scheduler.is_current_thread()),
            sharing: Sharing::default(),
            spinner: Cell::default(),
            last_sleep: Cell::new(u64::MAX),
            wakers: RefCell::default(),
            scheduler,
        }
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Shared {
        self.scheduler.shared()
    }

    /// The seat that the thread holds or held last.
    #[inline]
    pub(crate) fn seat(&self) -> usize {
        self.watch.seat.load(Relaxed)
    }

    #[inline]
    pub(crate) fn held_seat(&self) -> Option<usize> {
        (!self.watch.status.is_unseated()).then(|| self.seat())
    }

    #[inline]
    pub(crate) fn push(&self, task: Runnable, arrival: Arrival) {
        if arrival == Arrival::Woken && self.is_exchange() {
            self.queue.push_front(task);
        } else {
            self.queue.push(task);
        }
        compiler_fence(SeqCst);
        if self.watch.status.is_unseated() {
            self.pass_on_queue();
        } else if self.queue.private_len().is_some() {
            self.publish_queue_depth();
        } else if self.mid_poll.get() && arrival != Arrival::Yielded {
            self.consider_offer(arrival);
        }
    }

    /// Counts a wake, and says whether it answers one of many exchanges between pairs of tasks.
    ///
    /// That shows as a run of short polls that each wake one task. The woken task then runs next,
    /// while the pair's memory is in the cache. A server with many callers shows no such run, and
    /// does better to wait its turn and answer them together.
    #[inline]
    fn is_exchange(&self) -> bool {
        if self.queue.stealable.len() < EXCHANGE_POLLS as usize || !self.mid_poll.get() {
            return false;
        }
        let (step, (last_step, run)) = (self.watch.steps.get(), self.exchange.get());
        let run = if step == last_step + 2 { run + 1 } else { 0 };
        self.exchange.set((step, run));
        run > EXCHANGE_POLLS && !run.is_multiple_of(EXCHANGE_POLLS) && !self.pace.polls_are_long()
    }

    #[inline]
    fn publish_queue_depth(&self) {
        self.queue
            .private_len()
            .inspect(|&len| self.watch.private_depth.set(len as u64));
    }

    /// Counts a task as finished. Whatever is woken from here on waits for no user code.
    #[inline]
    pub(crate) fn task_finished(&self) {
        self.watch.finished.add(1);
        self.mid_poll.set(false);
    }

    /// Moves the queue of a thread without a seat to the injector.
    #[cold]
    pub(crate) fn pass_on_queue(&self) {
        self.shared()
            .inject(std::iter::from_fn(|| self.queue.pop()));
    }

    /// Starts on a seat that the crew has just given to this thread.
    pub(crate) fn take_over(&self, previous: Option<&Watch>) {
        if let Some(previous) = previous.filter(|previous| !std::ptr::eq(*previous, &*self.watch)) {
            // Timers and sockets go first. They have waited as long as the queue has, and the queue
            // may well hold another call that blocks.
            self.turn(self.shared().now());
            previous.take_queue().for_each(|task| self.queue.push(task));
        }
        self.shared().seats[self.seat()].offer.close();
        self.start_working(self.shared().now());
    }

    /// Leaves a current-thread scheduler's seat asleep, for the time between two `block_on`s.
    pub(crate) fn leave_seat(&self) {
        self.watch.status.rest();
        if self.shared().alarm.is_some() {
            self.shared().idle.leave();
        }
    }

    /// Undoes [`leave_seat`](Self::leave_seat), and says whether the scheduler is still open.
    pub(crate) fn return_to_seat(&self) -> bool {
        let shared = self.shared();
        if shared.alarm.is_some() {
            shared.idle.come_back();
        }
        self.start_working(shared.now());
        self.watch.status.resume()
    }

    /// Runs tasks until the seat is lost.
    pub(crate) fn run(&self) {
        loop {
            let seated = match self.queue.pop() {
                Some(task) => self.poll(task),
                None => self.find_work(None),
            };
            if !seated {
                return self.pass_on_queue();
            }
        }
    }

    /// Polls the next task in the queue, if any, and says whether the seat is still held.
    #[inline]
    pub(crate) fn run_next(&self) -> Option<bool> {
        let task = self.queue.pop()?;
        self.publish_queue_depth();
        Some(self.poll(task))
    }

    #[inline(always)]
    fn poll(&self, task: Runnable) -> bool {
        self.watch.start_poll(task.metadata());
        self.mid_poll.set(true);
        task.run();
        self.watch.end_poll();
        self.tick()
    }

    /// Counts a poll, does the chores if they are due, and says whether the seat is still held.
    #[inline(always)]
    pub(crate) fn tick(&self) -> bool {
        let left = self.countdown.get() - 1;
        self.countdown.set(left);
        (left > 0 && self.watch.status.is_undisturbed()) || self.do_chores()
    }

    #[inline(never)]
    fn do_chores(&self) -> bool {
        let now = self.take_stock();
        if !self.watch.status.resume() {
            return false;
        }
        self.take_injected();
        self.turn_if_due(now);
        self.review_offer(now);
        self.keep_alarm_ahead(now);
        true
    }

    /// Accounts for the polls since the last call, and gives the time.
    fn take_stock(&self) -> u64 {
        let now = self.shared().now();
        let busy = now.saturating_sub(self.watch.checked_at.get());
        self.watch.busy_nanos.add(busy);
        self.watch.checked_at.set(now);
        self.pace.record(busy, self.watch.steps.get() / 2);
        self.countdown.set(self.pace.stride());
        self.mid_poll.set(false);
        now
    }

    /// Starts the clocks after a time in which the thread ran no tasks.
    fn start_working(&self, now: u64) {
        self.watch.checked_at.set(now);
        self.review_offer(now);
        self.keep_alarm_ahead(now);
    }

    /// Called before running tasks. Urges the alarm if a stall in the next one would be felt.
    fn keep_alarm_ahead(&self, now: u64) {
        let shared = self.shared();
        let Some(alarm) = &shared.alarm else { return };
        if self.had_events.take() {
            self.eventful_until.set(now + URGE_FOR);
        }
        let events_wait = now < self.eventful_until.get() && self.queue.len() > 1;
        let near = Duration::from_nanos(LAZY_TICK);
        if events_wait
            || !self.queue.is_empty() && shared.driver.has_timer_within(self.seat(), near)
        {
            alarm.urge(now, URGE_FOR);
        }
        alarm.keep_ahead(now, &shared.idle);
    }

    /// Takes this seat's share of the injector, and says whether there was any.
    pub(crate) fn take_injected(&self) -> bool {
        let shared = self.shared();
        if shared.injector.is_empty() {
            return false;
        }
        let share = if self.pace.polls_are_long() {
            1
        } else {
            self.pace.stride() as usize
        };
        let taken = shared
            .injector
            .try_iter()
            .take(share)
            .map(|task| self.queue.push(task));
        let any = taken.count() > 0;
        self.had_events.update(|had| had || any);
        any
    }

    fn turn_if_due(&self, now: u64) {
        // What a turn finds waits for the queue anyway, so behind a long one turns can be fewer.
        let interval = self
            .pace
            .time_for(self.queue.len())
            .clamp(TURN_EVERY, 4 * TURN_EVERY);
        if now - self.turned_at.get() >= interval {
            self.turn(now);
        }
    }

    /// Queues the tasks whose timers are due or whose sockets are ready.
    fn turn(&self, now: u64) {
        self.turned_at.set(now);
        self.shared()
            .driver
            .turn(self.seat(), false, &mut self.wakers.borrow_mut());
        self.call_wakers();
    }

    fn call_wakers(&self) {
        self.mid_poll.set(false);
        if self.wakers.borrow().is_empty() {
            return;
        }
        self.had_events.set(true);
        // Taken out, since a waker can come back here by way of `block_in_place`.
        let mut wakers = self.wakers.take();
        wake_all(wakers.drain(..));
        wakers.shrink_to(KEPT_WAKERS);
        self.wakers.replace(wakers);
    }
}
