//! A queue with any number of senders and receivers, in which each message goes to one receiver.
//!
//! It has the names and signatures of the `async-channel` crate. The channel closes when all its
//! senders or all its receivers have been dropped, and the messages that are left can still be
//! received. With one receiver, [`mpsc`](crate::mpsc) is faster.
//!
//! ```
//! use tendu::sync::channel;
//!
//! # tendu::block_on(async {
//! let (jobs, queue) = channel::bounded(4);
//! let workers = [queue.clone(), queue].map(|queue| {
//!     tendu::spawn(async move {
//!         let mut sum = 0;
//!         while let Ok(number) = queue.recv().await {
//!             sum += number;
//!         }
//!         sum
//!     })
//! });
//! for number in 1..=100 {
//!     jobs.send(number).await.unwrap();
//! }
//! drop(jobs);
//! let [one, other] = workers;
//! assert_eq!(one.await.unwrap() + other.await.unwrap(), 5050);
//! # });
//! ```

mod error;
mod shared;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_core::stream::{FusedStream, Stream};
use tendu_executor::coop::poll_budgeted;

pub use self::error::{RecvError, SendError, TryRecvError, TrySendError};
use self::shared::{Need, Shared, State, block};
use crate::wait_queue::Ticket;

/// Makes a channel that holds up to `cap` messages.
///
/// # Panics
///
/// If `cap` is zero.
#[track_caller]
pub fn bounded<T>(cap: usize) -> (Sender<T>, Receiver<T>) {
    assert!(cap > 0, "a bounded channel's capacity must be at least 1");
    with_capacity(Some(cap))
}

/// Makes a channel whose senders never wait.
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    with_capacity(None)
}

fn with_capacity<T>(capacity: Option<usize>) -> (Sender<T>, Receiver<T>) {
    let shared = Arc::new(Shared::new(capacity));
    (Sender::counted(shared.clone()), Receiver::counted(shared))
}

/// Sends to the channel. Clone it for more senders.
///
/// # Errors
///
/// Every way to send fails on a closed channel, and gives the message back.
pub struct Sender<T> {
    shared: Arc<Shared<T>>,
}

impl<T> Sender<T> {
    fn counted(shared: Arc<Shared<T>>) -> Self {
        Self { shared }
    }

    /// Sends a message, and waits for room while the channel is full.
    ///
    /// # Cancel safety
    ///
    /// A wait that is dropped has sent nothing, and drops its message.
    pub fn send(&self, msg: T) -> Send<'_, T> {
        let (wait, message) = (Wait::new(&self.shared, Need::Room), Some(msg));
        Send { wait, message }
    }

    /// Sends a message if there is room now.
    pub fn try_send(&self, msg: T) -> Result<(), TrySendError<T>> {
        self.shared.update(|state| {
            if state.closed {
                return Err(TrySendError::Closed(msg));
            } else if self.shared.is_full(state) {
                return Err(TrySendError::Full(msg));
            }
            state.push(msg);
            Ok(())
        })
    }

    /// [`send`](Self::send) for a plain thread.
    pub fn send_blocking(&self, msg: T) -> Result<(), SendError<T>> {
        let Err(refused) = self.try_send(msg) else {
            return Ok(());
        };
        let mut send = self.send(refused.into_inner());
        block(|waker| send.poll_unbudgeted(waker))
    }

    /// Sends a message at once. In a full channel it pushes out the oldest, which it returns.
    pub fn force_send(&self, msg: T) -> Result<Option<T>, SendError<T>> {
        self.shared.update(|state| {
            if state.closed {
                return Err(SendError(msg));
            }
            let oldest = self.shared.is_full(state).then(|| state.evict());
            state.push(msg);
            Ok(oldest.flatten())
        })
    }

    /// Waits until the channel is closed.
    pub fn closed(&self) -> Closed<'_, T> {
        Closed(Wait::new(&self.shared, Need::Close))
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.shared.senders.remove() {
            self.close();
        }
    }
}

/// Receives from the channel, also as a `Stream`. Clone it for more receivers.
///
/// # Errors
///
/// Every way to receive fails once the channel is closed and empty.
pub struct Receiver<T> {
    shared: Arc<Shared<T>>,
    /// Held while it waits as a stream.
    ticket: Option<Ticket>,
}

/// What a receiver gets now, or `None` if it has to wait.
fn receive<T>(state: &mut State<T>) -> Option<Result<T, RecvError>> {
    let closed = state.closed.then_some(Err(RecvError));
    state.pop().map(Ok).or(closed)
}

impl<T> Receiver<T> {
    fn counted(shared: Arc<Shared<T>>) -> Self {
        let ticket = None;
        Self { shared, ticket }
    }

    /// Waits for a message.
    ///
    /// # Cancel safety
    ///
    /// A wait that is dropped has received nothing.
    pub fn recv(&self) -> Recv<'_, T> {
        Recv(Wait::new(&self.shared, Need::Message))
    }

    /// Takes a message if there is one now.
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        let outcome = self.shared.update(receive).ok_or(TryRecvError::Empty)?;
        outcome.map_err(|RecvError| TryRecvError::Closed)
    }

    /// [`recv`](Self::recv) for a plain thread.
    pub fn recv_blocking(&self) -> Result<T, RecvError> {
        let Recv(mut wait) = self.recv();
        let at_once = self.shared.update(receive);
        at_once.unwrap_or_else(|| block(|waker| wait.poll(waker, receive)))
    }
}

impl<T> Stream for Receiver<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let Self { shared, ticket } = self.get_mut();
        poll_budgeted(cx, |cx| {
            shared.poll(Need::StreamItem, ticket, cx.waker(), receive)
        })
        .map(Result::ok)
    }
}

