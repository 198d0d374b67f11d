//! Standard output and standard error.
//!
//! A write is made in the poll that returns its count, under the lock of `std`'s stream, so it mixes
//! with `print!`. If the stream is full, the poll writes nothing, and one pool job waits for room on
//! behalf of all handles. The descriptor is examined at each write, since `dup2` can replace it.
//!
//! When only the start of a write fits, its handle *reserves* the stream, and other handles wait for
//! it to write the rest. That keeps long lines whole. Nothing says that a `write_all` was cancelled,
//! so a reservation that is not used runs out. It affects only the order of the bytes.

use std::io::{self, IoSlice, Write};
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use rustix::event::{PollFlags, Timespec};
use tendu_executor::coop::poll_budgeted;
use tendu_executor::sync::Mutex;

use super::fd_traits::impl_standard_stream;
use super::job_wait::{Attempt, JobWait};
use super::traits::{RawWrite, impl_io_traits};
use super::{MAX_TRANSFER, spend_budget_on, sys};
use crate::fork::PerProcess;
use crate::sync::Notify;

/// How long a reservation lasts after its handle was last polled. A task that is ready is polled
/// long before that, even on an overloaded machine.
const RESERVATION: Duration = Duration::from_secs(1);

/// How long a job waits for room. The waiters are then polled, which renews a reservation.
const ROOM_WAIT: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};

/// How long a job waits for another handle's reservation to end, before the waiters look again.
const RESERVATION_WAIT: Duration = Duration::from_micros(200);

/// A handle on the process's standard output.
///
/// When a write resolves the OS has the bytes, after those of every earlier write and `print!`.
/// Nothing is buffered; for many small writes, use a [`BufWriter`](super::BufWriter). The bytes of
/// one `write_all`, up to 2 MiB, are not mixed with those of another handle.
///
/// A write to a full pipe or a stopped terminal waits without holding its thread.
///
/// # Cancel safety
///
/// A cancelled `write` has written nothing.
///
/// # Examples
///
/// ```
/// use tendu::io::AsyncWriteExt;
///
/// # #[tendu::main] async fn main() -> std::io::Result<()> {
/// tendu::io::stdout().write_all(b"ready\n").await?;
/// # Ok(()) }
/// ```
pub fn stdout() -> Stdout {
    static STREAM: Stream = Stream {
        fd: rustix::stdio::stdout(),
        with_std: |write| write(&mut io::stdout().lock()),
        shared: PerProcess::new(),
    };
    Stdout(Handle::new(&STREAM))
}

/// A handle on the process's standard error. It behaves as [`stdout`] does.
///
/// # Cancel safety
///
/// As for `stdout`.
pub fn stderr() -> Stderr {
    static STREAM: Stream = Stream {
        fd: rustix::stdio::stderr(),
        with_std: |write| write(&mut io::stderr().lock()),
        shared: PerProcess::new(),
    };
    Stderr(Handle::new(&STREAM))
}

/// The process's standard output, from [`stdout`].
pub struct Stdout(Handle);

/// The process's standard error, from [`stderr`].
pub struct Stderr(Handle);

/// Calls its argument with `std`'s stream, locked.
type WithStd = fn(&mut dyn FnMut(&mut dyn Write) -> io::Result<usize>) -> io::Result<usize>;

struct Stream {
    fd: BorrowedFd<'static>,
    with_std: WithStd,
    shared: PerProcess<Shared>,
}

/// What all the handles of one stream share.
#[derive(Default)]
struct Shared {
    /// The handle that is in the middle of a write, and when it was last polled. This is locked
    /// after `std`'s stream, which a caller may hold already.
    reserved: Mutex<Option<(Weak<()>, Instant)>>,
    has_job: Mutex<bool>,
    job_ended: Arc<Notify>,
    /// Some write has had to wait since the last one was completed.
    is_contended: AtomicBool,
}

struct Handle {
    stream: &'static Stream,
    wait: JobWait,
    /// Identifies this handle's reservation, and ends it when dropped.
    reservation: Option<Arc<()>>,
}

