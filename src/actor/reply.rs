//! The way back from an actor to the caller of `ask`.

use std::fmt;
use std::sync::Arc;

use tendu_executor::contain;
use tendu_sync::oneshot;

use super::deadlock::Note;

/// The way back to the caller of [`Address::ask`](super::Address::ask).
///
/// The actor may answer at once, keep it for later, or pass it to another task. Dropping it
/// gives the caller [`AskError::NoReply`](super::AskError::NoReply).
pub struct Reply<T> {
    /// Present if the caller is an actor.
    pub(super) note: Option<Arc<Note>>,
    pub(super) sender: oneshot::Sender<T>,
}

impl<T> Reply<T> {
    /// Answers. If the caller has stopped waiting, the answer is dropped.
    pub fn send(self, answer: T) {
        drop(self.note);
        // The caller's waker, or the destructor of an unwanted answer, must not end the actor.
        contain(|| drop(self.sender.send(answer)));
    }

    /// Whether the caller has stopped waiting, so that costly work for it can be skipped.
    pub fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}
