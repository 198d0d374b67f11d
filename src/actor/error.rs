//! Why a message was not delivered or a question not answered.
//!
//! The errors that hand a message back do not print it, so it need not be `Debug`.

use std::error::Error;
use std::fmt;

const STOPPED: &str = "the actor has stopped";

/// The actor has stopped. This holds the message that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<M>(pub M);

impl<M> fmt::Debug for SendError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SendError(..)")
    }
}

impl<M> fmt::Display for SendError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(STOPPED)
    }
}

impl<M> Error for SendError<M> {}

/// Why [`try_send`](super::Address::try_send) refused a message, with that message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<M> {
    /// The mailbox is full.
    Full(M),
    /// The actor has stopped.
    Closed(M),
}

impl<M> TrySendError<M> {
    /// The message that was not sent.
    pub fn into_inner(self) -> M {
        let (Self::Full(message) | Self::Closed(message)) = self;
        message
    }
}

impl<M> fmt::Debug for TrySendError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "Full(..)",
            Self::Closed(_) => "Closed(..)",
        })
    }
}

impl<M> fmt::Display for TrySendError<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "the actor's mailbox is full",
            Self::Closed(_) => STOPPED,
        })
    }
}

impl<M> Error for TrySendError<M> {}

/// Why [`ask`](super::Address::ask) has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AskError {
    /// The actor had stopped, and the question was not sent.
    Closed,
    /// The question was sent, but its [`Reply`](super::Reply) was dropped: the actor ignored it,
    /// panicked or was aborted. It may have acted on the question.
    NoReply,
    /// An actor asked itself, which would wait forever. The question was not sent.
    AskedItself,
    /// The question was sent, but its actor is waiting for the caller, directly or through other
    /// actors. The question is still handled once that wait has ended.
    Cycle,
}

impl fmt::Display for AskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Closed => STOPPED,
            Self::NoReply => "the actor dropped the question, or stopped, without replying",
            Self::AskedItself => {
                "an actor cannot ask itself, as it handles one message at a time; use `send`"
            }
            Self::Cycle => {
                "actors are asking each other in a cycle, so none can answer; let one of them use \
                 `send`, or ask from a spawned task"
            }
        })
    }
}

impl Error for AskError {}
