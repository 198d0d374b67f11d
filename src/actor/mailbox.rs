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
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::{mem, ptr};

use tendu_executor::coop::poll_budgeted;
use tendu_executor::sync::atomic::{AtomicUsize, Ordering};
use tendu_executor::sync::{Mutex, MutexGuard};
use tendu_executor::wake_all;

use super::error::{SendError, TrySendError};
use super::line::{Line, Ticket, Waiter};

/// The most places that [`claim_ahead`] writes at once: what a sender's budget lets it fill.
const CLAIM_MESSAGES: usize = 128;

/// In bytes. A larger message spans enough cache lines for its own fetches to overlap.
const CLAIM_SIZE_LIMIT: usize = 128;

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
    pub(super) queue: Vec<M>,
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
    #[inline]
    fn accepts(&self) -> bool {
        let own_in_line = self
            .line
            .as_ref()
            .is_some_and(|line| line.has_own_messages());
        !self.closed && !own_in_line && self.room() > 0
    }
}

impl<M> Mailbox<M> {
    /// An empty mailbox with one address.
    pub(super) fn new(size: usize) -> Self {
        Mailbox {
            state: Mutex::new(State {
                queue: Vec::new(),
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
        let state = self.state.lock();
        if state.accepts() {
            push(state, message);
            Ok(())
        } else if state.closed {
            Err(TrySendError::Closed(message))
        } else {
            Err(TrySendError::Full(message))
        }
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
            wake_actor(self.state.lock());
        }
    }

    pub(super) fn has_addresses(&self) -> bool {
        self.addresses.load(Ordering::Acquire) > 0
    }

    /// Makes this thread count as the mailbox's actor until the result is dropped.
    #[inline]
    pub(super) fn act(&self) -> Acting {
        Acting(HANDLING.replace(ptr::from_ref(self).cast()))
    }

    pub(super) fn caller_is_actor(&self) -> bool {
        ptr::addr_eq(HANDLING.get(), self)
    }
}

/// Holds the value of [`HANDLING`] to restore.
pub(super) struct Acting(*const ());

impl Drop for Acting {
    #[inline]
    fn drop(&mut self) {
        HANDLING.set(self.0);
    }
}

/// Queues a message for which there is room.
#[inline(always)]
fn push<M>(mut state: MutexGuard<'_, State<M>>, message: M) {
    let len = state.queue.len();
    if len > 1 && (len.is_power_of_two() || len.is_multiple_of(CLAIM_MESSAGES)) {
        claim_ahead(&mut state.queue);
    }
    state.queue.push(message);
    if state.idle.is_some() {
        wake_actor(state);
    }
}

/// Writes to the places that the next messages will take.
///
/// The actor may have last read them on another core. Unlocking waits for a send's write, so sends
/// alone would fetch those cache lines one after another; here the fetches overlap.
#[inline(never)]
fn claim_ahead<M>(queue: &mut Vec<M>) {
    if size_of::<M>() <= CLAIM_SIZE_LIMIT {
        let count = queue.len().min(CLAIM_MESSAGES);
        queue.reserve(count);
        queue.spare_capacity_mut()[..count].fill_with(MaybeUninit::zeroed);
    }
}

/// Frees the lock, and wakes the actor if it is idle. Its waker is its task's, and never panics.
fn wake_actor<M>(mut state: MutexGuard<'_, State<M>>) {
    let actor = state.idle.take();
    drop(state);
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
    /// Ready once the message has gone or the mailbox is closed, which leaves it in place.
    ///
    /// The message is moved only once, and after the lock is taken. Passing it in and out by
    /// value costs as much as the rest of a send, as the reads stall on the writes before them.
    #[inline(always)]
    fn poll_queued(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.ticket.is_none() {
            let state = self.mailbox.state.lock();
            if state.accepts() {
                push(state, self.take_message());
                return Poll::Ready(());
            }
        }
        self.poll_in_line(cx)
    }

    #[inline(always)]
    fn take_message(&mut self) -> M {
        self.message.take().expect("polled after completion")
    }

    #[cold]
    fn poll_in_line(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // Declared before the guard, so that it is dropped after it.
        let mut waker = cx.waker().clone();
        let mut state = self.mailbox.state.lock();
        if state.closed {
            self.ticket = None;
            return Poll::Ready(());
        }
        if self.ticket.is_some() || !state.accepts() {
            let line = state.line.get_or_insert_default();
            let Some(ticket) = self.ticket else {
                if self.mailbox.caller_is_actor() {
                    line.join(Waiter::Own(self.take_message()));
                    return Poll::Ready(());
                }
                self.ticket = Some(line.join(Waiter::Sender(waker)));
                return Poll::Pending;
            };
            if let Some(stored) = line.waker(ticket) {
                mem::swap(stored, &mut waker);
                return Poll::Pending;
            }
            line.leave(ticket);
            self.ticket = None;
        }
        push(state, self.take_message());
        Poll::Ready(())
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

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(poll_budgeted(cx, |cx| self.poll_queued(cx)));
        Poll::Ready(match self.message {
            None => Ok(()),
            Some(_) => Err(SendError(self.take_message())),
        })
    }
}

impl<M> Drop for Sending<'_, M> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.give_up(ticket);
        }
    }
}
