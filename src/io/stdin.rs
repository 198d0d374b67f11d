//! Standard input.
//!
//! A cancelled `poll_read` cannot be seen, so no read is started until there is input. While the
//! descriptor is not ready, [`std_buffer`] gives what `std`'s stream holds, or else the reactor waits.
//!
//! Once it is ready, or where those steps cannot be made, the pool reads through `std`'s stream, whose
//! lock another thread may hold, into a [`ReadBuffer`] that all handles share. The lock of that buffer
//! also keeps two tasks from acting on the same readiness.

use std::io::{self, IsTerminal};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use tendu_executor::coop::poll_budgeted;
use tendu_executor::sync::Mutex;

use super::fd_traits::impl_standard_stream;
use super::job_wait::{Attempt, JobWait};
use super::read_buffer::{BlockingRead, ReadBuffer};
use super::traits::{RawRead, impl_io_traits};
use super::{Async, MAX_TRANSFER, spend_budget_on, std_buffer, sys};
use crate::fork::PerProcess;
use crate::time::{Sleep, sleep};

/// The least time between two looks at a buffer of `std`'s that was empty. A look takes about 50 µs,
/// and a busy `select!` loop would otherwise make one in each round.
const RECHECK_AFTER: Duration = Duration::from_millis(5);

/// A handle on the process's standard input.
///
/// A read that is still waiting does not keep the runtime from shutting down, or the process from
/// ending.
///
/// # Cancel safety
///
/// On Linux 5.9 and later a read that is cancelled before input comes takes nothing, so that goes to
/// whoever reads next: this handle, another, `std::io::stdin()` or a child process. Any other
/// cancelled read goes on in the blocking pool, and keeps what comes for the next read on any handle.
///
/// # Examples
///
/// ```no_run
/// use tendu::io::{AsyncBufReadExt, BufReader};
///
/// # #[tendu::main] async fn main() -> std::io::Result<()> {
/// let mut name = String::new();
/// BufReader::new(tendu::io::stdin()).read_line(&mut name).await?;
/// # Ok(()) }
/// ```
pub fn stdin() -> Stdin {
    Stdin {
        wait: JobWait::default(),
        watch: Watch::default(),
    }
}

/// The process's standard input, from [`stdin`].
pub struct Stdin {
    wait: JobWait,
    watch: Watch,
}

#[derive(Clone)]
struct Input;

impl BlockingRead for Input {
    fn buffer(&self) -> &ReadBuffer {
        static BUFFER: PerProcess<ReadBuffer> = PerProcess::new();
        BUFFER.get()
    }

    /// Another process that holds the same terminal or pipe may have made it non-blocking.
    fn read(&self, buf: &mut [u8]) -> io::Result<usize> {
        loop {
            match sys::read_from(io::stdin(), buf) {
                answer if !sys::would_block(&answer) => return answer,
                _ => _ = sys::wait(rustix::stdio::stdin(), PollFlags::IN, None),
            }
        }
    }
}

/// What wakes a handle that has found no input.
#[derive(Default)]
struct Watch {
    /// A duplicate of the descriptor, since a poller takes each one only once.
    readiness: Option<Async<OwnedFd>>,
    /// Runs while a look at `std`'s buffer is put off.
    recheck: Option<Sleep>,
}

impl Watch {
    /// Takes what `std`'s buffer holds, or waits for input. `None` means that the pool has to read.
    fn poll_read(&mut self, cx: &mut Context<'_>, len: usize) -> Poll<Option<Vec<u8>>> {
        /// When `std`'s buffer was last known to be empty.
        static EMPTY_AT: PerProcess<Mutex<Option<Instant>>> = PerProcess::new();

        let (fd, mut empty_at) = (rustix::stdio::stdin(), EMPTY_AT.get().lock());
        let cannot_tell = fd.is_terminal() && !sys::reads_when_ready(fd);
        if cannot_tell || sys::check_ready(fd, PollFlags::IN).is_ok() {
            *empty_at = None;
            return Poll::Ready(None);
        }
        let is_recent = empty_at.is_some_and(|at| at.elapsed() < RECHECK_AFTER);
        let mut recheck = || Pin::new(self.recheck.get_or_insert(sleep(RECHECK_AFTER))).poll(cx);
        if !is_recent || recheck().is_ready() {
            // `dup2` may have replaced the descriptor too.
            *self = Self::default();
            let Some(bytes) = std_buffer::take(len) else {
                return Poll::Ready(None);
            };
            *empty_at = (bytes.len() < len).then(Instant::now);
            if !bytes.is_empty() {
                return Poll::Ready(Some(bytes));
            }
        }
        self.poll_readable(cx).map(|()| None)
    }

    /// Arranges a wake for when there is input. Ready only if the OS refuses to watch for it.
    fn poll_readable(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let duplicate = || rustix::stdio::stdin().try_clone_to_owned().ok();
        self.readiness =
            (self.readiness.take()).or_else(|| duplicate().map(Async::from_nonblocking));
        let is_readable = |fd: &OwnedFd| Ok(sys::check_ready(fd.as_fd(), PollFlags::IN)?);
        match (self.readiness.as_ref()).map(|it| it.poll_read_with(cx, is_readable)) {
            None | Some(Poll::Ready(Err(_))) => return Poll::Ready(()),
            Some(Poll::Ready(Ok(()))) => {
                self.readiness = None;
                cx.waker().wake_by_ref();
            }
            Some(Poll::Pending) => {}
        }
        Poll::Pending
    }
}

impl Stdin {
    fn poll_input(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        let (buffer, same_cx) = (Input.buffer(), &mut Context::from_waker(cx.waker()));
        let answer = ready!(self.wait.poll(cx, &buffer.job_ended, || {
            let Some(mut contents) = buffer.lock_if_idle() else {
                return Attempt::Busy;
            };
            if let Some(answer) = contents.take(buf) {
                return Attempt::Done(answer);
            }
            match self.watch.poll_read(same_cx, buf.len()) {
                Poll::Pending => Attempt::Busy,
                Poll::Ready(None) => contents.fetch(&Input, buf.len().min(MAX_TRANSFER)),
                Poll::Ready(Some(bytes)) => {
                    Attempt::Done(Ok(buf[..bytes.len()].write_copy_of_slice(&bytes).len()))
                }
            }
        }));
        self.watch = Watch::default();
        // The read may have left bytes in `std`'s buffer, for which the descriptor shows no readiness.
        buffer.job_ended.notify_waiters();
        Poll::Ready(answer?)
    }
}

// SAFETY: the bytes that are counted have been copied in, and nothing else touches the buffer.
unsafe impl RawRead for Stdin {
    fn poll_read_uninit(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        let count = ready!(poll_budgeted(cx, |cx| self.poll_input(cx, buf)))?;
        spend_budget_on(cx, count);
        Poll::Ready(Ok(count))
    }
}

impl_io_traits!(read for Stdin);
impl_standard_stream!(Stdin, stdin);
