//! A bounded channel as an actor's mailbox: the receiver frees places in batches, when it chooses.
//!
//! Strict order of arrival would give each of many busy senders one place for each wake, and a wake
//! costs as much as several messages. So a receiver that is about to run again may *hold back* most
//! of a batch's places in `room`, for whoever comes. That is usually the few senders that it woke,
//! with their next messages. It is the one case in which `room` is not zero while a sender waits,
//! and the receiver ends it before it waits for anything.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::{mem, ptr};

use super::receiver::RawReceiver;
pub use super::wait::Sending;
use super::{Receiver, Sender};

/// Waiting senders get one in this many of a batch's places, so their queue moves at that share of
/// the receiver's rate or better.
const WAITERS_SHARE: usize = 64;

/// Receives messages without freeing their places.
pub struct BatchReceiver<T> {
    raw: RawReceiver<T>,
    holds_back: bool,
}

impl<T> BatchReceiver<T> {
    /// Takes over from an ordinary receiver.
    pub fn new(receiver: Receiver<T>) -> Self {
        Self {
            raw: receiver.0,
            holds_back: false,
        }
    }

    /// The same value as [`channel_id`] gives for its senders.
    #[inline]
    pub fn channel_id(&self) -> usize {
        ptr::from_ref(&*self.raw.chan).addr()
    }

    /// The next message, if there is one now.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        if self.raw.taken.is_empty() {
            let _ = self.raw.refill::<false>(None);
        }
        self.raw.pop()
    }

    /// Ready when there is a message to pop, or when there is none and the channel has ended.
    pub fn poll_ready(&mut self, waker: &Waker) -> Poll<()> {
        match self.raw.taken.is_empty() {
            true => self.raw.refill::<false>(Some(waker)),
            false => Poll::Ready(()),
        }
    }

    /// Frees places, and those held back before, for the waiting senders first.
    pub fn free(&mut self, mut count: usize) {
        let chan = &*self.raw.chan;
        if mem::take(&mut self.holds_back) {
            count += mem::take(&mut chan.state.lock().room);
        }
        if count > 0 {
            chan.places.release(count);
        }
    }

    /// Frees places, and says whether it has held some back. The caller must then free again soon.
    pub fn free_some(&mut self, count: usize) -> bool {
        let (chan, share) = (&*self.raw.chan, count.div_ceil(WAITERS_SHARE));
        if count == share || chan.places.is_uncontended() {
            self.free(count);
        } else {
            // What nobody has taken since the last time goes to the waiters too.
            let unused = mem::replace(&mut chan.state.lock().room, count - share);
            chan.places.release(share + unused);
            self.holds_back = true;
        }
        self.holds_back
    }
}

format_as!(Debug for BatchReceiver<T>: _ => "BatchReceiver {{ .. }}");

/// A value, never 0, that tells the sender's channel from all others that exist.
#[inline]
pub fn channel_id<T>(sender: &Sender<T>) -> usize {
    Arc::as_ptr(&sender.0).addr()
}
