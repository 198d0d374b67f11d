//! The sending ends.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use tendu_executor::coop::{consume_budget, has_budget_remaining};
use tendu_executor::park_until;

use super::chan::Chan;
use super::error::{SendError, SendTimeoutError, TrySendError};
use super::wait::{self, Reserve, Sending};
use super::{OwnedPermit, Permit, PermitIterator};
use crate::handle_count::sender_pair;
use crate::timer;

sender_pair! {
    /// Sends to a bounded [`channel`](super::channel). Clone it for more senders.
    ///
    /// # Errors
    ///
    /// Every way to send or reserve fails once the receiver has been dropped or closed, and gives
    /// any message back. Those named `try_` also fail where the others would wait. Success means
    /// that the message is in the channel, not that it will be received.
    ///
    /// # Cancel safety
    ///
    /// A wait that is dropped has sent nothing, and loses its place in the queue. Its message is
    /// dropped with it. To keep the message, [`reserve`](Self::reserve) first.
    Sender, WeakSender, Chan
}

sender_pair! {
    /// Sends to an [`unbounded_channel`](super::unbounded_channel). Clone it for more senders.
    UnboundedSender, WeakUnboundedSender, Chan
}

impl<T> Sender<T> {
    /// Sends a message, and waits for room while the channel is full.
    #[inline(always)]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        let sending = Sending::new(self, value);
        wait::Send { sending }
    }

    /// Sends a message if there is room now.
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let mut state = self.0.state.lock();
        match self.0.take_places(&mut state, 1) {
            Ok(()) => {
                self.0.push(state, || message);
                Ok(())
            }
            Err(error) => Err(error.with(message)),
        }
    }

    /// [`send`](Self::send), but gives the message back if there is no room within `timeout`.
    ///
    /// The time is the current runtime's. Outside any runtime a helper thread keeps it.
    pub async fn send_timeout(
        &self,
        value: T,
        timeout: Duration,
    ) -> Result<(), SendTimeoutError<T>> {
        let (mut sending, mut sleep) = (Sending::new(self, value), None);
        poll_fn(|cx| {
            // A send that only has to yield has not yet had its chance.
            let had_budget = has_budget_remaining();
            match sending.poll(cx, |_| false) {
                Poll::Pending if had_budget || sending.has_queued() => {
                    Pin::new(sleep.get_or_insert_with(|| timer::sleep(timeout)))
                        .poll(cx)
                        .map(|()| Err(SendTimeoutError::Timeout(sending.take_message())))
                }
                sent => sent.map_err(|closed| SendTimeoutError::Closed(closed.0)),
            }
        })
        .await
    }

    /// [`send`](Self::send) for a plain thread.
    ///
    /// # Panics
    ///
    /// In async code.
    #[track_caller]
    #[inline]
    pub fn blocking_send(&self, value: T) -> Result<(), SendError<T>> {
        park_until(self.send(value))
    }

    /// Waits for room for one message, and keeps it for the caller.
    ///
    /// ```
    /// # tendu::block_on(async {
    /// let (reports, mut reader) = tendu::sync::mpsc::channel(1);
    /// let permit = reports.reserve().await.unwrap();
    /// // The report is made only once it is sure to fit.
    /// permit.send("all is well".to_owned());
    /// assert_eq!(reader.recv().await.unwrap(), "all is well");
    /// # });
    /// ```
    #[inline]
    pub async fn reserve(&self) -> Result<Permit<'_, T>, SendError<()>> {
        Reserve::new(&self.0, 1).await?;
        Ok(Permit(&self.0))
    }

    /// Waits for room for `n` messages, and keeps it for the caller. It also fails if `n` is more
    /// than the channel can ever hold.
    pub async fn reserve_many(&self, n: usize) -> Result<PermitIterator<'_, T>, SendError<()>> {
        if n > self.max_capacity() {
            consume_budget().await;
            return Err(SendError(()));
        }
        Reserve::new(&self.0, n).await?;
        Ok(PermitIterator::new(&self.0, n))
    }

    /// [`reserve`](Self::reserve) for a permit that can move to another task.
    pub async fn reserve_owned(self) -> Result<OwnedPermit<T>, SendError<()>> {
        Reserve::new(&self.0, 1).await?;
        Ok(OwnedPermit(Some(self)))
    }

    /// Keeps room for one message if there is some now.
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.0.take_places(&mut self.0.state.lock(), 1)?;
        Ok(Permit(&self.0))
    }

    /// Keeps room for `n` messages if there is that much now.
    pub fn try_reserve_many(&self, n: usize) -> Result<PermitIterator<'_, T>, TrySendError<()>> {
        self.0.take_places(&mut self.0.state.lock(), n)?;
        Ok(PermitIterator::new(&self.0, n))
    }

    /// [`try_reserve`](Self::try_reserve) for a permit that can move to another task. The error
    /// gives the sender back.
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        let taken = self.0.take_places(&mut self.0.state.lock(), 1);
        match taken {
            Ok(()) => Ok(OwnedPermit(Some(self))),
            Err(error) => Err(error.with(self)),
        }
    }

    /// How many more messages fit now. Reserved room does not count.
    pub fn capacity(&self) -> usize {
        self.0.free_places()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.0.capacity
    }
}

impl<T> UnboundedSender<T> {
    /// Sends a message. It never waits, so any thread can call it.
    ///
    /// # Errors
    ///
    /// Gives the message back if the receiver has been dropped or closed.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let state = self.0.state.lock();
        if self.0.is_closed() {
            return Err(SendError(message));
        }
        self.0.push(state, || message);
        Ok(())
    }
}

macro_rules! closed_methods {
    ($($name:ident),+) => {$(
        impl<T> $name<T> {
            /// Whether the receiver has been dropped or closed, so that sending would fail.
            pub fn is_closed(&self) -> bool {
                self.0.is_closed()
            }

            /// Waits until the receiver has been dropped or closed, to stop work that nobody wants.
            ///
            /// # Cancel safety
            ///
            /// Dropping the future changes nothing.
            pub async fn closed(&self) {
                self.0.closed().await;
            }
        }
    )+};
}

closed_methods!(Sender, UnboundedSender);
