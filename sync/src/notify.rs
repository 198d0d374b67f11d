//! Notifications without data. Everything changes under one lock.
//!
//! A waiter that was picked by `notify_one` or `notify_last` is remembered until it has noticed.
//! If it is dropped first, the notification goes to another waiter or becomes the permit.

use std::collections::BTreeMap;
use std::marker::PhantomPinned;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use pin_project_lite::pin_project;
use tendu_executor::coop::poll_budgeted;
use tendu_executor::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use tendu_executor::sync::atomic::{AtomicBool, AtomicU64};
use tendu_executor::wake_all;

use crate::lock::{Guard, Lock, lock_with_waker};
use crate::wait_queue::{Ticket, WaitQueue};

/// Wakes one waiting task, or all of them, and carries no data.
///
/// [`notify_one`](Self::notify_one) with nobody waiting stores a *permit*, which lets the next wait
/// through. At most one permit is stored.
///
/// ```
/// use std::sync::Arc;
/// use tendu::sync::Notify;
///
/// # tendu::block_on(async {
/// let reload = Arc::new(Notify::new());
/// let task = tendu::spawn(reload.clone().notified_owned());
/// // This works whether or not the task has begun to wait.
/// reload.notify_one();
/// task.await.unwrap();
/// # });
/// ```
pub struct Notify {
    state: Lock<State>,
    /// Calls of `notify_waiters` so far. It changes under the lock.
    broadcasts: AtomicU64,
    /// It changes under the lock, and is never set while a waiter is queued.
    permit: AtomicBool,
}

struct State {
    waiters: WaitQueue,
    /// Waiters that were notified singly and have not yet noticed.
    picked: BTreeMap<Ticket, Pick>,
}

#[derive(Clone, Copy)]
enum Pick {
    First,
    Last,
}

impl Notify {
    /// Makes one with no permit.
    pub fn new() -> Self {
        Self::const_new()
    }

    const_fn! {
        /// [`new`](Self::new) for a `static`.
        pub fn const_new() -> Self {
            Self {
                state: Lock::new(State {
                    waiters: WaitQueue::new(),
                    picked: BTreeMap::new(),
                }),
                broadcasts: AtomicU64::new(0),
                permit: AtomicBool::new(false),
            }
        }
    }

    /// Waits for a notification.
    ///
    /// The future gets [`notify_waiters`](Self::notify_waiters) from this call on. It joins the
    /// queue for single notifications when it is first polled or [enabled](Notified::enable).
    ///
    /// # Cancel safety
    ///
    /// A wait that is dropped loses its place in the queue. A single notification that it was given
    /// and has not reported is passed on.
    #[inline]
    pub fn notified(&self) -> Notified<'_> {
        let (wait, pinned) = (Wait::new(self), PhantomPinned);
        Notified { wait, pinned }
    }

    /// [`notified`](Self::notified) for a future that can move to another task.
    #[inline]
    pub fn notified_owned(self: Arc<Self>) -> OwnedNotified {
        let (wait, pinned) = (Wait::new(self), PhantomPinned);
        OwnedNotified { wait, pinned }
    }

    /// Wakes the task that has waited longest, or else stores the permit.
    pub fn notify_one(&self) {
        self.notify(self.state.lock(), Pick::First);
    }

    /// Wakes the task that began to wait last, or else stores the permit.
    pub fn notify_last(&self) {
        self.notify(self.state.lock(), Pick::Last);
    }

    /// Completes every wait that exists now, polled or not. It stores no permit.
    pub fn notify_waiters(&self) {
        let mut state = self.state.lock();
        let broadcasts = self.broadcasts.load(Relaxed);
        self.broadcasts.store(broadcasts + 1, Release);
        if !state.waiters.is_empty() {
            let wakers = state.waiters.take_wakers();
            drop(state);
            wake_all(wakers);
        }
    }

    #[inline]
    fn notify(&self, mut state: Guard<'_, State>, pick: Pick) {
        let picked = match pick {
            Pick::First => state.waiters.pop_front(),
            Pick::Last => state.waiters.pop_back(),
        };
        let Some((ticket, waiter)) = picked else {
            return self.permit.store(true, Relaxed);
        };
        state.picked.insert(ticket, pick);
        drop(state);
        wake_all(waiter.waker);
    }
}

