//! The way back from an actor to the caller of `ask`.
//!
//! One lock guards the answer and the caller's waker. Either the caller finds the slot settled, or
//! it leaves its waker for the settling to take. A general one-shot channel also lets the sender
//! wait for a cancellation, which doubles the atomic operations and added half to an `ask`.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::{fmt, mem};

use tendu_executor::sync::atomic::{Ordering::Acquire, fence};
use tendu_executor::sync::{Arc, Mutex};
use tendu_executor::{contain, wake_all};

enum Slot<T> {
    Waiting(Option<Waker>),
    /// With no answer, if the reply was dropped.
    Settled(Option<T>),
}

/// Makes a reply, and the future of its answer.
pub(super) fn pair<T>() -> (Reply<T>, impl Future<Output = Option<T>>) {
    let slot = Arc::new(Mutex::new(Slot::Waiting(None)));
    let reply = Reply(Some(slot.clone()));
    let answer = poll_fn(move |cx| {
        // Cloned and dropped outside the lock. A reply that is gone has settled the slot, which the
        // fence lets the lock see, so then no waker is needed.
        let mut waker = (Arc::strong_count(&slot) > 1).then(|| cx.waker().clone());
        fence(Acquire);
        match &mut *slot.lock() {
            Slot::Settled(answer) => return Poll::Ready(answer.take()),
            Slot::Waiting(stored) => mem::swap(stored, &mut waker),
        }
        Poll::Pending
    });
    (reply, answer)
}

/// The way back to the caller of [`Address::ask`](super::Address::ask).
///
/// The actor may answer at once, keep it for later, or pass it to another task. Dropping it
/// gives the caller [`AskError::NoReply`](super::AskError::NoReply).
pub struct Reply<T>(Option<Arc<Mutex<Slot<T>>>>);

impl<T> Reply<T> {
    /// Answers. If the caller has stopped waiting, the answer is dropped.
    pub fn send(mut self, answer: T) {
        self.settle(Some(answer));
    }

    /// Whether the caller has stopped waiting, so that costly work for it can be skipped.
    pub fn is_closed(&self) -> bool {
        self.0
            .as_ref()
            .is_none_or(|slot| Arc::strong_count(slot) == 1)
    }

    fn settle(&mut self, answer: Option<T>) {
        let Some(slot) = self.0.take() else { return };
        let before = mem::replace(&mut *slot.lock(), Slot::Settled(answer));
        // Neither an unwanted answer nor the caller's waker may end the actor by a panic.
        contain(|| drop(slot));
        if let Slot::Waiting(waker) = before {
            wake_all(waker);
        }
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        self.settle(None);
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}
