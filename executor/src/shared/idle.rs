//! Which seats sleep, and who wakes them.
//!
//! A seat is busy, *searching* for work, or asleep. New work wakes a sleeper only if nobody is
//! searching, and the woken seat counts as searching at once. So a burst wakes one seat at a time,
//! and each that finds work wakes the next if more is left.
//!
//! Every sleeping seat is on a list. A seat that its own timer or socket wakes stays on it, and the
//! next pusher that comes across the entry drops it. So a worker that only serves its own events
//! writes nothing that the others read, but for a rare try at spinning.
//!
//! # Why no work is missed
//!
//! - The **pusher** publishes its work, fences, and reads the counts ([`Idle::pick_sleeper`]).
//! - A seat that **stops searching** or **falls asleep** makes that known, fences, and looks for
//!   work again ([`Idle::stop_searching`], [`Idle::fall_asleep`]).
//!
//! One of the two fences comes first. If it is the pusher's, the seat sees the work. If it is the
//! seat's, the pusher wakes a sleeper, or leaves the work to a searcher that has yet to stop, or
//! finds every seat busy, and busy seats look at the injector in their maintenance.
//!
//! A miss would hang only for the injector. A seat's own queue is run by its holder, so a missed
//! offer of it costs only parallelism.

use crossbeam_utils::CachePadded;

use crate::sync::Mutex;
use crate::sync::atomic::Ordering::{AcqRel, Relaxed, SeqCst};
use crate::sync::atomic::{AtomicU8, AtomicUsize, fence};

const LISTED: u8 = 1;
const ASLEEP: u8 = 2;

pub(crate) struct Idle {
    searching: CachePadded<AtomicUsize>,
    /// The length of `list`.
    listed: AtomicUsize,
    /// The last seat to be listed is the first to be woken, as its caches are the warmest.
    list: Mutex<Vec<usize>>,
    seats: Box<[CachePadded<AtomicU8>]>,
}

/// What a pusher has to do.
#[derive(PartialEq)]
pub(crate) enum Pick {
    Unpark(usize),
    /// Nothing: a seat is searching.
    Covered,
    /// Nothing: every seat is busy.
    AllBusy,
}

impl Idle {
    pub(crate) fn new(seats: usize) -> Self {
        Self {
            searching: CachePadded::default(),
            listed: AtomicUsize::new(0),
            list: Mutex::new(Vec::with_capacity(seats)),
            seats: (0..seats).map(|_| CachePadded::default()).collect(),
        }
    }

    /// Called after publishing work.
    #[inline]
    pub(crate) fn pick_sleeper(&self) -> Pick {
        fence(SeqCst);
        if self.searching.load(Relaxed) > 0 {
            Pick::Covered
        } else if self.listed.load(Relaxed) == 0 {
            Pick::AllBusy
        } else {
            self.pick_from_list()
        }
    }

    fn pick_from_list(&self) -> Pick {
        let mut list = self.list.lock();
        // The seat is counted before it can see that it was picked. Pushers may rely on that count
        // even if no sleeper is found: a seat can then fall asleep only by taking this lock.
        let counted = self.searching.compare_exchange(0, 1, Relaxed, Relaxed);
        if counted.is_err() {
            return Pick::Covered;
        }
        let is_asleep = |&seat: &usize| self.seats[seat].swap(0, AcqRel) & ASLEEP != 0;
        let picked = std::iter::from_fn(|| list.pop()).find(is_asleep);
        self.listed.store(list.len(), Relaxed);
        picked.map(Pick::Unpark).unwrap_or_else(|| {
            self.searching.fetch_sub(1, Relaxed);
            Pick::AllBusy
        })
    }

    /// Counts the caller as searching, unless half of the seats are already.
    pub(crate) fn start_searching(&self) -> bool {
        let allowed = 2 * self.searching.load(Relaxed) < self.seats.len();
        if allowed {
            self.searching.fetch_add(1, Relaxed);
        }
        allowed
    }

    /// Afterwards the caller must look for more work, and wake another seat if there is any.
    pub(crate) fn stop_searching(&self) {
        self.searching.fetch_sub(1, Relaxed);
        fence(SeqCst);
    }

    /// Afterwards the caller must look for work once more, and only then park.
    pub(crate) fn fall_asleep(&self, seat: usize, searching: bool) {
        if self.seats[seat].swap(LISTED | ASLEEP, AcqRel) & LISTED == 0 {
            let mut list = self.list.lock();
            list.push(seat);
            self.listed.store(list.len(), Relaxed);
        }
        if searching {
            self.searching.fetch_sub(1, Relaxed);
        }
        fence(SeqCst);
    }

    /// Ends a sleep, and says whether the seat was picked, and so counts as searching.
    pub(crate) fn wake_up(&self, seat: usize) -> bool {
        self.seats[seat].fetch_and(!ASLEEP, AcqRel) & ASLEEP == 0
    }
}
