//! What is said about one stall.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::{describe, name_of_running};
use crate::watch::{Running, Watch};
use crate::{Id, Scheduler};

/// A function that takes stall reports.
pub type StallHook = Arc<dyn Fn(&StallReport) + Send + Sync>;

/// How a stalled poll has spent most of its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StallKind {
    /// Waiting in the kernel: for a lock, a file, a socket or a sleep.
    Blocked,
    /// Running on a core.
    Computing,
}

/// One poll that ran past the threshold. It is made while the poll is still running.
///
/// Its `Display` is one line, which says what to do.
#[derive(Clone, Debug)]
pub struct StallReport {
    id: Id,
    pub(super) name: Option<Arc<str>>,
    location: &'static Location<'static>,
    duration: Duration,
    kind: StallKind,
    handed_over: bool,
}

impl StallReport {
    pub(crate) fn new(
        scheduler: &Scheduler,
        watch: &Watch,
        task: Running,
        duration: Duration,
        kind: StallKind,
    ) -> Self {
        Self {
            id: task.id,
            name: name_of_running(scheduler, watch, task.id),
            location: task.location,
            duration,
            kind,
            handed_over: watch.status.is_unseated(),
        }
    }

    /// The id of the task.
    pub fn task_id(&self) -> Id {
        self.id
    }

    /// The name that the task was given, exactly as it was given.
    pub fn task_name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Where the task was spawned.
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// How long the poll had run when it was reported.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Whether the poll was blocked or computing.
    pub fn kind(&self) -> StallKind {
        self.kind
    }

    /// Whether a spare thread had taken over the worker's other work. If not, as at the cap on
    /// spare threads, the runtime was a worker short.
    pub fn was_handed_over(&self) -> bool {
        self.handed_over
    }
}

impl fmt::Display for StallReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (doing, advice) = match self.kind {
            StallKind::Blocked => ("blocked", "Move the blocking call into `spawn_blocking`"),
            StallKind::Computing => (
                "computing",
                "Move the work into `spawn_blocking`, or call `yield_now` in it; if it loops on a \
                 channel that is never empty, wrap the receive in `cooperative`",
            ),
        };
        write!(
            f,
            "{}, spawned at {}, has been {doing} for {} ms in one poll{}. {advice}",
            describe(self.id, self.task_name()),
            self.location,
            self.duration.as_millis(),
            if self.handed_over {
                ""
            } else {
                ", and no spare thread has taken its place"
            },
        )
    }
}
