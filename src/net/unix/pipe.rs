//! Pipes, anonymous and named (FIFOs).
//!
//! Each end is an [`Async`], so it waits as a socket does, and a dropped read or write has moved no
//! bytes. The reader gets the end of its input when every [`Sender`] has been dropped or closed.
//!
//! ```
//! use tendu::io::{AsyncReadExt, AsyncWriteExt};
//!
//! # tendu::block_on(async {
//! let (mut sender, mut receiver) = tendu::net::unix::pipe::pipe()?;
//! sender.write_all(b"hello").await?;
//! drop(sender);
//!
//! let mut text = String::new();
//! receiver.read_to_string(&mut text).await?;
//! assert_eq!(text, "hello");
//! # std::io::Result::Ok(()) }).unwrap();
//! ```

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::task::{Context, Poll};

use bytes::BufMut;
use rustix::fs::{OFlags, fcntl_getfl};

use crate::io::fd_traits::impl_fd_traits;
use crate::io::traits::forward_io_traits;
use crate::io::{Async, Interest};
use crate::net::socket::readiness_methods;

/// Makes an anonymous pipe.
///
/// # Errors
///
/// Fails if the process is out of descriptors.
pub fn pipe() -> io::Result<(Sender, Receiver)> {
    let (reader, writer) = io::pipe()?;
    Ok((
        Sender::from_owned_fd(writer.into())?,
        Receiver::from_owned_fd(reader.into())?,
    ))
}

/// How to open a FIFO. Opening never waits for the other end.
#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    read_write: bool,
    unchecked: bool,
}

impl OpenOptions {
    /// Starts with every option off.
    pub fn new() -> OpenOptions {
        Self::default()
    }

    /// Opens the FIFO both ways, so that a sender needs no reader yet, and a receiver outlasts its
    /// writers instead of reading the end of its input. Linux only.
    #[cfg(target_os = "linux")]
    pub fn read_write(&mut self, value: bool) -> &mut Self {
        self.read_write = value;
        self
    }

    /// Skips the check that the file is a FIFO.
    pub fn unchecked(&mut self, value: bool) -> &mut Self {
        self.unchecked = value;
        self
    }

    /// Opens the FIFO at `path` for reading. Reads wait for its first writer.
    ///
    /// # Errors
    ///
    /// Returns the OS's error, or `InvalidInput` if the file is not a FIFO.
    pub fn open_receiver<P: AsRef<Path>>(&self, path: P) -> io::Result<Receiver> {
        Receiver::from_file_unchecked(self.open(path.as_ref(), OFlags::RDONLY)?)
    }

    /// Opens the FIFO at `path` for writing.
    ///
    /// # Errors
    ///
    /// Returns the OS's error, which is `ENXIO` while nobody has it open for reading, or
    /// `InvalidInput` if the file is not a FIFO.
    pub fn open_sender<P: AsRef<Path>>(&self, path: P) -> io::Result<Sender> {
        Sender::from_file_unchecked(self.open(path.as_ref(), OFlags::WRONLY)?)
    }

    fn open(&self, path: &Path, access: OFlags) -> io::Result<File> {
        let file = File::options()
            .read(self.read_write || access == OFlags::RDONLY)
            .write(self.read_write || access == OFlags::WRONLY)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        if !self.unchecked {
            check(&file, access)?;
        }
        Ok(file)
    }
}

fn check(file: &File, access: OFlags) -> io::Result<()> {
    let message = if !file.metadata()?.file_type().is_fifo() {
        "the file is not a pipe"
    } else if ![access, OFlags::RDWR].contains(&(fcntl_getfl(file)? & OFlags::ACCMODE)) {
        "this end of the pipe is open only in the other direction"
    } else {
        return Ok(());
    };
    Err(io::Error::new(io::ErrorKind::InvalidInput, message))
}

/// The writing end of a pipe.
///
/// Closing it through the I/O traits closes its descriptor, which is the only way to end a pipe.
/// After that its methods fail with `BrokenPipe`, and asking for the descriptor panics.
#[derive(Debug)]
pub struct Sender(Option<Async<File>>);

/// The reading end of a pipe.
#[derive(Debug)]
pub struct Receiver(Option<Async<File>>);

/// Only a sender is ever closed.
const CLOSED: &str = "the pipe sender has been shut down";

fn unclosed<T>(end: Option<T>) -> io::Result<T> {
    end.ok_or_else(|| io::Error::new(io::ErrorKind::BrokenPipe, CLOSED))
}

