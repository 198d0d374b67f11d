//! A channel for one value, such as the answer to a request.
//!
//! ```
//! use tendu::sync::oneshot;
//!
//! # tendu::block_on(async {
//! let (reply, answer) = oneshot::channel();
//! tendu::spawn(async move { reply.send(6 * 7) });
//! assert_eq!(answer.await, Ok(42));
//! # });
//! ```

// The two ends share one allocation, and everything in it changes under one lock. Each end *leaves*
// once, under that lock, and the one that finds the other gone frees the allocation. The first to
// leave touches it last by unlocking, which the second has waited for. So no reference count is
// needed, which would add two atomic operations to the three that an exchange takes.

use std::future::poll_fn;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll, Waker};

use tendu_executor::coop::poll_budgeted;
use tendu_executor::sync::atomic::AtomicU8;
use tendu_executor::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use tendu_executor::{park_until, wake_all};

use self::error::{RecvError, TryRecvError};
use crate::lock::{Lock, lock_with_waker};

/// The errors of a [`Receiver`].
pub mod error {
    /// No value will come: the sender was dropped, or the receiver closed, before one was sent.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct RecvError(pub(super) ());

    error!(RecvError: _ => "channel closed");

    /// Why [`try_recv`](super::Receiver::try_recv) has no value.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum TryRecvError {
        /// It may still come.
        Empty,
        /// None will come, or it has been taken.
        Closed,
    }

    error!(TryRecvError: Self::Empty => "channel empty", Self::Closed => "channel closed");
}

const SENDER_LEFT: u8 = 1;
const RECEIVER_LEFT: u8 = 2;
/// The receiver takes no value that has not been sent yet.
const CLOSED: u8 = 4;
/// The receiver has stored a waker, so its next poll probably needs no clone.
const POLLED: u8 = 8;

struct Shared<T> {
    /// They change under the lock, and may be read without it.
    flags: AtomicU8,
    state: Lock<State<T>>,
}

struct State<T> {
    value: Option<T>,
    receiver: Option<Waker>,
    sender: Option<Waker>,
}

impl<T> Shared<T> {
    #[inline]
    fn has_any(&self, flags: u8) -> bool {
        self.flags.load(Acquire) & flags != 0
    }

    /// Sets flags and gives those from before. The caller holds the lock.
    #[inline]
    fn set(&self, flags: u8) -> u8 {
        let before = self.flags.load(Relaxed);
        self.flags.store(before | flags, Release);
        before
    }
}

/// One end's share in the allocation.
struct End<T>(NonNull<Shared<T>>);

// SAFETY: an end gives access only to an atomic and a lock, through which the value may move.
unsafe impl<T: Send> Send for End<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for End<T> {}

impl<T> End<T> {
    #[inline]
    fn shared(&self) -> &Shared<T> {
        // SAFETY: it is freed only when both ends have left, and leaving consumes this one.
        unsafe { self.0.as_ref() }
    }

    /// Sets `flags`, which say which end this is, and lets `last` act on the state and the flags
    /// from before.
    #[inline(always)]
    fn leave<R>(self, flags: u8, last: impl FnOnce(&mut State<T>, u8) -> R) -> R {
        let (before, outcome) = {
            let mut state = self.shared().state.lock();
            let before = self.shared().set(flags);
            (before, last(&mut state, before))
        };
        if before & (SENDER_LEFT | RECEIVER_LEFT) != 0 {
            // SAFETY: it came from a box, and both ends have now left.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
        outcome
    }
}

/// Makes a channel for one value.
#[inline]
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let shared = NonNull::from(Box::leak(Box::new(Shared {
        flags: AtomicU8::new(0),
        state: Lock::new(State {
            value: None,
            receiver: None,
            sender: None,
        }),
    })));
    (Sender(End(shared)), Receiver(Some(End(shared))))
}

/// Sends the value. Dropping it unused gives the receiver an error.
pub struct Sender<T>(End<T>);

impl<T> Sender<T> {
    /// Sends the value. It never waits, so any thread can call it.
    ///
    /// # Errors
    ///
    /// Gives the value back if the receiver has been dropped or closed.
    #[inline]
    pub fn send(self, t: T) -> Result<(), T> {
        let mut value = Some(t);
        if let Some(receiver) = Self::finish(End(ManuallyDrop::new(self).0.0), &mut value) {
            receiver.wake();
        }
        value.map_or(Ok(()), Err)
    }

