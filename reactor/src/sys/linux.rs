//! Linux: the epoll instance of a `polling::Poller`, waited on directly.
//!
//! `polling`'s own wait is three to five system calls, and it cannot report that a peer has stopped
//! sending, without which a short read proves nothing. Here a wait is one call:
//!
//! - Descriptors are edge-triggered, so they are added once and never armed again.
//! - A wake is a write to an eventfd. Each write is an edge, so it is never read.
//! - Deadlines use a timerfd, which has none of the slack that the kernel adds to a timeout. Each
//!   expiry is an edge, so it is never read. Where the OS refuses it, the wait has a timeout.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use super::{Events, LONGEST_WAIT};
use crate::interest::Interest;
use crate::ready::Ready;
use crate::tick::Tick;

pub(crate) const ONE_SHOT: bool = false;

/// Events taken in one call, into 3 or 4 KiB of the stack. More would only wait in the run queue.
const BATCH: usize = 256;

/// The token of the eventfd and the timerfd, whose events only end the wait.
const OWN_TOKEN: EventData = EventData::new_u64(u64::MAX);
const OWN_FLAGS: EventFlags = EventFlags::IN.union(EventFlags::ET);

pub(crate) struct Poller {
    epoll: polling::Poller,
    eventfd: OwnedFd,
    timerfd: Option<OwnedFd>,
    /// The tick that `timerfd` was last set for. The timers' lock orders its uses.
    expires: AtomicU64,
}

impl Poller {
    pub(crate) fn new() -> io::Result<Poller> {
        let (epoll, eventfd) = (polling::Poller::new()?, eventfd(0, EventfdFlags::CLOEXEC)?);
        epoll::add(&epoll, &eventfd, OWN_TOKEN, OWN_FLAGS)?;
        let timerfd = match timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC) {
            // A shortage may pass, and the poller would be left with coarse deadlines for good.
            Err(error @ (Errno::MFILE | Errno::NFILE)) => return Err(error.into()),
            result => result.ok(),
        };
        Ok(Poller {
            timerfd: timerfd.filter(|fd| epoll::add(&epoll, fd, OWN_TOKEN, OWN_FLAGS).is_ok()),
            epoll,
            eventfd,
            expires: AtomicU64::new(Tick::MIN.0),
        })
    }

    pub(crate) fn add(&self, fd: BorrowedFd<'_>, token: usize, interest: Interest) -> io::Result<()> {
        let token = EventData::new_u64(token as u64);
        epoll::add(&self.epoll, fd, token, flags(interest)).map_err(|error| match error {
            Errno::PERM => super::unpollable(),
            error => error.into(),
        })
    }

    pub(crate) fn modify(
        &self,
        fd: BorrowedFd<'_>,
        token: usize,
        interest: Interest,
    ) -> io::Result<()> {
        let token = EventData::new_u64(token as u64);
        Ok(epoll::modify(&self.epoll, fd, token, flags(interest))?)
    }

    pub(crate) fn delete(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.epoll.delete(fd)
    }

    /// An edge is reported once and in full, so there is nothing to do.
    pub(crate) fn acknowledge(&self, _fd: RawFd, ready: Ready) -> Ready {
        ready
    }

    pub(crate) fn wait(&self, events: &mut Events, timeout: Option<Duration>) {
        // Whole milliseconds need only `epoll_pwait`, which every kernel has.
        let millis = |it: Duration| it.min(LONGEST_WAIT).as_nanos().div_ceil(1_000_000) as u64;
        let timeout = timeout.map(|it| timespec(Duration::from_millis(millis(it))));
        let mut batch = [MaybeUninit::uninit(); BATCH];
        match epoll::wait(&self.epoll, &mut batch, timeout.as_ref()) {
            Ok((batch, _)) => events.extend(batch.iter().copied().filter_map(decode)),
            Err(Errno::INTR) => {}
            Err(error) => super::broken(error.into()),
        }
    }

    pub(crate) fn wake(&self) {
        if let Err(error) = rustix::io::write(&self.eventfd, &1u64.to_ne_bytes()) {
            super::broken(error.into());
        }
    }

    /// A timerfd that will expire too early is left alone, at the price of one needless wake-up.
    /// Timeouts that keep being cancelled would otherwise cost a system call at every sleep.
    pub(crate) fn wake_by(&self, at: Tick) -> bool {
        let (now, expires) = (Tick::real_now(), Tick(self.expires.load(Ordering::Relaxed)));
        let Some(timerfd) = self.timerfd.as_ref().filter(|_| now < at) else {
            return false;
        };
        if expires <= now || at < expires {
            let wait = at.since(now).min(LONGEST_WAIT);
            let setting = Itimerspec {
                it_interval: Timespec::default(),
                it_value: timespec(wait),
            };
            if timerfd_settime(timerfd, TimerfdTimerFlags::empty(), &setting).is_err() {
                return false;
            }
            (self.expires).store(now.saturating_add(wait).0, Ordering::Relaxed);
        }
        true
    }
}

fn timespec(wait: Duration) -> Timespec {
    wait.try_into().expect("no wait exceeds `LONGEST_WAIT`")
}

/// What a poller reports once it has been asked for `interest`.
///
/// Everything but room to write comes free. That is left out until someone waits for it, because
/// Unix and datagram sockets report it each time that a message leaves.
pub(crate) fn widen(interest: Interest) -> Interest {
    interest | Interest::READABLE | Interest::PRIORITY | Interest::ERROR
}

fn flags(interest: Interest) -> EventFlags {
    let mut flags = EventFlags::ET | EventFlags::IN | EventFlags::RDHUP | EventFlags::PRI;
    flags.set(EventFlags::OUT, interest.is_writable());
    flags
}

/// A hang-up or an error counts as readiness both ways: the next operation reports it at once.
fn decode(epoll::Event { flags, data, .. }: epoll::Event) -> Option<(usize, Ready)> {
    let ended = EventFlags::HUP | EventFlags::ERR;
    let ready = Ready::READABLE.when(flags.intersects(EventFlags::IN | EventFlags::PRI | ended))
        | Ready::WRITABLE.when(flags.intersects(EventFlags::OUT | ended))
        | Ready::READ_CLOSED.when(flags.intersects(EventFlags::RDHUP | EventFlags::HUP))
        | Ready::WRITE_CLOSED.when(flags.contains(EventFlags::HUP))
        | Ready::URGENT.when(flags.contains(EventFlags::PRI))
        | Ready::ERROR.when(flags.contains(EventFlags::ERR));
    (data != OWN_TOKEN).then_some((data.u64() as usize, ready))
}
