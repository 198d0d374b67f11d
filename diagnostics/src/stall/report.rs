//! What is said about one stall.

use std::fmt;
use std::panic::Location;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::SpawnSite;
use crate::stack::Stack;
use crate::{Frame, Id, describe};

pub(super) const BLOCKED_ADVICE: &str = "Move the blocking call into `spawn_blocking`";

const COMPUTING_ADVICE: &str = "Move the work into `spawn_blocking`, or call `yield_now` in it; if \
    it loops on a channel that is never empty, wrap the receive in `cooperative`";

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
/// Its `Display` is one line, which says what to do. `{:#}` adds a short stack. That,
/// `call_site` and `backtrace` wait until the frames have been named, which the first time means
/// loading the program's symbols.
#[derive(Clone, Debug)]
pub struct StallReport {
    pub(super) id: Id,
    pub(super) name: Option<Arc<str>>,
    pub(super) location: SpawnSite,
    pub(super) duration: Duration,
    pub(super) kind: StallKind,
    pub(super) handed_over: bool,
    pub(super) thread_id: u64,
    /// The printer sets it when it has named the frames. The hook does not wait for that.
    pub(super) stack: Arc<OnceLock<Stack>>,
    /// What to do, if this is no task but another runtime that has stopped answering.
    pub(super) foreign_advice: Option<&'static str>,
}

impl StallReport {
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

    /// The innermost frame of the program's own code: the line that blocks, or that calls the
    /// library which does. `None` if the stack could not be read, or has no such frame.
    pub fn call_site(&self) -> Option<&Frame> {
        self.stack().call_site()
    }

    /// The task's stack, innermost frame first, without the runtime's frames. It is empty if it
    /// could not be read.
    pub fn backtrace(&self) -> &[Frame] {
        self.stack().frames()
    }

    /// The OS's id of the thread that was held, as `top -H`, `perf` and `gdb` show it.
    pub fn thread_id(&self) -> u64 {
        self.thread_id
    }

    pub(super) fn stack(&self) -> &Stack {
        self.stack.wait()
    }

    /// Who is stalled.
    pub(super) fn subject(&self) -> impl fmt::Display {
        fmt::from_fn(|f| match self.foreign_advice {
            Some(_) => f.write_str(self.task_name().unwrap_or_default()),
            None => write!(f, "{}", describe(self.id, self.task_name())),
        })
    }
}

impl fmt::Display for StallReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (doing, advice) = match self.kind {
            StallKind::Blocked => ("blocked", BLOCKED_ADVICE),
            StallKind::Computing => ("computing", COMPUTING_ADVICE),
        };
        let (subject, millis) = (self.subject(), self.duration.as_millis());
        match self.foreign_advice {
            Some(_) => write!(f, "{subject} has not answered for {millis} ms")?,
            None => write!(
                f,
                "{subject}, spawned at {}, has been {doing} for {millis} ms in one poll",
                self.location,
            )?,
        }
        if let Some(call) = self.call_site() {
            write!(f, ", at {call}")?;
        }
        if !self.handed_over && self.foreign_advice.is_none() {
            f.write_str(", and no spare thread has taken its place")?;
        }
        write!(f, ". {}", self.foreign_advice.unwrap_or(advice))?;
        if f.alternate() {
            write!(f, "{}", self.stack())?;
        }
        Ok(())
    }
}
