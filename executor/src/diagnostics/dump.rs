//! Listing a scheduler's live tasks, and having each say where it waits.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tendu_diagnostics::{Dump, HeldPoll, TaskInfo, TaskState, Tracer, describe_polls};

use super::label::name_of_running;
use crate::current::Scheduler;
use crate::shared::Shared;
use crate::task::{Flags, Request, TaskRef};

impl Scheduler {
    /// Lists the live tasks. It needs no worker, so it answers while all of them are stuck.
    pub fn dump(&self) -> Dump {
        list(self.shared(), running_tasks(self.shared()), |_| {})
    }

    /// Lists the live tasks with the stacks of their waits. It blocks while the workers poll each
    /// task once more, and stops asking if they do not.
    pub fn trace(&self) -> Dump {
        let (shared, mut tracer) = (self.shared(), Tracer::new());
        let running = running_tasks(shared);
        for (task, poll) in &running {
            tracer.read_running(task.id(), poll);
        }
        if let Some(roots) = shared.instruments.roots.get() {
            roots.trace(&mut tracer);
        }

        let mut batch = HashMap::<_, TaskRef>::new();
        let wait = |batch: &mut HashMap<_, TaskRef>| {
            let batch = std::mem::take(batch);
            let has_ended = |task: &TaskRef| task.meta().is(Flags::FINISHED);
            tracer.wait(|id| batch.get(&id).is_some_and(has_ended))
        };
        let mut is_answering = true;
        let dump = list(shared, running, |task| {
            if is_answering {
                tracer.expect(task.meta().id());
                task.meta().request(Request::Trace);
                task.waker().wake_by_ref();
                batch.insert(task.meta().id(), task.clone());
                is_answering = batch.len() < Tracer::BATCH || wait(&mut batch);
            }
        });
        wait(&mut batch);
        tracer.finish(dump)
    }
}

/// Shows `visit` each task that is not among the `running`, under no lock.
fn list(
    shared: &Shared,
    running: Vec<(TaskInfo, HeldPoll)>,
    mut visit: impl FnMut(&TaskRef),
) -> Dump {
    let alive = shared.counters.totals().alive() as usize;
    let mut tasks = Vec::from_iter(running.into_iter().map(|(task, _)| task));
    let running: HashSet<_> = tasks.iter().map(TaskInfo::id).collect();
    shared.registry.for_each(|task| {
        let (meta, id) = (task.meta(), task.meta().id());
        if !running.contains(&id) {
            let name = meta.is(Flags::NAMED).then(|| shared.registry.name(id));
            tasks.push(TaskInfo::new(
                id,
                name.flatten(),
                meta.location,
                TaskState::Suspended,
            ));
            visit(task);
        }
    });
    let not_yet_polled = alive.saturating_sub(tasks.len());
    Dump::new(tasks, not_yet_polled)
}

fn running_tasks(shared: &Shared) -> Vec<(TaskInfo, HeldPoll)> {
    let threads = shared.counters.threads();
    let running = threads.iter().filter_map(|thread| {
        // Maintenance comes every few polls, so the last is close to the start of a long poll.
        let (steps, since) = (thread.steps.get(), thread.checked_at.get());
        let (id, poll) = (
            thread.running(steps)?.origin.id()?,
            thread.held_poll(steps)?,
        );
        let state = TaskState::Running(Duration::from_nanos(shared.now().saturating_sub(since)));
        let name = name_of_running(shared, thread, id);
        Some((TaskInfo::new(id, name, poll.location, state), poll))
    });
    running.collect()
}

/// Names the polls that a shutdown is waiting for, or gives an empty string.
pub(crate) fn awaited_polls(shared: &Shared) -> String {
    let running = running_tasks(shared).into_iter().map(|(task, _)| task);
    describe_polls(&Vec::from_iter(running))
}
