//! Which seats sleep, and who wakes them.
//!
//! A seat is busy, *searching* for work, or asleep. New work wakes a sleeper only if nobody is
//! searching, and the woken seat counts as searching at once. So a burst wakes one seat at a time,
//! and each that finds work wakes the next if more is left.
//!
//! # Why no work is missed
//!
//! - The **pusher** publishes its work, fences, and reads the counts ([`Idle::pick_sleeper`]).
//! - A seat that **stops searching** or **goes to sleep** changes the counts, fences, and looks for
//!   work again ([`Idle::stop_searching`], [`Idle::fall_asleep`]).
//!
//! One of the two fences comes first. If it is the pusher's, the seat sees the work. If it is the
//! seat's, the pusher sees the new counts: it wakes a sleeper, or leaves the work to a searcher
//! that has yet to stop, or finds every seat busy, and busy seats look at the injector regularly.
//!
//! A miss would hang only for the injector. Work in a worker's own queue is run by that worker or
//! moved by the monitor, so a missed offer of it costs only parallelism.

use crossbeam_utils::CachePadded;

use crate::sync::Mutex;
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicU32, fence};

const SEARCHING: u32 = 1;
const SLEEPING: u32 = 1 << 16;

pub(crate) struct Idle {
    /// Searchers in the low half. Sleepers in the high half; in a pool, only the lock's holder changes that.
    counts: CachePadded<AtomicU32>,
    /// The last to fall asleep is the first to be woken, as its caches are the warmest.
    sleepers: Mutex<Vec<usize>>,
    seats: u32,
}

impl Idle {
    pub(crate) fn new(seats: usize) -> Self {
        Self {
            counts: CachePadded::new(AtomicU32::new(0)),
            sleepers: Mutex::new(Vec::with_capacity(seats)),
            seats: seats as u32,
        }
    }

    /// Called after publishing work. Chooses a seat that the caller must unpark, if one is needed.
    #[inline]
    pub(crate) fn pick_sleeper(&self) -> Option<usize> {
        let needed = || {
            let counts = self.counts.load(Relaxed);
            counts.is_multiple_of(SLEEPING) && counts > 0
        };
        fence(SeqCst);
        if !needed() {
            return None;
        }
        let mut sleepers = self.sleepers.lock();
        if !needed() {
            return None;
        }
        self.counts.fetch_sub(SLEEPING - SEARCHING, Relaxed);
        sleepers.pop()
    }

    /// Counts the caller as searching, unless half of the seats are already.
    pub(crate) fn start_searching(&self) -> bool {
        let allowed = 2 * (self.counts.load(Relaxed) % SLEEPING) < self.seats;
        if allowed {
            self.counts.fetch_add(SEARCHING, Relaxed);
        }
        allowed
    }

    /// Afterwards the caller must look for more work, and wake another seat if there is any.
    pub(crate) fn stop_searching(&self) {
        self.counts.fetch_sub(SEARCHING, Relaxed);
        fence(SeqCst);
    }

    /// Afterwards the caller must look for work once more, and only then park.
    pub(crate) fn fall_asleep(&self, seat: usize, searching: bool) {
        let mut sleepers = self.sleepers.lock();
        sleepers.push(seat);
        self.counts
            .fetch_add(SLEEPING - u32::from(searching), Relaxed);
        drop(sleepers);
        fence(SeqCst);
    }

    /// Ends a sleep, and says whether the seat was picked, and so counts as searching.
    pub(crate) fn wake_up(&self, seat: usize) -> bool {
        let mut sleepers = self.sleepers.lock();
        let position = sleepers.iter().rposition(|&sleeper| sleeper == seat);
        if let Some(position) = position {
            sleepers.remove(position);
            self.counts.fetch_sub(SLEEPING, Relaxed);
        }
        position.is_none()
    }

    /// Counts a seat that has no thread as asleep. It also counts as searching, so that no pusher
    /// picks it, which would leave it counted awake.
    pub(crate) fn leave(&self) {
        self.counts.fetch_add(SLEEPING + SEARCHING, Relaxed);
    }

    /// Undoes [`leave`](Self::leave).
    pub(crate) fn come_back(&self) {
        self.counts.fetch_sub(SLEEPING + SEARCHING, Relaxed);
    }

    /// Whether no seat is searching or asleep.
    pub(crate) fn all_busy(&self) -> bool {
        self.counts.load(Relaxed) == 0
    }

    /// How many seats are busy or searching.
    pub(crate) fn awake(&self) -> u32 {
        self.seats - self.counts.load(Relaxed) / SLEEPING
    }
}
