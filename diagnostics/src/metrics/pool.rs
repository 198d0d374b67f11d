//! A snapshot of a blocking pool's counters.

use std::time::Duration;

/// A snapshot of one blocking pool.
///
/// The pool does not stop for it, so figures that are changing may disagree by a few jobs. A job is
/// in the totals by the time its caller has the result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolMetrics(PoolReadings);

/// What a pool reads for a [`PoolMetrics`], whose methods say what each number means.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct PoolReadings {
    pub threads: usize,
    pub idle_threads: usize,
    pub queue_depth: usize,
    pub waiting_callers: usize,
    pub leases: usize,
    pub resources: usize,
    pub total_wait_time: Duration,
    pub jobs_done: u64,
    pub jobs_skipped: u64,
    pub jobs_refused: u64,
    pub jobs_failed: u64,
}

impl From<PoolReadings> for PoolMetrics {
    fn from(readings: PoolReadings) -> Self {
        Self(readings)
    }
}

impl PoolMetrics {
    /// The threads that the pool has now, busy or idle.
    pub fn num_threads(&self) -> usize {
        self.0.threads
    }

    /// The threads that are asleep for want of a job.
    pub fn num_idle_threads(&self) -> usize {
        self.0.idle_threads
    }

    /// The jobs that were accepted and have not reached a thread.
    pub fn queue_depth(&self) -> usize {
        self.0.queue_depth
    }

    /// The callers that wait for room in the queue. Always 0 for `spawn_blocking`.
    pub fn num_waiting_callers(&self) -> usize {
        self.0.waiting_callers
    }

    /// The leases that hold a thread or are next in line for one. Always 0 for `spawn_blocking`.
    pub fn num_leases(&self) -> usize {
        self.0.leases
    }

    /// The resources that exist now. Always 0 for `spawn_blocking`.
    pub fn num_resources(&self) -> usize {
        self.0.resources
    }

    /// The time from submission until a thread took the job, the wait for room included, summed
    /// over all jobs.
    pub fn total_wait_time(&self) -> Duration {
        self.0.total_wait_time
    }

    /// The jobs that ran, whether they returned or panicked.
    pub fn jobs_done(&self) -> u64 {
        self.0.jobs_done
    }

    /// The jobs that did not run because they were aborted, or their caller had gone.
    pub fn jobs_skipped(&self) -> u64 {
        self.0.jobs_skipped
    }

    /// The jobs that were turned away because the pool was full or closed.
    pub fn jobs_refused(&self) -> u64 {
        self.0.jobs_refused
    }

    /// The jobs that were accepted but could not be given a resource or a thread.
    pub fn jobs_failed(&self) -> u64 {
        self.0.jobs_failed
    }
}
