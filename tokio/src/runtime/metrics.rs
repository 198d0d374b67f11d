//! A runtime's counters, read anew at each call.

use std::time::Duration;

/// A live view of a runtime's counters.
///
/// For Tendu's further counters, and for several that belong to one moment, take a snapshot with
/// [`tendu::runtime::Handle::metrics`].
#[derive(Clone, Debug)]
pub struct RuntimeMetrics(pub(super) tendu::runtime::Handle);

impl RuntimeMetrics {
    /// The number of workers, which is 1 on a current-thread runtime.
    pub fn num_workers(&self) -> usize {
        self.0.scheduler().seat_counters().len()
    }

    /// The number of tasks that have been spawned and have not ended.
    pub fn num_alive_tasks(&self) -> usize {
        self.0.scheduler().alive_tasks()
    }

    /// The number of ready tasks in the queue that all workers share.
    pub fn global_queue_depth(&self) -> usize {
        self.0.scheduler().global_queue_depth()
    }

    /// The time that one worker has spent on polls.
    ///
    /// # Panics
    ///
    /// If there is no such worker.
    #[track_caller]
    pub fn worker_total_busy_duration(&self, worker: usize) -> Duration {
        self.of_worker(worker).0
    }

    /// How often one worker has gone to sleep.
    ///
    /// # Panics
    ///
    /// If there is no such worker.
    #[track_caller]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.worker_park_unpark_count(worker).div_ceil(2)
    }

    /// How often one worker has gone to sleep or woken up, which is odd while it sleeps.
    ///
    /// # Panics
    ///
    /// If there is no such worker.
    #[track_caller]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        self.of_worker(worker).1
    }

    #[track_caller]
    fn of_worker(&self, worker: usize) -> (Duration, u64) {
        let Some(counters) = self.0.scheduler().seat_counters().nth(worker) else {
            let workers = self.num_workers();
            panic!("there is no worker {worker}: the runtime has {workers}, counted from 0");
        };
        counters
    }
}
