//! What the ends of the channel share. Everything changes under one lock.
//!
//! Each message added wakes one receiver, and each one removed wakes one sender. A wake reserves
//! nothing: whoever comes first takes the message or the room, and a task that was woken in vain
//! queues again. One that was woken and then dropped passes the wake on. A miss here would leave a
//! task waiting beside a message or a free place.
//!
//! A stream cannot tell when its caller has stopped waiting, so it might never pass a wake on.
//! Streams therefore have a queue of their own, and a message wakes them all.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};

use tendu_executor::{contain, wake_all};

use crate::chunk_queue::{self, ChunkQueue};
use crate::handle_count::HandleCount;
use crate::lock::{Lock, lock_with_waker};
use crate::wait_queue::{Ticket, WaitQueue};

/// What a task waits for.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Message,
    StreamItem,
    Room,
    Close,
}

pub(super) struct Shared<T> {
    pub(super) state: Lock<State<T>>,
    pub(super) capacity: Option<usize>,
    pub(super) senders: HandleCount,
    pub(super) receivers: HandleCount,
}

pub(super) struct State<T> {
    /// The oldest messages, and then the others.
    head: VecDeque<T>,
    rest: ChunkQueue<T>,
    pub(super) closed: bool,
    /// Indexed by [`Need`].
    waiters: [WaitQueue; 4],
    /// Whom to wake once the lock is free.
    woken: Option<Waker>,
}

impl<T> State<T> {
    pub(super) fn len(&self) -> usize {
        self.head.len() + self.rest.len()
    }

    #[inline]
    pub(super) fn push(&mut self, message: T) {
        self.rest.push(|| message);
        self.wake_one(Need::Message);
    }

    /// Removes the oldest message, and wakes nobody.
    #[inline]
    pub(super) fn evict(&mut self) -> Option<T> {
        if self.head.is_empty() && !self.rest.is_empty() {
            self.rest.take_chunk(&mut self.head);
        }
        chunk_queue::pop(&mut self.head)
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<T> {
        self.evict().inspect(|_| self.wake_one(Need::Room))
    }

    /// Ends a critical section, and gives the wakers to call after it.
    #[inline]
    fn take_woken(&mut self) -> (Option<Waker>, Vec<Waker>) {
        let mut streams = Vec::new();
        if !self.waiters[Need::StreamItem as usize].is_empty() && self.len() > 0 {
            streams.extend(self.waiters[Need::StreamItem as usize].take_wakers());
        }
        (self.woken.take(), streams)
    }

    /// A critical section calls this at most once.
    #[inline]
    fn wake_one(&mut self, need: Need) {
        if let Some((_, waiter)) = self.waiters[need as usize].pop_front() {
            self.woken = waiter.waker;
        }
    }
}

impl<T> Drop for State<T> {
    fn drop(&mut self) {
        let messages = self
            .head
            .drain(..)
            .chain(mem::take(&mut self.rest).into_messages());
        messages.for_each(|message| contain(|| drop(message)));
    }
}

impl<T> Shared<T> {
    pub(super) fn new(capacity: Option<usize>) -> Self {
        Self {
            state: Lock::new(State {
                head: VecDeque::new(),
                rest: ChunkQueue::default(),
                closed: false,
                waiters: [const { WaitQueue::new() }; 4],
                woken: None,
            }),
            capacity,
            senders: HandleCount::one(),
            receivers: HandleCount::one(),
        }
    }

    #[inline]
    pub(super) fn is_full(&self, state: &State<T>) -> bool {
        Some(state.len()) == self.capacity
    }

    /// Runs `change` under the lock, and then wakes whom it picked.
    #[inline]
    pub(super) fn update<R>(&self, change: impl FnOnce(&mut State<T>) -> R) -> R {
        let mut state = self.state.lock();
        let (outcome, (woken, streams)) = (change(&mut state), state.take_woken());
        drop(state);
        wake_all(woken.into_iter().chain(streams));
        outcome
    }

    /// Closes the channel, and says whether it was open.
    pub(super) fn close(&self) -> bool {
        let mut state = self.state.lock();
        let was_closed = mem::replace(&mut state.closed, true);
        let wakers = state.waiters.each_mut().map(WaitQueue::take_wakers);
        drop(state);
        wake_all(wakers.into_iter().flatten());
        !was_closed
    }

    /// Runs `attempt` under the lock. If that gives nothing, the caller waits for `need`, and holds
    /// `ticket` until it is ready or [cancels](Self::cancel).
    #[inline]
    pub(super) fn poll<R>(
        &self,
        need: Need,
        ticket: &mut Option<Ticket>,
        waker: &Waker,
        mut attempt: impl FnMut(&mut State<T>) -> Option<R>,
    ) -> Poll<R> {
        let (mut woken, mut streams, mut _left) = (None, Vec::new(), None);
        let outcome = lock_with_waker(&self.state, waker, false, |state, waker| {
            let outcome = attempt(state);
            let waiters = &mut state.waiters[need as usize];
            if let Some(outcome) = outcome {
                _left = ticket.take().and_then(|ticket| waiters.remove(ticket));
                (woken, streams) = state.take_woken();
                return Some(Poll::Ready(outcome));
            }
            match ticket.and_then(|ticket| waiters.get_mut(ticket)) {
                Some(waiter) => waker.store_in(&mut waiter.waker)?,
                None => *ticket = Some(waiters.push(waker.take()?, ())),
            }
            Some(Poll::Pending)
        });
        wake_all(woken.into_iter().chain(streams));
        outcome
    }

    /// Leaves the queue, or passes on the wake that took the caller out of it.
    #[inline]
    pub(super) fn cancel(&self, need: Need, ticket: Option<Ticket>) {
        if let Some(ticket) = ticket {
            let _dropped_after_the_lock = self.update(|state| {
                let waiter = state.waiters[need as usize].remove(ticket);
                if waiter.is_none() {
                    state.wake_one(need);
                }
                waiter
            });
        }
    }
}

/// Parks the thread until `poll` is ready. Unlike the other types' `blocking_` methods, this
/// channel's are allowed in async code.
pub(super) fn block<R>(mut poll: impl FnMut(&Waker) -> Poll<R>) -> R {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match poll(&waker) {
            Poll::Ready(outcome) => return outcome,
            Poll::Pending => thread::park(),
        }
    }
}
