//! A scheduler's threads and their counters. Each thread keeps its own, and a reader adds them up.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::worker_state::WorkerState;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// The counters of some threads, added up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) spawned: u64,
    pub(crate) finished: u64,
    pub(crate) polls: u64,
    pub(crate) lane_polls: u64,
    pub(crate) steals: u64,
    pub(crate) busy_nanos: u64,
}

impl Totals {
    fn add(&mut self, thread: &WorkerState) {
        self.spawned += thread.spawned.get();
        self.finished += thread.finished.get();
        self.polls += thread.steps.get().div_ceil(2);
        self.lane_polls += thread.lane_polls.get();
        self.steals += thread.steals.get();
        self.busy_nanos += thread.busy_nanos.get();
    }

    pub(crate) fn alive(self) -> u64 {
        self.spawned - self.finished
    }
}

#[derive(Default)]
pub(crate) struct Counters {
    /// The threads that there are, and what those that have left had counted.
    threads: Mutex<(Vec<Arc<WorkerState>>, Totals)>,
    /// Tasks that were spawned, or ended, on other threads than those.
    spawned_outside: CachePadded<AtomicU64>,
    finished_outside: CachePadded<AtomicU64>,
}

impl Counters {
    pub(crate) fn add_thread(&self) -> Arc<WorkerState> {
        let thread = Arc::<WorkerState>::default();
        self.threads.lock().0.push(thread.clone());
        thread
    }

    pub(crate) fn remove_thread(&self, thread: &Arc<WorkerState>) {
        let (threads, departed) = &mut *self.threads.lock();
        threads.retain(|other| !Arc::ptr_eq(other, thread));
        departed.add(thread);
    }

    pub(crate) fn threads(&self) -> Vec<Arc<WorkerState>> {
        self.threads.lock().0.clone()
    }

    pub(crate) fn is_polling(&self) -> bool {
        self.threads
            .lock()
            .0
            .iter()
            .any(|it| it.steps.get() % 2 == 1)
    }

    /// Either a call of [`totals`](Self::totals) includes this task, or all that its caller did
    /// before is visible afterwards: both modify the count.
    pub(crate) fn count_spawned_outside(&self) {
        self.spawned_outside.fetch_add(1, AcqRel);
    }

    pub(crate) fn count_finished_outside(&self) {
        self.finished_outside.fetch_add(1, Release);
    }

    pub(crate) fn totals(&self) -> Totals {
        let (threads, departed) = &*self.threads.lock();
        let sum = || {
            let mut totals = *departed;
            threads.iter().for_each(|thread| totals.add(thread));
            totals
        };
        // Ends are read before starts, so that no task is seen to end without having started.
        let finished = sum().finished + self.finished_outside.load(Acquire);
        let mut totals = Totals { finished, ..sum() };
        totals.spawned += self.spawned_outside.fetch_add(0, AcqRel);
        totals
    }
}
