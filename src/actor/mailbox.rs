//! The bounded queue between an actor and its senders, and the senders' side of it. The actor's
//! side is in [`inbox`](super::inbox).
//!
//! # Invariants
//!
//! All of these hold whenever the one lock is free.
//!
//! 1. Messages that are queued, messages that the actor has taken but not started, and reserved
//!    places together never exceed the size.
//! 2. If the actor's waker is stored, the queue is empty and an address exists. Whoever changes
//!    either takes the waker and calls it. A missed wake here would hang the actor.
//! 3. If there is room and a sender waits in the [`Line`], the actor is running or scheduled, and
//!    admits it before it waits for anything. A sender that gives up a reserved place admits the
//!    next itself. A missed wake here would hang the sender.
//! 4. A closed mailbox holds no message and no waiter. A sender checks `closed` in the same
//!    critical section in which it queues or joins the line, and closing empties both in the one
//!    in which it sets `closed`. So a message is refused, handled or dropped, and never stranded
//!    with a `Reply` that somebody waits for.
//!
//! Messages are dropped, and senders' wakers cloned, called and dropped, outside the lock.

use std::cell::Cell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::ptr;
use std::task::{Context, Poll, Waker};

use tendu_executor::sync::Mutex;
use tendu_executor::sync::atomic::{AtomicUsize, Ordering};
use tendu_executor::wake_all;

use super::error::{SendError, TrySendError};
use super::line::{Line, Ticket, Waiter};

thread_local! {
    /// The mailbox of the actor whose `handle` this thread is polling. It is only compared.
    static HANDLING: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

pub(super) struct Mailbox<M> {
    pub(super) state: Mutex<State<M>>,
    /// Strong addresses. It never rises from zero.
    addresses: AtomicUsize,
}

pub(super) struct State<M> {
    pub(super) queue: VecDeque<M>,
    /// The size, less the messages that the actor had taken and not started when it last said.
    pub(super) limit: usize,
    /// Boxed, as most mailboxes are never full. It stays while any ticket is out.
    pub(super) line: Option<Box<Line<M>>>,
    /// The actor's waker while it waits for a message.
    pub(super) idle: Option<Waker>,
    pub(super) closed: bool,
}

impl<M> State<M> {
    pub(super) fn room(&self) -> usize {
        let reserved = self.line.as_ref().map_or(0, |line| line.reserved());
        self.limit - self.queue.len() - reserved
    }

    /// Admits as many waiters as there is room for, up to what `most` says.
    pub(super) fn admit(&mut self, most: impl FnOnce(&mut Line<M>) -> usize) -> Vec<Waker> {
        let mut woken = Vec::new();
        let room = self.room();
        if let Some(line) = &mut self.line
            && line.has_waiters()
        {
            let count = most(line).min(room);
            line.admit(count, &mut self.queue, &mut woken);
        }
        woken
    }

    /// Whether a message can be queued without a reserved place. Nothing passes the actor's own
    /// messages in the line, which keeps them in order.
    fn accepts(&self) -> bool {
        self.room() > 0
            && !self
                .line
                .as_ref()
                .is_some_and(|line| line.has_own_messages())
    }

    /// Queues a message, and returns the waker to call once the lock is free.
    #[must_use]
    fn push(&mut self, message: M) -> Option<Waker> {
        self.queue.push_back(message);
        self.idle.take()
    }
}

impl<M> Mailbox<M> {
    /// An empty mailbox with one address.
    pub(super) fn new(size: usize) -> Self {
        Mailbox {
            state: Mutex::new(State {
                queue: VecDeque::new(),
                limit: size,
                line: None,
                idle: None,
                closed: false,
            }),
            addresses: AtomicUsize::new(1),
        }
    }

    #[inline]
    pub(super) fn try_send(&self, message: M) -> Result<(), TrySendError<M>> {
        let mut state = self.state.lock();
        if state.closed {
            return Err(TrySendError::Closed(message));
        }
        if !state.accepts() {
            return Err(TrySendError::Full(message));
        }
        let actor = state.push(message);
        drop(state);
        wake(actor);
        Ok(())
    }

    pub(super) fn send(&self, message: M) -> Sending<'_, M> {
        Sending {
            mailbox: self,
            message: Some(message),
            ticket: None,
        }
    }

    /// Counts a copy of an address that the caller holds.
    pub(super) fn add_address(&self) {
        self.addresses.fetch_add(1, Ordering::Relaxed);
    }

    /// Counts a new address, unless the last one has gone.
    pub(super) fn try_add_address(&self) -> bool {
        let add = |count| (count > 0).then_some(count + 1);
        self.addresses
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add)
            .is_ok()
    }

    pub(super) fn remove_address(&self) {
        if self.addresses.fetch_sub(1, Ordering::Release) == 1 {
            // The actor reads the count under the lock: it either sees zero, or has stored its
            // waker by the time this gets the lock.
            let actor = self.state.lock().idle.take();
            wake(actor);
        }
    }

    pub(super) fn has_addresses(&self) -> bool {
        self.addresses.load(Ordering::Acquire) > 0
    }

    /// Runs `f` as this mailbox's actor.
    #[inline]
    pub(super) fn as_actor<R>(&self, f: impl FnOnce() -> R) -> R {
        struct Restore(*const ());
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                HANDLING.set(self.0);
            }
        }
        let _restore = Restore(HANDLING.replace(ptr::from_ref(self).cast()));
        f()
    }

    pub(super) fn caller_is_actor(&self) -> bool {
        ptr::addr_eq(HANDLING.get(), self)
    }
}

