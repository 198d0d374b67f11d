//! The receiving ends. They take a chunk of messages under the lock, and hand them out without it.
//!
//! A message keeps its place in the channel until it is handed out.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::mem;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use tendu_executor::coop::poll_budgeted;
use tendu_executor::sync::atomic::Ordering::Relaxed;
use tendu_executor::{contain, park_until};

use super::chan::{Chan, UNBOUNDED};
use super::error::TryRecvError;
use crate::chunk_queue::{self, is_large};
use crate::lock::lock_with_waker;

pub(super) struct RawReceiver<T> {
    pub(super) chan: Arc<Chan<T>>,
    /// The oldest messages, which are out of the shared queue.
    pub(super) taken: VecDeque<T>,
    /// Whether the last look stored a waker, so that the next probably needs no clone.
    waiting: bool,
}

// SAFETY: a shared reference reaches no message, only their number.
unsafe impl<T: Send> Sync for RawReceiver<T> {}

// No message is pinned, and none is left half moved by a panic.
impl<T> Unpin for RawReceiver<T> {}
impl<T> UnwindSafe for RawReceiver<T> {}
impl<T> RefUnwindSafe for RawReceiver<T> {}

impl<T> RawReceiver<T> {
    #[inline(always)]
    fn free_places(&self, count: usize) {
        if self.chan.capacity != UNBOUNDED {
            self.chan.places.release(count);
        }
    }

    /// Frees the next message's place, and leaves the message first in `taken` for the caller. If it
    /// is ready and `taken` is empty, the channel has ended.
    #[inline(always)]
    fn poll_next(&mut self, waker: Option<&Waker>) -> Poll<()> {
        if self.taken.is_empty() {
            return self.refill::<true>(waker);
        }
        self.free_places(1);
        Poll::Ready(())
    }

    /// [`poll_next`](Self::poll_next) with nothing taken. It frees the place only if `FREE`.
    #[inline(never)]
    pub(super) fn refill<const FREE: bool>(&mut self, waker: Option<&Waker>) -> Poll<()> {
        let Self { chan, taken, .. } = self;
        let quiet = !chan.has_changed.load(Relaxed);
        if quiet && waker.is_none() {
            return Poll::Pending;
        }
        let mut owed = false;
        let (given, clone) = (waker.unwrap_or(Waker::noop()), quiet && !self.waiting);
        let outcome = lock_with_waker(&chan.state, given, clone, |state, new| {
            if !state.queue.is_empty() {
                state.queue.take_chunk(taken);
                // This spares an exchange of single messages two atomic operations for each.
                if FREE && chan.capacity != UNBOUNDED {
                    owed = !chan.places.is_uncontended();
                    state.room += usize::from(!owed);
                }
                let more = !state.queue.is_empty();
                let ending = chan.is_closed() || chan.senders.strong() == 0;
                chan.has_changed.store(more || ending, Relaxed);
                return Some(Poll::Ready(()));
            }
            if chan.has_ended() {
                return Some(Poll::Ready(()));
            }
            chan.has_changed.store(false, Relaxed);
            if waker.is_some() {
                new.store_in(&mut state.receiver)?;
            }
            Some(Poll::Pending)
        });
        self.waiting = outcome.is_pending();
        if owed {
            self.free_places(1);
        }
        outcome
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<T> {
        chunk_queue::pop(&mut self.taken)
    }

    #[inline(always)]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        poll_budgeted(cx, |cx| self.poll_next(Some(cx.waker())))
    }

    #[inline]
    fn try_recv(&mut self) -> Result<T, TryRecvError> {
        match self.poll_next(None) {
            Poll::Ready(()) => self.pop().ok_or(TryRecvError::Disconnected),
            Poll::Pending => Err(TryRecvError::Empty),
        }
    }

    /// It spends no budget.
    fn poll_many(&mut self, waker: &Waker, buffer: &mut Vec<T>, limit: usize) -> Poll<usize> {
        if limit == 0 {
            return Poll::Ready(0);
        }
        ready!(self.poll_next(Some(waker)));
        // Only the messages that are there now, or a quick sender could keep this call going.
        let count = match self.taken.len() {
            0 => return Poll::Ready(0),
            taken if taken >= limit => limit,
            _ => self.len().min(limit),
        };
        buffer.reserve(count);
        let mut left = count;
        loop {
            let run = left.min(self.taken.len());
            buffer.extend(self.taken.drain(..run));
            if self.taken.is_empty() && is_large(&self.taken) {
                self.taken = VecDeque::new();
            }
            if run > 1 {
                self.free_places(run - 1);
            }
            left -= run;
            if left == 0 {
                return Poll::Ready(count);
            }
            let _counted_above = self.refill::<true>(None);
        }
    }

