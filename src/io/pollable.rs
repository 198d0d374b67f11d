//! Any pollable descriptor. Sockets, pipes and signals stand on this too.

use std::fmt;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::task::{Context, Poll};

use rustix::fs::{OFlags, fcntl_getfl, fcntl_setfl};
use rustix::io::Errno;
use rustix::net::Shutdown;
use tendu_reactor::{Direction, Interest, Ready, Source};

use super::traits::{RawRead, RawWrite, impl_io_traits};
use crate::runtime::default_scheduler;

/// Anything with a descriptor that the OS can poll: a pipe, an eventfd, inotify, a serial port.
///
/// [`read_with`](Self::read_with) and [`write_with`](Self::write_with) run a non-blocking call of
/// yours whenever it may succeed. For plain bytes it is also an [`AsyncRead`](super::AsyncRead) and
/// an [`AsyncWrite`](super::AsyncWrite), which go straight to the descriptor, past any buffer that
/// `T` has. Closing it ends the writing direction of a socket. Any other descriptor stays open
/// until `T` is dropped.
///
/// ```
/// use std::io::{Read, Write};
/// use tendu::io::Async;
///
/// # tendu::block_on(async {
/// let (reader, mut writer) = std::io::pipe()?;
/// let reader = Async::new(reader)?;
/// std::thread::spawn(move || writer.write_all(b"ping"));
///
/// let mut buffer = [0; 16];
/// let count = reader.read_with(|mut pipe| pipe.read(&mut buffer)).await?;
/// assert_eq!(&buffer[..count], b"ping");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
///
/// # Readiness
///
/// Once the descriptor has been reported ready, it counts as ready until a call made through this
/// type fails with [`WouldBlock`](io::ErrorKind::WouldBlock). So make the call through
/// [`try_io`](Self::try_io), and not on [`get_ref`](Self::get_ref), after waiting in
/// [`readable`](Self::readable). Return `WouldBlock` only when the OS did: it is not bound to report
/// the same readiness twice.
///
/// Any number of tasks may wait in the `async` methods. The `poll_*` methods, like the I/O traits,
/// wake only the latest caller in each direction. All of them spend the task's budget.
///
/// # Runtimes
///
/// It waits on the runtime that polls it, or on the default one outside any, so it can outlive a
/// runtime. If the polling thread's own runtime has shut down, a wait fails with an error.
///
/// While tasks of two current-thread runtimes wait for it at once, the default runtime serves both.
pub struct Async<T: AsFd>(Source<T>);

impl<T: AsFd> Async<T> {
    /// Starts to watch `value`, and makes its descriptor non-blocking.
    ///
    /// That mode is shared with every duplicate of the descriptor, in other processes too, and it
    /// stays set after this is dropped. `value` must go on giving the same descriptor.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the descriptor cannot be polled, as that of a regular file cannot. It also
    /// fails if the OS can watch no more descriptors, or the current runtime has shut down.
    pub fn new(value: T) -> io::Result<Async<T>> {
        Async::from_nonblocking(value).adopt(Interest::READABLE)
    }

    /// [`new`](Self::new), but with no read until the OS reports something. A FIFO that has had no
    /// writer yet is not reported, though a read would say that its input has ended.
    pub(crate) fn reading_when_reported(value: T) -> io::Result<Async<T>> {
        let this = Async::from_nonblocking(value);
        this.0.assume_not_ready();
        this.adopt(Interest::READABLE)
    }

    /// [`new`](Self::new) for a descriptor that is only written.
    pub(crate) fn writing(value: T) -> io::Result<Async<T>> {
        Async::from_nonblocking(value).adopt(Interest::WRITABLE)
    }

    fn adopt(self, interest: Interest) -> io::Result<Async<T>> {
        self.0.register(interest)?;
        fcntl_setfl(&self, fcntl_getfl(&self)? | OFlags::NONBLOCK)?;
        Ok(self)
    }

    /// Wraps a descriptor that is known to be pollable and non-blocking.
    pub(crate) fn from_nonblocking(value: T) -> Async<T> {
        Async(Source::new(value, default_scheduler))
    }

    /// Counts a new socket as `ready` until a call on it has failed with `WouldBlock`.
    pub(crate) fn assuming(mut self, ready: Ready) -> Async<T> {
        self.0.assume_ready(ready);
        self
    }

    /// The value inside.
    #[inline]
    pub fn get_ref(&self) -> &T {
        self.0.get_ref()
    }

    /// Stops watching the descriptor and returns the value, still non-blocking.
    ///
    /// # Errors
    ///
    /// Fails if the OS cannot stop watching it.
    pub fn into_inner(self) -> io::Result<T> {
        self.0.into_inner()
    }

    /// [`into_inner`](Self::into_inner), in blocking mode, as another process would expect it.
    pub(crate) fn into_blocking(self) -> io::Result<T> {
        let value = self.into_inner()?;
        rustix::io::ioctl_fionbio(&value, false)?;
        Ok(value)
    }

    /// Waits until the descriptor is ready for some of `interest`, and says for what.
    ///
    /// # Errors
    ///
    /// Fails if the descriptor cannot be watched, or the current runtime has shut down.
    ///
    /// # Cancel safety
    ///
    /// Waiting takes nothing from the descriptor, so nothing is lost.
    pub async fn ready(&self, interest: Interest) -> io::Result<Ready> {
        Ok(self.0.ready(interest).await?.ready())
    }

