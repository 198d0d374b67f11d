//! Reading a scheduler's counters.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tendu_diagnostics::{Readings, SchedulerMetrics};

use crate::current::Scheduler;

impl Scheduler {
    /// For each seat, its busy time and its count of parks and unparks.
    pub fn seat_counters(&self) -> impl ExactSizeIterator<Item = (Duration, u64)> {
        let seats = self.shared().seats.iter();
        seats.map(|it| {
            (
                Duration::from_nanos(it.busy_nanos.get()),
                it.parks_and_unparks.get(),
            )
        })
    }

    /// The tasks that have been spawned and have not ended.
    pub fn alive_tasks(&self) -> usize {
        self.shared().counters.totals().alive() as usize
    }

    /// The ready tasks that no seat has taken.
    pub fn global_queue_depth(&self) -> usize {
        self.shared().injector.len()
    }

    /// Takes a snapshot of the counters.
    pub fn metrics(&self) -> SchedulerMetrics {
        let shared = self.shared();
        let (stalls, totals) = (shared.reporter.stall_count(), shared.counters.totals());
        let (wake_to_poll, poll_time) = shared.instruments.polls.histograms();
        let (worker_busy, worker_parks_and_unparks): (_, Vec<_>) = self.seat_counters().unzip();
        SchedulerMetrics::from(Readings {
            spare_threads: (shared.pool.thread_counts().0).saturating_sub(shared.seats.len()),
            stalled_threads: shared.staffing.stalled(),
            alive_tasks: totals.alive() as usize,
            spawned_tasks: totals.spawned,
            global_queue_depth: self.global_queue_depth(),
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
            parks: worker_parks_and_unparks
                .iter()
                .map(|it| it.div_ceil(2))
                .sum(),
            busy: Duration::from_nanos(totals.busy_nanos),
            hand_overs: shared.staffing.hand_overs.load(Relaxed) as u64,
            stalls,
            panics: shared.instruments.panics.load(Relaxed),
            worker_busy,
            worker_parks_and_unparks,
            wake_to_poll,
            poll_time,
        })
    }
}
