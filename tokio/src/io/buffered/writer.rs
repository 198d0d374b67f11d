//! [`BufWriter`].

use std::fmt;
use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::{DEFAULT_CAPACITY, seek_in_flight};
use crate::io::steps::{poll_seek, poll_write_all};
use crate::io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite};

pin_project! {
    /// Collects small writes, and passes them on in large blocks.
    ///
    /// Dropping it loses the bytes in its buffer, so flush it or shut it down first. A seek writes
    /// them out before it moves. Reads pass straight through.
    ///
    /// ```
    /// use tokio::io::{self, AsyncWriteExt, BufWriter};
    ///
    /// # tendu::block_on(async {
    /// let mut writer = BufWriter::new(Vec::new());
    /// writer.write_all(b"small").await?;
    /// assert!(writer.get_ref().is_empty());
    /// writer.flush().await?;
    /// assert_eq!(writer.get_ref(), b"small");
    /// # io::Result::Ok(()) }).unwrap();
    /// ```
    pub struct BufWriter<W> {
        #[pin]
        inner: W,
        // Its capacity is the buffer's size, and never grows.
        bytes: Vec<u8>,
        // How many of `bytes` the inner stream has taken. Each goes out once, even if a flush is
        // cancelled or fails.
        written: usize,
        // The target of a seek that the inner stream has not been told of.
        seek: Option<SeekFrom>,
    }
}

impl<W: AsyncWrite> BufWriter<W> {
    /// Wraps `inner` with a buffer of 8 KiB.
    pub fn new(inner: W) -> Self {
        Self::with_capacity(DEFAULT_CAPACITY, inner)
    }

    /// Wraps `inner` with a buffer of `cap` bytes.
    pub fn with_capacity(cap: usize, inner: W) -> Self {
        Self {
            inner,
            bytes: Vec::with_capacity(cap),
            written: 0,
            seek: None,
        }
    }

    inner_accessors!(W);

    /// The bytes that the inner stream has yet to take.
    pub fn buffer(&self) -> &[u8] {
        &self.bytes[self.written..]
    }

    #[inline]
    fn room(&self) -> usize {
        self.bytes.capacity() - self.bytes.len()
    }

    /// Gives the inner stream all of the buffer, without flushing that stream.
    fn poll_drain(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.project();
        ready!(poll_write_all(this.inner, cx, this.bytes, this.written))?;
        this.bytes.clear();
        *this.written = 0;
        Poll::Ready(Ok(()))
    }

    /// Makes way for a write of `len` bytes, and says whether it is to skip the buffer, which is
    /// then empty. Going through would only add a copy to a write that is as large as the buffer.
    fn poll_make_way(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        len: usize,
    ) -> Poll<io::Result<bool>> {
        if len > self.room() {
            ready!(self.as_mut().poll_drain(cx))?;
        }
        Poll::Ready(Ok(len >= self.bytes.capacity()))
    }
}

impl<W> BufWriter<W> {
    /// Moves the buffer, with its bytes, to the stream `inner`. Also returns the former stream.
    pub(super) fn replace_inner<S>(self, inner: S) -> (BufWriter<S>, W) {
        let moved = BufWriter {
            inner,
            bytes: self.bytes,
            written: self.written,
            seek: self.seek,
        };
        (moved, self.inner)
    }
}

impl<W: AsyncWrite> AsyncWrite for BufWriter<W> {
    #[inline]
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        if buf.len() >= self.room() && ready!(self.as_mut().poll_make_way(cx, buf.len()))? {
            return self.project().inner.poll_write(cx, buf);
        }
        self.project().bytes.extend_from_slice(buf);
        Poll::Ready(Ok(buf.len()))
    }

    #[inline]
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // What the inner stream could take in one call decides whether to skip the buffer.
        let mut lengths = bufs.iter().map(|slice| slice.len());
        let in_one_call = match self.inner.is_write_vectored() {
            true => lengths.fold(0, usize::saturating_add),
            false => lengths.find(|len| *len > 0).unwrap_or(0),
        };
        if in_one_call >= self.room() && ready!(self.as_mut().poll_make_way(cx, in_one_call))? {
            return self.project().inner.poll_write_vectored(cx, bufs);
        }
        let mut count = 0;
        for slice in bufs {
            if slice.len() > self.room() {
                break;
            }
            self.as_mut().project().bytes.extend_from_slice(slice);
            count += slice.len();
        }
        Poll::Ready(Ok(count))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_drain(cx))?;
        self.project().inner.poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_drain(cx))?;
        self.project().inner.poll_shutdown(cx)
    }
}

impl<W: AsyncWrite + AsyncSeek> AsyncSeek for BufWriter<W> {
    fn start_seek(self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        match self.project().seek {
            Some(_) => return Err(seek_in_flight()),
            idle => *idle = Some(target),
        }
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        if self.seek.is_some()
            && let Err(error) = ready!(self.as_mut().poll_drain(cx))
        {
            *self.project().seek = None;
            return Poll::Ready(Err(error));
        }
        let this = self.project();
        poll_seek(this.inner, cx, this.seek)
    }
}

impl<W: AsyncWrite + AsyncRead> AsyncRead for BufWriter<W> {
    forward!(AsyncRead, |this| this.project().inner);
}

impl<W: AsyncWrite + AsyncBufRead> AsyncBufRead for BufWriter<W> {
    forward!(AsyncBufRead, |this| this.project().inner);
}

impl<W: fmt::Debug> fmt::Debug for BufWriter<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufWriter")
            .field("inner", &self.inner)
            .field("buffered", &(self.bytes.len() - self.written))
            .field("capacity", &self.bytes.capacity())
            .finish()
    }
}