/// Wakes the actor. Its waker is its task's own, which does not panic.
#[inline]
fn wake(actor: Option<Waker>) {
    if let Some(actor) = actor {
        actor.wake();
    }
}

/// A message on its way into a mailbox.
pub(super) struct Sending<'a, M> {
    mailbox: &'a Mailbox<M>,
    message: Option<M>,
    /// Held from joining the line until the message is queued or given up.
    ticket: Option<Ticket>,
}

// The message is moved, never pinned.
impl<M> Unpin for Sending<'_, M> {}

impl<M> Sending<'_, M> {
    #[cold]
    fn poll_in_line(&mut self, message: M, cx: &mut Context<'_>) -> Poll<Result<(), SendError<M>>> {
        // Declared before the guard, so that it is dropped after it.
        let mut waker = cx.waker().clone();
        let mut state = self.mailbox.state.lock();
        if state.closed {
            self.ticket = None;
            return Poll::Ready(Err(SendError(message)));
        }
        if self.ticket.is_some() || !state.accepts() {
            let line = state.line.get_or_insert_default();
            match self.ticket {
                None if self.mailbox.caller_is_actor() => {
                    line.join(Waiter::Own(message));
                    return Poll::Ready(Ok(()));
                }
                None => {
                    self.ticket = Some(line.join(Waiter::Sender(waker)));
                    self.message = Some(message);
                    return Poll::Pending;
                }
                Some(ticket) => {
                    if let Some(stored) = line.waker(ticket) {
                        std::mem::swap(stored, &mut waker);
                        self.message = Some(message);
                        return Poll::Pending;
                    }
                    line.leave(ticket);
                    self.ticket = None;
                }
            }
        }
        let actor = state.push(message);
        drop(state);
        wake(actor);
        Poll::Ready(Ok(()))
    }

    #[cold]
    fn give_up(&self, ticket: Ticket) {
        let mut state = self.mailbox.state.lock();
        let Some(line) = &mut state.line else {
            return; // Closed.
        };
        let waiter = line.leave(ticket);
        let mut woken = state.admit(|_| usize::from(waiter.is_none()));
        // The place may have gone to one of the actor's own messages.
        if !state.queue.is_empty() {
            woken.extend(state.idle.take());
        }
        drop(state);
        wake_all(woken);
    }
}

impl<M> Future for Sending<'_, M> {
    type Output = Result<(), SendError<M>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut message = self.message.take().expect("polled after completion");
        if self.ticket.is_none() {
            match self.mailbox.try_send(message) {
                Ok(()) => return Poll::Ready(Ok(())),
                Err(refused) => message = refused.into_inner(),
            }
        }
        self.poll_in_line(message, cx)
    }
}

impl<M> Drop for Sending<'_, M> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.give_up(ticket);
        }
    }
}
