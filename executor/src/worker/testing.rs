//! What a worker does only for a user's test: picking tasks at random, and watching the test's body.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tendu_diagnostics::random_below;

use super::Worker;
use super::meter::Meter;
use crate::shared::{Shared, WorkerState};
use crate::task::Meta;

impl<'a> Worker<'a> {
    /// Queues everything that is ready, and moves one of those tasks, chosen at random, to the front.
    /// Returns how many there are. With a paused clock, nothing in this depends on the time.
    pub(crate) fn shuffle(&self) -> u32 {
        self.driver_due.set(0);
        self.maintain();
        let Some(seat) = self.seat.get() else {
            return 0;
        };
        seat.with_queue(self.state.key(), |queue| {
            queue.extend(self.yielded.take());
            if !queue.is_empty() {
                queue.swap(0, random_below(queue.len() as u32) as usize);
            }
        });
        seat.len() as u32
    }

    /// A worker that never takes a seat, for a thread in `block_on`.
    pub(crate) fn without_seat(shared: &'a Shared, state: &'a Arc<WorkerState>) -> Self {
        let meter = Meter::new(true);
        Self {
            meter,
            ..Self::new(shared, state)
        }
    }

    /// Runs `poll` so that the monitor and the reporter take it for a poll of `task`.
    pub(crate) fn poll_as<R>(&self, task: &Meta, poll: impl FnOnce() -> R) -> R {
        struct End<'a, 'b>(&'a Worker<'b>, &'a Meta);
        impl Drop for End<'_, '_> {
            fn drop(&mut self) {
                let Self(worker, task) = self;
                worker.judge(task, false);
                worker.state.steps.add(1);
                worker
                    .state
                    .active
                    .store(worker.seat.get().is_some(), Relaxed);
            }
        }

        self.become_active(self.shared.now());
        self.state.start_poll(task);
        let _end = End(self, task);
        self.start_measured_poll();
        poll()
    }
}
