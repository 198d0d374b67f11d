//! Reading and writing, for TCP and Unix streams and for their halves.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::ops::{Deref, Range};
use std::task::{Context, Poll};

use rustix::net::RecvFlags;
use socket2::Socket;

use super::socket;
use crate::io::Async;
use crate::io::sys::MAX_SLICES;
use crate::io::traits::{RawRead, RawWrite};

/// A connected byte stream, or a half of one.
pub(super) trait Stream {
    /// Whether a short read can be evidence that the socket is drained. A Unix stream also stops
    /// short at passed descriptors and credentials, with more bytes behind them, so it pays for
    /// one more read. A short write means a full buffer in both families.
    const IS_TCP: bool;

    fn io(&self) -> &Async<Socket>;
}

/// The buffers that one call can take, from the first that is not empty, and their total length.
fn window(bufs: &[impl Deref<Target = [u8]>]) -> (Range<usize>, usize) {
    let start = bufs.iter().take_while(|buf| buf.is_empty()).count();
    let range = start..bufs.len().min(start + MAX_SLICES);
    let lengths = bufs[range.clone()].iter().map(|buf| buf.len());
    (range, lengths.fold(0, usize::saturating_add))
}

pub(super) fn recv_slices(socket: &Socket, bufs: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
    let (range, _) = window(bufs);
    Ok(rustix::io::readv(socket, &mut bufs[range])?)
}

