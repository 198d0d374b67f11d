//! A queue of jobs, the threads that serve it, and their totals: what the offload pool and the named
//! pools share.
//!
//! If the OS refuses a thread, a pool that has none fails its queued jobs with the cause. A pool that
//! has others goes on with those, and asks again with each job and every few milliseconds.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tendu_diagnostics::PoolReadings;
use tendu_executor::thread_pool::ThreadPool;
use tendu_executor::{Queue, Scheduler, notice};

use crate::counters::Counters;

/// How a job ended. Each is the index of its total.
#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Done,
    Skipped,
    Refused,
    Failed,
}

// The total wait has two parts, because the waits in a deep queue can add up to 2^64 ns within hours.
const WAIT_SECONDS: usize = 4;
const WAIT_NANOS: usize = 5;

pub(crate) struct JobQueue<J> {
    /// For errors and messages.
    pub(crate) name: Arc<str>,
    pub(crate) queue: Queue<J>,
    pub(crate) pool: ThreadPool,
    pub(crate) max_threads: usize,
    /// Whether jobs have ever had to wait because the OS refused a thread.
    pub(crate) was_refused: AtomicBool,
    /// A retry that has yet to run holds a clone, so that no second one is asked for.
    retry: Arc<()>,
    totals: Counters,
}

impl<J> JobQueue<J> {
    pub(crate) fn new(name: Arc<str>, pool: ThreadPool, max_threads: usize) -> Self {
        Self {
            name,
            queue: Queue::default(),
            pool,
            max_threads,
            was_refused: AtomicBool::new(false),
            retry: Arc::new(()),
            totals: Counters::default(),
        }
    }

    /// Has `runtime` call `notify` soon, to ask again for a thread that the OS refused. The threads
    /// that there are may all be waiting for a queued job.
    pub(crate) fn retry_later(
        &self,
        cause: &io::Error,
        runtime: Option<Scheduler>,
        notify: impl FnOnce() + Send + 'static,
    ) {
        if !self.was_refused.swap(true, Relaxed) {
            notice(format_args!(
                "the OS refused a thread for the pool {:?} ({cause}); its jobs wait for the \
                 threads it has. Raise the limit on threads, or lower the pool's",
                self.name,
            ));
        }
        if let Some(runtime) = runtime.filter(|_| Arc::strong_count(&self.retry) == 1) {
            let retry = self.retry.clone();
            runtime.clone().retry_later(move || {
                drop(retry);
                let _entered = runtime.enter();
                notify();
            });
        }
    }

    pub(crate) fn count(&self, outcome: Outcome) {
        self.totals.add(outcome as usize, 1);
    }

    /// Records that a job submitted at `since` has reached a thread.
    pub(crate) fn count_wait(&self, since: Instant) {
        let wait = since.elapsed();
        self.totals.add(WAIT_NANOS, wait.subsec_nanos().into());
        if wait.as_secs() > 0 {
            self.totals.add(WAIT_SECONDS, wait.as_secs());
        }
    }

    pub(crate) fn readings(&self) -> PoolReadings {
        let (threads, idle_threads) = self.pool.thread_counts();
        PoolReadings {
            threads,
            idle_threads,
            queue_depth: self.queue.len(),
            total_wait_time: Duration::from_secs(self.totals.sum(WAIT_SECONDS))
                + Duration::from_nanos(self.totals.sum(WAIT_NANOS)),
            jobs_done: self.totals.sum(Outcome::Done as usize),
            jobs_skipped: self.totals.sum(Outcome::Skipped as usize),
            jobs_refused: self.totals.sum(Outcome::Refused as usize),
            jobs_failed: self.totals.sum(Outcome::Failed as usize),
            ..PoolReadings::default()
        }
    }
}

/// The refusal of a thread, for one of the jobs that it fails. `io::Error` is not `Clone`.
pub(crate) fn copy_of(cause: &io::Error) -> io::Error {
    match cause.raw_os_error() {
        Some(code) => io::Error::from_raw_os_error(code),
        None => io::Error::new(cause.kind(), cause.to_string()),
    }
}
