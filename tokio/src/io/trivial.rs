//! Streams with no state: [`empty`], [`repeat`] and [`sink`].
//!
//! They never wait, so each call spends the task's budget. Otherwise a loop on one would hold its
//! thread.

use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::BufMut;

use super::steps::poll_budgeted;
use super::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

/// A stream that is always at its end, and that discards what is written to it.
pub fn empty() -> Empty {
    Empty(())
}

/// A reader that gives `byte` without end.
///
/// ```
/// use tokio::io::{self, AsyncReadExt};
///
/// # tendu::block_on(async {
/// let count = io::copy(&mut io::repeat(b'-').take(1000), &mut io::sink()).await?;
/// assert_eq!(count, 1000);
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub fn repeat(byte: u8) -> Repeat {
    Repeat(byte)
}

/// A writer that discards every byte.
pub fn sink() -> Sink {
    Sink(())
}

/// The stream of [`empty`].
#[derive(Debug)]
pub struct Empty(());

/// The reader of [`repeat`].
#[derive(Debug)]
pub struct Repeat(u8);

/// The writer of [`sink`].
#[derive(Debug)]
pub struct Sink(());

#[inline]
fn answer<T>(cx: &mut Context<'_>, value: impl FnOnce() -> T) -> Poll<io::Result<T>> {
    poll_budgeted(cx, |_| Poll::Ready(Ok(value())))
}

impl AsyncRead for Empty {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        answer(cx, || ())
    }
}

impl AsyncBufRead for Empty {
    #[inline]
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        answer(cx, || &[][..])
    }

    fn consume(self: Pin<&mut Self>, _: usize) {}
}

impl AsyncSeek for Empty {
    fn start_seek(self: Pin<&mut Self>, _: SeekFrom) -> io::Result<()> {
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        answer(cx, || 0)
    }
}

impl AsyncWrite for Empty {
    forward!(AsyncWrite, |_| Pin::new(&mut sink()), |_| true);
}

impl AsyncRead for Repeat {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        answer(cx, || buf.put_bytes(self.0, buf.remaining()))
    }
}

impl AsyncWrite for Sink {
    #[inline]
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        answer(cx, || bytes.len())
    }

    #[inline]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        answer(cx, || slices.iter().map(|slice| slice.len()).sum())
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        answer(cx, || ())
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        answer(cx, || ())
    }
}
