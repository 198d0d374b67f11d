//! A list of a runtime's live tasks, and where each of them waits.

mod roots;
mod trace;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

pub use roots::Roots;
pub use trace::{TracedPoll, Tracer};

use crate::stack::Stack;
use crate::{Frame, Id, describe};

/// How many suspended tasks of one group are printed, unless all are asked for.
const SHOWN_PER_GROUP: usize = 5;

/// Every task that has started and not ended, at about one moment.
///
/// `Display` groups the tasks by spawn site and, in a trace, by where they wait. The largest group
/// is first, so that a leak stands out. It lists every running task, and the first few suspended
/// ones of each group; `{:#}` lists them all.
#[derive(Clone, Debug)]
pub struct Dump {
    tasks: Vec<TaskInfo>,
    not_yet_polled: usize,
    /// Where each future that was given to `block_on` waits, if it was traced.
    roots: Vec<Stacks>,
}

/// The stacks of one task's waits. Tasks that wait in the same places share one allocation.
type Stacks = Arc<[Stack]>;

/// One task in a [`Dump`].
#[derive(Clone, Debug)]
pub struct TaskInfo {
    id: Id,
    name: Option<Arc<str>>,
    location: &'static Location<'static>,
    state: TaskState,
    stacks: Option<Stacks>,
}

/// What a task is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskState {
    /// In a poll, for about this long so far.
    Running(Duration),
    /// Between polls: waiting to be woken, or for its turn.
    Suspended,
}

/// Names the `running` polls that a shutdown is waiting for, or gives an empty string.
pub fn describe_polls(running: &[TaskInfo]) -> String {
    let name = |task: &TaskInfo| {
        let name = describe(task.id, task.name());
        format!("{name}, spawned at {}", task.location)
    };
    let mut named = Vec::from_iter(running.iter().take(SHOWN_PER_GROUP).map(name));
    match running.len() {
        0 => return String::new(),
        1..=SHOWN_PER_GROUP => {}
        all => named.push(format!("{} more", all - SHOWN_PER_GROUP)),
    }
    format!("a poll to return: {}", named.join("; "))
}

impl Dump {
    /// A dump of `tasks`, of which the running ones come first.
    #[doc(hidden)]
    pub fn new(tasks: Vec<TaskInfo>, not_yet_polled: usize) -> Self {
        Self {
            tasks,
            not_yet_polled,
            roots: Vec::new(),
        }
    }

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
    #[doc(hidden)]
    pub fn new(
        id: Id,
        name: Option<Arc<str>>,
        location: &'static Location<'static>,
        state: TaskState,
    ) -> Self {
        Self {
            id,
            name,
            location,
            state,
            stacks: None,
        }
    }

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

    /// In a trace, the stack of each thing that the task waits for, innermost frame first and
    /// without the runtime's frames. A `select!` or a `join!` waits for several. For a running task
    /// it is the stack of the call that blocks.
    pub fn backtraces(&self) -> impl Iterator<Item = &[Frame]> {
        self.stacks().iter().map(Stack::frames)
    }

    /// The innermost frame of the program's own code in each of the [`backtraces`](Self::backtraces).
    pub fn call_sites(&self) -> impl Iterator<Item = &Frame> {
        self.stacks().iter().filter_map(Stack::call_site)
    }

    fn stacks(&self) -> &[Stack] {
        self.stacks.as_deref().unwrap_or_default()
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut groups: HashMap<_, Vec<_>> = HashMap::new();
        for task in &self.tasks {
            let stacks = task.stacks.as_ref().map(|it| Arc::as_ptr(it).addr());
            groups
                .entry((task.location, stacks))
                .or_default()
                .push(task);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|tasks| (Reverse(tasks.len()), tasks[0].location, tasks[0].id));

        let (started, waiting) = (self.tasks.len(), self.not_yet_polled);
        write!(f, "{started} task(s) started, {waiting} not yet polled")?;
        for stacks in &self.roots {
            f.write_str("\nthe future in `block_on`")?;
            write_stacks(f, stacks, "waiting")?;
        }
        for tasks in groups {
            write!(f, "\n{} spawned at {}", tasks.len(), tasks[0].location)?;
            let running = tasks.partition_point(|task| task.state != TaskState::Suspended);
            if let Some(stacks) = &tasks[0].stacks {
                write_stacks(f, stacks, if running > 0 { "blocked" } else { "waiting" })?;
            }
            let shown = match f.alternate() {
                true => tasks.len(),
                false => running + SHOWN_PER_GROUP,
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

fn write_stacks(f: &mut fmt::Formatter<'_>, stacks: &[Stack], doing: &str) -> fmt::Result {
    if stacks.is_empty() {
        return f
            .write_str("\n  waiting on something that asked for no wake-up, such as `pending()`");
    }
    for stack in stacks {
        let mut frames = stack.callers();
        match frames.next() {
            Some(frame) => write!(f, "\n  {doing} at {frame}")?,
            None => write!(f, "\n  {doing} in code that has no frame of its own")?,
        }
        frames.try_for_each(|frame| write!(f, "\n        from {frame}"))?;
    }
    Ok(())
}