impl Stream {
    /// Writes what fits. Fails with `WouldBlock` if nothing does, or another handle must go first.
    fn try_write(&self, own: &mut Option<Arc<()>>, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
        if let Some(own) = own
            && let Some((holder, polled)) = &mut *self.shared.get().reserved.lock()
            && holder.as_ptr() == Arc::as_ptr(own)
        {
            *polled = Instant::now();
        }
        let is_regular = sys::is_regular(self.fd);
        if !is_regular {
            // On a full stream, a `print!` may be blocked with the lock, and so would the flush be.
            sys::check_ready(self.fd, PollFlags::OUT)?;
        }
        (self.with_std)(&mut |std| {
            let mut reserved = self.shared.get().reserved.lock();
            if let Some((holder, polled)) = &*reserved
                && holder.strong_count() > 0
                && own.as_ref().map(Arc::as_ptr) != Some(holder.as_ptr())
                && polled.elapsed() < RESERVATION
            {
                return Err(io::ErrorKind::WouldBlock.into());
            }
            // The bytes go past `std`'s buffer, where those of a failed write would land later.
            std.flush()?;
            let count = match is_regular {
                true => sys::try_write(self.fd, sys::Kind::Storage, bufs)?,
                false => sys::try_write_stream(self.fd, bufs)?,
            };
            let is_short = count < bufs.iter().map(|buf| buf.len()).sum();
            *own = is_short.then(Arc::default);
            *reserved = own
                .as_ref()
                .map(|own| (Arc::downgrade(own), Instant::now()));
            Ok(count)
        })
    }

    /// Waits on the pool until a write is worth another try, unless a job does so already.
    fn wait<R>(&'static self) -> Attempt<R, impl FnOnce() + Send + use<R>> {
        struct Job(&'static Stream);
        impl Drop for Job {
            fn drop(&mut self) {
                let shared = self.0.shared.get();
                *shared.has_job.lock() = false;
                shared.job_ended.notify_waiters();
            }
        }

        if std::mem::replace(&mut *self.shared.get().has_job.lock(), true) {
            return Attempt::Busy;
        }
        let job = Job(self);
        let is_full = sys::check_ready(self.fd, PollFlags::OUT).is_err();
        let is_reserved = self.shared.get().reserved.lock().is_some();
        Attempt::Start(move || {
            let Job(stream) = &job;
            if is_full || !is_reserved {
                sys::wait(stream.fd, PollFlags::OUT, Some(&ROOM_WAIT));
            } else {
                std::thread::sleep(RESERVATION_WAIT);
            }
        })
    }
}

impl Handle {
    fn new(stream: &'static Stream) -> Self {
        Self {
            stream,
            wait: JobWait::default(),
            reservation: None,
        }
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let (stream, bufs) = (self.stream, sys::first_bytes(bufs, MAX_TRANSFER));
        if bufs.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let shared = stream.shared.get();
        let count = ready!(poll_budgeted(cx, |cx| {
            self.wait.poll(cx, &shared.job_ended, || {
                let written = stream.try_write(&mut self.reservation, &bufs);
                if sys::would_block(&written) {
                    shared.is_contended.store(true, Relaxed);
                    stream.wait()
                } else {
                    Attempt::Done(written)
                }
            })
        }))??;
        spend_budget_on(cx, count);
        if self.reservation.is_none() && shared.is_contended.swap(false, Relaxed) {
            // This task yields, or it could keep the stream full and the others waiting for ever.
            shared.job_ended.notify_waiters();
            spend_budget_on(cx, MAX_TRANSFER);
        }
        Poll::Ready(Ok(count))
    }
}

macro_rules! impl_output {
    ($type:ident, $name:ident) => {
        impl RawWrite for $type {
            fn poll_write_bytes(
                &mut self,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write(cx, &[IoSlice::new(buf)])
            }

            fn poll_write_slices(
                &mut self,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write(cx, bufs)
            }

            fn poll_flush_writes(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.reservation = None;
                Poll::Ready(Ok(()))
            }
        }

        impl_io_traits!(write for $type);
        impl_standard_stream!($type, $name);
    };
}

impl_output!(Stdout, stdout);
impl_output!(Stderr, stderr);
