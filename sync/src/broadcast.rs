//! A channel on which every receiver gets a clone of every message.
//!
//! Sending never waits. The channel keeps the latest messages, up to its capacity, so a receiver
//! that falls further behind loses the oldest. It is told how many, once, and then goes on from the
//! oldest that is left. A message is dropped as soon as every receiver has had it.
//!
//! ```
//! use tendu::sync::broadcast::{self, error::RecvError};
//!
//! # tendu::block_on(async {
//! let (news, mut quick) = broadcast::channel(2);
//! let mut slow = news.subscribe();
//! for number in 1..=3 {
//!     news.send(number).unwrap();
//!     assert_eq!(quick.recv().await, Ok(number));
//! }
//! assert_eq!(slow.recv().await, Err(RecvError::Lagged(1)));
//! assert_eq!(slow.recv().await, Ok(2));
//! # });
//! ```

// Messages are numbered, and lie in a ring in which each slot has its own lock. A receiver locks
// only the slot that it reads. It has to clone under that lock, since `T` need not be `Sync`.
//
// Senders, and receivers that come or go, take the lock of the receiver count first. So a message's
// count of readers is exactly the receivers that will pass it, by reading or by being dropped.

use std::mem;
use std::sync::Arc;

use tendu_executor::sync::atomic::AtomicU64;
use tendu_executor::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use tendu_executor::{contain, park_until};

use self::error::{RecvError, SendError, TryRecvError};
use crate::event::Event;
use crate::handle_count::{HandleCount, sender_pair};
use crate::lock::Lock;

/// The errors of a broadcast channel.
pub mod error {
    /// The channel has no receiver. This holds the message that was not sent.
    #[derive(Debug)]
    pub struct SendError<T>(pub T);

    error!(SendError<T>: _ => "channel closed");

    /// Why [`recv`](super::Receiver::recv) has no message.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum RecvError {
        /// Every sender has been dropped, and every message received.
        Closed,
        /// This many messages were overwritten before the receiver came to them.
        Lagged(u64),
    }

    error!(RecvError:
        Self::Closed => "channel closed",
        Self::Lagged(count) => "channel lagged by {count}",
    );

    /// Why [`try_recv`](super::Receiver::try_recv) has no message.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum TryRecvError {
        /// Every message so far has been received.
        Empty,
        /// The same, and every sender has been dropped.
        Closed,
        /// This many messages were overwritten before the receiver came to them.
        Lagged(u64),
    }

    error!(TryRecvError:
        Self::Empty => "channel empty",
        Self::Closed => "channel closed",
        Self::Lagged(count) => "channel lagged by {count}",
    );
}

pub(crate) struct Shared<T> {
    /// Its length is a power of two.
    ring: Box<[Lock<Slot<T>>]>,
    receivers: Lock<usize>,
    /// The number of the next message. It rises under the lock of `receivers`, once the slot is full.
    sent: AtomicU64,
    senders: HandleCount,
    /// For a new message, and for the last sender's end.
    changed: Event,
    receivers_gone: Event,
}

struct Slot<T> {
    number: u64,
    /// Receivers that have yet to pass the message. The last takes it out.
    readers: usize,
    message: Option<T>,
}

impl<T> Slot<T> {
    const EMPTY: Self = Self {
        number: 0,
        readers: 0,
        message: None,
    };

    /// As a constant it is written whole. Built by fields and then moved, it takes five times as long.
    #[inline(always)]
    fn empty() -> Lock<Self> {
        cfg_select! {
            tendu_loom => { Lock::new(Self::EMPTY) }
            _ => { const { Lock::new(Self::EMPTY) } }
        }
    }
}

impl<T> Shared<T> {
    #[inline]
    fn slot(&self, number: u64) -> &Lock<Slot<T>> {
        &self.ring[number as usize & (self.ring.len() - 1)]
    }

    /// The number of the oldest message that is not overwritten when `sent` have been sent.
    fn oldest(&self, sent: u64) -> u64 {
        sent.saturating_sub(self.ring.len() as u64)
    }

