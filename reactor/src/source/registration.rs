//! Which shard watches a descriptor.
//!
//! A descriptor joins the shard of the thread on which it first has to wait. Within a runtime,
//! [`migration`] may move it later, but only from a thread that holds a seat, and not while a
//! second task waits: split halves and a shared listener stay where they are.
//!
//! **Leaving a current-thread runtime.** Nobody may be running it, so to stay would be a hang. A
//! wait from a pool, or from outside any runtime, takes the descriptor away even if others wait too.
//! If they do and the wait is from a second current-thread runtime, either may stop running, so the
//! descriptor goes to the fallback runtime, which is always driven.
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
use crate::shard::Shard;
use crate::shard::readiness::Readiness;
use crate::{shut_down, sys};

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
#[derive(Default)]
pub(super) struct Registration {
    /// The shard and the token there, from the first wait on.
    home: Option<(Arc<Shard>, usize)>,
    streak: Streak,
}

impl Registration {
    /// Has `shard` report the interest and all that was asked before, and then leaves the old shard.
    pub(super) fn move_to(&mut self, shard: &Arc<Shard>, wait: Wait<'_>) -> io::Result<()> {
        let poller = shard.open_poller()?;
        let token = (shard.sources).insert(wait.fd.as_raw_fd(), wait.readiness.clone());
        let token = token.ok_or_else(|| shut_down::error("do I/O", false))?;
        (poller.add(wait.fd, token, wait.arm())).inspect_err(|_| shard.sources.remove(token))?;
        // Even if the old poller keeps the descriptor, its events no longer match an entry.
        let _ = self.remove(wait.fd);
        self.home = Some((shard.clone(), token));
        Ok(())
    }

    /// Moves to the shard of `here`. If that can get no poller, it moves to the first, whose poller
    /// has been reserved.
    pub(super) fn join(&mut self, here: Location<'_>, wait: Wait<'_>) -> io::Result<()> {
        match here.io_shard().open_poller() {
            Ok(_) => self.move_to(here.io_shard(), wait),
            Err(_) => self.move_to(&here.reactor.shards[0], wait),
        }
    }

    /// Prepares a wait from `here`. Returns false if the descriptor has to join the fallback runtime.
    pub(super) fn renew(&mut self, here: Location<'_>, wait: Wait<'_>) -> io::Result<bool> {
        if !self.arm(wait)? {
            return self.join(here, wait).map(|()| true);
        }
        // The other waiters are counted under the registration's lock. So one that comes later
        // finds the descriptor on its new shard, and can take it back.
        let Some(shard) = self.better_shard(here) else {
            return Ok(true);
        };
        if self.may_be_idle() && shard.is_always_driven() {
            self.join(here, wait)?;
        } else if wait.readiness.waiters() > 1 {
            return Ok(!self.may_be_idle());
        } else if wait.readiness.snapshot().ready(wait.interest).is_empty() {
            // No event has taken the caller's waker, so the one that was counted is no other task's.
            let _ = self.move_to(shard, wait);
        }
        Ok(true)
    }

    /// Whether the descriptor is in a runtime that nobody may be running.
    pub(super) fn may_be_idle(&self) -> bool {
        (self.home.as_ref()).is_some_and(|(home, _)| !home.is_always_driven())
    }

    /// Counts a wait from `here`, and gives the shard there that the descriptor should move to.
    fn better_shard<'a>(&mut self, here: Location<'a>) -> Option<&'a Arc<Shard>> {
        let ((home, _), shards) = (self.home.as_ref()?, &here.reactor.shards);
        if !here.owns(home) {
            // Nobody may be running the runtime that the task has left.
            return here.is_driven().then(|| here.io_shard());
        }
        here.seat?;
        let lower_is_asleep = shards[migration::lower(home.index)].parker.is_parked();
        let target = (self.streak).count_wait(home.index, here.io_shard().index, lower_is_asleep);
        target.map(|index| &shards[index])
    }

    /// Has the present shard report the interest too. Returns false if there is no open one.
    pub(super) fn arm(&self, wait: Wait<'_>) -> io::Result<bool> {
        // Read first: a shard is marked closed before it disarms its descriptors.
        let armed = wait.readiness.snapshot().is_armed_for(wait.interest);
        let Some((shard, token)) = self.home.as_ref().filter(|(it, _)| !it.is_closed()) else {
            return Ok(false);
        };
        if !armed && let Some(poller) = shard.poller() {
            poller.modify(wait.fd, *token, wait.arm())?;
            return Ok(true);
        }
        Ok(armed)
    }

    pub(super) fn remove(&mut self, fd: BorrowedFd<'_>) -> io::Result<()> {
        let Some((shard, token)) = self.home.take() else {
            return Ok(());
        };
        shard.sources.remove(token);
        match shard.poller().map(|poller| poller.delete(fd)) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

#[cfg(all(test, not(tendu_loom)))]
mod tests;
