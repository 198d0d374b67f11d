//! A deadline that a task can wait for.
//!
//! A timer is in a wheel only from a poll that found it pending until it fires or is dropped. It
//! goes to the shard of the thread that polls it, and moves when the holder of another seat does, so
//! its lock stays local. It also leaves a runtime that its task has left.
//!
//! A timer does not depend on its shard being driven: a task that polls it in a loop and never
//! yields finds it ready by the clock. Only the first poll after a new deadline may skip that.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use crate::location::{Fallback, Location};
use crate::shard::Shard;
use crate::shard::timers::Absent;
use crate::slab::Key;
use crate::tick::Tick;

/// A deadline that a task can wait for. It is never ready early.
pub struct Timer {
    deadline: Tick,
    /// The shard in whose wheel `key` was given out.
    home: Option<Arc<Shard>>,
    key: Key,
    next_poll: NextPoll,
    /// How often a runtime that has shut down has refused it.
    refusals: u8,
}

/// What the next poll does.
#[derive(Clone, Copy)]
enum NextPoll {
    /// The deadline has just been computed from the clock, or put off: wait without reading it.
    Wait,
    /// The deadline may have passed.
    ReadClock,
    /// A sleep of no length: let the other tasks run once.
    Yield,
    /// The deadline has passed.
    Finish,
}

impl Timer {
    #[inline]
    fn new(deadline: Tick, next_poll: NextPoll) -> Timer {
        Timer {
            deadline,
            home: None,
            key: 0,
            next_poll,
            refusals: 0,
        }
    }

    /// A timer that is due at `deadline`.
    #[inline]
    pub fn at(deadline: Tick) -> Timer {
        Timer::new(deadline, NextPoll::ReadClock)
    }

    /// A timer that is due `duration` from now. If that is zero, it yields once.
    #[inline]
    pub fn after(duration: Duration) -> Timer {
        let next_poll = if duration.is_zero() {
            NextPoll::Yield
        } else {
            NextPoll::Wait
        };
        Timer::new(Tick::now().saturating_add(duration), next_poll)
    }

    /// When the timer is due.
    #[inline]
    pub fn deadline(&self) -> Tick {
        self.deadline
    }

    /// Whether the deadline has passed.
    pub fn is_elapsed(&self) -> bool {
        matches!(self.next_poll, NextPoll::Finish) || self.deadline <= Tick::now()
    }

    /// Changes the deadline. A task that is waiting is woken at the new one.
    #[inline]
    pub fn reset(&mut self, deadline: Tick) {
        let old = mem::replace(&mut self.deadline, deadline);
        self.next_poll = NextPoll::ReadClock;
        let Some(home) = &self.home else { return };
        // Only a move to an earlier deadline pays for a look at the clock.
        let has_passed = deadline < old && deadline <= Tick::now();
        if has_passed || !(home.timers).reset(old, self.key, deadline, |at| home.wake_by(at)) {
            // If the timer has fired, the task has been woken already. Its poll arms it again.
            let waker = home.timers.cancel(old, self.key);
            self.home = None;
            waker.into_iter().for_each(Waker::wake);
        } else if deadline > old {
            self.next_poll = NextPoll::Wait;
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
            if !should_leave(home) {
                let next_poll = mem::replace(&mut self.next_poll, NextPoll::ReadClock);
                if matches!(next_poll, NextPoll::ReadClock) && self.deadline <= home.clock.now() {
                    self.cancel();
                    return self.finish();
                }
                match home.timers.renew(self.deadline, self.key, cx.waker()) {
                    Ok(()) => return Poll::Pending,
                    Err(Absent::Due) => return self.finish(),
                    Err(Absent::Closed) => {}
                }
            }
            self.cancel();
        }
        match self.next_poll {
            NextPoll::Finish => Poll::Ready(()),
            NextPoll::Yield => {
                self.next_poll = NextPoll::Finish;
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            NextPoll::ReadClock if self.is_elapsed() => self.finish(),
            NextPoll::ReadClock | NextPoll::Wait => self.arm(cx.waker(), fallback),
        }
    }

    fn arm(&mut self, waker: &Waker, fallback: Fallback) -> Poll<()> {
        let shard_of = |here: Location<'_>| here.timer_shard().clone();
        let shard = Location::with(|here| here.map(shard_of))
            .unwrap_or_else(|| Location::with_fallback(fallback, shard_of));
        let wake_by = |at| shard.wake_by(at);
        match shard.timers.arm(self.deadline, waker, wake_by) {
            Ok(key) => {
                (self.home, self.key) = (Some(shard), key);
                self.next_poll = NextPoll::ReadClock;
                Poll::Pending
            }
            Err(absent) if absent == Absent::Due || self.is_elapsed() => self.finish(),
            // A task whose last poll overlaps the shutdown has done nothing wrong, and is dropped
            // as soon as it yields. Only a caller that keeps coming back would wait for ever.
            Err(_) if self.refusals < u8::MAX => {
                self.refusals += 1;
                waker.wake_by_ref();
                Poll::Pending
            }
            Err(_) => crate::shut_down::panic_in_timer(crate::location::is_in_drop_in()),
        }
    }

    #[inline]
    fn finish(&mut self) -> Poll<()> {
        self.home = None;
        self.next_poll = NextPoll::Finish;
        Poll::Ready(())
    }

    #[inline]
    fn cancel(&mut self) {
        if let Some(home) = self.home.take() {
            home.timers.cancel(self.deadline, self.key);
        }
    }
}

/// Whether a timer in `home` should move to the calling thread's shard. A thread outside any
/// runtime has the fallback's, which is worth starting only if nobody may be driving `home`.
#[inline]
fn should_leave(home: &Arc<Shard>) -> bool {
    Location::with(|here| match here {
        Some(here) if here.seat.is_none() && here.owns(home) => false,
        Some(here) => !Arc::ptr_eq(here.timer_shard(), home) && here.is_driven(),
        None => !home.is_always_driven(),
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
