//! [`BufReader`].

use std::fmt;
use std::io::{self, SeekFrom};
use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::{DEFAULT_CAPACITY, seek_in_flight};
use crate::io::steps::poll_start_seek;
use crate::io::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

pin_project! {
    /// Reads from a stream in large blocks, and hands the bytes out as they are asked for.
    ///
    /// It makes any reader an [`AsyncBufRead`]. Writes pass straight through. A seek counts from
    /// the next byte that would be read, and empties the buffer. Dropping it loses the bytes in its
    /// buffer.
    ///
    /// ```
    /// use tokio::io::{self, AsyncReadExt, BufReader};
    ///
    /// # tendu::block_on(async {
    /// let mut reader = BufReader::with_capacity(4, &b"abcdef"[..]);
    /// assert_eq!(reader.read_u8().await?, b'a');
    /// assert_eq!(reader.buffer(), b"bcd");
    /// # io::Result::Ok(()) }).unwrap();
    /// ```
    pub struct BufReader<R> {
        #[pin]
        inner: R,
        memory: Box<[u8]>,
        unread: Range<usize>,
        seek: Option<Seek>,
    }
}

/// A seek that has been asked for and has not been reported.
struct Seek {
    /// Where the inner stream is to go, until it has been told.
    target: Option<SeekFrom>,
    /// A second move, where the offset from the inner stream's cursor does not fit in an `i64`.
    then: Option<SeekFrom>,
    /// The bytes that were unread. They are hidden, because the caller may give up on the seek and
    /// read. They come back if the seek fails.
    set_aside: Range<usize>,
}

impl<R: AsyncRead> BufReader<R> {
    /// Wraps `inner` with a buffer of 8 KiB.
    pub fn new(inner: R) -> Self {
        Self::with_capacity(DEFAULT_CAPACITY, inner)
    }

    /// Wraps `inner` with a buffer of `capacity` bytes.
    ///
    /// # Panics
    ///
    /// If `capacity` is 0.
    #[track_caller]
    pub fn with_capacity(capacity: usize, inner: R) -> Self {
        assert!(
            capacity > 0,
            "a read buffer's capacity must be greater than zero, or its stream would seem empty"
        );
        Self {
            inner,
            memory: vec![0; capacity].into(),
            unread: 0..0,
            seek: None,
        }
    }

    inner_accessors!(R);

    /// The bytes that have come from the inner stream and have not been read.
    #[inline]
    pub fn buffer(&self) -> &[u8] {
        &self.memory[self.unread.clone()]
    }
}

impl<R> BufReader<R> {
    /// Moves the buffer, with its bytes, to the stream `inner`. Also returns the former stream.
    pub(super) fn replace_inner<S>(self, inner: S) -> (BufReader<S>, R) {
        let moved = BufReader {
            inner,
            memory: self.memory,
            unread: self.unread,
            seek: self.seek,
        };
        (moved, self.inner)
    }
}

impl<R: AsyncRead> BufReader<R> {
    /// With the buffer empty, reads from the inner stream into `direct`, or else into the buffer.
    fn poll_fetch(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        direct: Option<&mut ReadBuf<'_>>,
    ) -> Poll<io::Result<()>> {
        let this = self.project();
        if let Some(abandoned) = this.seek.take()
            && abandoned.target.is_some()
            && !abandoned.set_aside.is_empty()
        {
            // The inner stream has not moved, so these are still the next bytes.
            *this.unread = abandoned.set_aside;
            return Poll::Ready(Ok(()));
        }
        if let Some(buf) = direct {
            return this.inner.poll_read(cx, buf);
        }
        let mut space = ReadBuf::new(this.memory);
        ready!(this.inner.poll_read(cx, &mut space))?;
        *this.unread = 0..space.filled().len();
        Poll::Ready(Ok(()))
    }
}

impl<R: AsyncRead> AsyncRead for BufReader<R> {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            // Going through the buffer would only add a copy to a read that is as large as it.
            let direct = (buf.remaining() >= self.memory.len()).then_some(&mut *buf);
            ready!(self.as_mut().poll_fetch(cx, direct))?;
        }
        let count = buf.put_prefix(self.buffer());
        self.project().unread.start += count;
        Poll::Ready(Ok(()))
    }
}

impl<R: AsyncRead> AsyncBufRead for BufReader<R> {
    #[inline]
    fn poll_fill_buf(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        if self.unread.is_empty() {
            ready!(self.as_mut().poll_fetch(cx, None))?;
        }
        Poll::Ready(Ok(self.into_ref().get_ref().buffer()))
    }

    #[inline]
    fn consume(self: Pin<&mut Self>, amt: usize) {
        let unread = self.project().unread;
        unread.start += amt.min(unread.end - unread.start);
    }
}

impl<R: AsyncRead + AsyncSeek> AsyncSeek for BufReader<R> {
    fn start_seek(self: Pin<&mut Self>, mut target: SeekFrom) -> io::Result<()> {
        let this = self.project();
        if this.seek.is_some() {
            return Err(seek_in_flight());
        }
        let set_aside = std::mem::take(this.unread);
        let mut then = None;
        if let SeekFrom::Current(offset) = &mut target {
            let ahead = set_aside.len() as i64;
            *offset = offset.checked_sub(ahead).unwrap_or_else(|| {
                then = Some(SeekFrom::Current(*offset));
                -ahead
            });
        }
        *this.seek = Some(Seek {
            target: Some(target),
            then,
            set_aside,
        });
        Ok(())
    }

    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let mut this = self.project();
        while let Some(seek) = this.seek {
            let outcome = match ready!(poll_start_seek(this.inner.as_mut(), cx, &mut seek.target)) {
                Ok(()) => ready!(this.inner.as_mut().poll_complete(cx)),
                Err(error) => Err(error),
            };
            let set_aside = std::mem::take(&mut seek.set_aside);
            seek.target = seek.then.take();
            if outcome.is_err() {
                *this.unread = set_aside;
            }
            if outcome.is_err() || seek.target.is_none() {
                *this.seek = None;
                return Poll::Ready(outcome);
            }
        }
        let ahead = this.unread.len() as u64;
        (this.inner.poll_complete(cx)).map_ok(|position| position.saturating_sub(ahead))
    }
}

impl<R: AsyncRead + AsyncWrite> AsyncWrite for BufReader<R> {
    forward!(AsyncWrite, |this| this.project().inner, |this| this
        .inner
        .is_write_vectored());
}

impl<R: fmt::Debug> fmt::Debug for BufReader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufReader")
            .field("inner", &self.inner)
            .field("buffered", &self.unread.len())
            .field("capacity", &self.memory.len())
            .finish()
    }
}
