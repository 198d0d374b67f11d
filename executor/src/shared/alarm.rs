//! When the monitor next wakes, and which threads it then looks at.
//!
//! The alarm is set while some thread is *watched*, so an idle runtime has no periodic wake-up.
//! Threads move the alarm themselves, which is far cheaper than waking the monitor. Just before it
//! would ring, a worker checks that no thread is late, and puts it off. It is a [`TICK`] away while
//! it has been *urged*, because a stall would be felt, and otherwise a [`LAZY_TICK`].
//!
//! # Why no active thread goes unwatched
//!
//! - A **thread** marks itself active and swaps `watched` to true. If that was false, it joins the
//!   list, which sets the alarm.
//! - The **monitor**, or a worker in its place, swaps `watched` of an idle thread to false, and
//!   looks again whether it is idle. If not, it swaps true back in, unless the thread has done so
//!   and is about to join.
//!
//! The swaps change one atomic, so one comes first and the other side sees what preceded it. A miss
//! would let a blocked poll hold its seat for as long as it liked. A thread stays on the list
//! between its sleeps, so it takes the lock at most once for each look.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use super::worker_state::WorkerState;
use crate::policy::{LATE, LAZY_TICK, TICK};
use crate::sync::Mutex;
use crate::sync::atomic::Ordering::AcqRel;
use crate::sys::Timer;

const NEVER: u64 = u64::MAX;

pub(crate) struct Alarm {
    /// When it rings. It changes only under the lock.
    deadline: AtomicU64,
    /// From when a worker should try to put it off.
    put_off_at: AtomicU64,
    urged_until: AtomicU64,
    /// Whether just one thread is watched.
    alone: AtomicBool,
    state: Mutex<State>,
}

struct State {
    watched: Vec<Arc<WorkerState>>,
    /// The time of a look that has been asked for. No thread puts the alarm off beyond it.
    requested: u64,
    /// Gone once the monitor is, so that a handle which outlives the runtime holds no descriptor.
    timer: Option<Arc<Timer>>,
}

impl Alarm {
    pub(crate) fn new() -> Self {
        Self {
            deadline: AtomicU64::new(NEVER),
            put_off_at: AtomicU64::new(NEVER),
            urged_until: AtomicU64::new(0),
            alone: AtomicBool::new(false),
            state: Mutex::new(State {
                watched: Vec::new(),
                requested: NEVER,
                timer: Some(Arc::default()),
            }),
        }
    }

    /// Chooses the short period for at least `time`. The next `keep_ahead` acts on it.
    pub(crate) fn urge(&self, now: u64, time: u64) {
        // It is set for longer, so that the shared word is seldom written.
        if self.urged_until.load(Relaxed) < now + time {
            self.urged_until.fetch_max(now + time + 2 * TICK, Relaxed);
        }
    }

    /// Whether the alarm is set, and with the long period. That takes no clock to tell.
    pub(crate) fn is_lazy(&self) -> bool {
        (self.urged_until.load(Relaxed)..NEVER).contains(&self.deadline.load(Relaxed))
    }

    fn period(&self, now: u64) -> u64 {
        if now < self.urged_until.load(Relaxed) {
            TICK
        } else {
            LAZY_TICK
        }
    }

    /// Has the monitor watch the calling thread, which is about to run user code.
    pub(crate) fn watch(&self, thread: &Arc<WorkerState>, now: u64) {
        thread.active.store(true, Relaxed);
        if !thread.watched.swap(true, AcqRel) {
            let mut state = self.state.lock();
            state.watched.push(thread.clone());
            self.alone.store(state.watched.len() == 1, Relaxed);
            self.ring_by(&state, now, now + self.period(now));
        }
    }