macro_rules! impl_end {
    ($type:ident, $access:ident, $interest:ident, $new:ident) => {
        impl $type {
            /// Takes over this end of a pipe, and makes it non-blocking.
            ///
            /// # Errors
            ///
            /// Fails with `InvalidInput` if the file is not a pipe that is open in this direction.
            pub fn from_file(file: File) -> io::Result<Self> {
                check(&file, OFlags::$access)?;
                Self::from_file_unchecked(file)
            }

            /// [`from_file`](Self::from_file) for a bare descriptor.
            ///
            /// # Errors
            ///
            /// As for `from_file`.
            pub fn from_owned_fd(owned_fd: OwnedFd) -> io::Result<Self> {
                Self::from_file(owned_fd.into())
            }

            /// [`from_file`](Self::from_file) without the check. It is still made non-blocking.
            ///
            /// # Errors
            ///
            /// As for [`Async::new`].
            pub fn from_file_unchecked(file: File) -> io::Result<Self> {
                Async::$new(file).map(Some).map(Self)
            }

            /// [`from_file_unchecked`](Self::from_file_unchecked) for a bare descriptor.
            ///
            /// # Errors
            ///
            /// As for [`Async::new`].
            pub fn from_owned_fd_unchecked(owned_fd: OwnedFd) -> io::Result<Self> {
                Self::from_file_unchecked(owned_fd.into())
            }

            /// Returns the descriptor, in blocking mode.
            ///
            /// # Errors
            ///
            /// Fails if the OS refuses to change it, or to stop watching it.
            pub fn into_blocking_fd(self) -> io::Result<OwnedFd> {
                unclosed(self.0)?.into_blocking().map(OwnedFd::from)
            }

            /// Returns the descriptor, still non-blocking.
            ///
            /// # Errors
            ///
            /// Fails if the OS refuses to stop watching it.
            pub fn into_nonblocking_fd(self) -> io::Result<OwnedFd> {
                unclosed(self.0)?.into_inner().map(OwnedFd::from)
            }

            /// Runs a system call of your own on the pipe, as [`Async::try_io`] does.
            ///
            /// # Errors
            ///
            /// Returns the error of `f`, or `WouldBlock` without running it.
            pub fn try_io<R>(&self, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
                self.io()?.try_io(Interest::$interest, |_| f())
            }

            readiness_methods!(ready?);

            fn io(&self) -> io::Result<&Async<File>> {
                unclosed(self.0.as_ref())
            }

            #[track_caller]
            fn descriptor(&self) -> &File {
                self.0.as_ref().expect(CLOSED).get_ref()
            }
        }

        impl_fd_traits!($type, descriptor);
    };
}

impl_end!(Sender, WRONLY, WRITABLE, writing);
impl_end!(Receiver, RDONLY, READABLE, reading_when_reported);

forward_io_traits!(read for Receiver, |end| unclosed(end.0.as_mut())?);
forward_io_traits!(
    write for Sender, |end| unclosed(end.0.as_mut())?,
    fn poll_close_writes(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0 = None;
        Poll::Ready(Ok(()))
    }
);

impl Sender {
    readiness_methods!(writable?);
    readiness_methods!(poll poll_write_ready = poll_write_ready, "writable"?);

    /// Writes as much of `buf` as fits without waiting, and returns the count.
    ///
    /// # Errors
    ///
    /// Fails with `WouldBlock` if nothing fits, and with `BrokenPipe` if there is no reader.
    pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
        self.try_io(|| self.descriptor().write(buf))
    }

    /// Like [`try_write`](Self::try_write), from several buffers in order.
    ///
    /// # Errors
    ///
    /// As for `try_write`.
    pub fn try_write_vectored(&self, buf: &[IoSlice<'_>]) -> io::Result<usize> {
        self.try_io(|| self.descriptor().write_vectored(buf))
    }
}

impl Receiver {
    readiness_methods!(readable?);
    readiness_methods!(poll poll_read_ready = poll_read_ready, "readable"?);

    /// Reads without waiting. Returns 0 once the writers have gone, or if `buf` is empty.
    ///
    /// # Errors
    ///
    /// Fails with `WouldBlock` if nothing has arrived, or with the OS's error.
    pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
        self.try_io(|| self.descriptor().read(buf))
    }

    /// Like [`try_read`](Self::try_read), filling several buffers in order.
    ///
    /// # Errors
    ///
    /// As for `try_read`.
    pub fn try_read_vectored(&self, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
        self.try_io(|| self.descriptor().read_vectored(bufs))
    }

    /// Like [`try_read`](Self::try_read), into the free space of `buf`, which it advances.
    ///
    /// # Errors
    ///
    /// As for `try_read`.
    pub fn try_read_buf<B: BufMut>(&self, buf: &mut B) -> io::Result<usize> {
        // SAFETY: the kernel only stores bytes, and it initialised as many as `buf` advances by.
        self.try_io(|| unsafe {
            let space = buf.chunk_mut().as_uninit_slice_mut();
            let count = rustix::io::read(self, space)?.0.len();
            buf.advance_mut(count);
            Ok(count)
        })
    }
}