    fn len(&self) -> usize {
        match self.chan.has_changed.load(Relaxed) {
            true => self.taken.len() + self.chan.state.lock().queue.len(),
            false => self.taken.len(),
        }
    }
}

impl<T> Drop for RawReceiver<T> {
    fn drop(&mut self) {
        let own_waker = self.chan.state.lock().receiver.take();
        self.chan.close();
        let mut state = self.chan.state.lock();
        state.receiver_dropped = true;
        let queue = mem::take(&mut state.queue);
        drop(state);
        self.free_places(self.taken.len() + queue.len());
        // This may run while a panic unwinds, where a second one would abort.
        let messages = self.taken.drain(..).chain(queue.into_messages());
        messages.for_each(|message| contain(|| drop(message)));
        drop(own_waker);
    }
}

macro_rules! receiver {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// The channel *ends* when it is empty and nothing more can come: every sender has been
        /// dropped, or the receiver is closed and no room is reserved.
        ///
        /// # Panics
        ///
        /// The `blocking_` methods panic in async code.
        ///
        /// # Cancel safety
        ///
        /// A wait that is dropped has received nothing.
        pub struct $name<T>(pub(super) RawReceiver<T>);

        impl<T> $name<T> {
            pub(super) fn new(chan: Arc<Chan<T>>) -> Self {
                Self(RawReceiver { chan, taken: VecDeque::new(), waiting: false })
            }

            /// Waits for the next message, or gives `None` if the channel has ended.
            #[inline]
            pub async fn recv(&mut self) -> Option<T> {
                poll_fn(|cx| self.0.poll_ready(cx)).await;
                self.0.pop()
            }

            /// Waits for a message, appends those that are there to `buffer`, up to `limit`, and
            /// returns their number. That is zero only if `limit` is, or the channel has ended.
            pub async fn recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                poll_fn(|cx| self.poll_recv_many(cx, buffer, limit)).await
            }

            /// Takes the next message if there is one.
            ///
            /// # Errors
            ///
            /// Says whether the channel has ended.
            #[inline]
            pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
                self.0.try_recv()
            }

            /// [`recv`](Self::recv) for a plain thread.
            #[track_caller]
            #[inline]
            pub fn blocking_recv(&mut self) -> Option<T> {
                park_until(self.recv())
            }

            /// [`recv_many`](Self::recv_many) for a plain thread.
            #[track_caller]
            pub fn blocking_recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> usize {
                park_until(self.recv_many(buffer, limit))
            }

            /// [`recv`](Self::recv) for a hand-written future. Only the latest waker is kept.
            #[inline]
            pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
                ready!(self.0.poll_ready(cx));
                Poll::Ready(self.0.pop())
            }

            /// [`recv_many`](Self::recv_many) for a hand-written future. Only the latest waker is
            /// kept.
            pub fn poll_recv_many(
                &mut self,
                cx: &mut Context<'_>,
                buffer: &mut Vec<T>,
                limit: usize,
            ) -> Poll<usize> {
                poll_budgeted(cx, |cx| self.0.poll_many(cx.waker(), buffer, limit))
            }

            /// Makes waiting and later sends fail. The messages in the channel can still be
            /// received, and so can those sent on room that is already reserved.
            pub fn close(&mut self) {
                self.0.chan.close();
            }

            /// Whether the receiver is closed or every sender dropped. Messages may still be left.
            pub fn is_closed(&self) -> bool {
                self.0.chan.is_closed() || self.sender_strong_count() == 0
            }

            /// Whether the channel holds no message.
            pub fn is_empty(&self) -> bool {
                self.0.taken.is_empty() && self.len() == 0
            }

            /// How many messages the channel holds.
            pub fn len(&self) -> usize {
                self.0.len()
            }

            /// How many senders keep the channel open.
            pub fn sender_strong_count(&self) -> usize {
                self.0.chan.senders.strong()
            }

            /// How many weak senders the channel has.
            pub fn sender_weak_count(&self) -> usize {
                self.0.chan.senders.weak()
            }
        }
    };
}

receiver! {
    /// Receives from a bounded [`channel`](super::channel).
    Receiver
}

receiver! {
    /// Receives from an [`unbounded_channel`](super::unbounded_channel).
    UnboundedReceiver
}

impl<T> Receiver<T> {
    /// How many more messages fit now. Reserved room does not count.
    pub fn capacity(&self) -> usize {
        self.0.chan.free_places()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.0.chan.capacity
    }
}

format_as!(Debug for Receiver<T>: _ => "Receiver {{ .. }}");
format_as!(Debug for UnboundedReceiver<T>: _ => "UnboundedReceiver {{ .. }}");
