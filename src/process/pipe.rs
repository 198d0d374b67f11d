//! The parent's ends of a child's standard streams.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::task::{Context, Poll};

use crate::io::Async;
use crate::io::fd_traits::impl_fd_traits;
use crate::io::traits::forward_io_traits;

/// The pipe to a child's input. Closing or dropping it gives the child the end of its input.
///
/// After a close, a write fails with `BrokenPipe`, and asking for the descriptor panics.
///
/// # Cancel safety
///
/// A dropped `write` has written nothing.
#[derive(Debug)]
pub struct ChildStdin(Pipe);

/// The pipe from a child's output.
///
/// # Cancel safety
///
/// A dropped `read` has taken nothing.
#[derive(Debug)]
pub struct ChildStdout(Pipe);

/// The pipe from a child's error output.
///
/// # Cancel safety
///
/// A dropped `read` has taken nothing.
#[derive(Debug)]
pub struct ChildStderr(Pipe);

/// `None` once closed: unlike a socket, a pipe can be ended only by closing its descriptor.
#[derive(Debug)]
struct Pipe(Option<Async<OwnedFd>>);

impl Pipe {
    fn new(fd: OwnedFd) -> io::Result<Pipe> {
        rustix::io::ioctl_fionbio(&fd, true)?;
        Ok(Pipe(Some(Async::from_nonblocking(fd))))
    }

    fn io(&mut self) -> io::Result<&mut Async<OwnedFd>> {
        self.0.as_mut().ok_or_else(closed)
    }
}

fn closed() -> io::Error {
    io::Error::new(
        io::ErrorKind::BrokenPipe,
        "the child's stdin has been closed",
    )
}

macro_rules! impl_pipe {
    ($type:ident) => {
        impl $type {
            /// Takes over a pipe of the standard library, and makes it non-blocking.
            ///
            /// # Errors
            ///
            /// Fails if the OS refuses to change the pipe.
            pub fn from_std(inner: std::process::$type) -> io::Result<Self> {
                Pipe::new(inner.into()).map(Self)
            }

            /// Returns the descriptor, in blocking mode again, as another process expects it.
            ///
            /// # Errors
            ///
            /// Fails if the pipe has been closed, or if the OS refuses to change it.
            pub fn into_owned_fd(self) -> io::Result<OwnedFd> {
                self.0.0.ok_or_else(closed)?.into_blocking()
            }

            #[track_caller]
            fn descriptor(&self) -> &OwnedFd {
                self.0
                    .0
                    .as_ref()
                    .expect("the child stdin has been shut down, so it has no descriptor")
                    .get_ref()
            }
        }

        impl TryFrom<$type> for Stdio {
            type Error = io::Error;

            fn try_from(pipe: $type) -> io::Result<Stdio> {
                pipe.into_owned_fd().map(Stdio::from)
            }
        }

        impl_fd_traits!($type, descriptor);
    };
}

impl_pipe!(ChildStdin);
impl_pipe!(ChildStdout);
impl_pipe!(ChildStderr);

forward_io_traits!(read for ChildStdout, |pipe| pipe.0.io()?);
forward_io_traits!(read for ChildStderr, |pipe| pipe.0.io()?);
forward_io_traits!(
    write for ChildStdin, |pipe| pipe.0.io()?,
    fn poll_close_writes(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.0 = None;
        Poll::Ready(Ok(()))
    }
);
