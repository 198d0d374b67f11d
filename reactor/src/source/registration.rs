//! Which shard watches a descriptor.
//!
//! A descriptor joins the shard of the thread on which it first has to wait. Within a runtime,
//! [`migration`] may move it later, but only from a thread that holds a seat, and not while a
//! second task waits: split halves and a shared listener stay where they are.
//!
//! **Leaving a current-thread runtime.** Nobody may be running it, so to stay would be a hang. A
//! wait from a pool, or from outside any runtime, takes the descriptor away even if others wait too.
//!
//! **A move against an event.** The descriptor is added to the new poller before it leaves the old
//! one. An event that the old shard has fetched may be dropped, but a poller reports whatever holds
//! at the time of adding, so the new shard reports it again.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::Arc;

use super::migration::{self, Streak};
use crate::interest::Interest;
use crate::location::Location;
use crate::shard::readiness::Readiness;
use crate::shard::{Shard, shut_down};
use crate::sys;

/// A descriptor, and what a task is about to wait for.
#[derive(Clone, Copy)]
pub(super) struct Wait<'a> {
    pub(super) fd: BorrowedFd<'a>,
    pub(super) readiness: &'a Arc<Readiness>,
    pub(super) interest: Interest,
}

impl Wait<'_> {
    /// Records the interest as armed, and returns all that the poller is to be asked for. The
    /// record comes before the system call, so that it cannot undo the disarming by an event.
    fn arm(self) -> Interest {
        self.readiness.arm(sys::widen(self.interest))
    }
}

/// A descriptor's entry in a shard. It must be [removed](Self::remove) before the descriptor closes.
pub(super) struct Registration {
    shard: Arc<Shard>,
    /// The shard's number in its reactor.
    index: usize,
    token: usize,
    streak: Streak,
}

impl Registration {
    /// Has the shard of `here` report the interest and all that was asked before. If that shard
    /// can get no poller, the first does it, whose poller is open from the start.
    pub(super) fn new(wait: Wait<'_>, here: Location<'_>) -> io::Result<Registration> {
        let (shards, index) = (here.reactor.shards(), here.io_index());
        let has_poller = shards[index].open_poller().is_ok();
        Registration::on(wait, shards, if has_poller { index } else { 0 })
    }

    pub(super) fn on(wait: Wait<'_>, shards: &[Arc<Shard>], index: usize) -> io::Result<Self> {
        let shard = shards[index].clone();
        let poller = shard.open_poller()?;
        let token = shard.sources.insert(wait.fd.as_raw_fd(), wait.readiness);
        let token = token.ok_or_else(shut_down)?;
        (poller.add(wait.fd, token, wait.arm())).inspect_err(|_| shard.sources.remove(token))?;
        Ok(Registration {
            shard,
            index,
            token,
            streak: Streak::default(),
        })
    }

    /// Prepares another wait, from `here`. Returns false if this shard will not serve it, and a new
    /// registration must replace this one.
    pub(super) fn renew(&mut self, wait: Wait<'_>, here: Option<Location<'_>>) -> io::Result<bool> {
        // Outside any runtime the new shard would be the fallback's, which is always driven.
        let can_leave =
            |here: Location<'_>| !here.reactor.clock().is_pausable() && here.is_driven();
        if !self.shard.is_always_driven() && here.is_none_or(can_leave) || !self.arm(wait)? {
            return Ok(false);
        }
        // The other waiters are counted under the registration's lock. So one that comes later
        // finds the descriptor on its new shard, and can take it back.
        if let Some(here) = here
            && let Some(index) = self.better_shard(here)
            && wait.readiness.is_sole_waiter(wait.interest)
            && let Ok(new) = Registration::on(wait, here.reactor.shards(), index)
        {
            // Even if the old poller keeps the descriptor, its events no longer match an entry.
            let _ = std::mem::replace(self, new).remove(wait.fd);
        }
        Ok(true)
    }

    /// Counts a wait from `here`, and names the shard there that the descriptor should move to.
    fn better_shard(&mut self, here: Location<'_>) -> Option<usize> {
        if !here.owns(&self.shard) {
            // Nobody may be running the runtime that the task has left.
            return here.is_driven().then(|| here.io_index());
        }
        here.seat?;
        let asleep = here.reactor.shards()[migration::lower(self.index)].is_parked();
        let target;
        (self.streak, target) =
            migration::after_wait(self.streak, self.index, here.io_index(), asleep);
        target
    }

    /// Has the shard report the interest too. Returns false if it has closed.
    pub(super) fn arm(&self, wait: Wait<'_>) -> io::Result<bool> {
        // Read first: a shard is marked closed before it disarms its descriptors.
        let armed = wait.readiness.snapshot().is_armed_for(wait.interest);
        if self.shard.is_closed() {
            return Ok(false);
        }
        if !armed {
            let Some(poller) = self.shard.poller() else {
                return Ok(false);
            };
            poller.modify(wait.fd, self.token, wait.arm())?;
        }
        Ok(true)
    }

    pub(super) fn remove(self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.shard.sources.remove(self.token);
        match self.shard.poller().map(|poller| poller.delete(fd)) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

#[cfg(all(test, not(tendu_loom)))]
mod tests;
