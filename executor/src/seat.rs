//! What other threads see of a seat: who holds it, and whether its queue is on offer.

use std::sync::Arc;

use crate::sync::Mutex;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;
use crate::watch::Watch;

const CLOSED: u64 = 0;
const OPEN: u64 = 1;

#[derive(Default)]
pub(crate) struct Seat {
    /// The thread that holds the seat, or that held it last. Changed only under the crew's lock.
    pub(crate) holder: Mutex<Option<Arc<Watch>>>,
    pub(crate) offer: Offer,
}

impl Seat {
    pub(crate) fn holder(&self) -> Option<Arc<Watch>> {
        self.holder.lock().clone()
    }
}

/// Whether idle workers should steal from a seat. It is advice, and races on it lose no task.
///
/// The holder opens it when tasks would otherwise wait. A thief closes it when the queue is empty,
/// or *declines* it for a while when the tasks were too short to be worth moving. Any value but
/// the two constants is the time at which that while ends.
#[derive(Default)]
pub(crate) struct Offer(AtomicU64);

impl Offer {
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.0.load(Relaxed) == CLOSED
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.load(Relaxed) == OPEN
    }

    pub(crate) fn open(&self) {
        self.0.store(OPEN, Relaxed);
    }

    pub(crate) fn close(&self) {
        self.0.store(CLOSED, Relaxed);
    }

    pub(crate) fn decline_until(&self, time: u64) {
        self.0.store(time, Relaxed);
    }

    pub(crate) fn declined_until(&self) -> Option<u64> {
        Some(self.0.load(Relaxed)).filter(|&time| time > OPEN)
    }
}