    /// Called by a watched thread between polls.
    pub(crate) fn keep_ahead(&self, now: u64) {
        let period = self.period(now);
        if self.deadline.load(Relaxed) > now + period + TICK {
            self.ring_by(&self.state.lock(), now, now + period);
        } else if now >= self.put_off_at.load(Relaxed)
            && self.put_off_at.swap(NEVER, Relaxed) <= now
        {
            let state = &mut *self.state.lock();
            let is_active = |thread: &WorkerState| thread.active.load(Relaxed);
            let is_late = |thread: &Arc<WorkerState>| {
                is_active(thread) && thread.checked_at.get() + LATE < now
            };
            if !state.watched.iter().any(is_late) {
                self.watch_on(state, now, is_active);
            }
        }
    }

    /// Called by a thread that is about to sleep, and expects to wake at `back_at`. If the monitor
    /// would wake before that only to find it asleep, the thread turns the alarm off.
    pub(crate) fn unwatch_if_alone(&self, now: u64, back_at: u64) {
        if self.deadline.load(Relaxed) < back_at && self.alone.load(Relaxed) {
            let state = &mut *self.state.lock();
            if matches!(&*state.watched, [only] if !only.active.load(Relaxed)) {
                self.watch_on(state, now, |thread| thread.active.load(Relaxed));
            }
        }
    }

    /// Makes sure that the monitor looks within `delay`, whether or not any thread is watched.
    pub(crate) fn request(&self, now: u64, delay: u64) {
        let mut state = self.state.lock();
        state.requested = state.requested.min(now + delay);
        self.ring_by(&state, now, now + delay);
    }

    /// Sleeps until the alarm rings, and gives the threads to look at. Only the monitor calls it.
    pub(crate) fn wait(&self) -> Vec<Arc<WorkerState>> {
        let timer = self.state.lock().timer.clone();
        timer.inspect(|timer| timer.wait());
        let mut state = self.state.lock();
        state.requested = NEVER;
        state.watched.clone()
    }

    /// Sets the alarm after a look, for within `wanted` if the monitor wants another. It stops
    /// watching the threads for which `needs_watch` is false.
    pub(crate) fn reset(
        &self,
        now: u64,
        wanted: Option<u64>,
        needs_watch: impl Fn(&WorkerState) -> bool,
    ) {
        let state = &mut *self.state.lock();
        state.requested = state
            .requested
            .min(wanted.map_or(NEVER, |delay| now + delay));
        self.deadline.store(0, Relaxed);
        self.watch_on(state, now, needs_watch);
    }

    fn watch_on(&self, state: &mut State, now: u64, needs_watch: impl Fn(&WorkerState) -> bool) {
        state.watched.retain(|thread| {
            needs_watch(thread) || {
                thread.watched.swap(false, AcqRel);
                needs_watch(thread) && !thread.watched.swap(true, AcqRel)
            }
        });
        self.alone.store(state.watched.len() == 1, Relaxed);
        let routine = if state.watched.is_empty() {
            NEVER
        } else {
            now + self.period(now)
        };
        self.set(state, now, routine);
    }

    fn ring_by(&self, state: &State, now: u64, deadline: u64) {
        if deadline < self.deadline.load(Relaxed) {
            self.set(state, now, deadline);
        }
    }

    fn set(&self, state: &State, now: u64, deadline: u64) {
        let deadline = deadline.min(state.requested);
        if self.deadline.swap(deadline, Relaxed) != deadline {
            let lead = deadline.saturating_sub(now) / 3;
            let is_routine = deadline < state.requested;
            self.put_off_at
                .store(if is_routine { deadline - lead } else { NEVER }, Relaxed);
            let delay = Duration::from_nanos(deadline.saturating_sub(now).max(1));
            let delay = (deadline != NEVER).then_some(delay);
            state.timer.as_ref().inspect(|timer| timer.set(delay));
        }
    }

    /// Frees the timer. The monitor calls it after its last wait.
    pub(crate) fn close(&self) {
        self.state.lock().timer = None;
    }

    #[cfg(all(test, tendu_loom))]
    pub(crate) fn is_watching(&self, thread: &Arc<WorkerState>) -> bool {
        let state = self.state.lock();
        let entries = state.watched.iter().filter(|it| Arc::ptr_eq(it, thread));
        entries.count() == 1 && state.timer.as_ref().is_some_and(|timer| timer.is_set())
    }
}