pub(super) fn send_slices(socket: &Socket, bufs: &[IoSlice<'_>]) -> io::Result<usize> {
    match window(bufs) {
        // Some systems refuse a message with no buffers.
        (_, 0) => Ok(0),
        (range, _) => (socket.send_vectored_with_flags(&bufs[range], libc::MSG_NOSIGNAL))
            .map_err(socket::send_error),
    }
}

/// Ends the writing direction. A connection that is already gone needs no ending.
pub(super) fn shut_down_writes(socket: &Socket) -> io::Result<()> {
    match socket.shutdown(Shutdown::Write) {
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(()),
        result => result,
    }
}

#[inline]
fn poll_read<S: Stream>(
    stream: &S,
    cx: &mut Context<'_>,
    len: usize,
    op: impl FnMut(&Socket) -> io::Result<usize>,
) -> Poll<io::Result<usize>> {
    if len == 0 {
        Poll::Ready(Ok(0))
    } else if S::IS_TCP {
        stream.io().poll_read_stream(cx, len, op)
    } else {
        stream.io().poll_read_with(cx, op)
    }
}

// SAFETY: only the kernel writes to the buffer, and `recv_uninit` counts what it initialised.
unsafe impl<S: Stream> RawRead for S {
    #[inline]
    fn poll_read_uninit(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>> {
        poll_read(self, cx, buf.len(), |io| {
            socket::recv_uninit(io, buf, RecvFlags::empty())
        })
    }

    fn poll_read_slices(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        poll_read(self, cx, window(bufs).1, |io| recv_slices(io, bufs))
    }
}

impl<S: Stream> RawWrite for S {
    #[inline]
    fn poll_write_bytes(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.io()
            .poll_write_stream(cx, buf.len(), |io| socket::send(io, buf))
    }

    fn poll_write_slices(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.io()
            .poll_write_stream(cx, window(bufs).1, |io| send_slices(io, bufs))
    }

    fn poll_close_writes(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(shut_down_writes(self.io().get_ref()))
    }
}

/// The reading methods of a [`Stream`].
macro_rules! read_methods {
    () => {
        $crate::net::socket::readiness_methods!(readable);

        /// Reads without waiting. Returns 0 at the end of the stream, or if `buf` is empty.
        ///
        /// # Errors
        ///
        /// Fails with `WouldBlock` if nothing has arrived (wait with [`readable`](Self::readable)),
        /// or with the OS's error.
        pub fn try_read(&self, mut buf: &mut [u8]) -> std::io::Result<usize> {
            self.try_read_buf(&mut buf)
        }

        /// Like [`try_read`](Self::try_read), into the free space of `buf`, which it advances.
        ///
        /// # Errors
        ///
        /// As for `try_read`.
        pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> std::io::Result<usize> {
            if !buf.has_remaining_mut() {
                return Ok(0);
            }
            self.io().try_io($crate::io::Interest::READABLE, |io| {
                $crate::net::socket::recv(io, buf, rustix::net::RecvFlags::empty())
            })
        }

        /// Like [`try_read`](Self::try_read), filling several buffers in order.
        ///
        /// # Errors
        ///
        /// As for `try_read`.
        pub fn try_read_vectored(
            &self,
            bufs: &mut [std::io::IoSliceMut<'_>],
        ) -> std::io::Result<usize> {
            if bufs.iter().all(|buf| buf.is_empty()) {
                return Ok(0);
            }
            self.io().try_io($crate::io::Interest::READABLE, |io| {
                $crate::net::stream::recv_slices(io, bufs)
            })
        }

        /// Waits for bytes and copies them to `buf`, leaving them for the next read. Returns 0 at
        /// the end of the stream, or if `buf` is empty.
        ///
        /// # Errors
        ///
        /// Returns the OS's error. Fails if the current runtime has shut down.
        ///
        /// # Cancel safety
        ///
        /// Safe: it takes nothing.
        pub async fn peek(&self, buf: &mut [u8]) -> std::io::Result<usize> {
            if buf.is_empty() {
                return Ok(0);
            }
            let flags = rustix::net::RecvFlags::PEEK;
            self.io()
                .read_with(|io| $crate::net::socket::recv(io, &mut *buf, flags))
                .await
        }

        /// Polls [`peek`](Self::peek). Only the task that polled or read last is woken.
        ///
        /// # Errors
        ///
        /// As for `peek`.
        pub fn poll_peek<B: $crate::net::RecvBuf + ?Sized>(
            &self,
            cx: &mut std::task::Context<'_>,
            buf: &mut B,
        ) -> std::task::Poll<std::io::Result<usize>> {
            let mut space = buf.space();
            if !bytes::BufMut::has_remaining_mut(&space) {
                return std::task::Poll::Ready(Ok(0));
            }
            let flags = rustix::net::RecvFlags::PEEK;
            self.io()
                .poll_read_with(cx, |io| $crate::net::socket::recv(io, &mut space, flags))
        }
    };
}
pub(super) use read_methods;

/// The writing methods of a [`Stream`].
macro_rules! write_methods {
    () => {
        $crate::net::socket::readiness_methods!(writable);

        /// Writes as much of `buf` as fits without waiting, and returns the count.
        ///
        /// # Errors
        ///
        /// Fails with `WouldBlock` if nothing fits (wait with [`writable`](Self::writable)), or
        /// with the OS's error.
        pub fn try_write(&self, buf: &[u8]) -> std::io::Result<usize> {
            self.io().try_io($crate::io::Interest::WRITABLE, |io| {
                $crate::net::socket::send(io, buf)
            })
        }

        /// Like [`try_write`](Self::try_write), from several buffers in order.
        ///
        /// # Errors
        ///
        /// As for `try_write`.
        pub fn try_write_vectored(&self, bufs: &[std::io::IoSlice<'_>]) -> std::io::Result<usize> {
            self.io().try_io($crate::io::Interest::WRITABLE, |io| {
                $crate::net::stream::send_slices(io, bufs)
            })
        }
    };
}
pub(super) use write_methods;

/// Everything that a TCP stream and a Unix stream have in common, their halves included.
macro_rules! impl_stream {
    ($type:ident, $std:ty, $address:ty, is_tcp: $is_tcp:literal) => {
        use $crate::net::stream::Stream;

        impl Stream for $type {
            const IS_TCP: bool = $is_tcp;

            fn io(&self) -> &$crate::io::Async<socket2::Socket> {
                &self.io
            }
        }

        impl $type {
            $crate::net::socket::peer_addr_method!($address);
            $crate::net::stream::read_methods!();
            $crate::net::stream::write_methods!();
            $crate::net::socket::readiness_methods!(ready, custom_io);
            $crate::net::socket::readiness_methods!(poll poll_read_ready = poll_read_ready, "readable");
            $crate::net::socket::readiness_methods!(poll poll_write_ready = poll_write_ready, "writable");
        }

        impl AsRef<Self> for $type {
            fn as_ref(&self) -> &Self {
                self
            }
        }

        $crate::net::socket::impl_socket!($type, $std, $address);
        $crate::io::traits::impl_io_traits!(read, write for $type);
        $crate::net::split::define_halves!($type, $address);
    };
}
pub(super) use impl_stream;
