//! Actors: state that one task owns and that changes only by messages, one at a time.
//!
//! Implement [`Actor`] and [`spawn`] it. That gives an [`Address`] to send messages to, and the
//! [`JoinHandle`] of the actor's task.
//!
//! - The mailbox is bounded, so a slow actor slows its senders instead of growing.
//! - Messages from one sender are handled in the order they were sent.
//! - After a batch of messages the actor goes to the back of the run queue.
//! - When the last [`Address`] is dropped, the actor handles what is left in its mailbox and its
//!   task returns the state.
//! - If it panics or is aborted, the messages left are dropped, and every waiting or later
//!   `send` and `ask` fails.
//!
//! # Examples
//!
//! ```
//! use tendu::actor::{self, Actor, Reply};
//!
//! struct Counter(u64);
//!
//! enum Message {
//!     Add(u64),
//!     Get(Reply<u64>),
//! }
//!
//! impl Actor for Counter {
//!     type Message = Message;
//!
//!     async fn handle(&mut self, message: Message) {
//!         match message {
//!             Message::Add(amount) => self.0 += amount,
//!             Message::Get(reply) => reply.send(self.0),
//!         }
//!     }
//! }
//!
//! #[tendu::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let (address, task) = actor::spawn(Counter(0));
//!     address.send(Message::Add(2)).await?;
//!     assert_eq!(address.ask(Message::Get).await?, 2);
//!
//!     address.send(Message::Add(3)).await?;
//!     drop(address);
//!     assert_eq!(task.await?.0, 5);
//!     Ok(())
//! }
//! ```

mod address;
mod builder;
mod deadlock;
mod error;
mod mailbox;
mod reply;

pub use address::{Address, WeakAddress};
pub use builder::Builder;
pub use error::{AskError, SendError, TrySendError};
pub use reply::Reply;

use crate::task::JoinHandle;

/// State that is changed only by messages. See the [module](self) for an example.
pub trait Actor: Send + 'static {
    /// What the actor can be sent; usually an enum, with a [`Reply`] in each question.
    type Message: Send + 'static;

    /// Handles one message. Implement it as an `async fn`.
    ///
    /// The next message is not started until this one is finished, also across an `.await`. If
    /// actors wait here for each other in a cycle, one [`send`](Address::send) exceeds the size of
    /// its mailbox, or else one [`ask`](Address::ask) fails.
    fn handle(&mut self, message: Self::Message) -> impl Future<Output = ()> + Send;
}

/// Starts an actor with the default settings of [`Builder`].
///
/// Dropping the [`JoinHandle`] leaves the actor running for as long as it has an [`Address`].
#[track_caller]
pub fn spawn<A: Actor>(actor: A) -> (Address<A::Message>, JoinHandle<A>) {
    Builder::new().spawn(actor)
}
