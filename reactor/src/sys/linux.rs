//! Linux: the epoll instance of a `polling::Poller`, waited on directly.
//!
//! `polling`'s own wait is three to five system calls, and it cannot report that a peer has stopped
//! sending, without which a short read proves nothing. Here a wait is one call:
//!
//! - Descriptors are edge-triggered, so they are added once and never armed again.
//! - The bell is an eventfd that is always readable and never read or written. Modifying its
//!   registration makes that one epoll instance report it again, so all seats share one.
//! - The alarm is a timerfd, which has none of the slack that the kernel adds to a timeout. Each
//!   expiry is an edge, so it is never read either, and it is set only when it has to move.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, EventData, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use super::Event;
use crate::io::{Interest, Ready};
use crate::time::Tick;

pub(crate) const ONE_SHOT: bool = false;

/// Events taken in one call. More would only wait in the run queue instead.
const BATCH: usize = 1024;

/// The key of the bell and the alarm, whose events only end the wait.
const OWN_KEY: EventData = EventData::new_u64(u64::MAX);
const OWN_FLAGS: EventFlags = EventFlags::IN.union(EventFlags::ET);

/// An alarm that is too early may stay if it is at least this far off.
const DISTANT: Duration = Duration::from_secs(1);

/// The longest that the alarm is set for. It fits the kernel's time type on every target.
const LONGEST_ALARM: Duration = Duration::from_secs(i32::MAX as u64);

pub(crate) struct Poller {
    epoll: polling::Poller,
    bell: Arc<OwnedFd>,
    alarm: OwnedFd,
    /// The tick that `alarm` was last set for. The timers' lock orders its uses.
    alarm_at: AtomicU64,
}

impl Poller {
    pub(crate) fn open(count: usize) -> io::Result<Vec<Poller>> {
        let bell = Arc::new(eventfd(1, EventfdFlags::CLOEXEC)?);
        let open = |_| {
            let epoll = polling::Poller::new()?;
            let alarm = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
            epoll::add(&epoll, &bell, OWN_KEY, EventFlags::ET)?;
            epoll::add(&epoll, &alarm, OWN_KEY, OWN_FLAGS)?;
            Ok(Poller {
                epoll,
                bell: bell.clone(),
                alarm,
                alarm_at: AtomicU64::new(Tick::NEVER.0),
            })
        };
        (0..count).map(open).collect()
    }

    pub(crate) fn add(&self, fd: BorrowedFd<'_>, key: usize, interest: Interest) -> io::Result<()> {
        let key = EventData::new_u64(key as u64);
        epoll::add(&self.epoll, fd, key, flags(interest)).map_err(|error| match error {
            Errno::PERM => super::unpollable(),
            error => error.into(),
        })
    }

    pub(crate) fn modify(
        &self,
        fd: BorrowedFd<'_>,
        key: usize,
        interest: Interest,
    ) -> io::Result<()> {
        let key = EventData::new_u64(key as u64);
        Ok(epoll::modify(&self.epoll, fd, key, flags(interest))?)
    }

    pub(crate) fn delete(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.epoll.delete(fd)
    }

    /// An edge is reported once, so there is nothing to quieten.
    #[inline]
    pub(crate) fn quieten(&self, _fd: RawFd, _ready: Ready) {}

    pub(crate) fn wait(&self, events: &mut Events, sleep: bool) {
        events.0.clear();
        events.0.reserve(BATCH);
        let timeout = (!sleep).then(Timespec::default);
        match epoll::wait(&self.epoll, spare_capacity(&mut events.0), timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => super::broken(error.into()),
        }
    }

    pub(crate) fn ring(&self) {
        if let Err(error) = epoll::modify(&self.epoll, self.bell.as_fd(), OWN_KEY, OWN_FLAGS) {
            super::broken(error.into());
        }
    }

    #[inline]
    pub(crate) fn set_alarm(&self, at: Tick) -> bool {
        let set_for = Tick(self.alarm_at.load(Ordering::Relaxed));
        if at == Tick::NEVER && set_for == Tick::NEVER {
            return true;
        }
        let now = Tick::real_now();
        if at <= now {
            return false;
        }
        if set_for <= now && at == Tick::NEVER {
            // It has gone off, or is just about to.
            self.alarm_at.store(at.0, Ordering::Relaxed);
        } else if set_for > at || set_for.since(now) <= DISTANT.min(at.since(now) / 2) {
            self.start_alarm(at, now);
        }
        // Otherwise it is early by little, or far off. Timeouts that keep being cancelled push the
        // deadline back at every sleep: this way they seldom cost a call, and the alarm is moved
        // before it comes near enough to go off.
        true
    }

    pub(crate) fn bring_alarm_forward(&self, at: Tick) -> bool {
        // An alarm that is set for earlier wakes the holder, who then sets it right.
        if at.0 < self.alarm_at.load(Ordering::Relaxed) {
            self.start_alarm(at, Tick::real_now());
        }
        true
    }

    fn start_alarm(&self, at: Tick, now: Tick) {
        // A value of zero stops the timer.
        let wait = match at {
            Tick::NEVER => Duration::ZERO,
            _ => at.since(now).clamp(Duration::from_nanos(1), LONGEST_ALARM),
        };
        let setting = Itimerspec {
            it_interval: Timespec::default(),
            it_value: Timespec::try_from(wait).expect("the wait was clamped"),
        };
        if let Err(error) = timerfd_settime(&self.alarm, TimerfdTimerFlags::empty(), &setting) {
            super::broken(error.into());
        }
        let set_for = at.min(now.saturating_add(LONGEST_ALARM));
        let set_for = if at == Tick::NEVER { at } else { set_for };
        self.alarm_at.store(set_for.0, Ordering::Relaxed);
    }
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

pub(crate) struct Events(Vec<epoll::Event>);

// SAFETY: an event's data is a union that could hold a pointer, and here holds only integers.
unsafe impl Send for Events {}

impl Events {
    pub(crate) fn new() -> Events {
        Events(Vec::new())
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Event> {
        let events = self.0.iter().copied();
        events
            .filter(|event| { event.data } != OWN_KEY)
            .map(|event| Event {
                key: event.data.u64() as usize,
                ready: readiness(event.flags),
            })
    }
}

/// A hang-up or an error counts as readiness both ways: the next operation reports it at once.
#[inline]
fn readiness(flags: EventFlags) -> Ready {
    let ended = EventFlags::HUP | EventFlags::ERR;
    Ready::READABLE.when(flags.intersects(EventFlags::IN | EventFlags::PRI | ended))
        | Ready::WRITABLE.when(flags.intersects(EventFlags::OUT | ended))
        | Ready::READ_CLOSED.when(flags.intersects(EventFlags::RDHUP | EventFlags::HUP))
        | Ready::WRITE_CLOSED.when(flags.contains(EventFlags::HUP))
        | Ready::URGENT.when(flags.contains(EventFlags::PRI))
        | Ready::ERROR.when(flags.contains(EventFlags::ERR))
}
