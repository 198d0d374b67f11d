//! The actor's side of its [`mailbox`](super::mailbox), whose header has the invariants.
//!
//! The actor takes the whole queue in one swap and works through it without the lock. What it
//! has taken still counts against the size: it gives room back when it takes more, at the end of
//! a batch, and whenever `handle` waits. Dropping the inbox closes the mailbox.

use std::collections::VecDeque;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use tendu_executor::sync::Arc;
use tendu_executor::{contain, wake_all};

use super::line::{Line, Waiter};
use super::mailbox::Mailbox;

/// The largest message buffer that an idle actor keeps, in bytes. It spares an actor that gets
/// small messages one by one an allocation for each, and is less than the actor's other costs.
const IDLE_BUFFER_BYTES: usize = 256;

pub(super) struct Inbox<M> {
    mailbox: Arc<Mailbox<M>>,
    /// Messages that are out of the queue and not yet started.
    taken: VecDeque<M>,
    size: usize,
    batch: usize,
    /// Messages that may still be started in this turn.
    left: usize,
}

impl<M> Inbox<M> {
    /// An inbox, and its mailbox with one address counted.
    pub(super) fn new(size: usize, batch: usize) -> (Self, Arc<Mailbox<M>>) {
        let mailbox = Arc::new(Mailbox::new(size));
        let inbox = Inbox {
            mailbox: mailbox.clone(),
            taken: VecDeque::new(),
            size,
            batch,
            left: batch,
        };
        (inbox, mailbox)
    }

    /// The next message, if it is already taken and the turn is not over.
    #[inline]
    pub(super) fn next_in_turn(&mut self) -> Option<M> {
        if self.left == 0 || self.taken.is_empty() {
            return None;
        }
        self.left -= 1;
        self.taken.pop_front()
    }

    /// The next message, or `None` once the mailbox is empty and has no address.
    pub(super) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<M>> {
        if let Some(message) = self.next_in_turn() {
            return Poll::Ready(Some(message));
        }
        let mut state = self.mailbox.state.lock();
        if self.left > 0 && !state.queue.is_empty() {
            self.left -= 1;
            let message = if state.queue.len() == 1 {
                // An actor that gets one message at a time never allocates the second buffer.
                state.queue.pop()
            } else {
                let spare = Vec::from(mem::take(&mut self.taken));
                self.taken = mem::replace(&mut state.queue, spare).into();
                self.taken.pop_front()
            };
            state.limit = self.size - self.taken.len();
            // The head of the line gets the new room before anybody else can.
            let woken = state.admit(|_| 1);
            drop(state);
            wake_all(woken);
            return Poll::Ready(message);
        }

        // The turn is over.
        self.left = self.batch;
        state.limit = self.size - self.taken.len();
        let woken = state.admit(Line::pace);
        let waiters = state.line.as_ref().is_some_and(|line| line.has_waiters());
        let busy = !self.taken.is_empty() || !state.queue.is_empty() || waiters && state.room() > 0;
        let mut poll = Poll::Pending;
        let _unused; // Freed after the lock.
        if !busy {
            if self.mailbox.has_addresses() {
                // The task's own waker, so no user code runs here.
                state.idle = Some(cx.waker().clone());
            } else {
                poll = Poll::Ready(None);
            }
            state.line.take_if(|line| !waiters && line.reserved() == 0);
            if is_large::<M>(state.queue.capacity()) {
                _unused = mem::take(&mut state.queue);
            }
        }
        drop(state);
        wake_all(woken);
        if busy {
            cx.waker().wake_by_ref();
        } else if is_large::<M>(self.taken.capacity()) {
            self.taken = VecDeque::new();
        }
        poll
    }

    /// Awaits the future of the actor's `handle`.
    pub(super) fn handling<F>(&mut self, handler: F) -> Handling<'_, M, F> {
        Handling {
            inbox: self,
            handler,
        }
    }

    /// Ends the turn in the middle of a message. The handler may be waiting for any sender in
    /// the line, so all that fit are admitted.
    fn pause(&mut self) {
        self.left = self.batch - 1;
        let mut state = self.mailbox.state.lock();
        state.limit = self.size - self.taken.len();
        let woken = state.admit(|_| usize::MAX);
        drop(state);
        wake_all(woken);
    }
}

pin_project! {
    /// Polls a handler as the actor. Unlike a `poll_fn`, it can be made to inline.
    pub(super) struct Handling<'a, M, F> {
        inbox: &'a mut Inbox<M>,
        #[pin]
        handler: F,
    }
}

impl<M, F: Future<Output = ()>> Future for Handling<'_, M, F> {
    type Output = ();

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        let acting = this.inbox.mailbox.act();
        let poll = this.handler.poll(cx);
        drop(acting);
        if poll.is_pending() {
            this.inbox.pause();
        }
        poll
    }
}

/// Whether a buffer is too large for an idle actor to keep.
fn is_large<M>(capacity: usize) -> bool {
    size_of::<M>().saturating_mul(capacity) > IDLE_BUFFER_BYTES
}

impl<M> Drop for Inbox<M> {
    fn drop(&mut self) {
        let mut state = self.mailbox.state.lock();
        state.closed = true;
        let queue = mem::take(&mut state.queue);
        let line = state.line.take();
        let waker = state.idle.take();
        drop(state);
        drop(waker);

        // This may run while the actor's panic unwinds, where a second one would abort.
        let discard = |message| contain(|| drop(message));
        self.taken.drain(..).chain(queue).for_each(discard);
        for waiter in line.into_iter().flat_map(|line| line.into_waiters()) {
            match waiter {
                Waiter::Sender(waker) => wake_all([waker]),
                Waiter::Own(message) => discard(message),
            }
        }
    }
}
