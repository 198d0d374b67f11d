//! One seat's timers and descriptors, and the sleep of its holder.
//!
//! **One waiter.** Only the thread that holds the `events` lock waits on the poller. The seat's
//! holder takes that lock before it announces a sleep, so no other thread can consume a wake or a
//! timer's expiry that was meant for it. A thread that only polls does not queue for the lock:
//! whoever has it sees the events.
//!
//! **Opening against a sleep.** The poller is opened for the first descriptor or the first timed
//! sleep. Until then, or if the OS refuses, the holder sleeps on a condition variable. Under the
//! `poller` lock it checks that there is still neither a poller nor a notification. Whoever opens or
//! unparks takes that lock and then signals, so the holder sees the change or gets the signal. A
//! miss would be a hang.
//!
//! **Closing** sets `closed`, unparks, waits for the `events` lock, and drops the poller. A holder
//! that has consumed that unpark sees `closed`, and does not go back to sleep. Others keep the
//! poller only for one call, so its descriptors close however many timers and sockets are left.
//!
//! Locks are taken in this order: a source's registration; `events`; the registry or the timers;
//! and last a source's waiters, the clock or `poller`.

pub(crate) mod readiness;
mod registry;
pub(crate) mod timers;
mod wheel;

use std::io;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;
use tendu_executor::Parker;
use tendu_executor::sync::atomic::{AtomicBool, Ordering};
use tendu_executor::sync::{Condvar, Mutex};

use self::registry::Registry;
use self::timers::Timers;
use crate::clock::Clock;
use crate::shut_down;
use crate::sys::{Events, Poller};
use crate::tick::Tick;

pub(crate) struct Shard {
    /// Its seat's number.
    pub(crate) index: usize,
    pub(crate) timers: Timers,
    pub(crate) sources: Registry,
    pub(crate) clock: Arc<Clock>,
    /// The only field that other workers write in the ordinary course.
    pub(crate) parker: CachePadded<Parker>,
    /// Without this the shard serves only timers.
    may_poll: bool,
    /// `None` until it is needed, and once the shard has closed.
    poller: Mutex<Option<Arc<Poller>>>,
    /// Where the holder sleeps while there is no poller.
    condvar: Condvar,
    events: Mutex<Events>,
    closed: AtomicBool,
}

/// No user code runs while a shard is being changed, so a caught panic leaves it whole.
impl RefUnwindSafe for Shard {}

impl Shard {
    pub(crate) fn new(index: usize, may_poll: bool, clock: Arc<Clock>) -> Shard {
        Shard {
            index,
            timers: Timers::new(),
            sources: Registry::default(),
            clock,
            parker: CachePadded::default(),
            may_poll,
            poller: Mutex::default(),
            condvar: Condvar::default(),
            events: Mutex::default(),
            closed: AtomicBool::new(false),
        }
    }

    pub(crate) fn poller(&self) -> Option<Arc<Poller>> {
        self.poller.lock().clone()
    }

    /// The poller, which is opened if need be. After a refusal, the next call asks the OS again.
    pub(crate) fn open_poller(&self) -> io::Result<Arc<Poller>> {
        let mut poller = self.poller.lock();
        if poller.is_none() && self.may_poll && !self.is_closed() {
            *poller = Some(Arc::new(Poller::new()?));
            self.condvar.notify_one();
        }
        (poller.clone()).ok_or_else(|| shut_down::error("do I/O", false))
    }

    /// Relaxed: the poller, the timers and the registry close later, each under its lock. So whoever
    /// takes one of those locks after that sees this too.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    /// Whether some thread drives this shard for as long as it is open. Nobody drives that of a
    /// current-thread runtime between calls of `block_on`, and only those have a pausable clock.
    #[inline]
    pub(crate) fn is_always_driven(&self) -> bool {
        !self.clock.is_pausable()
    }

    /// Collects what is due or ready, without waiting.
    pub(crate) fn poll(&self, wakers: &mut Vec<Waker>) {
        self.fire_due(wakers);
        if !self.sources.is_empty()
            && let Some(mut events) = self.events.try_lock()
        {
            self.poll_sources(&mut events, wakers);
        }
    }

