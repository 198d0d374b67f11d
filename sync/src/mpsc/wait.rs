//! A sender's wait for room in a bounded channel.

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use pin_project_lite::pin_project;

use super::Sender;
use super::chan::Chan;
use super::error::{SendError, TrySendError};
use crate::semaphore::raw::{Acquire, poll_budgeted_in_order};

/// A wait for places.
pub(super) struct Reserve<'a, T> {
    chan: &'a Chan<T>,
    acquire: Acquire<'a>,
}

type Reserved = Poll<Result<(), SendError<()>>>;

impl<'a, T> Reserve<'a, T> {
    /// `count` is at most the capacity.
    #[inline(always)]
    pub(super) fn new(chan: &'a Chan<T>, count: usize) -> Self {
        let acquire = chan.places.acquire(count);
        Self { chan, acquire }
    }

    #[cold]
    fn must_queue(&self) -> bool {
        let fits = || self.chan.free_places() >= self.acquire.permits();
        !self.acquire.has_queued() && !self.chan.is_closed() && !fits()
    }

    /// Waits in the semaphore. It spends no budget.
    #[inline(never)]
    fn poll_waiting(&mut self, waker: &Waker) -> Reserved {
        let outcome = if self.acquire.has_queued() {
            self.acquire.poll_queued(waker)
        } else {
            let mut waker = Some(waker.clone());
            let mut state = self.chan.state.lock();
            match self.chan.take_places(&mut state, self.acquire.permits()) {
                Err(TrySendError::Full(())) => {}
                taken => return Poll::Ready(taken.map_err(|_| SendError(()))),
            }
            if state.room > 0 {
                // Too few for this caller. Nobody else waits, so this wakes nobody under the lock.
                self.chan.places.release(mem::take(&mut state.room));
            }
            self.acquire.enqueue(&mut waker)
        };
        outcome.map_err(|_| {
            self.give_up();
            SendError(())
        })
    }

    /// The places collected so far may be the last that a closed channel's receiver waits for.
    #[cold]
    fn give_up(&mut self) {
        self.acquire.cancel();
        self.chan.unreserve(0);
    }
}

impl<T> Future for Reserve<'_, T> {
    type Output = Result<(), SendError<()>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Reserved {
        poll_budgeted_in_order(self.get_mut(), cx, Self::must_queue, |this, waker| {
            let (chan, count) = (this.chan, this.acquire.permits());
            let queued = this.acquire.has_queued();
            if !queued && chan.take_places(&mut chan.state.lock(), count).is_ok() {
                return Poll::Ready(Ok(()));
            }
            this.poll_waiting(waker)
        })
    }
}

impl<T> Drop for Reserve<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.acquire.has_queued() {
            self.give_up();
        }
    }
}

/// A message on its way into a bounded channel. Where there is room, it takes the lock only once.
pub struct Sending<'a, T> {
    reserve: Reserve<'a, T>,
    message: Option<T>,
}

// The message is moved, never pinned.
impl<T> Unpin for Sending<'_, T> {}

impl<'a, T> Sending<'a, T> {
    /// Does nothing until it is polled.
    #[inline(always)]
    pub fn new(sender: &'a Sender<T>, message: T) -> Self {
        let (reserve, message) = (Reserve::new(&sender.0, 1), Some(message));
        Self { reserve, message }
    }

    /// Whether it is waiting for room.
    pub fn has_queued(&self) -> bool {
        self.reserve.acquire.has_queued()
    }

    /// Stops waiting for room, so that the next poll asks `goes_without_place` again.
    pub fn leave_queue(&mut self) {
        self.reserve.give_up();
    }

    #[inline(always)]
    pub(super) fn take_message(&mut self) -> T {
        let message = self.message.take();
        message.expect("a send was polled after it had finished")
    }

    /// Ready once the message has gone, or with the message if the channel is closed.
    ///
    /// If there is no room and `goes_without_place` says so, the message is added all the same. The
    /// receiver must then free no place for it.
    #[inline(always)]
    pub fn poll(
        &mut self,
        cx: &mut Context<'_>,
        goes_without_place: impl FnOnce(&mut T) -> bool,
    ) -> Poll<Result<(), SendError<T>>> {
        let must_queue = |this: &Self| this.reserve.must_queue();
        let sent = poll_budgeted_in_order(self, cx, must_queue, |this, waker| {
            let chan = this.reserve.chan;
            let mut placed = true;
            if !this.reserve.acquire.has_queued() {
                let mut state = chan.state.lock();
                if chan.take_places(&mut state, 1).is_ok() {
                    chan.push(state, || this.take_message());
                    return Poll::Ready(Ok(()));
                }
                drop(state);
                placed = chan.is_closed() || !this.message.as_mut().is_some_and(goes_without_place);
            }
            if placed {
                ready!(this.reserve.poll_waiting(waker))?;
            }
            chan.push_reserved(|| this.take_message());
            Poll::Ready(Ok(()))
        });
        sent.map_err(|SendError(())| SendError(self.take_message()))
    }
}

format_as!(Debug for Sending<'a, T>: _ => "Sending {{ .. }}");

pin_project! {
    /// The future of a bounded `send`. An `async fn` would hold the message twice, and copy it.
    #[project(!Unpin)]
    pub(super) struct Send<'a, T> {
        pub(super) sending: Sending<'a, T>,
    }
}

impl<T> Future for Send<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.project().sending.poll(cx, |_| false)
    }
}
