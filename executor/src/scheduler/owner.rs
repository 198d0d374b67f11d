//! What a scheduler does when one of its tasks is woken, waits or ends.

use std::ptr;

use tendu_diagnostics::Instruments;

use crate::current::with_current;
use crate::shared::Shared;
use crate::task::{Flags, Meta, Owner, PolledWaker, Runnable};
use crate::worker::{Arrival, with_worker_of};

impl Owner for Shared {
    fn schedule(&self, task: Runnable, yielded: bool) -> Option<Runnable> {
        self.sample_if_due(task.metadata());
        with_worker_of(self, |worker| {
            let task = match worker {
                Some(worker) if yielded => {
                    worker.requeue(task);
                    return None;
                }
                Some(worker) => worker.push(task, Arrival::Woken)?,
                None if with_current(|it| it.is_some_and(|it| ptr::eq(it.shared(), self))) => task,
                None => return Some(task),
            };
            self.inject(task);
            None
        })
    }

    fn schedule_from_outside(&self, task: Runnable) {
        self.inject(task);
    }

    fn suspended(&self, task: &Meta, waker: &PolledWaker<'_>) {
        with_worker_of(self, |worker| {
            if !task.is(Flags::REGISTERED) {
                // Threads without a seat spread their tasks over the shards.
                let seat = worker.and_then(|worker| worker.held_seat());
                let shard = seat.unwrap_or_else(|| task.id().get() as usize);
                self.registry.insert(shard, waker);
            }
            worker.inspect(|worker| worker.judge(task, false));
        });
    }

    fn instruments(&self) -> Option<&Instruments> {
        Some(&self.instruments)
    }

    fn finished(&self, task: &Meta) {
        self.registry.remove(task);
        if task.is(Flags::LOCAL)
            && let Some(flavor) = &self.current_thread
        {
            flavor.local_tasks.set(flavor.local_tasks.get() - 1);
        }
        with_worker_of(self, |worker| match worker {
            Some(worker) => {
                worker.judge(task, true);
                worker.count_finished();
            }
            None => self.counters.count_finished_outside(),
        });
    }
}