impl<T> FusedStream for Receiver<T> {
    fn is_terminated(&self) -> bool {
        self.is_closed() && self.is_empty()
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.shared.cancel(Need::StreamItem, self.ticket);
        if self.shared.receivers.remove() {
            self.close();
        }
    }
}

/// Writes what both ends have, and declares an end's weak twin.
macro_rules! end {
    ($name:ident, $weak:ident, $count:ident) => {
        impl<T> $name<T> {
            /// Closes the channel, and says whether it was open.
            pub fn close(&self) -> bool {
                self.shared.close()
            }

            /// Whether the channel is closed.
            pub fn is_closed(&self) -> bool {
                self.shared.state.lock().closed
            }

            /// Whether the channel holds no message.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Whether the channel has no room. An unbounded one always has.
            pub fn is_full(&self) -> bool {
                self.shared.is_full(&self.shared.state.lock())
            }

            /// How many messages the channel holds.
            pub fn len(&self) -> usize {
                self.shared.state.lock().len()
            }

            /// How many messages the channel can hold, if it is bounded.
            pub fn capacity(&self) -> Option<usize> {
                self.shared.capacity
            }

            /// How many receivers there are.
            pub fn receiver_count(&self) -> usize {
                self.shared.receivers.strong()
            }

            /// How many senders there are.
            pub fn sender_count(&self) -> usize {
                self.shared.senders.strong()
            }

            /// Makes a handle that does not keep the channel open.
            pub fn downgrade(&self) -> $weak<T> {
                $weak(self.shared.clone())
            }

            /// Whether both belong to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                Arc::ptr_eq(&self.shared, &other.shared)
            }
        }

        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                self.shared.$count.add();
                Self::counted(self.shared.clone())
            }
        }

        #[doc = concat!("A [`", stringify!($name), "`] that does not keep the channel open.")]
        pub struct $weak<T>(Arc<Shared<T>>);

        impl<T> $weak<T> {
            /// Makes a full handle, unless the channel is closed.
            pub fn upgrade(&self) -> Option<$name<T>> {
                let closed = self.0.state.lock().closed;
                (!closed && self.0.$count.try_add()).then(|| $name::counted(self.0.clone()))
            }
        }

        impl<T> Clone for $weak<T> {
            fn clone(&self) -> Self {
                Self(self.0.clone())
            }
        }
    };
}

end!(Sender, WeakSender, senders);
end!(Receiver, WeakReceiver, receivers);

/// A future's place in one of the channel's queues.
struct Wait<'a, T> {
    shared: &'a Shared<T>,
    need: Need,
    ticket: Option<Ticket>,
}

impl<'a, T> Wait<'a, T> {
    fn new(shared: &'a Shared<T>, need: Need) -> Self {
        let ticket = None;
        Self {
            shared,
            need,
            ticket,
        }
    }

    #[inline]
    fn poll<R>(
        &mut self,
        waker: &Waker,
        attempt: impl FnMut(&mut State<T>) -> Option<R>,
    ) -> Poll<R> {
        self.shared
            .poll(self.need, &mut self.ticket, waker, attempt)
    }
}

impl<T> Drop for Wait<'_, T> {
    fn drop(&mut self) {
        self.shared.cancel(self.need, self.ticket);
    }
}

/// The future of [`Sender::send`].
#[must_use = "futures do nothing unless polled"]
pub struct Send<'a, T> {
    wait: Wait<'a, T>,
    message: Option<T>,
}

// The message is moved, never pinned.
impl<T> Unpin for Send<'_, T> {}

impl<T> Send<'_, T> {
    fn poll_unbudgeted(&mut self, waker: &Waker) -> Poll<Result<(), SendError<T>>> {
        assert!(
            self.message.is_some(),
            "a send was polled after it had finished"
        );
        let shared = self.wait.shared;
        self.wait.poll(waker, |state| {
            if state.closed {
                return Some(Err(SendError(self.message.take()?)));
            }
            let message = self.message.take_if(|_| !shared.is_full(state))?;
            state.push(message);
            Some(Ok(()))
        })
    }
}

impl<T> Future for Send<'_, T> {
    type Output = Result<(), SendError<T>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        poll_budgeted(cx, |cx| self.poll_unbudgeted(cx.waker()))
    }
}

/// The future of [`Receiver::recv`].
#[must_use = "futures do nothing unless polled"]
pub struct Recv<'a, T>(Wait<'a, T>);

impl<T> Future for Recv<'_, T> {
    type Output = Result<T, RecvError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        poll_budgeted(cx, |cx| self.0.poll(cx.waker(), receive))
    }
}

/// The future of [`Sender::closed`].
#[must_use = "futures do nothing unless polled"]
pub struct Closed<'a, T>(Wait<'a, T>);

impl<T> Future for Closed<'_, T> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        poll_budgeted(cx, |cx| {
            self.0.poll(cx.waker(), |it| it.closed.then_some(()))
        })
    }
}

format_as!(Debug for Sender<T>: _ => "Sender {{ .. }}");
format_as!(Debug for Receiver<T>: _ => "Receiver {{ .. }}");
format_as!(Debug for WeakSender<T>: _ => "WeakSender {{ .. }}");
format_as!(Debug for WeakReceiver<T>: _ => "WeakReceiver {{ .. }}");
format_as!(Debug for Send<'a, T>: _ => "Send {{ .. }}");
format_as!(Debug for Recv<'a, T>: _ => "Recv {{ .. }}");
format_as!(Debug for Closed<'a, T>: _ => "Closed {{ .. }}");
