//! When the monitor next wakes.
//!
//! The alarm is set whenever some seat is awake, and off otherwise, so an idle runtime has no
//! periodic wake-up. Workers move it themselves, which is far cheaper than waking the monitor: one
//! that works alone keeps pushing it ahead. While several seats are awake it simply rings.
//!
//! Even moving it is dear when it is the next thing due on that core, as the kernel then reprograms
//! the hardware: doing so for each event tripled the CPU of a nearly idle service. So there are two
//! periods. The alarm is [`TICK`] away while it has been *urged*, because a stall would delay
//! something that is waiting or about to be due, and otherwise [`LAZY_TICK`] away.
//!
//! # Why no awake seat goes unwatched
//!
//! - A **waking seat** is counted awake, fences, and reads the deadline. If there is none, it sets one.
//! - Whoever **clears** the deadline stores that, fences, and reads the count of awake seats. If there
//!   are any, it sets the deadline again.
//!
//! So either the seat sees no deadline, or the clearer sees the seat. A miss would let a blocked
//! poll hold its seat for as long as it liked.

use std::io;
use std::time::Duration;

use crate::idle::Idle;
use crate::scheduler::{MICROSECOND, MILLISECOND};
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicU64, fence};
use crate::sync::{Arc, Mutex};
use crate::sys::Bell;

/// The period while the alarm is urged. It is most of the delay that a blocked poll causes, and
/// each ring takes 10 to 20 microseconds from some core.
pub(super) const TICK: u64 = 700 * MICROSECOND;

/// The period otherwise. Half of it is still beyond the kernel's own next tick at 250 Hz.
pub(crate) const LAZY_TICK: u64 = 8 * MILLISECOND;

/// How long one sign that a stall would be felt keeps the alarm urged.
pub(crate) const URGE_FOR: u64 = 2 * TICK;

const OFF: u64 = u64::MAX;

pub(crate) struct Alarm {
    /// By the scheduler's clock. Changed only under the lock. In the past while the monitor is awake.
    deadline: AtomicU64,
    urged_until: AtomicU64,
    /// Whether the monitor needs this ring for a reason of its own, so that it must not be put off.
    firm: Mutex<bool>,
    /// Gone once the monitor is, so that a handle which outlives the runtime holds no descriptor.
    bell: Mutex<Option<Arc<Bell>>>,
}

impl Alarm {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            deadline: AtomicU64::new(OFF),
            urged_until: AtomicU64::new(0),
            firm: Mutex::new(false),
            bell: Mutex::new(Some(Arc::new(Bell::new()?))),
        })
    }

    /// Chooses the short period for at least `time`. The next `keep_ahead` acts on it.
    pub(crate) fn urge(&self, now: u64, time: u64) {
        // Twice as long, so that the shared word is seldom written.
        if self.urged_until.load(Relaxed) < now + time {
            self.urged_until.fetch_max(now + 2 * time, Relaxed);
        }
    }

    /// Whether the next ring comes with the short period, which takes no clock to tell.
    pub(crate) fn is_urged(&self) -> bool {
        self.urged_until.load(Relaxed) > self.deadline.load(Relaxed)
    }

    fn period(&self, now: u64) -> u64 {
        if now < self.urged_until.load(Relaxed) {
            TICK
        } else {
            LAZY_TICK
        }
    }

    /// Called by a worker when it wakes, and at its chores.
    pub(crate) fn keep_ahead(&self, now: u64, idle: &Idle) {
        let period = self.period(now);
        let too_late = || self.deadline.load(Relaxed) > now + period + TICK;
        let needless =
            || self.deadline.load(Relaxed) < now + period / 2 - TICK / 4 && idle.awake() == 1;
        fence(SeqCst);
        if too_late() || needless() {
            let firm = self.firm.lock();
            if too_late() || !*firm && needless() {
                self.set(now, period);
            }
        }
    }

    /// Called by a worker that is counted asleep, and expects to wake at `back_at`.
    pub(crate) fn clear_if_idle(&self, back_at: u64, idle: &Idle) {
        if idle.awake() == 0 && self.deadline.load(Relaxed) < back_at {
            let firm = self.firm.lock();
            if !*firm && self.try_clear(idle) {
                self.set_bell(None);
            }
        }
    }

    /// Makes sure that the monitor looks within a tick, whether or not any seat is awake.
    pub(crate) fn insist(&self, now: u64) {
        let mut firm = self.firm.lock();
        *firm = true;
        if self.deadline.load(Relaxed) > now + TICK {
            self.set(now, TICK);
        }
    }

    /// Wakes the monitor now.
    pub(crate) fn ring(&self) {
        let mut firm = self.firm.lock();
        *firm = true;
        self.set(0, 1);
    }

    /// Sleeps until the alarm rings. Only the monitor calls it.
    pub(super) fn wait(&self) {
        let bell = self.bell.lock().clone();
        bell.inspect(|bell| bell.wait());
        *self.firm.lock() = false;
    }

    /// Sets the alarm after a look. `wanted` is how soon the monitor itself wants the next one.
    pub(super) fn reset(&self, now: u64, wanted: Option<u64>, idle: &Idle) {
        let mut firm = self.firm.lock();
        // Someone insisted during the look, which may have been too early to see the reason.
        let wanted = if *firm {
            Some(wanted.unwrap_or(TICK).min(TICK))
        } else {
            wanted
        };
        *firm = wanted.is_some();
        if self.try_clear(idle) {
            wanted.inspect(|&delay| self.set(now, delay));
        } else {
            self.set(now, wanted.unwrap_or(u64::MAX).min(self.period(now)));
        }
    }

    /// Marks the alarm as off if every seat is asleep. The caller holds the lock.
    fn try_clear(&self, idle: &Idle) -> bool {
        let deadline = self.deadline.swap(OFF, Relaxed);
        fence(SeqCst);
        let cleared = idle.awake() == 0;
        if !cleared {
            self.deadline.store(deadline, Relaxed);
        }
        cleared
    }

    fn set(&self, now: u64, delay: u64) {
        self.deadline.store(now + delay, Relaxed);
        self.set_bell(Some(Duration::from_nanos(delay)));
    }

    fn set_bell(&self, delay: Option<Duration>) {
        self.bell.lock().as_ref().inspect(|bell| bell.set(delay));
    }

    /// Frees the bell. The monitor calls it after its last wait.
    pub(super) fn close(&self) {
        *self.bell.lock() = None;
    }
}

#[cfg(all(test, tendu_loom))]
mod models;
