//! What the monitor has seen of one poll that has not returned.
//!
//! A CPU clock that stands still does not prove that a thread is blocked: it may be waiting for a
//! core, or the whole process may be stopped. So the OS is asked as well, and time passes for a poll
//! only while the monitor is there to see it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tendu_diagnostics::{PollingThread, StallKind};

use crate::policy::LAZY_TICK;
use crate::policy::hand_over::own_cpu;
use crate::shared::WorkerState;

pub(super) struct Observation {
    pub(super) thread: Arc<WorkerState>,
    /// With the time of the thread's last maintenance, this tells the poll from any other.
    pub(super) steps: u64,
    checked_at: u64,
    pub(super) seen_at: u64,
    cpu_clock: u64,
    /// For how long the thread has had no CPU, and what the OS said of it meanwhile.
    still_for: u64,
    asleep: Option<bool>,
    /// How long the poll has been seen to run, and how much CPU time it took in that.
    pub(super) age: u64,
    computed: u64,
    /// The thread's count of spawns when the poll was first seen.
    spawned: u64,
    pub(super) lost_seat_computing: bool,
    pub(super) reported: bool,
}

impl Observation {
    /// Looks at `thread`. `earlier` is the last look at it, which may have been at another poll.
    pub(super) fn new(earlier: Option<Self>, thread: &Arc<WorkerState>, now: u64) -> Self {
        let fresh = Self {
            steps: thread.steps.get(),
            checked_at: thread.checked_at.get(),
            seen_at: now,
            cpu_clock: thread.os_thread().cpu_time().unwrap_or(0),
            thread: thread.clone(),
            still_for: 0,
            asleep: None,
            age: 0,
            computed: 0,
            spawned: thread.spawned.get(),
            lost_seat_computing: false,
            reported: false,
        };
        let Some(earlier) = earlier.filter(Self::is_running) else {
            return fresh;
        };
        // A longer gap means that the monitor was not running either.
        let gap = (now - earlier.seen_at).min(3 * LAZY_TICK);
        let computed = fresh.cpu_clock.saturating_sub(earlier.cpu_clock).min(gap);
        Self {
            seen_at: now,
            cpu_clock: fresh.cpu_clock,
            // A thread cannot fall asleep without running.
            asleep: earlier.asleep.filter(|_| computed == 0),
            still_for: if computed == 0 {
                earlier.still_for + gap
            } else {
                0
            },
            age: earlier.age + gap,
            computed: earlier.computed + computed,
            ..earlier
        }
    }

    /// Whether the thread is still where it was.
    pub(super) fn is_running(&self) -> bool {
        (self.thread.steps.get(), self.thread.checked_at.get()) == (self.steps, self.checked_at)
    }

    /// The CPU time that counts against the poll.
    pub(super) fn own_cpu(&self) -> u64 {
        own_cpu(self.computed, self.thread.spawned.get() - self.spawned)
    }

    /// Whether the next look can use this one.
    pub(super) fn is_recent(&self) -> bool {
        self.is_running() && self.thread.active.load(Relaxed)
    }

    /// Where the OS cannot be asked, a thread that gets no CPU for long is taken to be asleep.
    pub(super) fn is_asleep(&mut self) -> bool {
        self.asleep = self.asleep.or_else(|| self.thread.os_thread().is_asleep());
        self.asleep.unwrap_or(self.still_for >= LAZY_TICK)
    }

    /// How the poll has stalled, if it has run for `threshold` and not just for want of a core.
    pub(super) fn stall(&mut self, threshold: u64) -> Option<StallKind> {
        if self.age < threshold {
            None
        } else if 2 * self.computed < self.age && self.is_asleep() {
            Some(StallKind::Blocked)
        } else {
            (2 * self.computed >= threshold).then_some(StallKind::Computing)
        }
    }
}
