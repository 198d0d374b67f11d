//! What the ends of a channel share.
//!
//! A send takes the lock once. The receiver takes it once for each chunk of messages, and frees each
//! message's place by releasing a permit of the semaphore, which lies in another cache line. So a
//! message costs two atomic operations, and in a steady stream neither touches the other side's
//! memory.
//!
//! # Places
//!
//! A *place* is the room for one message. Each is held by a message, a reservation, the
//! semaphore, or `room`, which is the senders' cache of free places. They refill it by taking all of
//! the semaphore's permits at once.
//!
//! *While a sender waits in the semaphore, `room` is zero.* A sender joins that queue only under the
//! lock, after it has moved `room` back into the semaphore, and `room` grows only under the lock,
//! from a semaphore that has no waiter. So nobody passes a waiting sender, and nobody waits while a
//! place is free. An actor's [`mailbox`](super::mailbox) relaxes this for the length of a turn.
//!
//! # Waking the receiver
//!
//! It stores its waker under the lock, having found there that the queue is empty and that the
//! channel has not ended. Whoever adds a message or ends the channel takes the lock afterwards, and
//! the waker with it. A miss here would hang the receiver.

use std::mem;
use std::task::Waker;

use tendu_executor::sync::atomic::AtomicBool;
use tendu_executor::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use tendu_executor::wake_all;

use super::error::TrySendError;
use crate::chunk_queue::ChunkQueue;
use crate::event::Event;
use crate::handle_count::HandleCount;
use crate::lock::{Guard, Lock};
use crate::semaphore::raw::RawSemaphore;

/// The capacity that stands for no bound. Such a channel has no places to count.
pub(super) const UNBOUNDED: usize = 0;

#[repr(C)] // Fields that seldom change keep the senders' first ones from the receiver's last ones.
pub(super) struct Chan<T> {
    /// False only while the receiver would find nothing to do under the lock. It changes there.
    pub(super) has_changed: AtomicBool,
    pub(super) state: Lock<State<T>>,
    closing: Event,
    pub(super) senders: HandleCount,
    /// The receiver has been closed or dropped. It changes under the lock.
    closed: AtomicBool,
    pub(super) capacity: usize,
    pub(super) places: RawSemaphore,
}

#[repr(C)]
pub(super) struct State<T> {
    /// Zero once the channel is closed.
    pub(super) room: usize,
    pub(super) receiver: Option<Waker>,
    pub(super) queue: ChunkQueue<T>,
    pub(super) receiver_dropped: bool,
}

impl<T> Chan<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            has_changed: AtomicBool::new(false),
            state: Lock::new(State {
                room: capacity,
                receiver: None,
                queue: ChunkQueue::default(),
                receiver_dropped: false,
            }),
            closing: Event::new(),
            senders: HandleCount::one(),
            closed: AtomicBool::new(false),
            capacity,
            places: RawSemaphore::new(0),
        }
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    pub(super) async fn closed(&self) {
        let closed = || self.is_closed().then_some(());
        self.closing.wait_until(closed).await;
    }

    pub(super) fn free_places(&self) -> usize {
        let state = self.state.lock();
        state.room + self.places.available()
    }

    /// Whether no message can come any more, given that the channel holds none.
    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.senders.strong() == 0 || self.is_closed() && self.places.available() == self.capacity
    }

    /// Takes free places, if there are that many.
    #[inline(always)]
    pub(super) fn take_places(
        &self,
        state: &mut State<T>,
        count: usize,
    ) -> Result<(), TrySendError<()>> {
        if state.room < count.max(1) {
            if self.is_closed() {
                return Err(TrySendError::Closed(()));
            }
            state.room += self.places.take_up_to(usize::MAX);
        }
        state.room = (state.room.checked_sub(count)).ok_or(TrySendError::Full(()))?;
        Ok(())
    }

    /// Adds a message for which the caller has a place, and unlocks.
    #[inline(always)]
    pub(super) fn push(&self, mut state: Guard<'_, State<T>>, message: impl FnOnce() -> T) {
        state.queue.push(message);
        if let Some(receiver) = self.signal_receiver(state) {
            receiver.wake();
        }
    }

    /// Adds a message on a place that was reserved earlier. With no receiver, it is dropped.
    #[inline(always)]
    pub(super) fn push_reserved(&self, message: impl FnOnce() -> T) {
        let state = self.state.lock();
        if state.receiver_dropped {
            drop(state);
            self.places.release(1);
            drop(message());
        } else {
            self.push(state, message);
        }
    }

    /// Tells the receiver to look, unlocks, and gives the waker to call.
    #[inline(always)]
    fn signal_receiver(&self, mut state: Guard<'_, State<T>>) -> Option<Waker> {
        self.has_changed.store(true, Relaxed);
        state.receiver.is_some().then(|| state.receiver.take())?
    }

    /// Gives back reserved places that will not be used.
    pub(super) fn unreserve(&self, count: usize) {
        self.places.release(count);
        // The release and the semaphore's closing are ordered. So the receiver, which closed it,
        // sees these places, or this sees that it is closed.
        if self.places.is_closed() && self.has_ended() {
            wake_all(self.signal_receiver(self.state.lock()));
        }
    }

    pub(super) fn senders_gone(&self) {
        wake_all(self.signal_receiver(self.state.lock()));
    }

    pub(super) fn close(&self) {
        if self.is_closed() {
            return;
        }
        let mut state = self.state.lock();
        self.closed.store(true, Release);
        let room = mem::take(&mut state.room);
        let receiver = self.signal_receiver(state);
        self.places.close();
        self.places.release(room);
        self.closing.notify_all();
        wake_all(receiver);
    }
}
