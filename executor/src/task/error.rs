//! Why a task gave no result.

use std::any::Any;
use std::cell::Cell;
use std::{fmt, io};

use tendu_diagnostics::Id;

type Payload = Box<dyn Any + Send + 'static>;

thread_local! {
    /// Why the job that this thread is cancelling could not run.
    pub(super) static REFUSAL: Cell<Option<io::Error>> = const { Cell::new(None) };
}

/// A task panicked or was cancelled.
pub struct JoinError {
    id: Id,
    /// `None` for a plain cancellation. Boxed, because every task's allocation has room for this.
    cause: Option<Box<Cause>>,
}

enum Cause {
    /// The payload, and its text if it has one. The lock only makes the error `Sync`.
    Panic(std::sync::Mutex<Payload>, Option<String>),
    Refused(io::Error),
}

impl JoinError {
    #[cold]
    pub(super) fn cancelled(id: Id) -> Self {
        let refusal = REFUSAL.try_with(Cell::take).ok().flatten();
        Self::new(id, refusal.map(Cause::Refused))
    }

    #[cold]
    pub(super) fn panicked(id: Id, payload: Payload) -> Self {
        let formatted = payload.downcast_ref::<String>().cloned();
        let text = formatted.or_else(|| payload.downcast_ref::<&str>().map(|&text| text.into()));
        Self::new(id, Some(Cause::Panic(payload.into(), text)))
    }

    fn new(id: Id, cause: Option<Cause>) -> Self {
        let cause = cause.map(Box::new);
        Self { id, cause }
    }

    /// The id of the task.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Whether the task was aborted, or its runtime shut down or could not run it.
    pub fn is_cancelled(&self) -> bool {
        !self.is_panic()
    }

    /// Whether the task, or one of its destructors, panicked.
    pub fn is_panic(&self) -> bool {
        matches!(self.cause.as_deref(), Some(Cause::Panic(..)))
    }

    /// What the task panicked with, for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    ///
    /// If the task was cancelled.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send + 'static> {
        self.try_into_panic()
            .expect("the task did not panic; check `is_panic` first")
    }

    /// What the task panicked with.
    ///
    /// # Errors
    ///
    /// Gives `self` back if the task was cancelled.
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send + 'static>, Self> {
        match self.cause.map(|cause| *cause) {
            Some(Cause::Panic(payload, _)) => Ok(payload.into_inner().expect("it is never locked")),
            other => Err(Self::new(self.id, other)),
        }
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {} ", self.id)?;
        match self.cause.as_deref() {
            None => f.write_str("was cancelled"),
            Some(Cause::Refused(error)) => write!(f, "was cancelled: {error}"),
            Some(Cause::Panic(_, Some(text))) => write!(f, "panicked with message {text:?}"),
            Some(Cause::Panic(_, None)) => f.write_str("panicked"),
        }
    }
}

/// This is Tokio's form, since `unwrap` prints it and `#[should_panic]` tests look for it.
impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (variant, rest) = match self.cause.as_deref() {
            None => ("Cancelled", String::new()),
            Some(Cause::Refused(error)) => ("Cancelled", format!(", {:?}", error.to_string())),
            Some(Cause::Panic(_, Some(text))) => ("Panic", format!(", {text:?}, ...")),
            Some(Cause::Panic(_, None)) => ("Panic", ", ...".into()),
        };
        write!(f, "JoinError::{variant}(Id({}){rest})", self.id)
    }
}

impl std::error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        match error.cause.map(|cause| *cause) {
            Some(Cause::Refused(refusal)) => refusal,
            other => Self::other(JoinError::new(error.id, other)),
        }
    }
}
