//! Every other Unix: `polling` as it comes, in one-shot mode, which all of its back ends have.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::time::Duration;

use rustix::fs::{FileType, fstat};
use tendu_executor::sync::Mutex;

use super::Events;
use crate::interest::Interest;
use crate::ready::Ready;
use crate::tick::Tick;

pub(crate) const ONE_SHOT: bool = true;

/// The second field is the buffer of a wait.
pub(crate) struct Poller(polling::Poller, Mutex<polling::Events>);

impl Poller {
    pub(crate) fn new() -> io::Result<Poller> {
        Ok(Poller(polling::Poller::new()?, Mutex::default()))
    }

    pub(crate) fn add(&self, fd: BorrowedFd<'_>, token: usize, interest: Interest) -> io::Result<()> {
        // Some back ends accept a file and call it ready, and reading it then blocks the worker.
        let kind = FileType::from_raw_mode(fstat(fd)?.st_mode);
        if kind.is_file() || kind.is_dir() {
            return Err(super::unpollable());
        }
        // SAFETY: the descriptor must be deleted before it is closed. Its `Source` owns it, and
        // deletes it from the shard that it is on before it drops or returns it.
        let added = unsafe { self.0.add(fd.as_raw_fd(), request(token, interest)) };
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
        token: usize,
        interest: Interest,
    ) -> io::Result<()> {
        match self.0.modify(fd, request(token, interest)) {
            // `acknowledge` took it out.
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.add(fd, token, interest),
            result => result,
        }
    }

    pub(crate) fn delete(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.0.delete(fd)
    }

    /// `poll(2)` reports a hang-up or an error whatever is asked of it, so such a descriptor leaves
    /// the poller until somebody waits for it again. `fd` is in the registry, which is locked.
    pub(crate) fn acknowledge(&self, fd: RawFd, ready: Ready) -> Ready {
        // SAFETY: a `Source` leaves the registry before it closes its descriptor.
        let fd = unsafe { BorrowedFd::borrow_raw(fd) };
        if ready.is_write_closed() || ready.is_error() {
            let _ = self.delete(fd);
        }
        ready | Ready::READ_CLOSED.when(ready.is_readable() && has_input_ended(fd, ready))
    }

    pub(crate) fn wait(&self, events: &mut Events, timeout: Option<Duration>) {
        let timeout = timeout.map(|it| it.min(super::LONGEST_WAIT));
        let batch = &mut *self.1.lock();
        batch.clear();
        (self.0.wait(batch, timeout)).unwrap_or_else(|error| super::broken(error));
        events.extend(batch.iter().map(|event| (event.key, readiness(event))));
    }

    pub(crate) fn wake(&self) {
        self.0.notify().unwrap_or_else(|error| super::broken(error));
    }

    /// The timeout of a wait in progress cannot be changed.
    pub(crate) fn wake_by(&self, _at: Tick) -> bool {
        false
    }
}

/// Whether the peer of a readable descriptor has stopped sending, even if bytes are still unread.
///
/// An event of kqueue is for one direction, and `polling` marks a read event as writable too exactly
/// when it has `EV_EOF`.
#[cfg(not(target_os = "linux"))]
fn has_input_ended(_: BorrowedFd<'_>, event: Ready) -> bool {
    event.is_writable()
}

/// `polling` does not ask Linux for this, so it takes a call of its own.
#[cfg(target_os = "linux")]
fn has_input_ended(fd: BorrowedFd<'_>, _: Ready) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let mut asked = [PollFd::new(&fd, PollFlags::RDHUP)];
    let _ = rustix::io::retry_on_intr(|| poll(&mut asked, Some(&Timespec::default())));
    asked[0].revents().contains(PollFlags::RDHUP)
}

/// What a poller reports once it has been asked for `interest`.
pub(crate) fn widen(interest: Interest) -> Interest {
    interest | Interest::ERROR
}

fn request(token: usize, interest: Interest) -> polling::Event {
    let mut request = polling::Event::new(token, interest.is_readable(), interest.is_writable());
    request.set_priority(interest.0.intersects(Ready::URGENT));
    request
}

fn readiness(event: polling::Event) -> Ready {
    Ready::READABLE.when(event.readable)
        | Ready::WRITABLE.when(event.writable)
        | (Ready::READ_CLOSED | Ready::WRITE_CLOSED).when(event.is_interrupt())
        | Ready::URGENT.when(event.is_priority())
        | Ready::ERROR.when(event.is_err() == Some(true))
}
