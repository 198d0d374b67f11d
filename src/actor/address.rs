//! The handles through which an actor is reached.

use std::fmt;
use std::future::poll_fn;
use std::task::ready;

use tendu_executor::coop::{has_budget_remaining, poll_proceed};
use tendu_sync::mpsc::mailbox::Sending;
use tendu_sync::{mpsc, oneshot};

use super::Reply;
use super::error::{AskError, SendError, TrySendError};
use super::mailbox::{Envelope, Sender, caller_is_actor};

/// Sends messages of type `M` to one actor, and keeps it alive. Clone it for more senders.
///
/// An actor that holds its own `Address`, directly or round a cycle of actors, never sees the
/// last one dropped. Give it a [`WeakAddress`] instead.
pub struct Address<M>(pub(super) Sender<M>);

impl<M> Address<M> {
    /// Puts a message in the mailbox, and waits for room while it is full.
    ///
    /// Waiting senders get room in the order they came. The call spends the task's budget, so a
    /// loop of sends lets other tasks run.
    ///
    /// From the actor's own [`handle`](super::Actor::handle) it never waits for room, which only
    /// the actor could make. So the mailbox's size does not bound what an actor sends to
    /// itself.
    ///
    /// # Errors
    ///
    /// Hands the message back if the actor has panicked or been aborted, or its runtime has shut
    /// down. `Ok` means that the message is in the mailbox; if one of those happens before its
    /// turn, it is dropped.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped before it finishes, the message is dropped and was not sent.
    #[inline]
    pub fn send(&self, message: M) -> impl Future<Output = Result<(), SendError<M>>> {
        let has_place = true;
        let mut sending = Sending::new(&self.0, Envelope { message, has_place });
        poll_fn(
            #[inline(always)]
            move |cx| {
                // Other senders yield by waiting at a full mailbox, which the actor never does.
                if !has_budget_remaining() && caller_is_actor(&self.0) {
                    drop(ready!(poll_proceed(cx)));
                }
                let sent = sending.poll(cx, |envelope| {
                    envelope.has_place = !caller_is_actor(&self.0);
                    !envelope.has_place
                });
                sent.map_err(|refused| SendError(refused.0.message))
            },
        )
    }

    /// Puts a message in the mailbox if there is room now. It needs no runtime, so any thread can
    /// call it.
    ///
    /// # Errors
    ///
    /// Hands the message back if the mailbox is full or the actor has stopped.
    #[inline]
    pub fn try_send(&self, message: M) -> Result<(), TrySendError<M>> {
        let has_place = true;
        let sent = self.0.try_send(Envelope { message, has_place });
        sent.map_err(|refused| match refused {
            mpsc::error::TrySendError::Full(it) => TrySendError::Full(it.message),
            mpsc::error::TrySendError::Closed(it) => TrySendError::Closed(it.message),
        })
    }

    /// Sends the message that `question` makes from a [`Reply`], and waits for the answer.
    ///
    /// `question` is usually a variant, as in `address.ask(Message::Get)`, or a closure, as in
    /// `address.ask(|reply| Message::Find(key, reply))`.
    ///
    /// # Errors
    ///
    /// If the actor has stopped, drops the `Reply` without answering, or is itself the caller.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped once the question is in the mailbox, the actor still handles it
    /// and the answer is dropped. The actor can check for that with [`Reply::is_closed`].
    pub async fn ask<T>(&self, question: impl FnOnce(Reply<T>) -> M) -> Result<T, AskError> {
        if caller_is_actor(&self.0) {
            return Err(AskError::AskedItself);
        }
        let (reply, answer) = oneshot::channel();
        if self.send(question(Reply(reply))).await.is_err() {
            return Err(AskError::Closed);
        }
        answer.await.map_err(|_| AskError::NoReply)
    }

    /// Whether the actor has stopped, so that every send fails.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// An address of the same actor that does not keep it alive.
    pub fn downgrade(&self) -> WeakAddress<M> {
        WeakAddress(self.0.downgrade())
    }
}

impl<M> Clone for Address<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> fmt::Debug for Address<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Address").finish_non_exhaustive()
    }
}

/// An address that does not keep its actor alive. It works while an [`Address`] exists.
///
/// # Examples
///
/// An actor cuts a long job into steps, and other messages are handled between them:
///
/// ```
/// use tendu::actor::{Actor, Builder, Reply, WeakAddress};
///
/// struct Summer {
///     me: WeakAddress<Sum>,
/// }
///
/// struct Sum {
///     numbers: Vec<u64>,
///     total: u64,
///     reply: Reply<u64>,
/// }
///
/// impl Actor for Summer {
///     type Message = Sum;
///
///     async fn handle(&mut self, mut job: Sum) {
///         let step = job.numbers.len().saturating_sub(100)..;
///         job.total += job.numbers.drain(step).sum::<u64>();
///         if job.numbers.is_empty() {
///             job.reply.send(job.total);
///         } else {
///             // This fails only when no address is left, so nobody is asking any more.
///             let _ = self.me.send(job).await;
///         }
///     }
/// }
///
/// # #[tendu::main]
/// # async fn main() {
/// let (address, _) = Builder::new().spawn_with(|me| Summer { me });
/// let numbers = (1..=1000).collect();
/// let total = address.ask(|reply| Sum { numbers, total: 0, reply }).await;
/// assert_eq!(total, Ok(500_500));
/// # }
/// ```
pub struct WeakAddress<M>(mpsc::WeakSender<Envelope<M>>);

impl<M> WeakAddress<M> {
    /// An [`Address`], unless the last one has been dropped.
    pub fn upgrade(&self) -> Option<Address<M>> {
        self.0.upgrade().map(Address)
    }

    /// Upgrades for the length of one [`Address::send`].
    ///
    /// # Errors
    ///
    /// Hands the message back if the actor has stopped or its last [`Address`] has been dropped.
    /// The second includes the time in which the actor drains its mailbox: otherwise one that
    /// keeps messaging itself would never end.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped before it finishes, the message is dropped and was not sent.
    pub async fn send(&self, message: M) -> Result<(), SendError<M>> {
        match self.upgrade() {
            Some(address) => address.send(message).await,
            None => Err(SendError(message)),
        }
    }
}

impl<M> Clone for WeakAddress<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M> fmt::Debug for WeakAddress<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakAddress").finish_non_exhaustive()
    }
}
