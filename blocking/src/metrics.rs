//! What a pool counts, and the snapshot of it that users read.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::sharded::Sharded;

/// How a job ended.
#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Done,
    Skipped,
    Refused,
    Failed,
}

#[derive(Default)]
pub(crate) struct Counters(Sharded<Shard>);

#[derive(Default)]
struct Shard {
    /// Indexed by [`Outcome`].
    jobs: [AtomicU64; 4],
    /// In two parts: the waits in a deep queue can add up to 2^64 ns within hours.
    wait_seconds: AtomicU64,
    wait_nanos: AtomicU64,
}

impl Counters {
    pub(crate) fn count(&self, outcome: Outcome) {
        self.0.local().jobs[outcome as usize].fetch_add(1, Relaxed);
    }

    /// Records that a job submitted at `since` has reached a thread.
    pub(crate) fn waited(&self, since: Instant) {
        let (shard, wait) = (self.0.local(), since.elapsed());
        shard
            .wait_nanos
            .fetch_add(wait.subsec_nanos().into(), Relaxed);
        if wait.as_secs() > 0 {
            shard.wait_seconds.fetch_add(wait.as_secs(), Relaxed);
        }
    }

    /// The totals. The gauges are left at zero.
    pub(crate) fn snapshot(&self) -> PoolMetrics {
        let jobs = |outcome| self.0.sum(|s| s.jobs[outcome as usize].load(Relaxed));
        PoolMetrics {
            jobs_done: jobs(Outcome::Done),
            jobs_skipped: jobs(Outcome::Skipped),
            jobs_refused: jobs(Outcome::Refused),
            jobs_failed: jobs(Outcome::Failed),
            total_wait_time: Duration::from_secs(self.0.sum(|s| s.wait_seconds.load(Relaxed)))
                + Duration::from_nanos(self.0.sum(|s| s.wait_nanos.load(Relaxed))),
            ..PoolMetrics::default()
        }
    }
}

/// A snapshot of one blocking pool.
///
/// The pool does not stop for it, so figures that are changing may disagree by a few jobs. A job is
/// in the totals by the time its caller has the result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolMetrics {
    pub(crate) threads: usize,
    pub(crate) idle_threads: usize,
    pub(crate) queue_depth: usize,
    pub(crate) waiting_callers: usize,
    pub(crate) leases: usize,
    pub(crate) resources: usize,
    pub(crate) total_wait_time: Duration,
    pub(crate) jobs_done: u64,
    pub(crate) jobs_skipped: u64,
    pub(crate) jobs_refused: u64,
    pub(crate) jobs_failed: u64,
}

impl PoolMetrics {
    /// The threads that the pool has now, busy or idle.
    pub fn num_threads(&self) -> usize {
        self.threads
    }

    /// The threads that are asleep for want of a job.
    pub fn num_idle_threads(&self) -> usize {
        self.idle_threads
    }

    /// The jobs that were accepted and have not reached a thread.
    pub fn queue_depth(&self) -> usize {
        self.queue_depth
    }

    /// The callers that wait for room in the queue. Always 0 for `spawn_blocking`.
    pub fn num_waiting_callers(&self) -> usize {
        self.waiting_callers
    }

    /// The leases that hold a thread or are next in line for one. Always 0 for `spawn_blocking`.
    pub fn num_leases(&self) -> usize {
        self.leases
    }

    /// The resources that exist now. Always 0 for `spawn_blocking`.
    pub fn num_resources(&self) -> usize {
        self.resources
    }

    /// The time from submission until a thread took the job, the wait for room included, summed
    /// over all jobs.
    pub fn total_wait_time(&self) -> Duration {
        self.total_wait_time
    }

    /// The jobs that ran, whether they returned or panicked.
    pub fn jobs_done(&self) -> u64 {
        self.jobs_done
    }

    /// The jobs that did not run because they were aborted, or their caller had gone.
    pub fn jobs_skipped(&self) -> u64 {
        self.jobs_skipped
    }

    /// The jobs that were turned away because the pool was full or closed.
    pub fn jobs_refused(&self) -> u64 {
        self.jobs_refused
    }

    /// The jobs that were accepted but could not be given a resource or a thread.
    pub fn jobs_failed(&self) -> u64 {
        self.jobs_failed
    }
}