    /// Leaves, with the value unless the channel is closed, and gives the waker to call.
    #[inline(always)]
    fn finish(end: End<T>, value: &mut Option<T>) -> Option<Waker> {
        let (receiver, _own) = end.leave(SENDER_LEFT, |state, flags| {
            if flags & CLOSED == 0 {
                std::mem::swap(&mut state.value, value);
            }
            (state.receiver.take(), state.sender.take())
        });
        receiver
    }

    /// Whether the receiver has been dropped or closed, so that sending would fail.
    pub fn is_closed(&self) -> bool {
        self.0.shared().has_any(CLOSED)
    }

    /// Waits until the receiver has been dropped or closed, to stop work that nobody wants.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn closed(&mut self) {
        poll_fn(|cx| self.poll_closed(cx)).await;
    }

    /// [`closed`](Self::closed) for a hand-written future. Only the latest waker is kept.
    pub fn poll_closed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let shared = self.0.shared();
        poll_budgeted(cx, |cx| {
            lock_with_waker(&shared.state, cx.waker(), false, |state, waker| {
                if shared.has_any(CLOSED) {
                    return Some(Poll::Ready(()));
                }
                waker.store_in(&mut state.sender).map(|()| Poll::Pending)
            })
        })
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        wake_all(Self::finish(End(self.0.0), &mut None));
    }
}

/// The future of the value.
///
/// # Panics
///
/// Polling it again after it has been ready panics.
///
/// # Cancel safety
///
/// Awaiting `&mut receiver` is cancel safe: the value stays in the channel until it is returned.
pub struct Receiver<T>(Option<End<T>>);

impl<T> Receiver<T> {
    /// Makes a later `send` fail. A value that was sent before can still be received.
    pub fn close(&mut self) {
        if let Some(end) = &self.0 {
            let mut state = end.shared().state.lock();
            end.shared().set(CLOSED);
            let (sender, _own) = (state.sender.take(), state.receiver.take());
            drop(state);
            wake_all(sender);
        }
    }

    /// Whether the receiver has given its outcome, and so must not be polled again.
    pub fn is_terminated(&self) -> bool {
        self.0.is_none()
    }

    /// Whether no value waits in the channel. That is also so once it has been taken.
    pub fn is_empty(&self) -> bool {
        let holds_nothing = |end: &End<T>| end.shared().state.lock().value.is_none();
        self.0.as_ref().is_none_or(holds_nothing)
    }

    /// Takes the value if it has been sent.
    ///
    /// # Errors
    ///
    /// Says whether it may still come.
    #[inline]
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        match &self.0 {
            Some(end) if !end.shared().has_any(SENDER_LEFT | CLOSED) => Err(TryRecvError::Empty),
            _ => self.finish().ok_or(TryRecvError::Closed),
        }
    }

    /// Waits for the value on a plain thread.
    ///
    /// # Errors
    ///
    /// If the sender is dropped without sending.
    ///
    /// # Panics
    ///
    /// In async code.
    #[track_caller]
    pub fn blocking_recv(self) -> Result<T, RecvError> {
        park_until(self)
    }

    /// Leaves, unless it has, and takes the value.
    #[inline(always)]
    fn finish(&mut self) -> Option<T> {
        let (value, sender, _own) = self.0.take()?.leave(RECEIVER_LEFT | CLOSED, |state, _| {
            (
                state.value.take(),
                state.sender.take(),
                state.receiver.take(),
            )
        });
        wake_all(sender);
        value
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let end = self.0.as_ref();
        let shared = end.expect("a oneshot receiver was polled after it had given its outcome");
        let shared = shared.shared();
        let settled = || shared.has_any(SENDER_LEFT | CLOSED);
        let outcome = poll_budgeted(cx, |cx| {
            if settled() {
                return Poll::Ready(());
            }
            let first = !shared.has_any(POLLED);
            lock_with_waker(&shared.state, cx.waker(), first, |state, waker| {
                if settled() {
                    return Some(Poll::Ready(()));
                }
                shared.set(POLLED);
                waker.store_in(&mut state.receiver).map(|()| Poll::Pending)
            })
        });
        outcome.map(|()| self.finish().ok_or(RecvError(())))
    }
}

impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_some() {
            self.finish();
        }
    }
}

format_as!(Debug for Sender<T>: _ => "oneshot::Sender {{ .. }}");
format_as!(Debug for Receiver<T>: _ => "oneshot::Receiver {{ .. }}");