impl Default for Notify {
    fn default() -> Self {
        Self::new()
    }
}

format_as!(Debug for Notify: _ => "Notify {{ .. }}");

struct Wait<N: Deref<Target = Notify>> {
    notify: N,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// With the count of broadcasts when the wait was made.
    New(u64),
    Queued(Ticket),
    Done,
}

impl<N: Deref<Target = Notify>> Wait<N> {
    #[inline]
    fn new(notify: N) -> Self {
        let stage = Stage::New(notify.broadcasts.load(Acquire));
        Self { notify, stage }
    }

    /// Takes a notification or queues for one, and says whether the wait is over. Without a waker,
    /// any earlier one stays.
    #[inline]
    fn advance(&mut self, waker: Option<&Waker>) -> bool {
        let (notify, stage) = (&*self.notify, self.stage);
        let broadcast_since = |seen| notify.broadcasts.load(Acquire) != seen;
        let will_queue = match stage {
            Stage::Done => return true,
            Stage::New(seen) => !broadcast_since(seen) && !notify.permit.load(Relaxed),
            Stage::Queued(_) => false,
        };
        let given = waker.unwrap_or(Waker::noop());
        self.stage = lock_with_waker(&notify.state, given, will_queue, |state, new| {
            match stage {
                Stage::New(seen) if broadcast_since(seen) => {}
                Stage::New(_) if notify.permit.load(Relaxed) => notify.permit.store(false, Relaxed),
                Stage::New(_) => return Some(Stage::Queued(state.waiters.push(new.take()?, ()))),
                Stage::Queued(ticket) => match state.waiters.get_mut(ticket) {
                    Some(_) if waker.is_none() => return Some(stage),
                    Some(waiter) => return new.store_in(&mut waiter.waker).and(Some(stage)),
                    None => drop(state.picked.remove(&ticket)),
                },
                Stage::Done => {}
            }
            Some(Stage::Done)
        });
        self.stage == Stage::Done
    }

    #[inline]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if self.stage == Stage::Done {
            return Poll::Ready(());
        }
        poll_budgeted(cx, |cx| match self.advance(Some(cx.waker())) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
    }
}

impl<N: Deref<Target = Notify>> Drop for Wait<N> {
    #[inline]
    fn drop(&mut self) {
        if let Stage::Queued(ticket) = self.stage {
            let _dropped_after_the_lock;
            let mut state = self.notify.state.lock();
            match state.picked.remove(&ticket) {
                Some(pick) => self.notify.notify(state, pick),
                None => _dropped_after_the_lock = state.waiters.remove(ticket),
            }
        }
    }
}

pin_project! {
    /// The future of [`Notify::notified`]. Once it is ready it stays so.
    #[must_use = "futures do nothing unless polled"]
    pub struct Notified<'a> {
        wait: Wait<&'a Notify>,
        #[pin]
        pinned: PhantomPinned,
    }
}

pin_project! {
    /// The future of [`Notify::notified_owned`]. Once it is ready it stays so.
    #[must_use = "futures do nothing unless polled"]
    pub struct OwnedNotified {
        wait: Wait<Arc<Notify>>,
        #[pin]
        pinned: PhantomPinned,
    }
}

macro_rules! notified_methods {
    ($name:ty) => {
        impl $name {
            /// Joins the queue for single notifications without waiting, and says whether the
            /// future is ready already.
            ///
            /// Where several tasks take items from one collection, call it before each look at the
            /// collection. Two notifications in a row then wake two tasks, where they would
            /// otherwise store one permit.
            pub fn enable(self: Pin<&mut Self>) -> bool {
                self.project().wait.advance(None)
            }
        }

        impl Future for $name {
            type Output = ();

            #[inline]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
                self.project().wait.poll(cx)
            }
        }
    };
}

notified_methods!(Notified<'_>);
notified_methods!(OwnedNotified);
format_as!(Debug for Notified<'a>: _ => "Notified {{ .. }}");
format_as!(Debug for OwnedNotified: _ => "OwnedNotified {{ .. }}");
