//! Reading a scheduler's counters.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tendu_diagnostics::{Readings, SchedulerMetrics};

use crate::current::Scheduler;

impl Scheduler {
    /// Takes a snapshot of the counters.
    pub fn metrics(&self) -> SchedulerMetrics {
        let shared = self.shared();
        let (stalls, totals) = (shared.reporter.stall_count(), shared.counters.totals());
        let (wake_to_poll, poll_time) = shared.instruments.polls.histograms();
        let seats = || shared.seats.iter();
        SchedulerMetrics::from(Readings {
            spare_threads: (shared.pool.thread_counts().0).saturating_sub(shared.seats.len()),
            stalled_threads: shared.staffing.stalled(),
            alive_tasks: totals.alive() as usize,
            spawned_tasks: totals.spawned,
            global_queue_depth: shared.injector.len(),
            worker_queue_depths: seats().map(|seat| seat.len()).collect(),
            slow_lane_depth: shared
                .lane
                .task_queues()
                .iter()
                .map(|it| it.tasks.len())
                .sum(),
            polls: totals.polls,
            slow_lane_polls: totals.lane_polls,
            steals: totals.steals,
            parks: seats()
                .map(|it| it.parks_and_unparks.get().div_ceil(2))
                .sum(),
            busy: Duration::from_nanos(totals.busy_nanos),
            hand_overs: shared.staffing.hand_overs.load(Relaxed) as u64,
            stalls,
            panics: shared.instruments.panics.load(Relaxed),
            worker_busy: seats()
                .map(|it| Duration::from_nanos(it.busy_nanos.get()))
                .collect(),
            worker_parks_and_unparks: seats().map(|it| it.parks_and_unparks.get()).collect(),
            wake_to_poll,
            poll_time,
        })
    }
}
