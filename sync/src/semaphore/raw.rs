//! Counting permits, and queueing for them. Permits are plain numbers here; guards come on top.
//!
//! One word holds the free permits and two flags. While nobody waits, acquiring and releasing are a
//! compare-and-swap on it. The lock is for the queue.
//!
//! 1. `QUEUED` is set exactly while the semaphore is open and the queue has a waiter. It changes
//!    only under the lock.
//! 2. While it is set no permit is free: each one that is released goes to the first waiter, who
//!    collects them until it has enough. So nobody can pass the queue.
//!
//! A waiter takes the last free permits and sets `QUEUED` in one step, under the lock. A release
//! that comes before that step is seen by it. One that comes after it sees the flag, takes the lock,
//! and so finds the waiter. A miss here would hang the waiter.

use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use smallvec::SmallVec;
use tendu_executor::coop::{has_budget_remaining, poll_proceed};
use tendu_executor::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use tendu_executor::{contain, wake_all};

use super::{AcquireError, TryAcquireError};
use crate::lock::{Guard, Lock, lock_with_waker};
use crate::wait_queue::{Ticket, WaitQueue};

const CLOSED: usize = 1;
const QUEUED: usize = 2;
/// One free permit, in the state.
const PERMIT: usize = 4;

pub(crate) const MAX_PERMITS: usize = usize::MAX >> 3;

/// Each waiter wants the number of permits that it still lacks.
type Waiters = WaitQueue<usize>;

pub(crate) struct RawSemaphore {
    state: AtomicUsize,
    /// Waiters with tickets up to this one have been given all their permits.
    served: AtomicU64,
    waiters: Lock<Waiters>,
}

#[track_caller]
#[inline]
const fn check_limit(permits: usize) {
    assert!(
        permits <= MAX_PERMITS,
        "a semaphore may not have more than MAX_PERMITS permits"
    );
}

impl RawSemaphore {
    const_fn! {
        #[track_caller]
        pub(crate) fn new(permits: usize) -> Self {
            check_limit(permits);
            Self {
                state: AtomicUsize::new(permits * PERMIT),
                served: AtomicU64::new(0),
                waiters: Lock::new(WaitQueue::new()),
            }
        }
    }

    #[inline]
    pub(crate) fn available(&self) -> usize {
        self.state.load(Ordering::Acquire) / PERMIT
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.state.load(Ordering::Acquire) & CLOSED != 0
    }

    /// Whether asking for this many permits would have to wait.
    pub(crate) fn lacks(&self, permits: usize) -> bool {
        !self.is_closed() && self.available() < permits
    }

    /// Whether the semaphore is open and nobody waits.
    #[inline]
    pub(crate) fn is_uncontended(&self) -> bool {
        self.state.load(Ordering::Acquire) & (CLOSED | QUEUED) == 0
    }

    /// Applies `change` to the state unless it refuses, and gives the state before.
    #[inline(always)]
    fn update(&self, change: impl FnMut(usize) -> Option<usize>) -> Result<usize, usize> {
        self.state
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, change)
    }

    #[inline]
    pub(crate) fn try_acquire(&self, permits: usize) -> Result<(), TryAcquireError> {
        let enough = |state| state & CLOSED == 0 && state / PERMIT >= permits;
        match self.update(|state| enough(state).then(|| state - permits * PERMIT)) {
            Ok(_) => Ok(()),
            Err(state) if state & CLOSED != 0 => Err(TryAcquireError::Closed),
            Err(_) => Err(TryAcquireError::NoPermits),
        }
    }

    /// Takes the free permits, up to `most`, and says how many those were.
    #[inline]
    pub(crate) fn take_up_to(&self, most: usize) -> usize {
        let taken = |state: usize| most.min(state / PERMIT);
        self.update(|state| (state >= PERMIT).then(|| state - taken(state) * PERMIT))
            .map_or(0, taken)
    }

    #[track_caller]
    #[inline]
    pub(crate) fn acquire(&self, permits: usize) -> Acquire<'_> {
        check_limit(permits);
        Acquire {
            semaphore: self,
            permits,
            ticket: None,
        }
    }

    /// # Panics
    ///
    /// If that would make more than [`MAX_PERMITS`] free.
    #[track_caller]
    #[inline]
    pub(crate) fn release(&self, permits: usize) {
        if !self.release_unless_queued(permits) {
            self.hand_out(self.waiters.lock(), permits);
        }
    }

    #[track_caller]
    #[inline(always)]
    fn release_unless_queued(&self, permits: usize) -> bool {
        check_limit(permits);
        let fits = |state| state & QUEUED == 0 && state / PERMIT + permits <= MAX_PERMITS;
        let outcome = self.update(|state| fits(state).then(|| state + permits * PERMIT));
        if let Err(state) = outcome {
            check_limit(state / PERMIT + permits);
        }
        outcome.is_ok()
    }

    /// Gives permits to the waiters in order, and frees the rest.
    #[inline(never)]
    fn hand_out(&self, mut waiters: Guard<'_, Waiters>, mut permits: usize) {
        // The queue may have emptied or closed before the caller had the lock.
        if self.release_unless_queued(permits) {
            return;
        }
        let (mut first, mut others) = (None, SmallVec::<[Waker; 16]>::new());
        while let Some(front) = waiters.front_mut() {
            let given = permits.min(front.wants);
            permits -= given;
            front.wants -= given;
            if front.wants > 0 {
                break;
            }
            let (ticket, waiter) = waiters.pop_front().expect("the queue has a front");
            // Publishes the writes of those who released, and is the waiter's acquisition.
            self.served.store(ticket.get(), Ordering::Release);
            match first {
                None => first = waiter.waker,
                Some(_) => others.extend(waiter.waker),
            }
        }
        if waiters.is_empty() {
            // Nothing else changes the state while `QUEUED` is set.
            self.state.store(permits * PERMIT, Ordering::Release);
        }
        drop(waiters);
        if let Some(first) = first {
            contain(|| first.wake());
        }
        if !others.is_empty() {
            wake_all(others);
        }
    }

    /// Fails every waiting and later acquisition. Waiters stay in the queue until they notice, with
    /// the permits that they have collected.
    pub(crate) fn close(&self) {
        let mut waiters = self.waiters.lock();
        let _ = self.update(|state| Some(state & !QUEUED | CLOSED));
        let wakers = waiters.iter_mut().filter_map(|waiter| waiter.waker.take());
        let wakers: Vec<_> = wakers.collect();
        drop(waiters);
        wake_all(wakers);
    }
}

