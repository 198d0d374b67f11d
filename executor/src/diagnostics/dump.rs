//! Listing a scheduler's live tasks.

use std::collections::HashSet;
use std::time::Duration;

use tendu_diagnostics::{Dump, TaskInfo, TaskState, describe};

use super::label::name_of_running;
use crate::current::Scheduler;
use crate::shared::Shared;
use crate::task::Flags;

impl Scheduler {
    /// Lists the live tasks. It needs no worker, so it answers while all of them are stuck.
    pub fn dump(&self) -> Dump {
        let shared = self.shared();
        let alive = shared.counters.totals().alive() as usize;
        let mut tasks = running_tasks(shared);
        let running: HashSet<_> = tasks.iter().map(TaskInfo::id).collect();
        shared.registry.for_each(|task| {
            let (meta, id) = (task.meta(), task.meta().id());
            if !running.contains(&id) {
                let name = meta
                    .is(Flags::NAMED)
                    .then(|| shared.registry.name(id))
                    .flatten();
                tasks.push(TaskInfo::new(id, name, meta.location, TaskState::Suspended));
            }
        });
        let not_yet_polled = alive.saturating_sub(tasks.len());
        Dump::new(tasks, not_yet_polled)
    }
}

fn running_tasks(shared: &Shared) -> Vec<TaskInfo> {
    let threads = shared.counters.threads();
    let running = threads.iter().filter_map(|thread| {
        // Maintenance comes every few polls, so the last is close to the start of a long poll.
        let (steps, since) = (thread.steps.get(), thread.checked_at.get());
        let task = thread.running(steps)?;
        let (id, time) = (
            task.origin.id()?,
            Duration::from_nanos(shared.now().saturating_sub(since)),
        );
        let name = name_of_running(shared, thread, id);
        Some(TaskInfo::new(
            id,
            name,
            task.location,
            TaskState::Running(time),
        ))
    });
    running.collect()
}

/// Names the polls that a shutdown is waiting for, or gives an empty string.
pub(crate) fn awaited_polls(shared: &Shared) -> String {
    const MOST_NAMED: usize = 5;

    let running = running_tasks(shared);
    let name = |task: &TaskInfo| {
        format!(
            "{}, spawned at {}",
            describe(task.id(), task.name()),
            task.location()
        )
    };
    let mut named = Vec::from_iter(running.iter().take(MOST_NAMED).map(name));
    match running.len() {
        0 => return String::new(),
        1..=MOST_NAMED => {}
        all => named.push(format!("{} more", all - MOST_NAMED)),
    }
    format!("a poll to return: {}", named.join("; "))
}
