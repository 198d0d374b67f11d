//! A list of a scheduler's live tasks.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::{describe, name_of_running};
use crate::task::Traits;
use crate::{Id, Scheduler};

/// How many suspended tasks of one spawn site are printed, unless all are asked for.
const SHOWN_PER_SITE: usize = 5;

/// Every task that has started and not ended, at about one moment.
///
/// `Display` groups the tasks by spawn site, the largest group first, so that a leak stands out. It
/// lists every running task, and the first few suspended ones of each site; `{:#}` lists them all.
#[derive(Clone, Debug)]
pub struct Dump {
    tasks: Vec<TaskInfo>,
    not_yet_polled: usize,
}

/// One task in a [`Dump`].
#[derive(Clone, Debug)]
pub struct TaskInfo {
    id: Id,
    name: Option<Arc<str>>,
    location: &'static Location<'static>,
    state: TaskState,
}

/// What a task is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    /// In a poll, for about this long so far.
    Running(Duration),
    /// Between polls: waiting to be woken, or for its turn.
    Suspended,
}

impl Scheduler {
    /// Lists the live tasks. It needs no worker, so it answers while all of them are stuck.
    pub fn dump(&self) -> Dump {
        let registry = &self.shared().registry;
        let alive = self.metrics().num_alive_tasks();
        let mut tasks = running_tasks(self);
        let running: HashSet<_> = tasks.iter().map(TaskInfo::id).collect();
        let mut named = Vec::new();
        registry.for_each(|meta| {
            if !running.contains(&meta.id) {
                if meta.is(Traits::NAMED) {
                    named.push(tasks.len());
                }
                let (id, location, state) = (meta.id, meta.location, TaskState::Suspended);
                tasks.push(TaskInfo {
                    id,
                    name: None,
                    location,
                    state,
                });
            }
        });
        for index in named {
            tasks[index].name = registry.name(tasks[index].id);
        }
        Dump {
            not_yet_polled: alive.saturating_sub(tasks.len()),
            tasks,
        }
    }
}

pub(super) fn running_tasks(scheduler: &Scheduler) -> Vec<TaskInfo> {
    let shared = scheduler.shared();
    let watches = shared.crew.roster().watches.clone();
    let running = watches.iter().filter_map(|watch| {
        // Chores come every few polls, so the last of them is close to the start of a long poll.
        let (steps, since) = (watch.steps.get(), watch.checked_at.get());
        let task = watch.running(steps)?;
        Some(TaskInfo {
            id: task.id,
            name: name_of_running(scheduler, watch, task.id),
            location: task.location,
            state: TaskState::Running(Duration::from_nanos(shared.now().saturating_sub(since))),
        })
    });
    running.collect()
}

impl Dump {
    /// The tasks that have started, the running ones first.
    pub fn tasks(&self) -> &[TaskInfo] {
        &self.tasks
    }

    /// How many tasks have been spawned but not yet polled. Nothing more is known of those.
    pub fn not_yet_polled(&self) -> usize {
        self.not_yet_polled
    }
}

impl TaskInfo {
    /// The id of the task.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The name that the task was given.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Where the task was spawned.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// What the task is doing.
    pub fn state(&self) -> TaskState {
        self.state
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sites: HashMap<_, Vec<_>> = HashMap::new();
        for task in &self.tasks {
            sites.entry(task.location).or_default().push(task);
        }
        let mut sites: Vec<_> = sites.into_iter().collect();
        sites.sort_by_key(|(location, tasks)| (Reverse(tasks.len()), *location));

        let (started, waiting) = (self.tasks.len(), self.not_yet_polled);
        write!(f, "{started} task(s) started, {waiting} not yet polled")?;
        for (location, tasks) in sites {
            write!(f, "\n{} spawned at {location}", tasks.len())?;
            let running = tasks.partition_point(|task| task.state != TaskState::Suspended);
            let shown = if f.alternate() {
                tasks.len()
            } else {
                running + SHOWN_PER_SITE
            };
            for task in tasks.iter().take(shown) {
                write!(f, "\n    {}: ", describe(task.id, task.name()))?;
                match task.state {
                    TaskState::Running(time) => write!(f, "running for {} ms", time.as_millis())?,
                    TaskState::Suspended => f.write_str("suspended")?,
                }
            }
            if tasks.len() > shown {
                write!(f, "\n    and {} more, suspended", tasks.len() - shown)?;
            }
        }
        Ok(())
    }
}
