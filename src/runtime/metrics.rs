//! A runtime's counters.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use tendu_blocking::PoolMetrics;
use tendu_diagnostics::Exposition;
use tendu_diagnostics::MetricType::{self, Counter, Gauge};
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
    pub(super) named_pools: Vec<(Arc<str>, PoolMetrics)>,
}

impl RuntimeMetrics {
    /// The counters of the pool behind `spawn_blocking`. A named pool gives its own.
    pub fn blocking(&self) -> &PoolMetrics {
        &self.blocking
    }

    /// This snapshot in Prometheus's text format, to be served as `text/plain; version=0.0.4`.
    ///
    /// It includes every named pool of the process, under the label `pool`. Pools that have the same
    /// name are added up.
    ///
    /// ```
    /// let runtime = tendu::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
    /// let text = runtime.metrics().prometheus().to_string();
    /// assert!(text.contains("\ntendu_workers 2\n"));
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn prometheus(&self) -> impl fmt::Display + Send + Sync + use<> {
        let metrics = self.clone();
        fmt::from_fn(move |f| {
            let out = &mut Exposition(f);
            write_scheduler(out, &metrics)?;
            write_pools(out, &metrics)
        })
    }
}

/// A metric's type, its name, its help, and how to read it from a `T`.
type Metric<T> = (MetricType, &'static str, &'static str, fn(&T) -> f64);

#[rustfmt::skip]
const SCHEDULER: [Metric<SchedulerMetrics>; 16] = [
    (Gauge, "workers", "Workers.", |it| it.num_workers() as _),
    (Gauge, "spare_threads", "Threads beyond the workers.", |it| it.num_spare_threads() as _),
    (Gauge, "stalled_threads", "Threads that a task holds.", |it| it.num_stalled_threads() as _),
    (Gauge, "alive_tasks", "Tasks that have not ended.", |it| it.num_alive_tasks() as _),
    (Gauge, "global_queue_depth", "Ready tasks that no worker has taken.", |it| it.global_queue_depth() as _),
    (Gauge, "worker_queue_depth", "Ready tasks in the workers' queues.", |it| it.worker_queue_depths().iter().sum::<usize>() as _),
    (Gauge, "slow_lane_queue_depth", "Ready tasks in the slow lane.", |it| it.slow_lane_queue_depth() as _),
    (Counter, "spawned_tasks", "Tasks spawned.", |it| it.spawned_tasks_count() as _),
    (Counter, "panics", "Tasks that panicked.", |it| it.panic_count() as _),
    (Counter, "polls", "Polls of tasks.", |it| it.poll_count() as _),
    (Counter, "slow_lane_polls", "Polls in the slow lane.", |it| it.slow_lane_poll_count() as _),
    (Counter, "steals", "Tasks that one worker took from another.", |it| it.steal_count() as _),
    (Counter, "parks", "Times that a worker went to sleep.", |it| it.park_count() as _),
    (Counter, "hand_overs", "Times that a spare replaced a held thread.", |it| it.hand_over_count() as _),
    (Counter, "stalls", "Polls that passed the threshold for a report.", |it| it.stall_count() as _),
    (Counter, "busy_seconds", "Time spent in polls.", |it| it.total_busy_duration().as_secs_f64()),
];

#[rustfmt::skip]
const POOL: [Metric<PoolMetrics>; 11] = [
    (Gauge, "pool_threads", "Threads, busy or idle.", |it| it.num_threads() as _),
    (Gauge, "pool_idle_threads", "Threads without a job.", |it| it.num_idle_threads() as _),
    (Gauge, "pool_queue_depth", "Accepted jobs that wait for a thread.", |it| it.queue_depth() as _),
    (Gauge, "pool_waiting_callers", "Callers that wait for room in the queue.", |it| it.num_waiting_callers() as _),
    (Gauge, "pool_leases", "Leases that hold a thread or are next for one.", |it| it.num_leases() as _),
    (Gauge, "pool_resources", "Resources that exist.", |it| it.num_resources() as _),
    (Counter, "pool_jobs_done", "Jobs that ran.", |it| it.jobs_done() as _),
    (Counter, "pool_jobs_skipped", "Jobs that were no longer wanted.", |it| it.jobs_skipped() as _),
    (Counter, "pool_jobs_refused", "Jobs that a full or closed pool refused.", |it| it.jobs_refused() as _),
    (Counter, "pool_jobs_failed", "Jobs that got no thread or resource.", |it| it.jobs_failed() as _),
    (Counter, "pool_wait_seconds", "Time from submission to a thread.", |it| it.total_wait_time().as_secs_f64()),
];

fn write_scheduler(out: &mut Exposition<'_, '_>, metrics: &SchedulerMetrics) -> fmt::Result {
    for (kind, name, help, read) in SCHEDULER {
        out.family(kind, name, help)?.sample(&[], read(metrics))?;
    }
    let help = "Time from a task's wake to its poll, for a sample of wakes.";
    out.histogram("wake_to_poll", help, metrics.wake_to_poll_histogram())?;
    let help = "Time that a poll took, for a sample of polls.";
    out.histogram("poll_duration", help, metrics.poll_time_histogram())
}

fn write_pools(out: &mut Exposition<'_, '_>, metrics: &RuntimeMetrics) -> fmt::Result {
    for (kind, name, help, read) in POOL {
        let mut by_name = BTreeMap::new();
        by_name.insert("spawn_blocking", read(&metrics.blocking));
        for (name, pool) in &metrics.named_pools {
            *by_name.entry(name).or_default() += read(pool);
        }
        let mut family = out.family(kind, name, help)?;
        for (pool, value) in by_name {
            family.sample(&[("pool", pool)], value)?;
        }
    }
    Ok(())
}

impl Deref for RuntimeMetrics {
    type Target = SchedulerMetrics;

    fn deref(&self) -> &SchedulerMetrics {
        &self.scheduler
    }
}
