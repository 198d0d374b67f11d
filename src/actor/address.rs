//! The handles through which an actor is reached.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tendu_executor::coop::{has_budget_remaining, poll_proceed};
use tendu_sync::mpsc::mailbox::{Sending, channel_id};
use tendu_sync::{mpsc, oneshot};

use super::Reply;
use super::deadlock::{HANDLING, Wait};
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
    /// the actor could make. From another actor's, it stops waiting if this actor is itself waiting
    /// for that one, directly or through others. The mailbox's size does not bound such messages.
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
        self.send_envelope(Envelope {
            message,
            note: None,
        })
    }

    #[inline(always)]
    fn send_envelope(&self, envelope: Envelope<M>) -> impl Future<Output = Sent<M>> {
        let (mut sending, mut wait) = (Sending::new(&self.0, envelope), None);
        poll_fn(
            #[inline(always)]
            move |cx| {
                // Other senders yield by waiting at a full mailbox, which the actor never does.
                if !has_budget_remaining() && caller_is_actor(&self.0) {
                    drop(ready!(poll_proceed(cx)));
                }
                if wait.is_none() {
                    // One arm for each outcome, so that a success copies no message.
                    match poll_send(&mut sending, cx, || caller_is_actor(&self.0)) {
                        Poll::Ready(Ok(())) => return Poll::Ready(Ok(())),
                        Poll::Ready(Err(refused)) => return Poll::Ready(Err(refused)),
                        Poll::Pending if HANDLING.get() == 0 => return Poll::Pending,
                        Poll::Pending => {}
                    }
                }
                let sent = ready!(self.poll_send_from_actor(&mut sending, &mut wait, cx));
                wait = None;
                Poll::Ready(sent)
            },
        )
    }

    /// Goes on with a send that has to wait, and exceeds the mailbox if that ends a cycle.
    #[inline(never)]
    fn poll_send_from_actor(
        &self,
        sending: &mut Sending<'_, Envelope<M>>,
        wait: &mut Option<Box<Wait>>,
        cx: &mut Context<'_>,
    ) -> Poll<Sent<M>> {
        if wait.is_some()
            && let Poll::Ready(sent) = poll_send(sending, cx, || false)
        {
            return Poll::Ready(sent);
        }
        if !sending.has_queued() {
            return Poll::Pending;
        }
        let wait = wait.get_or_insert_with(|| Box::new(Wait::new(channel_id(&self.0), None)));
        ready!(wait.poll_for_room(cx));
        sending.leave_queue();
        poll_send(sending, cx, || true)
    }

    /// Puts a message in the mailbox if there is room now. It needs no runtime, so any thread can
    /// call it.
    ///
    /// # Errors
    ///
    /// Hands the message back if the mailbox is full or the actor has stopped.
    #[inline]
    pub fn try_send(&self, message: M) -> Result<(), TrySendError<M>> {
        let sent = self.0.try_send(Envelope {
            message,
            note: None,
        });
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
    /// Also, after a second, if the caller is an actor for which this one is waiting.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped once the question is in the mailbox, the actor still handles it
    /// and the answer is dropped. The actor can check for that with [`Reply::is_closed`].
    pub async fn ask<T>(&self, question: impl FnOnce(Reply<T>) -> M) -> Result<T, AskError> {
        if caller_is_actor(&self.0) {
            return Err(AskError::AskedItself);
        }
        let (reply, mut answer) = oneshot::channel();
        let (message, note) = (
            question(Reply(reply)),
            (HANDLING.get() != 0).then(Arc::default),
        );
        let wait = (note.as_ref()).map(|note| Wait::new(channel_id(&self.0), Some(note)));
        let sent = self.send_envelope(Envelope { message, note });
        sent.await.map_err(|_| AskError::Closed)?;
        let answer = match wait {
            None => answer.await,
            Some(mut wait) => {
                let answer = poll_fn(|cx| wait.poll_for_answer(cx, Pin::new(&mut answer)));
                answer.await.ok_or(AskError::Cycle)?
            }
        };
        answer.map_err(|_| AskError::NoReply)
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

type Sent<M> = Result<(), SendError<M>>;

/// Polls a send, which does not wait for a full mailbox if `may_exceed` says so.
#[inline(always)]
fn poll_send<M>(
    sending: &mut Sending<'_, Envelope<M>>,
    cx: &mut Context<'_>,
    may_exceed: impl FnOnce() -> bool,
) -> Poll<Sent<M>> {
    let sent = sending.poll(cx, |envelope| {
        may_exceed().then(|| envelope.exceed_mailbox()).is_some()
    });
    sent.map_err(|refused| SendError(refused.0.message))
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
