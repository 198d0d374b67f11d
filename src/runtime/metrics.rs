//! A runtime's counters.

use std::ops::Deref;

use tendu_blocking::PoolMetrics;
use tendu_executor::SchedulerMetrics;

/// A snapshot of a runtime's counters: those of its scheduler, and those of its blocking pool.
///
/// ```
/// let runtime = tendu::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
/// let _task = runtime.spawn(std::future::pending::<()>());
/// let metrics = runtime.metrics();
/// assert_eq!((metrics.num_workers(), metrics.num_alive_tasks()), (2, 1));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RuntimeMetrics {
    pub(super) scheduler: SchedulerMetrics,
    pub(super) blocking: PoolMetrics,
}

impl RuntimeMetrics {
    /// The counters of the pool behind `spawn_blocking`. A named pool gives its own.
    pub fn blocking(&self) -> &PoolMetrics {
        &self.blocking
    }
}

impl Deref for RuntimeMetrics {
    type Target = SchedulerMetrics;

    fn deref(&self) -> &SchedulerMetrics {
        &self.scheduler
    }
}
