//! Waiting for a condition that is kept elsewhere, as with a condition variable.
//!
//! A notifier changes the condition and then takes the lock to wake everyone. A waiter takes the
//! lock to join the queue and then tests the condition again. Whichever has the lock second sees
//! what the other did: the notifier finds the waiter, or the waiter finds the change. A miss here
//! would hang the waiter.

use std::future::poll_fn;
use std::task::{Poll, Waker};

use tendu_executor::coop::poll_budgeted;
use tendu_executor::sync::atomic::AtomicU64;
use tendu_executor::sync::atomic::Ordering::Relaxed;
use tendu_executor::wake_all;

use crate::lock::{Lock, lock_with_waker};
use crate::wait_queue::{Ticket, WaitQueue};

pub(crate) struct Event {
    waiters: Lock<WaitQueue>,
    /// Tickets up to this one have left the queue. A stale value only costs a look under the lock.
    served: AtomicU64,
}

impl Event {
    const_fn! {
        pub(crate) fn new() -> Self {
            Self {
                waiters: Lock::new(WaitQueue::new()),
                served: AtomicU64::new(0),
            }
        }
    }

    /// Makes every waiter test its condition again.
    pub(crate) fn notify_all(&self) {
        let mut waiters = self.waiters.lock();
        if let Some(last) = waiters.last_ticket() {
            self.served.store(last.get(), Relaxed);
            let wakers = waiters.take_wakers();
            drop(waiters);
            wake_all(wakers);
        }
    }

    /// Waits until `condition` gives something, and spends a unit of the budget.
    #[inline]
    pub(crate) fn wait_until<R>(
        &self,
        mut condition: impl FnMut() -> Option<R>,
    ) -> impl Future<Output = R> {
        let mut listener = Listener {
            event: self,
            ticket: None,
        };
        poll_fn(move |cx| {
            poll_budgeted(cx, |cx| {
                let outcome = condition().or_else(|| {
                    listener.listen(cx.waker());
                    condition()
                });
                outcome.map_or(Poll::Pending, Poll::Ready)
            })
        })
    }
}

/// A place in an event's queue.
struct Listener<'a> {
    event: &'a Event,
    ticket: Option<Ticket>,
}

impl Listener<'_> {
    /// The ticket, unless it is known to have been served.
    #[inline]
    fn queued(&self) -> Option<Ticket> {
        self.ticket
            .filter(|ticket| ticket.get() > self.event.served.load(Relaxed))
    }

    fn listen(&mut self, waker: &Waker) {
        let (lock, queued) = (&self.event.waiters, self.queued());
        let ticket = lock_with_waker(lock, waker, queued.is_none(), |waiters, waker| match queued
            .and_then(|ticket| waiters.get_mut(ticket))
        {
            Some(waiter) => waker.store_in(&mut waiter.waker).and(queued),
            None => Some(waiters.push(waker.take()?, ())),
        });
        self.ticket = Some(ticket);
    }
}

impl Drop for Listener<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.queued() {
            let _dropped_after_the_lock = self.event.waiters.lock().remove(ticket);
        }
    }
}
