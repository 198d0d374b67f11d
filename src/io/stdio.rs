//! Standard input, output and error, on the blocking pool.
//!
//! Their descriptors are shared with other processes, so they cannot be made non-blocking and
//! polled. They use the machinery of files instead. Each stream has one inbox or lane for the whole
//! process, so order holds and no byte is lost however many handles come and go. Every system call
//! is made under the lock of `std`'s stream, so they mix with `print!` and `std::io::stdin()`.

use std::fmt;
use std::io::{self, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use rustix::event::PollFlags;

use super::traits::{RawRead, RawWrite, impl_fd_traits, impl_io_traits};
use crate::fs::calls::Calls;
use crate::fs::inbox::{Inbox, Reader, Source};
use crate::fs::lane::Lane;
use crate::fs::{MAX_TRANSFER, sys};

/// A handle on the process's standard input.
///
/// A read that is still waiting does not keep the runtime from shutting down, or the process from
/// ending.
///
/// # Cancel safety
///
/// A cancelled read loses nothing: its bytes go to the next read, on this handle or any other.
/// Until they come it goes on waiting, ahead of `std::io::stdin()` and of child processes.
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
    Stdin(Reader::default())
}

/// A handle on the process's standard output.
///
/// When a write resolves the OS has the bytes, after those of every earlier write and `print!`.
/// Nothing is buffered; for many small writes, use a [`BufWriter`](super::BufWriter).
///
/// # Cancel safety
///
/// A cancelled write may land, before any later write through Tendu, and shutdown waits for it.
/// If the next call on the same handle is a write that starts with the same bytes, it is taken for
/// a retry and they are written only once.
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
    Stdout(Calls::default())
}

/// A handle on the process's standard error. It behaves as [`stdout`] does.
///
/// # Cancel safety
///
/// As for `stdout`.
pub fn stderr() -> Stderr {
    Stderr(Calls::default())
}

/// The process's standard input, from [`stdin`].
pub struct Stdin(Reader);

/// The process's standard output, from [`stdout`].
pub struct Stdout(Calls);

/// The process's standard error, from [`stderr`].
pub struct Stderr(Calls);

#[derive(Clone)]
struct Input;

impl Source for Input {
    fn inbox(&self) -> &Inbox {
        static INBOX: LazyLock<Inbox> = LazyLock::new(Inbox::new);
        &INBOX
    }

    fn read(&self, buf: &mut [u8]) -> io::Result<usize> {
        sys::until_answered(rustix::stdio::stdin(), PollFlags::IN, || {
            io::stdin().read(buf)
        })
    }
}

// SAFETY: `Reader::poll_read` copies the bytes that it counts, and the closure counts none.
unsafe impl RawRead for Stdin {
    fn poll_read_uninit(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        let len = buf.len().min(MAX_TRANSFER);
        // Even a read that would not wait needs the lock of `std`'s stream, which may.
        self.0.poll_read(cx, &Input, &mut buf[..len], |_| None)
    }
}

/// Writes past the buffer of `std`'s locked stream, after emptying it. Going through the buffer
/// would leave the bytes of a failed write there, to land later.
fn write_locked(mut stream: impl Write, fd: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    sys::until_answered(fd, PollFlags::OUT, || stream.flush())?;
    sys::write(fd, bytes)
}

macro_rules! impl_output {
    ($type:ident, $name:ident) => {
        impl $type {
            fn lane() -> &'static Arc<Lane> {
                static LANE: LazyLock<Arc<Lane>> = LazyLock::new(Lane::new);
                &LANE
            }
        }

        impl RawWrite for $type {
            fn poll_write_bytes(
                &mut self,
                cx: &mut Context<'_>,
                buf: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.poll_write_slices(cx, &[IoSlice::new(buf)])
            }

            fn poll_write_slices(
                &mut self,
                cx: &mut Context<'_>,
                bufs: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.0.poll_write(cx, Self::lane(), bufs, MAX_TRANSFER, || {
                    |bytes: &[u8]| write_locked(io::$name().lock(), rustix::stdio::$name(), bytes)
                })
            }

            fn poll_flush_writes(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.0.poll_flush(cx, Self::lane())
            }
        }

        impl_io_traits!(write for $type);
        impl_handle!($type, $name);
    };
}

macro_rules! impl_handle {
    ($type:ident, $name:ident) => {
        impl $type {
            fn descriptor(&self) -> &BorrowedFd<'static> {
                &const { rustix::stdio::$name() }
            }
        }

        impl_fd_traits!($type, descriptor);

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($type)).finish_non_exhaustive()
            }
        }
    };
}

impl_io_traits!(read for Stdin);
impl_handle!(Stdin, stdin);
impl_output!(Stdout, stdout);
impl_output!(Stderr, stderr);
