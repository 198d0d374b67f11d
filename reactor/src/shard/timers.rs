//! One shard's timers, behind a lock that is nearly always taken by its seat's holder.
//!
//! **Firing against the owner.** Firing takes an entry out of the wheel, and its key may be given
//! to another timer at once. The owner learns of it from `fired_until` alone: *a timer is in the
//! wheel exactly while its deadline is later than `fired_until`*. That value only grows, and only
//! under the lock. So an owner that finds its deadline reached needs no lock, which is the whole
//! cost of a sleep that ends. An owner that does not must look again under the lock before it uses
//! its key, or it would reset or cancel another timer.
//!
//! **Arming against the sleeper.** The seat's holder reads the earliest deadline, plans its sleep
//! and records the end in `wake_at`, all under the lock. A timer armed before that is in the plan.
//! One armed after finds `wake_at` later than its deadline, and shortens the sleep under the lock.
//! A miss would make the timer as late as the next unrelated wake-up, which may be never.

use std::mem;
use std::task::Waker;

use tendu_executor::spin_lock::Lock;
use tendu_executor::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::wheel::Wheel;
use crate::slab::Key;
use crate::tick::Tick;

/// The three atomics are ticks that are read without the lock. Relaxed: they publish no other data.
pub(crate) struct Timers {
    /// `None` once closed.
    wheel: Lock<Option<Wheel<Waker>>>,
    fired_until: AtomicU64,
    /// A copy of the wheel's `next`, so that a poll with nothing due takes no lock.
    next: AtomicU64,
    /// When the sleeping holder will wake, or `Tick::MIN` while it is awake.
    wake_at: AtomicU64,
}

/// Why a timer is not in the wheel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Absent {
    Due,
    Closed,
}

// A timer is named by its deadline and its key, which is valid only until the deadline is reached.
// Wakers are user code, so they are cloned and dropped outside the lock.
impl Timers {
    pub(crate) fn new() -> Timers {
        Timers {
            wheel: Lock::new(Some(Wheel::new())),
            fired_until: AtomicU64::new(Tick::MIN.0),
            next: AtomicU64::new(Tick::NEVER.0),
            wake_at: AtomicU64::new(Tick::MIN.0),
        }
    }

    /// No timer is due before this.
    #[inline]
    pub(crate) fn next(&self) -> Tick {
        Tick(self.next.load(Relaxed))
    }

    #[inline]
    pub(crate) fn has_reached(&self, deadline: Tick) -> bool {
        deadline.0 <= self.fired_until.load(Relaxed)
    }

    /// Runs `f` under the lock, if a timer with this deadline belongs in the wheel. If not, `f` is
    /// dropped after the lock, as arguments outlive locals.
    #[inline]
    fn while_pending<R>(
        &self,
        deadline: Tick,
        f: impl FnOnce(&mut Wheel<Waker>) -> R,
    ) -> Result<R, Absent> {
        let mut wheel = self.wheel.lock();
        if self.has_reached(deadline) {
            return Err(Absent::Due);
        }
        let wheel = wheel.as_mut().ok_or(Absent::Closed)?;
        let result = f(wheel);
        self.next.store(wheel.next().0, Relaxed);
        Ok(result)
    }

    /// Calls `wake_by` if the seat's holder would sleep past `deadline`. The caller holds the lock.
    #[inline]
    fn shorten_sleep(&self, deadline: Tick, wake_by: impl FnOnce(Tick)) {
        if deadline.0 < self.wake_at.load(Relaxed) {
            self.wake_at.store(deadline.0, Relaxed);
            wake_by(deadline);
        }
    }

    /// Adds a timer.
    #[inline]
    pub(crate) fn arm(
        &self,
        deadline: Tick,
        waker: &Waker,
        wake_by: impl FnOnce(Tick),
    ) -> Result<Key, Absent> {
        let waker = waker.clone();
        self.while_pending(deadline, |wheel| {
            self.shorten_sleep(deadline, wake_by);
            wheel.insert(deadline, waker)
        })
    }

    /// Makes sure that the timer wakes `waker`.
    #[inline]
    pub(crate) fn renew(&self, deadline: Tick, key: Key, waker: &Waker) -> Result<(), Absent> {
        if self.while_pending(deadline, |wheel| wheel.get_mut(key).will_wake(waker))? {
            return Ok(());
        }
        let mut waker = waker.clone();
        self.while_pending(deadline, |wheel| mem::swap(wheel.get_mut(key), &mut waker))
    }

    /// Moves a timer from the deadline `old` to `new`. Returns false, having done nothing, if either
    /// has been reached or the shard has closed.
    #[inline]
    pub(crate) fn reset(&self, old: Tick, key: Key, new: Tick, wake_by: impl FnOnce(Tick)) -> bool {
        let moved = self.while_pending(old.min(new), |wheel| {
            wheel.reschedule(key, new);
            self.shorten_sleep(new, wake_by);
        });
        moved.is_ok()
    }

    /// Takes a timer out, and returns its waker unless it had left already.
    #[inline]
    pub(crate) fn cancel(&self, deadline: Tick, key: Key) -> Option<Waker> {
        self.while_pending(deadline, |wheel| wheel.remove(key)).ok()
    }

    /// Takes the wakers of the timers that are due by `now`, earliest first.
    pub(crate) fn fire(&self, now: Tick, wakers: &mut Vec<Waker>) {
        let _ = self.while_pending(now, |wheel| {
            self.fired_until.store(now.0, Relaxed);
            wheel.expire(now, wakers);
        });
    }

    /// Lets the seat's holder plan a sleep until the earliest deadline. It counts as asleep until
    /// [`end_sleep`](Self::end_sleep).
    pub(crate) fn begin_sleep<R>(&self, plan: impl FnOnce(Tick) -> R) -> R {
        let _wheel = self.wheel.lock();
        self.wake_at.store(self.next().0, Relaxed);
        plan(self.next())
    }

    /// Needs no lock: a timer that misses it causes one needless wake-up at worst.
    pub(crate) fn end_sleep(&self) {
        self.wake_at.store(Tick::MIN.0, Relaxed);
    }

    /// Takes every waker and refuses timers from now on.
    pub(crate) fn close(&self, wakers: &mut Vec<Waker>) {
        let wheel = self.wheel.lock().take();
        self.next.store(Tick::NEVER.0, Relaxed);
        wakers.extend(wheel.into_iter().flat_map(Wheel::into_values));
    }
}