    fn subscribe(self: &Arc<Self>) -> Receiver<T> {
        let mut receivers = self.receivers.lock();
        *receivers += 1;
        let (shared, next) = (self.clone(), self.sent.load(Relaxed));
        let cursor = Cursor { next, known: next };
        Receiver { shared, cursor }
    }

    fn senders_gone(&self) {
        self.changed.notify_all();
    }
}

/// Makes a channel that keeps `capacity` messages, rounded up to a power of two. The room for them
/// is allocated at once.
///
/// # Panics
///
/// If `capacity` is zero, or more than `usize::MAX / 2`.
#[track_caller]
pub fn channel<T: Clone>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(capacity);
    let receiver = sender.subscribe();
    (sender, receiver)
}

sender_pair! {
    /// Sends to every receiver, and makes new receivers. Clone it for more senders.
    Sender, WeakSender, Shared
}

impl<T> Sender<T> {
    /// Makes a [`channel`] that has no receiver yet.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero, or more than `usize::MAX / 2`.
    #[track_caller]
    pub fn new(capacity: usize) -> Self {
        assert!(
            (1..=usize::MAX / 2).contains(&capacity),
            "a broadcast channel's capacity must be from 1 to `usize::MAX / 2`, not {capacity}"
        );
        Self(Arc::new(Shared {
            ring: (0..capacity.next_power_of_two())
                .map(|_| Slot::empty())
                .collect(),
            receivers: Lock::new(0),
            sent: AtomicU64::new(0),
            senders: HandleCount::one(),
            changed: Event::new(),
            receivers_gone: Event::new(),
        }))
    }

    /// Sends a message to the present receivers, and returns how many those are.
    ///
    /// # Errors
    ///
    /// Gives the message back if there is none. A later send can still succeed.
    pub fn send(&self, value: T) -> Result<usize, SendError<T>> {
        let shared = &*self.0;
        let receivers = shared.receivers.lock();
        let (readers, number) = (*receivers, shared.sent.load(Relaxed));
        if readers == 0 {
            return Err(SendError(value));
        }
        let message = Some(value);
        let slot = Slot {
            number,
            readers,
            message,
        };
        let _dropped_last = mem::replace(&mut *shared.slot(number).lock(), slot);
        shared.sent.store(number + 1, Release);
        drop(receivers);
        shared.changed.notify_all();
        Ok(readers)
    }

    /// Makes a receiver of the messages that are sent from now on.
    pub fn subscribe(&self) -> Receiver<T> {
        self.0.subscribe()
    }

    /// How many messages the channel keeps because some receiver has not had them.
    pub fn len(&self) -> usize {
        let shared = &*self.0;
        let _no_sends = shared.receivers.lock();
        let sent = shared.sent.load(Relaxed);
        // Receivers go in order, so the messages that are kept are the latest ones.
        let (mut low, mut high) = (shared.oldest(sent), sent);
        while low < high {
            let middle = low.midpoint(high);
            match shared.slot(middle).lock().readers {
                0 => low = middle + 1,
                _ => high = middle,
            }
        }
        (sent - low) as usize
    }

    /// Whether every receiver has had every message.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        *self.0.receivers.lock()
    }

    /// Waits until the channel has no receiver.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn closed(&self) {
        let closed = || (self.receiver_count() == 0).then_some(());
        self.0.receivers_gone.wait_until(closed).await;
    }
}

/// Receives every message that is sent after it was made.
pub struct Receiver<T> {
    shared: Arc<Shared<T>>,
    cursor: Cursor,
}

impl<T> Receiver<T> {
    /// How many messages this receiver is behind, overwritten ones included.
    pub fn len(&self) -> usize {
        (self.shared.sent.load(Acquire) - self.cursor.next) as usize
    }

    /// Whether this receiver has had every message.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether both receive from one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    /// How many senders keep the channel open.
    pub fn sender_strong_count(&self) -> usize {
        self.shared.senders.strong()
    }

    /// How many weak senders the channel has.
    pub fn sender_weak_count(&self) -> usize {
        self.shared.senders.weak()
    }

