//! A scheduler's counters. Each thread keeps its own, and a snapshot adds them up.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::Scheduler;
use crate::watch::Watch;

/// Tasks that were spawned, or ended, on threads that are not the scheduler's workers.
#[derive(Default)]
pub(crate) struct Outside {
    spawned: AtomicU64,
    finished: CachePadded<AtomicU64>,
}

impl Outside {
    pub(crate) fn count_spawned(&self) {
        self.spawned.fetch_add(1, Release);
    }

    pub(crate) fn count_finished(&self) {
        self.finished.fetch_add(1, Release);
    }
}

/// The counters of some threads, added up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    spawned: u64,
    finished: u64,
    polls: u64,
    steals: u64,
    parks: u64,
    busy_nanos: u64,
}

impl Totals {
    pub(crate) fn add(&mut self, watch: &Watch) {
        self.spawned += watch.spawned.get();
        self.finished += watch.finished.get();
        self.polls += watch.steps.get().div_ceil(2);
        self.steals += watch.steals.get();
        self.parks += watch.parks.get();
        self.busy_nanos += watch.busy_nanos.get();
    }
}

/// A snapshot of a scheduler's counters. Counts are since the runtime was built.
///
/// The workers run on while it is taken, so its numbers are not all from the same instant.
#[derive(Clone, Debug)]
pub struct SchedulerMetrics {
    spare_threads: usize,
    stalled_threads: usize,
    alive_tasks: usize,
    spawned_tasks: u64,
    global_queue_depth: usize,
    worker_queue_depths: Vec<usize>,
    polls: u64,
    steals: u64,
    parks: u64,
    busy: Duration,
    hand_overs: u64,
    stalls: u64,
}

impl Scheduler {
    /// Takes a snapshot of the counters.
    pub fn metrics(&self) -> SchedulerMetrics {
        let shared = self.shared();
        let depth = |seat: &CachePadded<crate::seat::Seat>| {
            seat.holder()
                .map_or(0, |it| it.queue.len() + it.private_depth.get() as usize)
        };
        let (worker_queue_depths, stalls) = (
            shared.seats.iter().map(depth).collect(),
            shared.reporter.stalls(),
        );

        let roster = shared.crew.roster();
        let sum = || {
            let mut totals = roster.departed;
            roster.watches.iter().for_each(|watch| totals.add(watch));
            totals.spawned += shared.outside.spawned.load(Acquire);
            totals.finished += shared.outside.finished.load(Acquire);
            totals
        };
        // Ends are read before starts, so that no task is seen to end without having started.
        let (finished, totals) = (sum().finished, sum());
        SchedulerMetrics {
            spare_threads: roster.threads.saturating_sub(shared.seats.len()),
            stalled_threads: roster.stalled.len(),
            alive_tasks: (totals.spawned - finished) as usize,
            spawned_tasks: totals.spawned,
            global_queue_depth: shared.injector.len(),
            worker_queue_depths,
            polls: totals.polls,
            steals: totals.steals,
            parks: totals.parks,
            busy: Duration::from_nanos(totals.busy_nanos),
            hand_overs: roster.hand_overs,
            stalls,
        }
    }
}

impl SchedulerMetrics {
    /// The fixed number of workers.
    pub fn num_workers(&self) -> usize {
        self.worker_queue_depths.len()
    }

    /// Threads beyond that number: those held by a task, and those waiting out their keep-alive.
    pub fn num_spare_threads(&self) -> usize {
        self.spare_threads
    }

    /// Threads that a task holds right now, and that a spare has replaced.
    pub fn num_stalled_threads(&self) -> usize {
        self.stalled_threads
    }

    /// Tasks that have been spawned and have not ended.
    pub fn num_alive_tasks(&self) -> usize {
        self.alive_tasks
    }

    /// Tasks spawned.
    pub fn spawned_tasks_count(&self) -> u64 {
        self.spawned_tasks
    }

    /// Ready tasks that came from other threads, and that no worker has taken yet.
    pub fn global_queue_depth(&self) -> usize {
        self.global_queue_depth
    }

    /// The ready tasks in each worker's queue.
    pub fn worker_queue_depths(&self) -> &[usize] {
        &self.worker_queue_depths
    }

    /// Polls of tasks.
    pub fn poll_count(&self) -> u64 {
        self.polls
    }

    /// Tasks that one worker took from another.
    pub fn steal_count(&self) -> u64 {
        self.steals
    }

    /// Times that a worker went to sleep.
    pub fn park_count(&self) -> u64 {
        self.parks
    }

    /// The time that all workers together have spent on polls that have returned.
    pub fn total_busy_duration(&self) -> Duration {
        self.busy
    }

    /// Times that a stalled poll's worker was replaced by a spare thread.
    pub fn hand_over_count(&self) -> u64 {
        self.hand_overs
    }

    /// Polls that ran long enough to be reported.
    pub fn stall_count(&self) -> u64 {
        self.stalls
    }
}
