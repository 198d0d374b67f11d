//! Measuring what the thread does during a poll.
//!
//! Every poll in the slow lane is measured. A seat whose polls have taken longer than it expected
//! measures the next few, which finds the calls that are too brief for the monitor to catch. Asking the OS
//! takes two system calls, so it is asked before a run of polls, and again only after a poll that was
//! long enough to matter.

use std::cell::Cell;

use tendu_diagnostics::OsThread;

use crate::policy::hand_over::own_cpu;
use crate::policy::record::Usage;
use crate::policy::{LATE, MAINTENANCE_INTERVAL, MAX_STRIDE, TICK};
use crate::shared::{Shared, WorkerState};

#[derive(Clone, Copy)]
struct Reading {
    at: u64,
    cpu: u64,
    sleeps: Option<u64>,
}

impl Reading {
    fn take(at: u64) -> Self {
        let (cpu, sleeps) = (OsThread::own_cpu_time(), OsThread::own_sleeps());
        Self { at, cpu, sleeps }
    }
}

#[derive(Default)]
pub(super) struct Meter {
    /// The last reading, unless the thread may have slept since.
    baseline: Cell<Option<Reading>>,
    /// When the running poll started, and the thread's count of spawns then, if it is measured.
    started: Cell<Option<(u64, u64)>>,
    /// How many more polls of the seat to measure.
    sample_left: Cell<u32>,
    next_sample_at: Cell<u64>,
    /// Whether the sample goes on after a sleep. Cold caches alone can make a poll a little long.
    outlasts_sleep: Cell<bool>,
    /// Whether every poll is measured, as in a test that is to fail if it blocks.
    pub(super) is_always_on: bool,
}

impl Meter {
    pub(super) fn new(is_always_on: bool) -> Self {
        let meter = Self {
            is_always_on,
            ..Self::default()
        };
        meter.stop_sampling();
        meter
    }

    /// Starts a sample if one is due, after polls that together took `busy`.
    pub(super) fn sample_if_due(&self, now: u64, busy: u64) {
        if busy > 2 * MAINTENANCE_INTERVAL && now >= self.next_sample_at.get() {
            self.next_sample_at.set(now + TICK);
            self.sample_left.set(MAX_STRIDE);
            self.outlasts_sleep.set(busy > LATE);
            self.baseline.set(None);
        }
    }

    pub(super) fn before_sleep(&self) {
        self.baseline.set(None);
        if !self.outlasts_sleep.take() {
            self.stop_sampling();
        }
    }

    pub(super) fn stop_sampling(&self) {
        self.sample_left.set(self.is_always_on.into());
    }

    #[inline(always)]
    pub(super) fn is_sampling(&self) -> bool {
        self.sample_left.get() > 0
    }

    /// Measures the next poll of the sample.
    pub(super) fn continue_sample(&self, shared: &Shared, thread: &WorkerState) {
        let left = self.sample_left.get();
        self.sample_left.set(left - u32::from(!self.is_always_on));
        self.start(shared, thread);
    }

    /// Measures the poll that is about to start.
    #[inline(never)]
    pub(super) fn start(&self, shared: &Shared, thread: &WorkerState) {
        let now = shared.now();
        let is_recent = |it: &Reading| now - it.at < TICK && !self.is_always_on;
        let baseline = self
            .baseline
            .get()
            .filter(is_recent)
            .unwrap_or_else(|| Reading::take(now));
        self.baseline.set(Some(baseline));
        thread.cpu_before_poll.set(baseline.cpu);
        self.started.set(Some((now, thread.spawned.get())));
    }

    #[inline(always)]
    pub(super) fn is_running(&self) -> bool {
        self.started.get().is_some()
    }

    /// Forgets the running poll, and with it the sample.
    pub(super) fn cancel(&self) {
        self.started.set(None);
        self.baseline.set(None);
        self.stop_sampling();
    }

    /// What the thread did during the poll, if that was measured and long enough to matter.
    pub(super) fn stop(&self, thread: &WorkerState, now: u64) -> Option<Usage> {
        let (started, spawned) = self.started.take()?;
        let length = Some(now - started).filter(|&length| length >= MAINTENANCE_INTERVAL)?;
        self.stop_sampling();
        let after = Reading::take(now);
        let before = self.baseline.replace(Some(after))?;
        // The thread may have computed for all the time between the reading and the poll.
        let cpu = (after.cpu - before.cpu)
            .saturating_sub(started - before.at)
            .min(length);
        let cpu = own_cpu(cpu, thread.spawned.get() - spawned);
        let slept = before.sleeps.is_none() || after.sleeps != before.sleeps;
        Some(Usage { length, cpu, slept })
    }
}
