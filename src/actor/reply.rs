//! The way back from an actor to the caller of `ask`.

use std::fmt;

use tendu_executor::contain;
use tendu_sync::oneshot;

/// The way back to the caller of [`Address::ask`](super::Address::ask).
///
/// The actor may answer at once, keep it for later, or pass it to another task. Dropping it
/// gives the caller [`AskError::NoReply`](super::AskError::NoReply).
pub struct Reply<T>(pub(super) oneshot::Sender<T>);

impl<T> Reply<T> {
    /// Answers. If the caller has stopped waiting, the answer is dropped.
    pub fn send(self, answer: T) {
        // The caller's waker, or the destructor of an unwanted answer, must not end the actor.
        contain(|| drop(self.0.send(answer)));
    }

    /// Whether the caller has stopped waiting, so that costly work for it can be skipped.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}
