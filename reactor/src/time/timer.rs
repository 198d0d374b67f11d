//! A deadline that a task can wait for.
//!
//! A timer is in a wheel only from a poll that found it pending until it fires or is dropped. It
//! goes to the wheel of the thread that polls it, and moves when another seat's thread does, so its
//! lock stays local and it does not depend on a runtime that its task has left.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::Tick;
use super::timers::{Gone, Ticket};
use super::wheel::Key;
use crate::current::Fallback;
use crate::reactor::Here;
use crate::seat::Seat;

/// A deadline that a task can wait for. It is never ready early.
pub struct Timer {
    deadline: Tick,
    /// The seat in whose wheel `key` was given out.
    home: Option<Arc<Seat>>,
    key: Key,
    first_poll: FirstPoll,
    /// How often a runtime that has shut down has refused it.
    refusals: u8,
}

/// What the next poll does if the timer is in no wheel.
#[derive(Clone, Copy)]
enum FirstPoll {
    /// The deadline was ahead when the clock was read to compute it: arm without reading it again.
    Arm,
    /// The deadline may have passed.
    ReadClock,
    /// A sleep of no length: let the other tasks run once.
    Yield,
    /// The deadline has passed.
    Finish,
}

impl Timer {
    #[inline]
    fn new(deadline: Tick, first_poll: FirstPoll) -> Timer {
        Timer {
            deadline,
            home: None,
            key: 0,
            first_poll,
            refusals: 0,
        }
    }

    /// A timer that is due at `deadline`.
    #[inline]
    pub fn at(deadline: Tick) -> Timer {
        Timer::new(deadline, FirstPoll::ReadClock)
    }

    /// A timer that is due `duration` from now. If that is zero, it yields once.
    #[inline]
    pub fn after(duration: Duration) -> Timer {
        let first_poll = if duration.is_zero() {
            FirstPoll::Yield
        } else {
            FirstPoll::Arm
        };
        Timer::new(Tick::now().saturating_add(duration), first_poll)
    }

    /// When the timer is due.
    #[inline]
    pub fn deadline(&self) -> Tick {
        self.deadline
    }

    /// Whether the deadline has passed.
    pub fn is_elapsed(&self) -> bool {
        matches!(self.first_poll, FirstPoll::Finish) || self.deadline <= Tick::now()
    }

    /// Changes the deadline. A task that is waiting is woken at the new one.
    #[inline]
    pub fn reset(&mut self, deadline: Tick) {
        let ticket = self.ticket();
        self.deadline = deadline;
        self.first_poll = FirstPoll::ReadClock;
        let Some(home) = &self.home else { return };
        // Only a move to an earlier deadline pays for a look at the clock.
        let woken = if deadline < ticket.deadline && deadline <= Tick::now() {
            home.timers.cancel(ticket)
        } else {
            match home.timers.reset(ticket, deadline, |at| home.wake_by(at)) {
                Ok(None) => return,
                Ok(waker) => waker,
                // The task has been woken already, and its poll arms the timer again.
                Err(_) => None,
            }
        };
        self.home = None;
        if let Some(waker) = woken {
            waker.wake();
        }
    }

    /// Ready once the deadline has passed. It spends no budget.
    ///
    /// # Panics
    ///
    /// Panics if it would have to wait on a runtime that has shut down.
    #[inline]
    pub fn poll(&mut self, cx: &mut Context<'_>, fallback: Fallback) -> Poll<()> {
        if let Some(home) = &self.home {
            if home.timers.has_reached(self.deadline) {
                return self.finish();
            }
            if !is_away_from(home) {
                match home.timers.renew(self.ticket(), cx.waker()) {
                    Ok(()) => return Poll::Pending,
                    Err(Gone::Due) => return self.finish(),
                    Err(Gone::Closed) => {}
                }
            }
            self.cancel();
        }
        match self.first_poll {
            FirstPoll::Finish => Poll::Ready(()),
            FirstPoll::Yield => {
                self.first_poll = FirstPoll::Finish;
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            FirstPoll::ReadClock if self.is_elapsed() => self.finish(),
            FirstPoll::ReadClock | FirstPoll::Arm => self.arm(cx.waker(), fallback),
        }
    }

    fn arm(&mut self, waker: &Waker, fallback: Fallback) -> Poll<()> {
        let seat = Here::seat_or(fallback);
        match seat.timers.arm(self.deadline, waker, |at| seat.wake_by(at)) {
            Ok(key) => {
                (self.home, self.key) = (Some(seat), key);
                self.first_poll = FirstPoll::ReadClock;
                Poll::Pending
            }
            Err(gone) if gone == Gone::Due || self.is_elapsed() => self.finish(),
            // A task whose last poll overlaps the shutdown has done nothing wrong, and is dropped
            // as soon as it yields. Only a caller that keeps coming back would wait for ever.
            Err(_) if self.refusals < u8::MAX => {
                self.refusals += 1;
                waker.wake_by_ref();
                Poll::Pending
            }
            Err(_) => panic!(
                "a Tendu timer was polled in a runtime that has shut down; finish the wait before \
                 the runtime is dropped, or poll the timer outside that runtime's context"
            ),
        }
    }

    #[inline]
    fn ticket(&self) -> Ticket {
        Ticket {
            deadline: self.deadline,
            key: self.key,
        }
    }

    #[inline]
    fn finish(&mut self) -> Poll<()> {
        self.home = None;
        self.first_poll = FirstPoll::Finish;
        Poll::Ready(())
    }

    #[inline]
    fn cancel(&mut self) {
        if let Some(home) = self.home.take() {
            home.timers.cancel(self.ticket());
        }
    }
}

/// Whether the calling thread has a working seat other than `home`. One outside any runtime has the
/// fallback's, which is worth starting only if nobody may be turning `home`.
#[inline]
fn is_away_from(home: &Arc<Seat>) -> bool {
    Here::with(|here| match here {
        Some(here) => !Arc::ptr_eq(here.seat, home) && here.served && !here.seat.is_closed(),
        None => !home.is_always_served(),
    })
}

impl Drop for Timer {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer")
            .field("deadline", &std::time::Instant::from(self.deadline))
            .finish_non_exhaustive()
    }
}
