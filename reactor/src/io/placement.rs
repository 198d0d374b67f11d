//! Which seat watches a descriptor.
//!
//! A descriptor joins the seat on which it first has to wait. Its events wake its task there, so
//! the two stay together until the task is stolen or woken from elsewhere. When that keeps
//! happening the descriptor follows, which spreads a busy seat's descriptors. A seat with too
//! little to do gives them away again (see [`crate::load`]). A move takes two system calls, so a
//! descriptor rests after each, and none is made while a second task waits: split halves and a
//! shared listener stay where they are.
//!
//! **Leaving a current-thread runtime.** Nobody may be running it, so to stay would be a hang. A
//! wait from a pool, or from outside any runtime, takes the descriptor away even if others wait too.
//!
//! **A move against an event.** The descriptor is added to the new poller before it leaves the old
//! one. An event that the old seat has fetched may be dropped, but a poller reports whatever holds
//! at the time of adding, so the new seat reports it again.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;

use super::Interest;
use super::readiness::Readiness;
use crate::reactor::Here;
use crate::seat::Seat;
use crate::sys;

/// Waits in a row from other seats that make a descriptor follow. One is only a steal.
const STRAYS_TO_FOLLOW: u8 = 2;

/// Waits after a move during which there is no other. It bounds the cost of a descriptor that
/// cannot settle at a sixteenth of a system call for each wait.
const REST: u8 = 32;

struct Home {
    seat: Arc<Seat>,
    key: usize,
}

/// A descriptor, and what a task is about to wait for.
#[derive(Clone, Copy)]
pub(crate) struct Watched<'a> {
    pub(crate) fd: BorrowedFd<'a>,
    pub(crate) readiness: &'a Arc<Readiness>,
    pub(crate) interest: Interest,
}

impl Watched<'_> {
    /// Records the interest as armed, and returns all that the poller is to be asked for. The
    /// record comes before the system call, so that it cannot undo the disarming by an event.
    fn arm(self) -> Interest {
        self.readiness.arm(sys::widen(self.interest))
    }
}

pub(crate) struct Placement {
    home: Option<Home>,
    /// How many of the latest waits came from other seats.
    strays: u8,
    /// Waits left before it may move again.
    rest: u8,
}

impl Placement {
    pub(crate) fn new() -> Placement {
        Placement {
            home: None,
            strays: 0,
            rest: 0,
        }
    }

    /// Prepares a wait from `here` on a descriptor that has a seat. Returns false if it has none
    /// that will serve, and must [`settle`](Self::settle).
    #[inline]
    pub(crate) fn renew(
        &mut self,
        watched: Watched<'_>,
        here: Option<Here<'_>>,
        alone: bool,
    ) -> io::Result<bool> {
        // Outside any runtime the seat would be the fallback's, which is in a pool.
        let stranded = self.may_be_stranded() && here.is_none_or(|it| it.seat.is_always_served());
        if stranded || !self.arm(watched)? {
            return Ok(false);
        }
        if !alone {
            self.strays = 0;
        } else if let Some(seat) = here.and_then(|here| self.better_seat(watched, here)) {
            (self.strays, self.rest) = (0, REST);
            // If the move fails, the present seat goes on serving.
            let _ = self.move_to(watched, seat);
        }
        Ok(true)
    }

    /// Puts the descriptor on `seat`, unless another task has found it a good one meanwhile.
    pub(crate) fn settle(&mut self, watched: Watched<'_>, seat: &Arc<Seat>) -> io::Result<()> {
        let escapes = self.may_be_stranded() && seat.is_always_served() && !seat.is_closed();
        if !escapes && self.arm(watched)? {
            return Ok(());
        }
        self.move_to(watched, seat)
    }

    #[inline]
    fn may_be_stranded(&self) -> bool {
        (self.home.as_ref()).is_some_and(|home| !home.seat.is_always_served())
    }

    /// Counts a wait from `here`, and names the seat that the descriptor should move to, if any.
    #[inline]
    fn better_seat<'a>(&mut self, watched: Watched<'_>, here: Here<'a>) -> Option<&'a Arc<Seat>> {
        let home = &self.home.as_ref()?.seat;
        if !here.seat.shares_runtime_with(home) {
            // Nobody may be running the runtime that the task has left. But this one may stop too,
            // so ask again, under the lock, whether another task relies on the present seat. One
            // that comes later finds the descriptor here, and can take it back.
            let alone = watched.readiness.is_sole_waiter(watched.interest);
            return (here.served && alone).then_some(here.seat);
        }
        if !here.held {
            None
        } else if self.rest > 0 {
            self.rest -= 1;
            None
        } else if Arc::ptr_eq(here.seat, home) {
            self.strays = 0;
            home.load.take_heir().map(|heir| &here.seats[heir])
        } else {
            self.strays += 1;
            (self.strays == STRAYS_TO_FOLLOW).then_some(here.seat)
        }
    }

    /// Has the present seat report the interest too. Returns false if there is none that is open.
    fn arm(&self, watched: Watched<'_>) -> io::Result<bool> {
        let Some(home) = &self.home else {
            return Ok(false);
        };
        // Read first: a seat is marked closed before it disarms its descriptors.
        let armed = watched.readiness.snapshot().is_armed_for(watched.interest);
        if home.seat.is_closed() {
            return Ok(false);
        }
        if !armed {
            let Some(poller) = home.seat.poller() else {
                return Ok(false);
            };
            poller.modify(watched.fd, home.key, watched.arm())?;
        }
        Ok(true)
    }

    /// Has `seat` report the interest and all that was asked before. On failure the descriptor
    /// stays where it was.
    pub(super) fn move_to(&mut self, watched: Watched<'_>, seat: &Arc<Seat>) -> io::Result<()> {
        let Watched { fd, readiness, .. } = watched;
        let poller = (seat.poller().filter(|_| !seat.is_closed())).ok_or_else(shut_down)?;
        let key = (seat.sources.insert(fd.as_raw_fd(), readiness)).ok_or_else(shut_down)?;
        (poller.add(fd, key, watched.arm())).inspect_err(|_| seat.sources.remove(key))?;
        // Even if the old poller keeps the descriptor, its events no longer match an entry.
        let _ = self.leave(fd);
        let seat = seat.clone();
        self.home = Some(Home { seat, key });
        Ok(())
    }

    pub(crate) fn leave(&mut self, fd: BorrowedFd<'_>) -> io::Result<()> {
        let Some(Home { seat, key }) = self.home.take() else {
            return Ok(());
        };
        seat.sources.remove(key);
        match seat.poller().map(|poller| poller.delete(fd)) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

fn shut_down() -> io::Error {
    io::Error::other("cannot wait for I/O in a Tendu runtime that has shut down")
}

#[cfg(all(test, not(tendu_loom)))]
mod tests;
