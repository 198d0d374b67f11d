//! The scheduler's driver, and the way from a thread to the seat that it should use.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Waker;
use std::time::Duration;
use std::{fmt, io};

use tendu_executor::{Driver, wake_all};

use crate::current::{Fallback, with_reactor};
use crate::seat::Seat;
use crate::sys::Poller;
use crate::time::{Clock, ClockError, ClockMode, Tick};

/// The pollers, the timers and the clock of one runtime.
pub struct Reactor {
    seats: Box<[Arc<Seat>]>,
    clock: Arc<Clock>,
}

impl Reactor {
    /// Makes a poller and a timer wheel for each of `seats` seats.
    ///
    /// # Errors
    ///
    /// Fails if the OS refuses a descriptor.
    pub fn new(seats: usize, clock: ClockMode) -> io::Result<Reactor> {
        let clock = Arc::new(Clock::new(clock));
        let seats = Poller::open(seats)?
            .into_iter()
            .map(|poller| Arc::new(Seat::new(poller, clock.clone())))
            .collect();
        Ok(Reactor { seats, clock })
    }

    /// Stops the clock.
    ///
    /// # Errors
    ///
    /// Fails unless the clock is pausable and running.
    pub fn pause(&self) -> Result<(), ClockError> {
        self.clock.pause().map(|()| self.clock_changed())
    }

    /// Lets the clock run on from where it stands.
    ///
    /// # Errors
    ///
    /// Fails unless the clock is paused.
    pub fn resume(&self) -> Result<(), ClockError> {
        self.clock.resume().map(|()| self.clock_changed())
    }

    /// Moves the paused clock forward, and wakes the timers that are then due.
    ///
    /// # Errors
    ///
    /// Fails unless the clock is paused, or if it would run out of range.
    pub fn advance(&self, duration: Duration) -> Result<(), ClockError> {
        let now = self.clock.advance(duration)?;
        let mut wakers = Vec::new();
        for seat in &self.seats {
            seat.timers.fire(now, &mut wakers);
        }
        wake_all(wakers);
        Ok(())
    }

    /// A sleeping seat planned its sleep by the clock as it was, and has to plan again.
    fn clock_changed(&self) {
        self.seats.iter().for_each(|seat| seat.unpark());
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.clock
    }
}

impl Driver for Reactor {
    fn turn(&self, seat: usize, wait: bool, wakers: &mut Vec<Waker>) {
        if wait {
            self.seats[seat].wait(&self.seats[..seat], wakers);
        } else {
            self.seats[seat].check(wakers);
        }
    }

    fn has_timer_within(&self, seat: usize, time: Duration) -> bool {
        let next = self.seats[seat].timers.next();
        next != Tick::NEVER && next <= self.clock.now().saturating_add(time)
    }

    fn unpark(&self, seat: usize) {
        self.seats[seat].unpark();
    }

    fn shut_down(&self, wakers: &mut Vec<Waker>) {
        self.seats.iter().for_each(|seat| seat.close(wakers));
    }
}

impl fmt::Debug for Reactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reactor")
            .field("seats", &self.seats.len())
            .finish_non_exhaustive()
    }
}

/// Where a thread stands. It is a hint for placing waits: any open seat would be correct.
#[derive(Clone, Copy)]
pub(crate) struct Here<'a> {
    /// The seat that the thread holds, or the one it is a guest of.
    pub(crate) seat: &'a Arc<Seat>,
    /// Every seat of its runtime.
    pub(crate) seats: &'a [Arc<Seat>],
    /// The thread holds `seat`.
    pub(crate) held: bool,
    /// Some thread is known to turn `seat`. That is not so for a current-thread runtime that has
    /// only been entered, so a wait that is served elsewhere does not move there.
    pub(crate) served: bool,
}

impl<'a> Here<'a> {
    #[inline]
    fn of(reactor: &'a Reactor, seat: Option<usize>) -> Here<'a> {
        let seats = &reactor.seats;
        Here {
            seat: &seats[seat.unwrap_or_else(|| guest_number() % seats.len())],
            seats,
            held: seat.is_some(),
            served: seat.is_some() || !reactor.clock.is_pausable(),
        }
    }

    /// Calls `f` with the calling thread's place in its current runtime. `f` runs no user code.
    #[inline]
    pub(crate) fn with<R>(f: impl FnOnce(Option<Here<'_>>) -> R) -> R {
        with_reactor(
            None,
            |reactor, seat| f(reactor.map(|it| Here::of(it, seat))),
        )
    }

    /// The calling thread's seat in its current runtime, or else in the fallback.
    #[inline]
    pub(crate) fn seat_or(fallback: Fallback) -> Arc<Seat> {
        with_reactor(Some(fallback), |reactor, seat| {
            let reactor = reactor.expect("every runtime has a reactor");
            Here::of(reactor, seat).seat.clone()
        })
    }
}

/// Spreads the threads that hold no seat over the seats, so that they do not share one lock.
fn guest_number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: usize = NEXT.fetch_add(1, Ordering::Relaxed));
    NUMBER.with(|number| *number)
}