/// A wait for permits. Dropping it before it is ready gives back those that it has collected.
pub(crate) struct Acquire<'a> {
    semaphore: &'a RawSemaphore,
    permits: usize,
    /// Held from joining the queue until the wait ends.
    ticket: Option<Ticket>,
}

type Outcome = Poll<Result<(), AcquireError>>;

impl Acquire<'_> {
    #[inline]
    pub(crate) fn permits(&self) -> usize {
        self.permits
    }

    #[inline]
    pub(crate) fn has_queued(&self) -> bool {
        self.ticket.is_some()
    }

    /// Joins the queue, unless the permits are free after all. It takes the waker only if it joins.
    pub(crate) fn enqueue(&mut self, waker: &mut Option<Waker>) -> Outcome {
        let mut waiters = self.semaphore.waiters.lock();
        let (Ok(before) | Err(before)) = self.semaphore.update(|state| match state {
            _ if state & (CLOSED | QUEUED) != 0 => None,
            _ if state / PERMIT >= self.permits => Some(state - self.permits * PERMIT),
            _ => Some(QUEUED),
        });
        if before & CLOSED != 0 {
            return Poll::Ready(Err(AcquireError(())));
        }
        let lacking = self.permits.saturating_sub(before / PERMIT);
        if lacking == 0 {
            return Poll::Ready(Ok(()));
        }
        let waker = waker.take().expect("the caller brings a waker");
        self.ticket = Some(waiters.push(waker, lacking));
        Poll::Pending
    }

    /// Polls a wait that [has queued](Self::has_queued).
    #[inline]
    pub(crate) fn poll_queued(&mut self, waker: &Waker) -> Outcome {
        let (semaphore, ticket) = (self.semaphore, self.ticket.expect("the wait has queued"));
        let served = ticket.get() <= semaphore.served.load(Ordering::Acquire);
        if !served && self.keep_waiting(ticket, waker) {
            return Poll::Pending;
        }
        if semaphore.is_closed() {
            self.cancel();
            return Poll::Ready(Err(AcquireError(())));
        }
        self.ticket = None;
        Poll::Ready(Ok(()))
    }

    /// Renews the waker, unless the waiter has been served or the semaphore closed.
    #[inline(never)]
    fn keep_waiting(&self, ticket: Ticket, waker: &Waker) -> bool {
        let semaphore = self.semaphore;
        lock_with_waker(
            &semaphore.waiters,
            waker,
            false,
            |waiters, waker| match waiters.get_mut(ticket).filter(|_| !semaphore.is_closed()) {
                Some(waiter) => waker.store_in(&mut waiter.waker).map(|()| true),
                None => Some(false),
            },
        )
    }

    /// Leaves the queue, and passes on the permits collected so far.
    #[cold]
    pub(crate) fn cancel(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            let mut waiters = self.semaphore.waiters.lock();
            let waiter = waiters.remove(ticket);
            let lacking = waiter.as_ref().map_or(0, |waiter| waiter.wants);
            self.semaphore.hand_out(waiters, self.permits - lacking);
        }
    }
}

impl Future for Acquire<'_> {
    type Output = Result<(), AcquireError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Outcome {
        let must_queue = |this: &Self| !this.has_queued() && this.semaphore.lacks(this.permits);
        poll_budgeted_in_order(self.get_mut(), cx, must_queue, |this, waker| {
            if this.has_queued() {
                this.poll_queued(waker)
            } else if this.semaphore.try_acquire(this.permits).is_ok() {
                Poll::Ready(Ok(()))
            } else {
                this.enqueue(&mut Some(waker.clone()))
            }
        })
    }
}

/// Polls `wait` within the task's budget. If that is spent, a wait that `must_queue` is polled all
/// the same. It keeps its place that way, and its task yields by waiting.
#[inline(always)]
pub(crate) fn poll_budgeted_in_order<W, T>(
    wait: &mut W,
    cx: &mut Context<'_>,
    must_queue: impl FnOnce(&W) -> bool,
    poll: impl FnOnce(&mut W, &Waker) -> Poll<T>,
) -> Poll<T> {
    let budget = match !has_budget_remaining() && must_queue(wait) {
        true => None,
        false => Some(ready!(poll_proceed(cx))),
    };
    let outcome = poll(wait, cx.waker());
    if let (Some(budget), Poll::Ready(_)) = (budget, &outcome) {
        budget.made_progress();
    }
    outcome
}

impl Drop for Acquire<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.has_queued() {
            self.cancel();
        }
    }
}

/// Permits that a lock's guard holds, and releases when it is dropped.
pub(crate) struct Held<'a> {
    pub(crate) semaphore: &'a RawSemaphore,
    pub(crate) permits: usize,
}

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        self.semaphore.release(self.permits);
    }
}
