//! A snapshot of a scheduler's counters.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::current::Scheduler;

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
    slow_lane_depth: usize,
    polls: u64,
    slow_lane_polls: u64,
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
        let (stalls, totals) = (shared.reporter.stall_count(), shared.counters.totals());
        SchedulerMetrics {
            spare_threads: (shared.pool.thread_counts().0).saturating_sub(shared.seats.len()),
            stalled_threads: shared.staffing.stalled(),
            alive_tasks: totals.alive() as usize,
            spawned_tasks: totals.spawned,
            global_queue_depth: shared.injector.len(),
            worker_queue_depths: shared.seats.iter().map(|seat| seat.len()).collect(),
            slow_lane_depth: shared
                .lane
                .task_queues()
                .iter()
                .map(|it| it.tasks.len())
                .sum(),
            polls: totals.polls,
            slow_lane_polls: totals.lane_polls,
            steals: totals.steals,
            parks: totals.parks,
            busy: Duration::from_nanos(totals.busy_nanos),
            hand_overs: shared.staffing.hand_overs.load(Relaxed) as u64,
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

    /// Threads that a task holds right now beyond the workers: in the slow lane, or replaced by a spare.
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

    /// Ready tasks that wait for a thread of the slow lane.
    pub fn slow_lane_queue_depth(&self) -> usize {
        self.slow_lane_depth
    }

    /// Polls that were made in the slow lane. They are also in [`poll_count`](Self::poll_count).
    pub fn slow_lane_poll_count(&self) -> u64 {
        self.slow_lane_polls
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
