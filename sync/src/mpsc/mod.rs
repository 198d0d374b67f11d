//! Queues from any number of senders to one receiver.
//!
//! A bounded [`channel`] makes senders wait while it is full, and gives them room strictly in order
//! of arrival. An [`unbounded_channel`] never makes them wait. Both use memory only for the messages
//! that they hold.
//!
//! When the last sender is dropped, the receiver gets what is left and then `None`. When the receiver
//! is dropped, so are the messages, and sending fails. To stop without losing any, call
//! [`close`](Receiver::close) and receive until `None`.
//!
//! ```
//! use tendu::sync::mpsc;
//!
//! # tendu::block_on(async {
//! let (lines, mut log) = mpsc::channel(16);
//! for worker in 0..4 {
//!     let lines = lines.clone();
//!     tendu::spawn(async move { lines.send(format!("{worker} is done")).await });
//! }
//! drop(lines);
//!
//! let mut count = 0;
//! while let Some(line) = log.recv().await {
//!     count += usize::from(line.ends_with("done"));
//! }
//! assert_eq!(count, 4);
//! # });
//! ```

mod chan;
pub mod error;
#[doc(hidden)]
pub mod mailbox;
mod permit;
mod receiver;
mod sender;
mod wait;

use std::sync::Arc;

use self::chan::Chan;
pub use self::permit::{OwnedPermit, Permit, PermitIterator};
pub use self::receiver::{Receiver, UnboundedReceiver};
pub use self::sender::{Sender, UnboundedSender, WeakSender, WeakUnboundedSender};
use crate::Semaphore;

/// Makes a channel that holds up to `buffer` messages.
///
/// # Panics
///
/// If `buffer` is zero, or more than [`Semaphore::MAX_PERMITS`].
#[track_caller]
pub fn channel<T>(buffer: usize) -> (Sender<T>, Receiver<T>) {
    assert!(
        (1..=Semaphore::MAX_PERMITS).contains(&buffer),
        "a bounded channel's capacity must be from 1 to `Semaphore::MAX_PERMITS`, not {buffer}"
    );
    let chan = Arc::new(Chan::new(buffer));
    (Sender(chan.clone()), Receiver::new(chan))
}

/// Makes a channel whose senders never wait. It grows for as long as the receiver falls behind.
///
/// ```
/// let (events, mut handler) = tendu::sync::mpsc::unbounded_channel();
/// std::thread::spawn(move || events.send("from a callback"));
/// assert_eq!(tendu::block_on(handler.recv()), Some("from a callback"));
/// ```
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let chan = Arc::new(Chan::new(chan::UNBOUNDED));
    (UnboundedSender(chan.clone()), UnboundedReceiver::new(chan))
}
