//! A snapshot of a scheduler's counters.

use std::time::Duration;

use super::Histogram;

/// A snapshot of a scheduler's counters. Counts are since the runtime was built.
///
/// The workers run on while it is taken, so its numbers are not all from the same instant.
#[derive(Clone, Debug)]
pub struct SchedulerMetrics(Readings);

/// What a scheduler reads for a [`SchedulerMetrics`], whose methods say what each number means.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Readings {
    pub spare_threads: usize,
    pub stalled_threads: usize,
    pub alive_tasks: usize,
    pub spawned_tasks: u64,
    pub global_queue_depth: usize,
    pub worker_queue_depths: Vec<usize>,
    pub worker_busy: Vec<Duration>,
    pub worker_parks_and_unparks: Vec<u64>,
    pub slow_lane_depth: usize,
    pub polls: u64,
    pub slow_lane_polls: u64,
    pub steals: u64,
    pub parks: u64,
    pub busy: Duration,
    pub hand_overs: u64,
    pub stalls: u64,
    pub panics: u64,
    pub wake_to_poll: Histogram,
    pub poll_time: Histogram,
}

impl From<Readings> for SchedulerMetrics {
    fn from(readings: Readings) -> Self {
        Self(readings)
    }
}

impl SchedulerMetrics {
    /// The fixed number of workers.
    pub fn num_workers(&self) -> usize {
        self.0.worker_queue_depths.len()
    }

    /// Threads beyond that number: those held by a task, and those waiting out their keep-alive.
    pub fn num_spare_threads(&self) -> usize {
        self.0.spare_threads
    }

    /// Threads that a task holds right now beyond the workers: in the slow lane, or replaced by a spare.
    pub fn num_stalled_threads(&self) -> usize {
        self.0.stalled_threads
    }

    /// Tasks that have been spawned and have not ended.
    pub fn num_alive_tasks(&self) -> usize {
        self.0.alive_tasks
    }

    /// Tasks spawned.
    pub fn spawned_tasks_count(&self) -> u64 {
        self.0.spawned_tasks
    }

    /// Ready tasks that came from other threads, and that no worker has taken yet.
    pub fn global_queue_depth(&self) -> usize {
        self.0.global_queue_depth
    }

    /// The ready tasks in each worker's queue.
    pub fn worker_queue_depths(&self) -> &[usize] {
        &self.0.worker_queue_depths
    }

    /// Ready tasks that wait for a thread of the slow lane.
    pub fn slow_lane_queue_depth(&self) -> usize {
        self.0.slow_lane_depth
    }

    /// Polls that were made in the slow lane. They are also in [`poll_count`](Self::poll_count).
    pub fn slow_lane_poll_count(&self) -> u64 {
        self.0.slow_lane_polls
    }

    /// Polls of tasks.
    pub fn poll_count(&self) -> u64 {
        self.0.polls
    }

    /// Tasks that one worker took from another.
    pub fn steal_count(&self) -> u64 {
        self.0.steals
    }

    /// Times that a worker went to sleep.
    pub fn park_count(&self) -> u64 {
        self.0.parks
    }

    /// The time that all workers together have spent on polls that have returned.
    pub fn total_busy_duration(&self) -> Duration {
        self.0.busy
    }

    /// Times that a stalled poll's worker was replaced by a spare thread.
    pub fn hand_over_count(&self) -> u64 {
        self.0.hand_overs
    }

    /// Polls that ran long enough to be reported.
    pub fn stall_count(&self) -> u64 {
        self.0.stalls
    }

    /// Tasks that ended with a panic, in a poll or in the future's destructor.
    pub fn panic_count(&self) -> u64 {
        self.0.panics
    }

    /// How long a sample of tasks waited, from being woken or spawned until their poll.
    pub fn wake_to_poll_histogram(&self) -> &Histogram {
        &self.0.wake_to_poll
    }

    /// How long the polls of that sample took.
    pub fn poll_time_histogram(&self) -> &Histogram {
        &self.0.poll_time
    }

    /// The time that one worker has spent on polls that have returned. A poll that was handed over
    /// or made in the slow lane counts only in [`total_busy_duration`](Self::total_busy_duration).
    ///
    /// # Panics
    ///
    /// If `worker` is not below [`num_workers`](Self::num_workers).
    #[track_caller]
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        self.0.worker_busy[self.checked(worker)]
    }

    /// Times that one worker went to sleep.
    ///
    /// # Panics
    ///
    /// If `worker` is not below [`num_workers`](Self::num_workers).
    #[track_caller]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.worker_park_unpark_count(worker).div_ceil(2)
    }

    /// Times that one worker went to sleep or woke up. The number is odd while it sleeps.
    ///
    /// # Panics
    ///
    /// If `worker` is not below [`num_workers`](Self::num_workers).
    #[track_caller]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        self.0.worker_parks_and_unparks[self.checked(worker)]
    }

    #[track_caller]
    fn checked(&self, worker: usize) -> usize {
        let workers = self.num_workers();
        assert!(
            worker < workers,
            "there is no worker {worker}: the runtime has {workers}, counted from 0"
        );
        worker
    }
}