    /// Sleeps until something is due or ready, or until [`unpark`](Self::unpark), and collects it.
    pub(crate) fn park(&self, wakers: &mut Vec<Waker>) {
        let events = &mut *self.events.lock();
        if self.is_closed() || self.clock.is_paused() && self.auto_advance(events, wakers) {
            return;
        }
        // The OS lets a timeout run some 50 µs over, and a poller's own timer not at all.
        let is_timed = self.timers.next() != Tick::NEVER && !self.clock.is_paused();
        let poller = match is_timed && self.may_poll {
            true => self.open_poller().ok(),
            false => self.poller(),
        };
        let timeout = match self.parker.begin() {
            true => (self.timers).begin_sleep(|next| self.plan_sleep(poller.as_deref(), next)),
            false => Some(Duration::ZERO),
        };
        let sleeps = timeout != Some(Duration::ZERO);
        match &poller {
            Some(poller) if sleeps || !self.sources.is_empty() => poller.wait(events, timeout),
            None if sleeps => self.wait_without_poller(timeout),
            _ => {}
        }
        self.timers.end_sleep();
        self.parker.end();

        self.fire_due(wakers);
        if let Some(poller) = &poller {
            self.sources.dispatch(poller, events, wakers);
        }
    }

    fn wait_without_poller(&self, timeout: Option<Duration>) {
        let state = self.poller.lock();
        if state.is_none() && !self.parker.is_notified() {
            drop((self.condvar).wait_timeout(state, timeout.unwrap_or(Duration::MAX)));
        }
    }

    /// The timeout of a sleep that must end by `next`. It is `None` if nothing is due, or if the
    /// poller's timer has been set for it.
    fn plan_sleep(&self, poller: Option<&Poller>, next: Tick) -> Option<Duration> {
        match self.clock.to_real(next) {
            _ if next == Tick::NEVER => None,
            Some(at) if poller.is_some_and(|poller| poller.wake_by(at)) => None,
            Some(at) => Some(at.since(Tick::real_now())),
            None if self.clock.is_held() => None,
            // The clock is paused, and the timer was armed after `auto_advance` looked.
            None => Some(Duration::ZERO),
        }
    }

    /// On a paused clock, finds something to run without sleeping: a ready descriptor, or else the
    /// next timer. Returns true if the caller has work to look for.
    #[cold]
    fn auto_advance(&self, events: &mut Events, wakers: &mut Vec<Waker>) -> bool {
        let before = wakers.len();
        // A job wakes its joiner before it stops holding the clock. So the hold is read first: if
        // it is gone, the unpark of that wake, and whatever the job wrote to a socket, are seen.
        let held = self.clock.is_held();
        self.fire_due(wakers);
        self.poll_sources(events, wakers);
        if self.parker.end() {
            return true;
        }
        // The wheel may name the deadline of a timer that was cancelled, so this can take rounds.
        let jump = || self.clock.advance(|_| self.timers.next()).is_ok();
        while !held && wakers.len() == before && jump() {
            self.fire_due(wakers);
        }
        wakers.len() > before
    }

    fn fire_due(&self, wakers: &mut Vec<Waker>) {
        let next = self.timers.next();
        if next != Tick::NEVER
            && let now = self.clock.now()
            && next <= now
        {
            self.timers.fire(now, wakers);
        }
    }

    fn poll_sources(&self, events: &mut Events, wakers: &mut Vec<Waker>) {
        if !self.sources.is_empty()
            && let Some(poller) = self.poller()
        {
            poller.wait(events, Some(Duration::ZERO));
            self.sources.dispatch(&poller, events, wakers);
        }
    }

    pub(crate) fn unpark(&self) {
        if self.parker.notify() {
            match self.poller() {
                Some(poller) => poller.wake(),
                None => self.condvar.notify_one(),
            }
        }
    }

    /// Makes the sleeping holder wake by `deadline`, if possible without waking it now. Called
    /// under the timers' lock.
    #[cold]
    pub(crate) fn wake_by(&self, deadline: Tick) {
        let plan = self.clock.to_real(deadline).zip(self.poller());
        if !plan.is_some_and(|(at, poller)| poller.wake_by(at)) {
            self.unpark();
        }
    }

    /// Ends every wait on this shard, refuses new ones, and closes the poller.
    pub(crate) fn close(&self, wakers: &mut Vec<Waker>) {
        self.closed.store(true, Ordering::Relaxed);
        self.unpark();
        let _events = self.events.lock();
        *self.poller.lock() = None;
        self.timers.close(wakers);
        self.sources.close(wakers);
    }
}

#[cfg(all(test, not(tendu_loom)))]
pub(crate) mod tests;
