//! The scheduler's driver: the shards and the clock of one runtime.

use std::fmt;
use std::sync::{Arc, Once};
use std::task::Waker;
use std::time::Duration;

use tendu_executor::{Driver, wake_all};

use crate::clock::Clock;
use crate::shard::Shard;
use crate::sys;
use crate::tick::Tick;

/// Pollers take at most one in this many of the descriptors that the process may have. That gives
/// each of 51 workers its own under the usual limit of 1,024.
const LIMIT_SHARE: u64 = 4;

/// The pollers, the timers and the clock of one runtime.
pub struct Reactor {
    pub(crate) shards: Box<[Arc<Shard>]>,
    /// Only this many shards, from the first on, take descriptors.
    pub(crate) max_pollers: usize,
    first_poller: Once,
    pub(crate) clock: Arc<Clock>,
    pub(crate) is_drop_in: bool,
}

impl Reactor {
    /// Makes a shard for each of `seats` seats. None has a poller yet.
    ///
    /// If the drop-in crate builds the runtime, its end is like Tokio's. A [`Source`](crate::Source)
    /// that was made in it cannot wait anywhere afterwards, and the errors have the words that
    /// programs look for.
    pub fn new(seats: usize, clock: Clock, is_drop_in: bool) -> Reactor {
        let (clock, max_pollers) = (Arc::new(clock), max_pollers(seats, sys::descriptor_limit()));
        let shard = |index| Arc::new(Shard::new(index, index < max_pollers, clock.clone()));
        Reactor {
            shards: (0..seats).map(shard).collect(),
            max_pollers,
            first_poller: Once::new(),
            clock,
            is_drop_in,
        }
    }

    /// Opens the first shard's poller when the runtime gets its first descriptor. From then on a
    /// descriptor can be waited for even when the process can open no other.
    pub(crate) fn reserve_poller(&self) {
        (self.first_poller).call_once(|| _ = self.shards[0].open_poller());
    }

    /// Stops the clock.
    ///
    /// # Errors
    ///
    /// Fails unless the clock is pausable and running.
    pub fn pause(&self) -> Result<(), &'static str> {
        // A sleeping seat planned its sleep by the clock as it was, and has to plan again.
        self.clock.pause().map(|()| self.shards[0].unpark())
    }

    /// Lets the clock run on from where it stands.
    ///
    /// # Errors
    ///
    /// Fails unless the clock is paused.
    pub fn resume(&self) -> Result<(), &'static str> {
        self.clock.resume().map(|()| self.shards[0].unpark())
    }

    /// Moves the paused clock forward, and wakes the timers that are then due.
    ///
    /// # Errors
    ///
    /// Fails unless the clock is paused, or if it would run out of range.
    pub fn advance(&self, duration: Duration) -> Result<(), &'static str> {
        self.clock.advance(|shown| shown.saturating_add(duration))?;
        let mut wakers = Vec::new();
        self.shards[0].timers.fire(self.clock.now(), &mut wakers);
        wake_all(wakers);
        Ok(())
    }
}

impl Driver for Reactor {
    fn turn(&self, seat: usize, wait: bool, wakers: &mut Vec<Waker>) {
        if wait {
            self.shards[seat].park(wakers);
        } else {
            self.shards[seat].poll(wakers);
        }
    }

    fn has_timer_within(&self, seat: usize, time: Duration) -> bool {
        let next = self.shards[seat].timers.next();
        next != Tick::NEVER && next <= self.clock.now().saturating_add(time)
    }

    fn unpark(&self, seat: usize) {
        self.shards[seat].unpark();
    }

    fn shut_down(&self, wakers: &mut Vec<Waker>) {
        self.shards.iter().for_each(|shard| shard.close(wakers));
    }
}

impl fmt::Debug for Reactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reactor").field(&self.clock).finish()
    }
}

/// How many shards may open a poller, if the process may have `limit` descriptors.
fn max_pollers(seats: usize, limit: u64) -> usize {
    let pollers = limit / LIMIT_SHARE / sys::DESCRIPTORS_PER_POLLER;
    pollers.clamp(1, seats as u64) as usize
}

#[cfg(all(test, not(tendu_loom)))]
mod tests {
    use super::max_pollers;

    #[test]
    fn pollers_leave_most_descriptors_to_the_program() {
        assert_eq!(max_pollers(8, 1024), 8);
        assert_eq!(max_pollers(256, 1024), 51);
        assert_eq!(max_pollers(256, u64::MAX), 256);
        assert_eq!(max_pollers(256, 10), 1);
    }
}
