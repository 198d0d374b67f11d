//! An actor's mailbox, which is a bounded `mpsc` channel, and the actor's turns at it.
//!
//! A message keeps its place until it is started. The actor frees the places of started messages at
//! the end of each turn, and whenever `handle` waits.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use tendu_executor::coop::poll_proceed;
use tendu_sync::mpsc::mailbox::{BatchReceiver, channel_id};
use tendu_sync::{Semaphore, mpsc};

use super::deadlock::{self, ADDED_EDGE, ActorId, HANDLING, Note};
use crate::task::Id;

pub(super) struct Envelope<M> {
    pub(super) message: M,
    pub(super) note: Option<Arc<Note>>,
}

impl<M> Envelope<M> {
    /// Marks it as going into a full mailbox, where it has no place.
    #[cold]
    pub(super) fn exceed_mailbox(&mut self) {
        let note = self.note.get_or_insert_default();
        note.exceeds_mailbox.store(true, Relaxed);
    }
}

pub(super) type Sender<M> = mpsc::Sender<Envelope<M>>;

#[inline]
pub(super) fn caller_is_actor<M>(sender: &Sender<M>) -> bool {
    HANDLING.get() == channel_id(sender)
}

/// The actor's end. Dropping it closes the mailbox and drops the messages.
pub(super) struct Mailbox<M> {
    receiver: BatchReceiver<Envelope<M>>,
    batch: usize,
    /// Messages that may still be started in this turn.
    left: usize,
    /// Places of started messages that have not been freed.
    emptied: usize,
    /// The note of the message that is being handled.
    note: Option<Arc<Note>>,
    /// Whether its `handle` has added to the graph of waits.
    has_edges: bool,
}

impl<M> Mailbox<M> {
    pub(super) fn new(size: usize, batch: usize) -> (Sender<M>, Self) {
        let (sender, receiver) = mpsc::channel(size.min(Semaphore::MAX_PERMITS));
        let mailbox = Self {
            receiver: BatchReceiver::new(receiver),
            batch,
            left: batch,
            emptied: 0,
            note: None,
            has_edges: false,
        };
        (sender, mailbox)
    }

    /// The next message, if there is one now and the turn is not over.
    #[inline(always)]
    pub(super) fn next_in_turn(&mut self) -> Option<M> {
        if self.left == 0 {
            return None;
        }
        let envelope = self.receiver.pop()?;
        self.left -= 1;
        self.emptied += 1;
        if let Some(note) = envelope.note {
            self.emptied -= usize::from(note.exceeds_mailbox.load(Relaxed));
            self.note = Some(note);
        }
        Some(envelope.message)
    }

    /// The next message, or `None` once the mailbox is empty and has no address.
    pub(super) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<M>> {
        if let Some(message) = self.next_in_turn() {
            return Poll::Ready(Some(message));
        }
        let holds_back = self.receiver.free_some(mem::take(&mut self.emptied));
        if holds_back || self.left == 0 {
            cx.waker().wake_by_ref();
        } else if poll_proceed(cx).is_ready() && self.receiver.poll_ready(cx.waker()).is_ready() {
            return Poll::Ready(self.next_in_turn());
        }
        self.left = self.batch;
        Poll::Pending
    }

    /// Awaits the future of the actor's `handle`.
    pub(super) fn handling<F>(&mut self, handler: F) -> Handling<'_, M, F> {
        Handling {
            mailbox: self,
            handler,
        }
    }

    /// Ends the turn in the middle of a message. The handler may be waiting for any of the waiting
    /// senders, so no place is held back.
    fn pause(&mut self, last_spawned: u64) {
        // The new task may have been given the reply.
        self.note
            .take_if(|_| Id::last_of_this_thread() != last_spawned);
        self.left = self.batch - 1;
        self.receiver.free(mem::take(&mut self.emptied));
        self.has_edges |= ADDED_EDGE.take();
    }

    /// Lets the search for cycles know that `handle` has returned.
    #[cold]
    fn finish_message(&mut self) {
        self.note = None;
        if mem::take(&mut self.has_edges) | ADDED_EDGE.take() {
            deadlock::remove_edges(self.receiver.channel_id());
        }
    }
}

impl<M> Drop for Mailbox<M> {
    fn drop(&mut self) {
        self.finish_message();
    }
}

pin_project! {
    /// Polls a handler as the actor. Unlike a `poll_fn`, it can be made to inline.
    pub(super) struct Handling<'a, M, F> {
        mailbox: &'a mut Mailbox<M>,
        #[pin]
        handler: F,
    }
}

impl<M, F: Future<Output = ()>> Future for Handling<'_, M, F> {
    type Output = ();

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        struct Restore(ActorId);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                HANDLING.set(self.0);
            }
        }

        let (this, last_spawned) = (self.project(), Id::last_of_this_thread());
        let restore = Restore(HANDLING.replace(this.mailbox.receiver.channel_id()));
        let poll = this.handler.poll(cx);
        drop(restore);
        if poll.is_pending() {
            this.mailbox.pause(last_spawned);
        } else if this.mailbox.note.is_some() | this.mailbox.has_edges | ADDED_EDGE.get() {
            this.mailbox.finish_message();
        }
        poll
    }
}
