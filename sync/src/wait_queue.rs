//! Waiters in order of arrival. The queue lives under its owner's lock.
//!
//! A waiter holds only a *ticket*, a number that rises with each arrival. An owner that serves the
//! queue from the front can publish the last ticket served, and a woken waiter then learns that it was served
//! from one load, without the lock. Nothing points into a future, so a wake touches no memory of the
//! woken task but its waker, and all of this is safe code.
//!
//! A waiter that leaves from the middle leaves a gap. The first and last entries are never gaps, and
//! gaps are at most half of the entries, so memory follows the number of waiters.

use std::collections::VecDeque;
use std::mem;
use std::num::NonZeroU64;
use std::task::Waker;

/// The entries that a queue has room for after a burst, so that a few waiters never allocate.
const KEPT_ENTRIES: usize = 16;

pub(crate) type Ticket = NonZeroU64;

pub(crate) struct Waiter<V> {
    pub(crate) waker: Option<Waker>,
    /// What the waiter is waiting for.
    pub(crate) wants: V,
}

/// Boxed, since most locks and channels never have a waiter.
pub(crate) struct WaitQueue<V = ()>(Option<Box<Entries<V>>>);

struct Entries<V> {
    /// Sorted by ticket.
    list: VecDeque<(Ticket, Option<Waiter<V>>)>,
    gaps: usize,
    next_ticket: Ticket,
}

impl<V> WaitQueue<V> {
    pub(crate) const fn new() -> Self {
        Self(None)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|it| it.list.is_empty())
    }

    #[inline]
    pub(crate) fn push(&mut self, waker: Waker, wants: V) -> Ticket {
        let entries = self.0.get_or_insert_with(Entries::new);
        let (ticket, waker) = (entries.next_ticket, Some(waker));
        entries.next_ticket = ticket.saturating_add(1);
        entries
            .list
            .push_back((ticket, Some(Waiter { waker, wants })));
        ticket
    }

    /// The waiter with this ticket, if it is still in the queue.
    #[inline]
    pub(crate) fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Waiter<V>> {
        self.0.as_mut()?.find(ticket)?.as_mut()
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Waiter<V>> {
        let entries = self.0.as_mut()?;
        let waiter = entries.find(ticket)?.take()?;
        entries.gaps += 1;
        entries.tidy();
        Some(waiter)
    }

    #[inline]
    pub(crate) fn front_mut(&mut self) -> Option<&mut Waiter<V>> {
        self.0.as_mut()?.list.front_mut()?.1.as_mut()
    }

    #[inline]
    pub(crate) fn pop_front(&mut self) -> Option<(Ticket, Waiter<V>)> {
        let entries = self.0.as_mut()?;
        let (ticket, waiter) = entries.list.pop_front()?;
        entries.tidy();
        Some((ticket, waiter?))
    }

    pub(crate) fn pop_back(&mut self) -> Option<(Ticket, Waiter<V>)> {
        let ticket = self.last_ticket()?;
        Some((ticket, self.remove(ticket)?))
    }

    #[inline]
    pub(crate) fn last_ticket(&self) -> Option<Ticket> {
        Some(self.0.as_ref()?.list.back()?.0)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Waiter<V>> {
        let list = self.0.iter_mut().flat_map(|entries| &mut entries.list);
        list.filter_map(|(_, waiter)| waiter.as_mut())
    }

    /// Empties the queue in constant time, and gives the wakers in order.
    #[inline]
    pub(crate) fn take_wakers(&mut self) -> impl Iterator<Item = Waker> + use<V> {
        let (mut only, mut all) = (None, VecDeque::new());
        match &mut self.0 {
            // The buffer stays for a lone waiter, who is likely to be back.
            Some(entries) if entries.list.len() <= 1 => only = entries.list.pop_front(),
            Some(entries) => (all, entries.gaps) = (mem::take(&mut entries.list), 0),
            None => {}
        }
        let entries = only.into_iter().chain(all);
        entries.filter_map(|(_, waiter)| waiter?.waker)
    }
}

impl<V> Entries<V> {
    #[cold]
    fn new() -> Box<Self> {
        Box::new(Self {
            list: VecDeque::new(),
            gaps: 0,
            next_ticket: Ticket::MIN,
        })
    }

    #[inline]
    fn find(&mut self, ticket: Ticket) -> Option<&mut Option<Waiter<V>>> {
        let index = self.list.binary_search_by_key(&ticket, |entry| entry.0);
        Some(&mut self.list[index.ok()?].1)
    }

    /// Restores the rules about gaps, and frees the memory of a burst that is over.
    #[inline]
    fn tidy(&mut self) {
        if self.gaps > 0 {
            self.close_gaps();
        }
        let (len, capacity) = (self.list.len(), self.list.capacity());
        if capacity > KEPT_ENTRIES && len <= capacity / 16 {
            self.list.shrink_to(KEPT_ENTRIES.max(2 * len));
        }
    }

    #[inline(never)]
    fn close_gaps(&mut self) {
        while self.list.pop_front_if(|entry| entry.1.is_none()).is_some()
            || self.list.pop_back_if(|entry| entry.1.is_none()).is_some()
        {
            self.gaps -= 1;
        }
        if self.gaps > self.list.len() / 2 {
            self.list.retain(|entry| entry.1.is_some());
            self.gaps = 0;
        }
    }
}
