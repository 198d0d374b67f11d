//! A seat: one run queue, and the right to run the tasks in it.
//!
//! The queue belongs to the seat and not to its holder, so a hand-over keeps its order. One lock
//! guards the queue and the name of the holder, and each call says who is calling. A push that races
//! with a hand-over therefore either gets into the queue before the next holder looks at it, or is
//! refused, and the caller takes the task to the injector.
//!
//! A holder that finds the queue empty is *resting* until it next gets something to run. A resting
//! holder cannot lose the seat, so only one thread ever sleeps in its driver. It runs no user code.

use std::cell::Cell;
use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Counter;
use crate::policy::is_oversized;
use crate::spin_lock::{Guard, Lock};
use crate::sync::atomic::{AtomicBool, AtomicUsize};
use crate::task::Runnable;

const VACANT: usize = 0;
const CLOSED: usize = 1;

#[repr(align(128))]
pub(crate) struct Seat {
    pub(crate) index: usize,
    state: Lock<State>,
    /// Whether more than one thread at a time may use the queue.
    is_shared: bool,
    /// The key of the holder's state. Only `close` changes it outside the lock.
    holder: AtomicUsize,
    /// The length of the queue, for those who do not hold the lock.
    len: std::sync::atomic::AtomicUsize,
    /// Whether the seat is in the queue of offers.
    pub(crate) offered: AtomicBool,
    /// For how much more of its holder's busy time the queue is not to be offered, and how long
    /// that pause was. Thieves set them, and races on them only make a guess worse.
    pub(crate) pause: AtomicU64,
    pub(crate) last_pause: AtomicU64,
    /// For the metrics: its holders' time in polls, and how often they have parked and unparked.
    pub(crate) busy_nanos: Counter,
    pub(crate) parks_and_unparks: Counter,
}

#[derive(Default)]
struct State {
    tasks: VecDeque<Runnable>,
    resting: bool,
    /// Whether a holder has begun a hook and has not returned to the seat, with no task run since.
    is_in_hook: bool,
    /// Whether the seat is in the queue of vacancies.
    listed: bool,
}

/// Why a seat has given no task.
pub(crate) enum NoTask {
    QueueIsEmpty,
    SeatIsLost,
}

impl Seat {
    /// # Safety
    ///
    /// Without `is_shared`, only the thread that has the turn of a current-thread scheduler may call
    /// the methods that take the lock. That is all but `close` and those that only read.
    pub(crate) unsafe fn new(index: usize, is_shared: bool) -> Self {
        Self {
            index,
            state: Lock::new(State::default()),
            is_shared,
            holder: AtomicUsize::new(VACANT),
            len: Default::default(),
            offered: AtomicBool::new(false),
            pause: AtomicU64::new(0),
            last_pause: AtomicU64::new(0),
            busy_nanos: Counter::default(),
            parks_and_unparks: Counter::default(),
        }
    }

