//! The line of senders that wait at a full mailbox. It lives under the mailbox's lock.
//!
//! Senders are admitted strictly in order of their tickets. An admitted sender has a place
//! reserved, which nobody else can take, so none starves. It brings its message itself when it
//! is next polled, so a cancelled `send` has sent nothing.
//!
//! # Pace
//!
//! Reserving all the room at once would give each of many busy senders one place per wake-up,
//! and a wake-up costs as much as several messages. So a running actor admits only a few senders
//! per turn, and leaves the other places to whoever comes, usually those same senders with their
//! next messages. [`Line::pace`] adapts the number to how many it takes to use the room.

use std::collections::BTreeMap;
use std::mem;
use std::task::Waker;

/// A place in the line. Tickets are issued in increasing order.
pub(super) type Ticket = u64;

pub(super) enum Waiter<M> {
    Sender(Waker),
    /// A message from the actor to itself, which waits here so that the actor does not.
    Own(M),
}

pub(super) struct Line<M> {
    waiters: BTreeMap<Ticket, Waiter<M>>,
    next_ticket: Ticket,
    /// Places held for senders that are admitted and have not yet come.
    reserved: usize,
    /// How many of the waiters are [`Waiter::Own`].
    own: usize,
    /// Waiters that have joined since the actor's last turn.
    arrivals: usize,
    /// How many the actor offered to admit at its last turn.
    pace: usize,
}

impl<M> Default for Line<M> {
    fn default() -> Self {
        Line {
            waiters: BTreeMap::new(),
            next_ticket: 0,
            reserved: 0,
            own: 0,
            arrivals: 0,
            pace: 1,
        }
    }
}

impl<M> Line<M> {
    pub(super) fn reserved(&self) -> usize {
        self.reserved
    }

    pub(super) fn has_waiters(&self) -> bool {
        !self.waiters.is_empty()
    }

    pub(super) fn has_own_messages(&self) -> bool {
        self.own > 0
    }

    pub(super) fn join(&mut self, waiter: Waiter<M>) -> Ticket {
        let ticket = self.next_ticket;
        self.next_ticket += 1;
        self.arrivals += 1;
        self.own += usize::from(matches!(waiter, Waiter::Own(_)));
        self.waiters.insert(ticket, waiter);
        ticket
    }

    /// The waker of a sender that is still waiting; `None` once it is admitted.
    pub(super) fn waker(&mut self, ticket: Ticket) -> Option<&mut Waker> {
        match self.waiters.get_mut(&ticket)? {
            Waiter::Sender(waker) => Some(waker),
            Waiter::Own(_) => None,
        }
    }

    /// Takes a sender out of the line, or frees its reserved place if it was admitted.
    pub(super) fn leave(&mut self, ticket: Ticket) -> Option<Waiter<M>> {
        let waiter = self.waiters.remove(&ticket);
        self.reserved -= usize::from(waiter.is_none());
        waiter
    }

    /// Admits the first `count` waiters, for which the caller has room.
    pub(super) fn admit(&mut self, count: usize, queue: &mut Vec<M>, woken: &mut Vec<Waker>) {
        for _ in 0..count {
            match self.waiters.pop_first() {
                Some((_, Waiter::Sender(waker))) => {
                    self.reserved += 1;
                    woken.push(waker);
                }
                Some((_, Waiter::Own(message))) => {
                    self.own -= 1;
                    queue.push(message);
                }
                None => break,
            }
        }
    }

    /// How many to admit at the end of a turn; at least one.
    ///
    /// If nobody has found the mailbox full since the last turn, room went unused, so it doubles.
    /// Otherwise it is half of those who did. Senders in loops come straight back, which brings
    /// it down to one; a crowd of newcomers raises it, so that they cannot keep passing the line.
    pub(super) fn pace(&mut self) -> usize {
        self.pace = match mem::take(&mut self.arrivals) {
            0 => self.pace.saturating_mul(2),
            arrivals => arrivals.div_ceil(2),
        };
        self.pace
    }

    pub(super) fn into_waiters(self) -> impl Iterator<Item = Waiter<M>> {
        self.waiters.into_values()
    }
}
