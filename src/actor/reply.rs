//! The way back from an actor to the caller of `ask`.
//!
//! One lock guards the answer and the caller's waker. Either the caller finds the slot settled, or
//! it leaves its waker for the settling to take. A general one-shot channel also lets the sender
//! wait for a cancellation, which doubles the atomic operations and added half to an `ask`.

use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::{fmt, mem};

use tendu_executor::sync::atomic::Ordering::{Acquire, Relaxed};
use tendu_executor::sync::atomic::{AtomicBool, fence};
use tendu_executor::sync::{Arc, Mutex};
use tendu_executor::{contain, wake_all};

enum Slot<T> {
    Waiting(Option<Waker>),
    /// With no answer, if the reply was dropped.
    Settled(Option<T>),
}

struct Shared<T> {
    slot: Mutex<Slot<T>>,
    /// Only the reply uses it. Kept there, it would add a word to every message that can hold one.
    settled: AtomicBool,
}

/// Makes a reply, and the future of its answer.
pub(super) fn pair<T>() -> (Reply<T>, impl Future<Output = Option<T>>) {
    let shared = Arc::new(Shared {
        slot: Mutex::new(Slot::Waiting(None)),
        settled: AtomicBool::new(false),
    });
    let reply = Reply(shared.clone());
    let answer = poll_fn(move |cx| {
        // Cloned and dropped outside the lock. A reply that is gone has settled the slot, which the
        // fence lets the lock see, so then no waker is needed.
        let mut waker = (Arc::strong_count(&shared) > 1).then(|| cx.waker().clone());
        fence(Acquire);
        match &mut *shared.slot.lock() {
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
pub struct Reply<T>(Arc<Shared<T>>);

impl<T> Reply<T> {
    /// Answers. If the caller has stopped waiting, the answer is dropped.
    pub fn send(self, answer: T) {
        self.settle(Some(answer));
        // The destructor of an unwanted answer must not end the actor by a panic.
        contain(|| drop(self));
    }

    /// Whether the caller has stopped waiting, so that costly work for it can be skipped.
    pub fn is_closed(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    #[inline(never)]
    fn settle(&self, answer: Option<T>) {
        self.0.settled.store(true, Relaxed);
        let before = mem::replace(&mut *self.0.slot.lock(), Slot::Settled(answer));
        if let Slot::Waiting(waker) = before {
            wake_all(waker);
        }
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        if !self.0.settled.load(Relaxed) {
            self.settle(None);
        }
    }
}

impl<T> fmt::Debug for Reply<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}
