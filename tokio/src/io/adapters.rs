//! Streams that are made of others: [`Chain`], [`Take`] and [`Join`].

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use pin_project_lite::pin_project;

use super::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};

pin_project! {
    /// One reader after another, from [`chain`](super::AsyncReadExt::chain).
    #[derive(Debug)]
    #[must_use = "nothing is read until this is"]
    pub struct Chain<T, U> {
        #[pin]
        front: T,
        #[pin]
        back: U,
        front_has_ended: bool,
    }
}

impl<T: AsyncRead, U: AsyncRead> Chain<T, U> {
    /// Both readers.
    pub fn get_ref(&self) -> (&T, &U) {
        (&self.front, &self.back)
    }

    /// Both readers. Once the first has ended, the chain does not read it again.
    pub fn get_mut(&mut self) -> (&mut T, &mut U) {
        (&mut self.front, &mut self.back)
    }

    /// Both readers, pinned.
    pub fn get_pin_mut(self: Pin<&mut Self>) -> (Pin<&mut T>, Pin<&mut U>) {
        let this = self.project();
        (this.front, this.back)
    }

    /// Returns both readers.
    pub fn into_inner(self) -> (T, U) {
        (self.front, self.back)
    }

    pub(super) fn new(front: T, back: U) -> Self {
        Self {
            front,
            back,
            front_has_ended: false,
        }
    }
}

impl<T: AsyncRead, U: AsyncRead> AsyncRead for Chain<T, U> {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.project();
        if !*this.front_has_ended {
            let room = buf.remaining();
            ready!(this.front.poll_read(cx, buf))?;
            // A read with no room says nothing about the end.
            if room == 0 || buf.remaining() != room {
                return Poll::Ready(Ok(()));
            }
            *this.front_has_ended = true;
        }
        this.back.poll_read(cx, buf)
    }
}

impl<T: AsyncBufRead, U: AsyncBufRead> AsyncBufRead for Chain<T, U> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let this = self.project();
        if !*this.front_has_ended {
            if let unread @ [_, ..] = ready!(this.front.poll_fill_buf(cx))? {
                return Poll::Ready(Ok(unread));
            }
            *this.front_has_ended = true;
        }
        this.back.poll_fill_buf(cx)
    }

    fn consume(self: Pin<&mut Self>, amt: usize) {
        match self.front_has_ended {
            false => self.project().front.consume(amt),
            true => self.project().back.consume(amt),
        }
    }
}

pin_project! {
    /// A reader that ends after a number of bytes, from [`take`](super::AsyncReadExt::take).
    #[derive(Debug)]
    #[must_use = "nothing is read until this is"]
    pub struct Take<R> {
        #[pin]
        inner: R,
        left: u64,
    }
}

impl<R: AsyncRead> Take<R> {
    /// How many more bytes may be read. The inner stream can end sooner.
    pub fn limit(&self) -> u64 {
        self.left
    }

    /// Allows `limit` bytes from now on, whatever was read before.
    pub fn set_limit(&mut self, limit: u64) {
        self.left = limit;
    }

    inner_accessors!(R);

    pub(super) fn new(inner: R, left: u64) -> Self {
        Self { inner, left }
    }

    fn allowance(&self) -> usize {
        self.left.try_into().unwrap_or(usize::MAX)
    }
}

impl<R: AsyncRead> AsyncRead for Take<R> {
    #[inline]
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (allowance, this) = (self.allowance(), self.project());
        if allowance > 0 {
            *this.left -= ready!(buf.poll_fill_from(this.inner, cx, allowance))? as u64;
        }
        Poll::Ready(Ok(()))
    }
}

impl<R: AsyncBufRead> AsyncBufRead for Take<R> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let (allowance, this) = (self.allowance(), self.project());
        // The inner stream might wait for bytes that are not to be read.
        if allowance == 0 {
            return Poll::Ready(Ok(&[]));
        }
        (this.inner.poll_fill_buf(cx)).map_ok(|unread| unread.get(..allowance).unwrap_or(unread))
    }

    fn consume(self: Pin<&mut Self>, amt: usize) {
        let (count, this) = (amt.min(self.allowance()), self.project());
        *this.left -= count as u64;
        this.inner.consume(count);
    }
}

/// Makes one stream that reads from `reader` and writes to `writer`.
///
/// ```
/// use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
///
/// # tendu::block_on(async {
/// let mut both = io::join(&b"?"[..], Vec::new());
/// let question = both.read_u8().await?;
/// both.write_u8(question).await?;
/// assert_eq!(both.writer(), b"?");
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub fn join<R: AsyncRead, W: AsyncWrite>(reader: R, writer: W) -> Join<R, W> {
    Join {
        input: reader,
        output: writer,
    }
}

pin_project! {
    /// A reader and a writer as one stream, from [`join`].
    #[derive(Debug)]
    pub struct Join<R, W> {
        #[pin]
        input: R,
        #[pin]
        output: W,
    }
}

impl<R: AsyncRead, W: AsyncWrite> Join<R, W> {
    /// The reader.
    pub fn reader(&self) -> &R {
        &self.input
    }

    /// The reader.
    pub fn reader_mut(&mut self) -> &mut R {
        &mut self.input
    }

    /// The reader, pinned.
    pub fn reader_pin_mut(self: Pin<&mut Self>) -> Pin<&mut R> {
        self.project().input
    }

    /// The writer.
    pub fn writer(&self) -> &W {
        &self.output
    }

    /// The writer.
    pub fn writer_mut(&mut self) -> &mut W {
        &mut self.output
    }

    /// The writer, pinned.
    pub fn writer_pin_mut(self: Pin<&mut Self>) -> Pin<&mut W> {
        self.project().output
    }

    /// Returns the reader and the writer.
    pub fn into_inner(self) -> (R, W) {
        (self.input, self.output)
    }
}

impl<R: AsyncRead, W> AsyncRead for Join<R, W> {
    forward!(AsyncRead, |this| this.project().input);
}

impl<R: AsyncBufRead, W> AsyncBufRead for Join<R, W> {
    forward!(AsyncBufRead, |this| this.project().input);
}

impl<R, W: AsyncWrite> AsyncWrite for Join<R, W> {
    forward!(AsyncWrite, |this| this.project().output, |this| this
        .output
        .is_write_vectored());
}