    /// Whether every sender has been dropped. Messages may still be left.
    pub fn is_closed(&self) -> bool {
        self.sender_strong_count() == 0
    }
}

impl<T: Clone> Receiver<T> {
    /// Makes another receiver, of the messages that are sent from now on.
    pub fn resubscribe(&self) -> Self {
        self.shared.subscribe()
    }

    /// Waits for the next message.
    ///
    /// # Errors
    ///
    /// If messages were lost, after which the receiver goes on working, or if no more will come.
    ///
    /// # Cancel safety
    ///
    /// A wait that is dropped has received nothing.
    #[inline]
    pub async fn recv(&mut self) -> Result<T, RecvError> {
        let Self { shared, cursor } = self;
        let ready = || cursor.is_ready(shared).then_some(());
        shared.changed.wait_until(ready).await;
        cursor.take(shared)
    }

    /// Takes the next message if there is one.
    ///
    /// # Errors
    ///
    /// As [`recv`](Self::recv), and where that would wait.
    #[inline]
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if !self.cursor.is_ready(&self.shared) {
            return Err(TryRecvError::Empty);
        }
        let outcome = self.cursor.take(&self.shared);
        outcome.map_err(|error| match error {
            RecvError::Closed => TryRecvError::Closed,
            RecvError::Lagged(count) => TryRecvError::Lagged(count),
        })
    }

    /// [`recv`](Self::recv) for a plain thread.
    ///
    /// # Errors
    ///
    /// Those of `recv`.
    ///
    /// # Panics
    ///
    /// In async code.
    #[track_caller]
    pub fn blocking_recv(&mut self) -> Result<T, RecvError> {
        park_until(self.recv())
    }
}

/// Where a receiver stands.
struct Cursor {
    /// The number of the message to receive next.
    next: u64,
    /// The last reading of `sent`, which spares a look at the senders' cache line for each message.
    known: u64,
}

impl Cursor {
    /// Whether there is a message, or none will come.
    #[inline]
    fn is_ready<T>(&mut self, shared: &Shared<T>) -> bool {
        self.next < self.known || {
            // In this order, so that the last message is not missed.
            let closed = shared.senders.strong() == 0;
            self.known = shared.sent.load(Acquire);
            closed || self.next < self.known
        }
    }

    /// Takes what [`is_ready`](Self::is_ready) found.
    #[inline(always)]
    fn take<T: Clone>(&mut self, shared: &Shared<T>) -> Result<T, RecvError> {
        if self.next >= self.known {
            return Err(RecvError::Closed);
        }
        let mut slot = shared.slot(self.next).lock();
        if slot.number != self.next {
            // The sender of this slot's message may not have counted it yet.
            let sent = shared.sent.load(Acquire).max(slot.number + 1);
            let lost = shared.oldest(sent) - self.next;
            self.next += lost;
            return Err(RecvError::Lagged(lost));
        }
        // First, so that a message whose `clone` panics counts as received.
        self.next += 1;
        slot.readers -= 1;
        if slot.readers > 0 {
            return Ok(slot.message.as_ref().expect(KEPT).clone());
        }
        let last = slot.message.take().expect(KEPT);
        drop(slot);
        Ok(last.clone())
    }
}

const KEPT: &str = "a slot keeps its message for its last reader";

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let shared = &*self.shared;
        let mut receivers = shared.receivers.lock();
        *receivers -= 1;
        let (was_last, sent) = (*receivers == 0, shared.sent.load(Relaxed));
        drop(receivers);
        for number in self.cursor.next.max(shared.oldest(sent))..sent {
            let mut slot = shared.slot(number).lock();
            if slot.number != number {
                continue;
            }
            slot.readers -= 1;
            let last = (slot.readers == 0).then(|| slot.message.take());
            drop(slot);
            contain(|| drop(last));
        }
        if was_last {
            shared.receivers_gone.notify_all();
        }
    }
}

format_as!(Debug for Receiver<T>: _ => "Receiver {{ .. }}");
