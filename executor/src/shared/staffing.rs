//! How many threads may be at work, and the seats that are waiting for one.
//!
//! A thread is *employed* while it holds a seat or is in a poll. There may be one for each seat, and
//! `max_spares` more. A hand-over changes nothing in this count: it only adds a vacancy. A thread that
//! is allowed to start work takes a vacancy before any task of the slow lane, so the lane gets only
//! what the seats leave.

use crossbeam_utils::CachePadded;

use super::seat::Seat;
use crate::queue::Queue;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;

pub(crate) struct Staffing {
    /// Seats without a holder, oldest first. One that its last holder has taken back stays listed.
    pub(crate) vacancies: Queue<usize>,
    employed: CachePadded<AtomicUsize>,
    /// Threads inside `block_in_place`. Each raises the limit by one.
    pub(crate) in_place: AtomicUsize,
    /// How many workers are asked to move to a vacant seat, because no thread can be had for it.
    pub(crate) rotations: AtomicUsize,
    pub(crate) hand_overs: AtomicUsize,
    pub(crate) max_spares: usize,
    seats: usize,
}

impl Staffing {
    pub(crate) fn new(seats: usize, max_spares: usize) -> Self {
        Self {
            vacancies: Queue::default(),
            // The first thread of each seat is started with that seat in hand.
            employed: CachePadded::new(AtomicUsize::new(seats)),
            in_place: AtomicUsize::new(0),
            rotations: AtomicUsize::new(0),
            hand_overs: AtomicUsize::new(0),
            max_spares,
            seats,
        }
    }

    pub(crate) fn limit(&self) -> usize {
        (self.seats + self.in_place.load(Relaxed)).saturating_add(self.max_spares)
    }

    /// How many more threads may be employed.
    pub(crate) fn room(&self) -> usize {
        self.limit().saturating_sub(self.employed.load(Relaxed))
    }

    /// Whether a seat that is vacated now can get a thread.
    pub(crate) fn has_successor(&self) -> bool {
        self.room() > self.vacancies.len()
    }

    pub(crate) fn employ(&self) -> bool {
        let one_more = |employed| (employed < self.limit()).then_some(employed + 1);
        self.employed
            .fetch_update(Relaxed, Relaxed, one_more)
            .is_ok()
    }

    pub(crate) fn release(&self) {
        self.employed.fetch_sub(1, Relaxed);
    }

    /// The threads that polls hold, beyond one for each seat.
    pub(crate) fn stalled(&self) -> usize {
        let employed = self.employed.load(Relaxed);
        employed.saturating_sub(self.seats + self.in_place.load(Relaxed))
    }

    /// Takes `seat` from the thread `key` and lists it. See [`Seat::vacate`].
    pub(crate) fn vacate(&self, seat: &Seat, key: usize, even_resting: bool) -> bool {
        let vacated = seat.vacate(key, even_resting);
        if vacated == Some(true) {
            self.vacancies.push(seat.index);
        }
        vacated.is_some()
    }
}
