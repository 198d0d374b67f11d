//! A queue with any number of senders and receivers, in which each message goes to one receiver.
//!
//! It is the `async-channel` crate's, with waits that spend the task's budget. The channel closes
//! when all its senders or all its receivers have been dropped, and the messages that are left can
//! still be received. With one receiver, [`mpsc`](crate::mpsc) is faster.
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

use std::pin::Pin;
use std::task::{Context, Poll};

pub use async_channel::{RecvError, SendError, TryRecvError, TrySendError};
use futures_core::stream::{FusedStream, Stream};
use pin_project_lite::pin_project;
use tendu_executor::coop::poll_budgeted;

/// Makes a channel that holds up to `cap` messages. The room for them is allocated at once.
///
/// # Panics
///
/// If `cap` is zero.
#[track_caller]
pub fn bounded<T>(cap: usize) -> (Sender<T>, Receiver<T>) {
    assert!(cap > 0, "a bounded channel's capacity must be at least 1");
    let (sender, inner) = async_channel::bounded(cap);
    (Sender { inner: sender }, Receiver { inner })
}

/// Makes a channel whose senders never wait.
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    let (sender, inner) = async_channel::unbounded();
    (Sender { inner: sender }, Receiver { inner })
}

/// Sends to the channel. Clone it for more senders.
///
/// # Errors
///
/// Every way to send fails on a closed channel, and gives the message back.
pub struct Sender<T> {
    inner: async_channel::Sender<T>,
}

impl<T> Sender<T> {
    /// Sends a message, and waits for room while the channel is full.
    ///
    /// # Cancel safety
    ///
    /// A wait that is dropped has sent nothing, and drops its message.
    pub fn send(&self, msg: T) -> Send<'_, T> {
        let inner = self.inner.send(msg);
        Send { inner }
    }

    /// Sends a message if there is room now.
    pub fn try_send(&self, msg: T) -> Result<(), TrySendError<T>> {
        self.inner.try_send(msg)
    }

    /// [`send`](Self::send) for a plain thread.
    pub fn send_blocking(&self, msg: T) -> Result<(), SendError<T>> {
        self.inner.send_blocking(msg)
    }

    /// Sends a message at once. In a full channel it pushes out the oldest, which it returns.
    pub fn force_send(&self, msg: T) -> Result<Option<T>, SendError<T>> {
        self.inner.force_send(msg)
    }

    /// Waits until the channel is closed.
    pub fn closed(&self) -> Closed<'_, T> {
        let inner = self.inner.closed();
        Closed { inner }
    }
}

pin_project! {
    /// Receives from the channel, also as a `Stream`. Clone it for more receivers.
    ///
    /// # Errors
    ///
    /// Every way to receive fails once the channel is closed and empty.
    pub struct Receiver<T> {
        #[pin]
        inner: async_channel::Receiver<T>,
    }
}

impl<T> Receiver<T> {
    /// Waits for a message.
    ///
    /// # Cancel safety
    ///
    /// A wait that is dropped has received nothing.
    pub fn recv(&self) -> Recv<'_, T> {
        let inner = self.inner.recv();
        Recv { inner }
    }

    /// Takes a message if there is one now.
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.inner.try_recv()
    }

    /// [`recv`](Self::recv) for a plain thread.
    pub fn recv_blocking(&self) -> Result<T, RecvError> {
        self.inner.recv_blocking()
    }
}

impl<T> Stream for Receiver<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        poll_budgeted(cx, |cx| self.project().inner.poll_next(cx))
    }
}

impl<T> FusedStream for Receiver<T> {
    fn is_terminated(&self) -> bool {
        self.inner.is_terminated()
    }
}

/// Writes what both ends have, and declares an end's weak twin.
macro_rules! end {
    ($name:ident, $weak:ident) => {
        impl<T> $name<T> {
            end!(@forward
                /// Closes the channel, and says whether it was open.
                close -> bool,
                /// Whether the channel is closed.
                is_closed -> bool,
                /// Whether the channel holds no message.
                is_empty -> bool,
                /// Whether the channel has no room. An unbounded one always has.
                is_full -> bool,
                /// How many messages the channel holds.
                len -> usize,
                /// How many messages the channel can hold, if it is bounded.
                capacity -> Option<usize>,
                /// How many receivers there are.
                receiver_count -> usize,
                /// How many senders there are.
                sender_count -> usize
            );

            /// Makes a handle that does not keep the channel open.
            pub fn downgrade(&self) -> $weak<T> {
                let inner = self.inner.downgrade();
                $weak { inner }
            }

            /// Whether both belong to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                self.inner.same_channel(&other.inner)
            }
        }

        #[doc = concat!("A [`", stringify!($name), "`] that does not keep the channel open.")]
        pub struct $weak<T> {
            inner: async_channel::$weak<T>,
        }

        impl<T> $weak<T> {
            /// Makes a full handle, unless the channel is closed.
            pub fn upgrade(&self) -> Option<$name<T>> {
                self.inner.upgrade().map(|inner| $name { inner })
            }
        }

        end!(@traits $name, $weak);
    };
    (@forward $($(#[$doc:meta])* $method:ident -> $output:ty),+) => {$(
        $(#[$doc])*
        pub fn $method(&self) -> $output {
            self.inner.$method()
        }
    )+};
    (@traits $($name:ident),+) => {$(
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                let inner = self.inner.clone();
                Self { inner }
            }
        }

        impl<T> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.inner.fmt(f)
            }
        }
    )+};
}

end!(Sender, WeakSender);
end!(Receiver, WeakReceiver);

macro_rules! budgeted_future {
    ($name:ident, $method:literal, $output:ty) => {
        pin_project! {
            #[doc = concat!("The future of [`", $method, "`].")]
            #[derive(Debug)]
            #[must_use = "futures do nothing unless polled"]
            pub struct $name<'a, T> {
                #[pin]
                inner: async_channel::$name<'a, T>,
            }
        }

        impl<T> Future for $name<'_, T> {
            type Output = $output;

            #[inline]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<$output> {
                poll_budgeted(cx, |cx| self.project().inner.poll(cx))
            }
        }
    };
}

budgeted_future!(Send, "Sender::send", Result<(), SendError<T>>);
budgeted_future!(Recv, "Receiver::recv", Result<T, RecvError>);
budgeted_future!(Closed, "Sender::closed", ());
