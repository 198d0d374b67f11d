//! An actor's mailbox, which is a bounded `mpsc` channel, and the actor's turns at it.
//!
//! A message keeps its place until it is started. The actor frees the places of started messages at
//! the end of each turn, and whenever `handle` waits.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{mem, ptr};

use pin_project_lite::pin_project;
use tendu_executor::coop::poll_proceed;
use tendu_sync::mpsc::mailbox::{BatchReceiver, channel_id};
use tendu_sync::{Semaphore, mpsc};

thread_local! {
    /// The channel of the actor whose `handle` this thread is polling. It is only compared.
    static HANDLING: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

pub(super) struct Envelope<M> {
    pub(super) message: M,
    /// False for one that the actor sent to its own full mailbox.
    pub(super) has_place: bool,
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
}

impl<M> Mailbox<M> {
    pub(super) fn new(size: usize, batch: usize) -> (Sender<M>, Self) {
        let (sender, receiver) = mpsc::channel(size.min(Semaphore::MAX_PERMITS));
        let mailbox = Self {
            receiver: BatchReceiver::new(receiver),
            batch,
            left: batch,
            emptied: 0,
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
        self.emptied += usize::from(envelope.has_place);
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
    fn pause(&mut self) {
        self.left = self.batch - 1;
        self.receiver.free(mem::take(&mut self.emptied));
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
        struct Restore(*const ());
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                HANDLING.set(self.0);
            }
        }

        let this = self.project();
        let restore = Restore(HANDLING.replace(this.mailbox.receiver.channel_id()));
        let poll = this.handler.poll(cx);
        drop(restore);
        if poll.is_pending() {
            this.mailbox.pause();
        }
        poll
    }
}
