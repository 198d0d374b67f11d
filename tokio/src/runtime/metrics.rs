//! A runtime's counters, read anew at each call.

/// A live view of a runtime's counters.
///
/// For Tendu's further counters, and for several that belong to one moment, take a snapshot with
/// [`tendu::runtime::Handle::metrics`].
#[derive(Clone, Debug)]
pub struct RuntimeMetrics(pub(super) tendu::runtime::Handle);

impl RuntimeMetrics {
    /// The number of workers, which is 1 on a current-thread runtime.
    pub fn num_workers(&self) -> usize {
        self.0.metrics().num_workers()
    }

    /// The number of tasks that have been spawned and have not ended.
    pub fn num_alive_tasks(&self) -> usize {
        self.0.metrics().num_alive_tasks()
    }

    /// The number of ready tasks in the queue that all workers share.
    pub fn global_queue_depth(&self) -> usize {
        self.0.metrics().global_queue_depth()
    }

    /// The time that one worker has spent on polls.
    ///
    /// # Panics
    ///
    /// If there is no such worker.
    #[track_caller]
    pub fn worker_total_busy_duration(&self, worker: usize) -> std::time::Duration {
        self.0.metrics().worker_total_busy_duration(worker)
    }

    /// How often one worker has gone to sleep.
    ///
    /// # Panics
    ///
    /// If there is no such worker.
    #[track_caller]
    pub fn worker_park_count(&self, worker: usize) -> u64 {
        self.0.metrics().worker_park_count(worker)
    }

    /// How often one worker has gone to sleep or woken up, which is odd while it sleeps.
    ///
    /// # Panics
    ///
    /// If there is no such worker.
    #[track_caller]
    pub fn worker_park_unpark_count(&self, worker: usize) -> u64 {
        self.0.metrics().worker_park_unpark_count(worker)
    }
}
