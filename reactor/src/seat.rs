//! One seat's poller and timers, and what a turn does with them.
//!
//! Only the thread that holds the `turn` lock waits on the poller. The seat's holder takes that
//! lock before it announces a sleep, so no other thread can take a ring or an alarm that was meant
//! for it. A thread that only checks does not queue for the lock: whoever has it sees the events.
//!
//! Closing sets `closed`, unparks, and then takes the poller out of the `turn` lock. A holder that
//! has consumed that unpark sees `closed`, and does not go back to sleep on the lock. Everyone
//! else reaches the poller through a weak reference, so its descriptors close then, however many
//! timers and sockets still point at the seat.

use std::panic::RefUnwindSafe;
use std::sync::{Arc, Weak};
use std::task::Waker;

use crossbeam_utils::CachePadded;
use tendu_executor::sync::Mutex;
use tendu_executor::sync::atomic::{AtomicBool, Ordering};

use crate::io::Registry;
use crate::load::{Load, Meter};
use crate::park::Parker;
use crate::sys::{Events, Poller};
use crate::time::{Clock, Tick, Timers};

pub(crate) struct Seat {
    pub(crate) timers: Timers,
    pub(crate) sources: Registry,
    pub(crate) clock: Arc<Clock>,
    pub(crate) load: Load,
    /// The only field that other workers write in the ordinary course.
    parker: CachePadded<Parker>,
    poller: Weak<Poller>,
    turn: Mutex<Option<Turn>>,
    closed: AtomicBool,
}

/// No user code runs while a seat is being changed, so a caught panic leaves it whole.
impl RefUnwindSafe for Seat {}

struct Turn {
    poller: Arc<Poller>,
    events: Events,
    meter: Meter,
}

impl Seat {
    pub(crate) fn new(poller: Poller, clock: Arc<Clock>) -> Seat {
        let poller = Arc::new(poller);
        Seat {
            timers: Timers::new(),
            sources: Registry::new(),
            clock,
            load: Load::default(),
            parker: CachePadded::new(Parker::new()),
            poller: Arc::downgrade(&poller),
            turn: Mutex::new(Some(Turn {
                poller,
                events: Events::new(),
                meter: Meter::default(),
            })),
            closed: AtomicBool::new(false),
        }
    }

    pub(crate) fn poller(&self) -> Option<Arc<Poller>> {
        self.poller.upgrade()
    }

    /// Relaxed: the timers and the registry each keep the answer that counts under their lock, and
    /// they close later, so whoever was refused by them sees this too.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn shares_runtime_with(&self, other: &Seat) -> bool {
        Arc::ptr_eq(&self.clock, &other.clock)
    }

    /// Whether some thread turns this seat for as long as it is open. Nobody turns that of a
    /// current-thread runtime between calls of `block_on`, and only those have a pausable clock.
    #[inline]
    pub(crate) fn is_always_served(&self) -> bool {
        !self.clock.is_pausable()
    }

    /// Collects what is due or ready, without waiting.
    pub(crate) fn check(&self, wakers: &mut Vec<Waker>) {
        self.fire_due(wakers);
        if !self.sources.is_empty()
            && let Some(mut turn) = self.turn.try_lock()
            && let Some(turn) = &mut *turn
        {
            self.poll_sources(turn, wakers);
        }
    }

    /// Sleeps until something is due or ready, or until [`unpark`](Self::unpark), and collects it.
    /// `earlier` are the seats before this one.
    pub(crate) fn wait(&self, earlier: &[Arc<Seat>], wakers: &mut Vec<Waker>) {
        let mut turn = self.turn.lock();
        let Some(turn) = turn.as_mut().filter(|_| !self.is_closed()) else {
            return;
        };
        if self.clock.is_paused() && self.skip_ahead(turn, wakers) {
            return;
        }

        let sleep = self.parker.begin() && self.timers.watch(|next| self.plan_sleep(turn, next));
        if sleep {
            self.sleep(turn, earlier);
            self.timers.unwatch();
        }
        self.parker.end();

        self.fire_due(wakers);
        if sleep {
            self.sources.dispatch(&turn.poller, &turn.events, wakers);
        } else {
            self.poll_sources(turn, wakers);
        }
    }

    #[inline]
    fn sleep(&self, turn: &mut Turn, earlier: &[Arc<Seat>]) {
        let sleep = || turn.poller.wait(&mut turn.events, true);
        if let Some(reading) = turn.meter.around(Tick::real_now, sleep) {
            let earlier = earlier.iter().map(|it| (&it.load, it.parker.is_parked()));
            self.load.publish(reading, earlier);
        }
    }

    /// Sets the alarm for the earliest deadline. Returns false if there is no reason to sleep.
    #[inline]
    fn plan_sleep(&self, turn: &Turn, next: Tick) -> bool {
        match self.clock.to_real(next) {
            Some(alarm) => turn.poller.set_alarm(alarm),
            // Paused. A timer that was armed since `skip_ahead` looked is one to skip to.
            None => {
                (next == Tick::NEVER || self.clock.is_held()) && turn.poller.set_alarm(Tick::NEVER)
            }
        }
    }

    /// On a paused clock, finds something to run without sleeping: a ready descriptor, or else the
    /// next timer. Returns true if the caller has work to look for.
    #[cold]
    fn skip_ahead(&self, turn: &mut Turn, wakers: &mut Vec<Waker>) -> bool {
        let before = wakers.len();
        // A job wakes its joiner before it stops holding the clock. So the hold is read first: if
        // it is gone, the unpark of that wake, and whatever the job wrote to a socket, are seen.
        let held = self.clock.is_held();
        self.fire_due(wakers);
        self.poll_sources(turn, wakers);
        if self.parker.end() {
            return true;
        }
        // The wheel may name the deadline of a timer that was cancelled, so this can take rounds.
        while !held && wakers.len() == before && self.clock.jump_to(self.timers.next()) {
            self.fire_due(wakers);
        }
        wakers.len() > before
    }

    #[inline]
    fn fire_due(&self, wakers: &mut Vec<Waker>) {
        let next = self.timers.next();
        if next != Tick::NEVER {
            let now = self.clock.now();
            if next <= now {
                self.timers.fire(now, wakers);
            }
        }
    }

    fn poll_sources(&self, turn: &mut Turn, wakers: &mut Vec<Waker>) {
        if !self.sources.is_empty() {
            turn.poller.wait(&mut turn.events, false);
            self.sources.dispatch(&turn.poller, &turn.events, wakers);
        }
    }

    pub(crate) fn unpark(&self) {
        if self.parker.notify()
            && let Some(poller) = self.poller()
        {
            poller.ring();
        }
    }

    /// Makes the sleeping holder wake by `deadline`. Called under the timers' lock.
    #[cold]
    pub(crate) fn wake_by(&self, deadline: Tick) {
        let moved = (self.clock.to_real(deadline).zip(self.poller()))
            .is_some_and(|(alarm, poller)| poller.bring_alarm_forward(alarm));
        if !moved {
            self.unpark();
        }
    }

    /// Ends every wait on this seat, refuses new ones, and closes the poller.
    pub(crate) fn close(&self, wakers: &mut Vec<Waker>) {
        self.closed.store(true, Ordering::Relaxed);
        self.unpark();
        let _turn = self.turn.lock().take();
        self.timers.close(wakers);
        self.sources.close(wakers);
    }
}

#[cfg(all(test, not(tendu_loom)))]
pub(crate) mod tests;
