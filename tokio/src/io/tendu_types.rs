//! The I/O traits on Tendu's sockets, files and pipes.
//!
//! Each call goes straight to the method that Tendu's other families of traits use.

use std::io::{self, IoSlice, SeekFrom};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::BufMut;
use tendu::fs::File;
use tendu::io::raw::{RawRead, RawSeek, RawWrite, Sealed};
use tendu::io::{Async, Stderr, Stdin, Stdout};
use tendu::net::{RecvBuf, TcpStream, UnixStream, tcp, unix};
use tendu::process::{ChildStderr, ChildStdin, ChildStdout};

use super::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

macro_rules! impl_read {
    ($($type:ty $(where $param:ident: $bound:path)?),* $(,)?) => {$(
        impl$(<$param: $bound>)? AsyncRead for $type {
            #[inline]
            fn poll_read(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                poll_read_raw(self.get_mut(), cx, buf)
            }
        }
    )*};
}

#[inline]
fn poll_read_raw(
    stream: &mut impl RawRead,
    cx: &mut Context<'_>,
    buf: &mut ReadBuf<'_>,
) -> Poll<io::Result<()>> {
    // SAFETY: a `RawRead` stores only initialised bytes.
    let space = unsafe { buf.unfilled_mut() };
    // SAFETY: a `RawRead` has initialised the bytes that it counts.
    (stream.poll_read_uninit(cx, space)).map_ok(|count| unsafe { buf.advance_mut(count) })
}

macro_rules! impl_write {
    ($($type:ty $(where $param:ident: $bound:path)?),* $(,)?) => {$(
        impl$(<$param: $bound>)? AsyncWrite for $type {
            #[inline]
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.get_mut().poll_write_bytes(cx, bytes)
            }

            #[inline]
            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.get_mut().poll_write_slices(cx, slices)
            }

            #[inline]
            fn is_write_vectored(&self) -> bool {
                true
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().poll_flush_writes(cx)
            }

            fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.get_mut().poll_close_writes(cx)
            }
        }
    )*};
}

impl_read! {
    TcpStream, tcp::ReadHalf<'_>, tcp::OwnedReadHalf,
    UnixStream, unix::ReadHalf<'_>, unix::OwnedReadHalf, unix::pipe::Receiver,
    File, Stdin, ChildStdout, ChildStderr, Async<T> where T: AsFd,
}

impl_write! {
    TcpStream, tcp::WriteHalf<'_>, tcp::OwnedWriteHalf,
    UnixStream, unix::WriteHalf<'_>, unix::OwnedWriteHalf, unix::pipe::Sender,
    File, Stdout, Stderr, ChildStdin, Async<T> where T: AsFd,
}

impl AsyncSeek for File {
    fn start_seek(self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        self.get_mut().start_seek_to(target)
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        self.get_mut().poll_seek_done(cx)
    }
}

/// Lets `poll_recv` and its kin take a `ReadBuf`, whose filled part says how much came.
macro_rules! impl_recv_buf {
    ($($type:ty),*) => {$(
        impl Sealed for $type {}

        impl RecvBuf for $type {
            type Count = ();
            type CountAnd<A> = A;

            fn space(&mut self) -> impl BufMut {
                self
            }

            fn count(_: usize) {}

            fn count_and<A>((_, sender): (usize, A)) -> A {
                sender
            }
        }
    )*};
}

// An argument of a generic type is not coerced, so `&mut &mut ReadBuf` needs its own.
impl_recv_buf!(ReadBuf<'_>, &mut ReadBuf<'_>);
