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

use tendu_executor::sync::Mutex;
use tendu_executor::sync::atomic::{AtomicU64, Ordering};

use super::wheel::Wheel;
use crate::slab::Key;
use crate::tick::Tick;

/// A tick that is read without the lock. Relaxed: it publishes no other data.
struct AtomicTick(AtomicU64);

impl AtomicTick {
    fn new(tick: Tick) -> AtomicTick {
        AtomicTick(AtomicU64::new(tick.0))
    }

    #[inline]
    fn get(&self) -> Tick {
        Tick(self.0.load(Ordering::Relaxed))
    }

    #[inline]
    fn set(&self, tick: Tick) {
        self.0.store(tick.0, Ordering::Relaxed);
    }
}

pub(crate) struct Timers {
    /// `None` once closed.
    wheel: Mutex<Option<Wheel<Waker>>>,
    fired_until: AtomicTick,
    /// A copy of the wheel's `next`, so that a poll with nothing due takes no lock.
    next: AtomicTick,
    /// When the sleeping holder will wake, or `Tick::MIN` while it is awake.
    wake_at: AtomicTick,
}

/// Why a timer is not in the wheel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Absent {
    Due,
    Closed,
}

/// Names a timer's entry. The key is valid only until the deadline is reached.
#[derive(Clone, Copy)]
pub(crate) struct TimerId {
    pub(crate) deadline: Tick,
    pub(crate) key: Key,
}

// Wakers are user code, so those that leave the wheel are returned, not dropped under the lock.
impl Timers {
    pub(crate) fn new() -> Timers {
        Timers {
            wheel: Mutex::new(Some(Wheel::new())),
            fired_until: AtomicTick::new(Tick::MIN),
            next: AtomicTick::new(Tick::NEVER),
            wake_at: AtomicTick::new(Tick::MIN),
        }
    }

    /// No timer is due before this.
    #[inline]
    pub(crate) fn next(&self) -> Tick {
        self.next.get()
    }

    #[inline]
    pub(crate) fn has_reached(&self, deadline: Tick) -> bool {
        deadline <= self.fired_until.get()
    }

    /// Runs `f` under the lock, if a timer with this deadline belongs in the wheel.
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
        wheel.as_mut().map(f).ok_or(Absent::Closed)
    }

    #[inline]
    fn scheduled(&self, wheel: &Wheel<Waker>, deadline: Tick, wake_by: impl FnOnce(Tick)) {
        self.next.set(wheel.next());
        if deadline < self.wake_at.get() {
            self.wake_at.set(deadline);
            wake_by(deadline);
        }
    }

    /// Adds a timer. Calls `wake_by` if the seat's holder would sleep past it.
    #[inline]
    pub(crate) fn arm(
        &self,
        deadline: Tick,
        waker: &Waker,
        wake_by: impl FnOnce(Tick),
    ) -> Result<Key, Absent> {
        let mut waker = Some(waker.clone());
        self.while_pending(deadline, |wheel| {
            let key = wheel.insert(deadline, waker.take().expect("it is taken only here"));
            self.scheduled(wheel, deadline, wake_by);
            key
        })
    }

    /// Makes sure that the timer wakes `waker`.
    #[inline]
    pub(crate) fn renew(&self, id: TimerId, waker: &Waker) -> Result<(), Absent> {
        let TimerId { deadline, key } = id;
        if self.while_pending(deadline, |wheel| wheel.get_mut(key).will_wake(waker))? {
            return Ok(());
        }
        let mut waker = waker.clone();
        self.while_pending(deadline, |wheel| mem::swap(wheel.get_mut(key), &mut waker))
    }

    /// Moves a timer to `deadline`. If that has been reached, the timer leaves the wheel instead,
    /// and its waker is returned.
    #[inline]
    pub(crate) fn reset(
        &self,
        id: TimerId,
        deadline: Tick,
        wake_by: impl FnOnce(Tick),
    ) -> Result<Option<Waker>, Absent> {
        self.while_pending(id.deadline, |wheel| {
            if self.has_reached(deadline) {
                return Some(self.remove(wheel, id.key));
            }
            wheel.reschedule(id.key, deadline);
            self.scheduled(wheel, deadline, wake_by);
            None
        })
    }

    /// Takes a timer out, and returns its waker unless it had left already.
    #[inline]
    pub(crate) fn cancel(&self, id: TimerId) -> Option<Waker> {
        self.while_pending(id.deadline, |wheel| self.remove(wheel, id.key))
            .ok()
    }

    #[inline]
    fn remove(&self, wheel: &mut Wheel<Waker>, key: Key) -> Waker {
        let waker = wheel.remove(key);
        self.next.set(wheel.next());
        waker
    }

    /// Takes the wakers of the timers that are due by `now`, earliest first.
    pub(crate) fn fire(&self, now: Tick, wakers: &mut Vec<Waker>) {
        let _ = self.while_pending(now, |wheel| {
            self.fired_until.set(now);
            wheel.expire(now, wakers);
            self.next.set(wheel.next());
        });
    }

    /// Lets the seat's holder plan a sleep until the earliest deadline. It counts as asleep until
    /// [`end_sleep`](Self::end_sleep).
    pub(crate) fn begin_sleep<R>(&self, plan: impl FnOnce(Tick) -> R) -> R {
        let _wheel = self.wheel.lock();
        self.wake_at.set(self.next());
        plan(self.next())
    }

    /// Needs no lock: a timer that misses it causes one needless wake-up at worst.
    pub(crate) fn end_sleep(&self) {
        self.wake_at.set(Tick::MIN);
    }

    /// Takes every waker and refuses timers from now on.
    pub(crate) fn close(&self, wakers: &mut Vec<Waker>) {
        let wheel = self.wheel.lock().take();
        self.next.set(Tick::NEVER);
        wakers.extend(wheel.into_iter().flat_map(Wheel::into_values));
    }
}