    #[inline(always)]
    fn lock(&self) -> Guard<'_, State> {
        if !self.is_shared {
            #[cfg(tendu_loom)]
            return self.state.try_lock().expect("one thread at a time uses it");
            #[cfg(not(tendu_loom))]
            // SAFETY: by the rule of `new`, and no method here calls another under the lock.
            return unsafe { self.state.assume_locked() };
        }
        self.state.lock()
    }

    #[inline]
    pub(crate) fn is_held_by(&self, key: usize) -> bool {
        self.holder.load(Relaxed) == key
    }

    pub(crate) fn is_vacant(&self) -> bool {
        self.is_held_by(VACANT)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    /// Runs `change` on the queue if `key` holds the seat.
    #[inline(always)]
    pub(crate) fn with_queue(&self, key: usize, change: impl FnOnce(&mut VecDeque<Runnable>)) {
        let mut state = self.lock();
        if self.is_held_by(key) {
            change(&mut state.tasks);
            self.len.store(state.tasks.len(), Relaxed);
        }
    }

    /// Queues the task in `yielded`, if any, and takes what is next. That is one lock for both.
    #[inline(always)]
    pub(crate) fn next(
        &self,
        key: usize,
        yielded: &Cell<Option<Runnable>>,
    ) -> Result<Runnable, NoTask> {
        let state = &mut *self.lock();
        if !self.is_held_by(key) {
            return Err(NoTask::SeatIsLost);
        }
        if let Some(task) = yielded.take() {
            state.tasks.push_back(task);
        }
        let next = state.tasks.pop_front();
        state.resting = next.is_none();
        state.is_in_hook &= state.resting;
        self.len.store(state.tasks.len(), Relaxed);
        next.ok_or(NoTask::QueueIsEmpty)
    }

    /// Ends the holder's rest, so that it can lose the seat in a hook.
    pub(crate) fn begin_hook(&self, key: usize) {
        let mut state = self.lock();
        if self.is_held_by(key) {
            (state.resting, state.is_in_hook) = (false, true);
        }
    }

    /// Lets `key` rest again if it still holds the seat and the queue is empty, and says so.
    pub(crate) fn end_hook(&self, key: usize) -> bool {
        let mut state = self.lock();
        self.is_held_by(key) && {
            (state.resting, state.is_in_hook) = (state.tasks.is_empty(), false);
            state.resting
        }
    }

    pub(crate) fn was_lost_in_hook(&self) -> bool {
        self.is_shared && self.lock().is_in_hook
    }

    /// Takes the older half of the queue, and at most `limit` tasks.
    pub(crate) fn steal(&self, limit: usize) -> VecDeque<Runnable> {
        let tasks = &mut self.lock().tasks;
        let stolen = tasks.drain(..tasks.len().div_ceil(2).min(limit)).collect();
        self.len.store(tasks.len(), Relaxed);
        stolen
    }

    /// Takes the jobs, which call wakers, out of the queue.
    pub(crate) fn take_jobs(&self) -> VecDeque<Runnable> {
        let tasks = &mut self.lock().tasks;
        let jobs;
        (jobs, *tasks) = tasks.drain(..).partition(|it| it.metadata().is_job());
        self.len.store(tasks.len(), Relaxed);
        jobs
    }

    /// Gives back the memory of a burst.
    pub(crate) fn shrink(&self) {
        let tasks = &mut self.lock().tasks;
        if is_oversized(tasks.len(), tasks.capacity()) {
            tasks.shrink_to(2 * tasks.len());
        }
    }

    /// Makes `key` the holder, if the seat is vacant. `unlist` says that the caller has taken it from
    /// the queue of vacancies.
    pub(crate) fn sit(&self, key: usize, unlist: bool) -> bool {
        let mut state = self.lock();
        state.listed &= !unlist;
        let is_free = self.replace_holder(VACANT, key);
        state.resting &= !is_free;
        is_free
    }

    /// Takes the seat from `key`, unless that is resting and `even_resting` is false. If it did, it
    /// says whether the caller has to add the seat to the queue of vacancies.
    pub(crate) fn vacate(&self, key: usize, even_resting: bool) -> Option<bool> {
        let mut state = self.lock();
        let is_vacated = (even_resting || !state.resting) && self.replace_holder(key, VACANT);
        is_vacated.then(|| !mem::replace(&mut state.listed, true))
    }

    fn replace_holder(&self, old: usize, new: usize) -> bool {
        self.is_held_by(old)
            && self
                .holder
                .compare_exchange(old, new, Relaxed, Relaxed)
                .is_ok()
    }

    /// Takes the seat away for good. A push that has already begun may still go through.
    pub(crate) fn close(&self) {
        self.holder.swap(CLOSED, Relaxed);
    }

    /// Takes the queue of a closed seat.
    pub(crate) fn take_tasks(&self) -> VecDeque<Runnable> {
        let mut state = self.lock();
        self.len.store(0, Relaxed);
        mem::take(&mut state.tasks)
    }
}