    /// Waits until there is something to read, or the input has ended.
    ///
    /// Its errors and its cancel safety are those of [`ready`](Self::ready).
    pub async fn readable(&self) -> io::Result<()> {
        self.0.ready(Interest::READABLE).await.map(drop)
    }

    /// Waits until there is room to write, or the output has ended.
    ///
    /// Its errors and its cancel safety are those of [`ready`](Self::ready).
    pub async fn writable(&self) -> io::Result<()> {
        self.0.ready(Interest::WRITABLE).await.map(drop)
    }

    /// Calls `op` whenever the descriptor may be ready for some of `interest`, until it returns
    /// anything but `WouldBlock`. `op` must not block.
    ///
    /// # Errors
    ///
    /// The error of `op`, or one of [`ready`](Self::ready).
    ///
    /// # Cancel safety
    ///
    /// The result of `op` is returned by the poll that called it. If this is cancelled, every call
    /// so far has returned `WouldBlock`.
    pub async fn async_io<R>(
        &self,
        interest: Interest,
        op: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.0.io(interest, op).await
    }

    /// [`async_io`](Self::async_io) for a call that reads, with the same errors and cancel safety.
    pub async fn read_with<R>(&self, op: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.0.io(Interest::READABLE, op).await
    }

    /// [`async_io`](Self::async_io) for a call that writes, with the same errors and cancel safety.
    pub async fn write_with<R>(&self, op: impl FnMut(&T) -> io::Result<R>) -> io::Result<R> {
        self.0.io(Interest::WRITABLE, op).await
    }

    /// Calls `op` once, unless the descriptor is known not to be ready for any of `interest`. If
    /// `op` returns `WouldBlock`, the next wait is for new readiness.
    ///
    /// # Errors
    ///
    /// `WouldBlock` if the descriptor is not ready, or the error of `op`.
    pub fn try_io<R>(
        &self,
        interest: Interest,
        op: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.0.try_io(interest, op)
    }

    /// [`readable`](Self::readable) for a caller that polls.
    pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_ready(cx, Direction::Read).map_ok(drop)
    }

    /// [`writable`](Self::writable) for a caller that polls.
    pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.poll_ready(cx, Direction::Write).map_ok(drop)
    }

    /// [`read_with`](Self::read_with) for a caller that polls.
    #[inline]
    pub fn poll_read_with<R>(
        &self,
        cx: &mut Context<'_>,
        op: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.0.poll_io(cx, Direction::Read, op)
    }

    /// [`write_with`](Self::write_with) for a caller that polls.
    #[inline]
    pub fn poll_write_with<R>(
        &self,
        cx: &mut Context<'_>,
        op: impl FnMut(&T) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.0.poll_io(cx, Direction::Write, op)
    }

    /// Whether the OS has reported that nothing more will arrive.
    pub(crate) fn is_read_closed(&self) -> bool {
        self.0.is_read_closed()
    }

    /// A TCP read that takes a count below `len` to mean that the socket is drained. `len` must not
    /// be more than `op` really offers the kernel, and `op` must not peek.
    #[inline]
    pub(crate) fn poll_read_stream(
        &self,
        cx: &mut Context<'_>,
        len: usize,
        op: impl FnMut(&T) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        self.0.poll_stream(cx, Direction::Read, len, op)
    }

    /// A stream write that takes a count below `len` to mean that the socket is full. `len` must
    /// not be more than `op` really offers the kernel.
    #[inline]
    pub(crate) fn poll_write_stream(
        &self,
        cx: &mut Context<'_>,
        len: usize,
        op: impl FnMut(&T) -> io::Result<usize>,
    ) -> Poll<io::Result<usize>> {
        self.0.poll_stream(cx, Direction::Write, len, op)
    }
}

// SAFETY: the kernel writes the bytes that it counts, and nothing else touches the buffer.
unsafe impl<T: AsFd> RawRead for Async<T> {
    fn poll_read_uninit(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        self.poll_read_with(cx, |fd| Ok(rustix::io::read(fd, &mut *buf)?.0.len()))
    }

    fn poll_read_slices(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        // The kernel takes only so many slices, and a count of 0 would look like the end.
        let Some(first) = bufs.iter().position(|buf| !buf.is_empty()) else {
            return Poll::Ready(Ok(0));
        };
        self.poll_read_with(cx, |fd| Ok(rustix::io::readv(fd, &mut bufs[first..])?))
    }
}

impl<T: AsFd> RawWrite for Async<T> {
    fn poll_write_bytes(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_with(cx, |fd| Ok(rustix::io::write(fd, buf)?))
    }

    fn poll_write_slices(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let first = bufs.iter().position(|buf| !buf.is_empty()).unwrap_or(0);
        self.poll_write_with(cx, |fd| Ok(rustix::io::writev(fd, &bufs[first..])?))
    }

    fn poll_close_writes(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(match rustix::net::shutdown(&*self, Shutdown::Write) {
            Ok(()) | Err(Errno::NOTSOCK | Errno::NOTCONN) => Ok(()),
            Err(errno) => Err(errno.into()),
        })
    }
}

impl_io_traits!(read, write for Async<T>, T: AsFd);

/// The value is never pinned.
impl<T: AsFd> Unpin for Async<T> {}

impl<T: AsFd> AsFd for Async<T> {
    #[inline]
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.get_ref().as_fd()
    }
}

impl<T: AsFd> AsRawFd for Async<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

impl<T: AsFd + fmt::Debug> fmt::Debug for Async<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Async").field(self.get_ref()).finish()
    }
}
