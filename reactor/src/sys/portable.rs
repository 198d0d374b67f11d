//! Every other Unix: `polling` as it comes, in one-shot mode, which all of its back ends have.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::fs::{FileType, fstat};

use super::Event;
use crate::io::{Interest, Ready};
use crate::time::Tick;

pub(crate) const ONE_SHOT: bool = true;

/// The longest single wait. Some systems refuse a timeout beyond 24 days.
const LONGEST_WAIT: std::time::Duration = std::time::Duration::from_secs(24 * 24 * 60 * 60);

pub(crate) struct Poller {
    poller: polling::Poller,
    /// The tick at which the next sleep ends. Only the thread that is about to sleep uses it.
    alarm_at: AtomicU64,
}

impl Poller {
    pub(crate) fn open(count: usize) -> io::Result<Vec<Poller>> {
        let open = |_| {
            Ok(Poller {
                poller: polling::Poller::new()?,
                alarm_at: AtomicU64::new(Tick::NEVER.0),
            })
        };
        (0..count).map(open).collect()
    }

    pub(crate) fn add(&self, fd: BorrowedFd<'_>, key: usize, interest: Interest) -> io::Result<()> {
        // Some back ends accept a file and call it ready, and reading it then blocks the worker.
        let kind = FileType::from_raw_mode(fstat(fd)?.st_mode);
        if kind.is_file() || kind.is_dir() {
            return Err(super::unpollable());
        }
        // SAFETY: the descriptor must be deleted before it is closed. Its `Source` owns it, and
        // deletes it from the seat that it is on before it drops or returns it.
        let added = unsafe { self.poller.add(fd.as_raw_fd(), request(key, interest)) };
        // The kqueue back end records the number before it asks the OS, and keeps it on a refusal.
        // It would then turn away the next descriptor that gets that number.
        if matches!(&added, Err(error) if error.kind() != io::ErrorKind::AlreadyExists) {
            let _ = self.delete(fd);
        }
        added
    }

    pub(crate) fn modify(
        &self,
        fd: BorrowedFd<'_>,
        key: usize,
        interest: Interest,
    ) -> io::Result<()> {
        match self.poller.modify(fd, request(key, interest)) {
            // `quieten` took it out.
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.add(fd, key, interest),
            result => result,
        }
    }

    pub(crate) fn delete(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.poller.delete(fd)
    }

    /// `poll(2)` reports a hang-up or an error whatever is asked of it, so such a descriptor leaves
    /// the poller until somebody waits for it again. `fd` is in the registry, which is locked.
    pub(crate) fn quieten(&self, fd: RawFd, ready: Ready) {
        if ready.is_write_closed() || ready.is_error() {
            // SAFETY: a `Source` leaves the registry before it closes its descriptor.
            let _ = self.delete(unsafe { BorrowedFd::borrow_raw(fd) });
        }
    }

    pub(crate) fn wait(&self, events: &mut Events, sleep: bool) {
        events.0.clear();
        let timeout = match Tick(self.alarm_at.load(Ordering::Relaxed)) {
            _ if !sleep => Some(std::time::Duration::ZERO),
            Tick::NEVER => None,
            at => Some(at.since(Tick::real_now()).min(LONGEST_WAIT)),
        };
        if let Err(error) = self.poller.wait(&mut events.0, timeout) {
            super::broken(error);
        }
    }

    pub(crate) fn ring(&self) {
        if let Err(error) = self.poller.notify() {
            super::broken(error);
        }
    }

    pub(crate) fn set_alarm(&self, at: Tick) -> bool {
        self.alarm_at.store(at.0, Ordering::Relaxed);
        true
    }

    /// The timeout of a wait in progress cannot be changed.
    pub(crate) fn bring_alarm_forward(&self, _at: Tick) -> bool {
        false
    }
}

/// What a poller reports once it has been asked for `interest`.
pub(crate) fn widen(interest: Interest) -> Interest {
    interest | Interest::ERROR
}

fn request(key: usize, interest: Interest) -> polling::Event {
    let mut request = polling::Event::new(key, interest.is_readable(), interest.is_writable());
    request.set_priority(interest.intersects(Interest::URGENT));
    request
}

pub(crate) struct Events(polling::Events);

impl Events {
    pub(crate) fn new() -> Events {
        Events(polling::Events::new())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Event> {
        self.0.iter().map(|event| Event {
            key: event.key,
            ready: Ready::READABLE.when(event.readable)
                | Ready::WRITABLE.when(event.writable)
                | (Ready::READ_CLOSED | Ready::WRITE_CLOSED).when(event.is_interrupt())
                | Ready::URGENT.when(event.is_priority())
                | Ready::ERROR.when(event.is_err() == Some(true)),
        })
    }
}
