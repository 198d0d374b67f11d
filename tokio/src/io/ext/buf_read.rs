//! [`AsyncBufReadExt`], and the streams of lines and of segments.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{io, mem, ptr};

use pin_project_lite::pin_project;

use super::{append_text, not_utf8};
use crate::io::AsyncBufRead;
use crate::io::steps::poll_read_until;

/// The `async` methods and the adapters of every [`AsyncBufRead`].
///
/// ```
/// use tokio::io::{self, AsyncBufReadExt};
///
/// # tendu::block_on(async {
/// let mut request: &[u8] = b"GET /\r\nHost: here\r\n";
/// let mut method = Vec::new();
/// request.read_until(b' ', &mut method).await?;
/// assert_eq!(method, b"GET ");
/// assert_eq!(request.lines().next_line().await?.as_deref(), Some("/"));
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub trait AsyncBufReadExt: AsyncBufRead {
    /// Returns the unread bytes, and first fetches some if there are none. They stay unread until
    /// [`consume`](Self::consume). An empty slice means that the stream has ended.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call loses nothing.
    fn fill_buf(&mut self) -> FillBuf<'_, Self>
    where
        Self: Unpin,
    {
        FillBuf(Some(self))
    }

    /// Marks as read the first `amt` of the bytes that `fill_buf` returned.
    fn consume(&mut self, amt: usize)
    where
        Self: Unpin,
    {
        AsyncBufRead::consume(Pin::new(self), amt);
    }

    /// Appends to `buf` the bytes up to and with the next `byte`, or to the end of the stream.
    /// Returns how many those are, which is 0 only at the end.
    ///
    /// # Cancel safety
    ///
    /// What was read before a cancellation, or before an error, is in `buf`. Another call goes on
    /// from there, and counts only its own bytes.
    fn read_until<'a>(&'a mut self, byte: u8, buf: &'a mut Vec<u8>) -> ReadUntil<'a, Self>
    where
        Self: Unpin,
    {
        ReadUntil {
            reader: self,
            delimiter: byte,
            old_len: buf.len(),
            buf,
        }
    }

    /// Appends the next line to `buf`, with its `\n` if it has one. Returns its length, which is 0
    /// only at the end of the stream.
    ///
    /// # Errors
    ///
    /// `InvalidData` if the line is not UTF-8, and then it is skipped. After an error of the
    /// stream, the start of the line is in `buf` if that is UTF-8.
    ///
    /// # Cancel safety
    ///
    /// The part of a line that a cancelled call has read is lost. [`Lines::next_line`] keeps it.
    fn read_line<'a>(&'a mut self, buf: &'a mut String) -> ReadLine<'a, Self>
    where
        Self: Unpin,
    {
        ReadLine {
            reader: self,
            text: buf,
            partial: Vec::new(),
        }
    }

    /// The stream's lines, each without its `\n` or `\r\n`.
    fn lines(self) -> Lines<Self>
    where
        Self: Sized,
    {
        Lines {
            segments: Split::new(self, b'\n'),
        }
    }

    /// The parts of the stream that each end at a `byte`, without that byte.
    fn split(self, byte: u8) -> Split<Self>
    where
        Self: Sized + Unpin,
    {
        Split::new(self, byte)
    }
}

impl<R: AsyncBufRead + ?Sized> AsyncBufReadExt for R {}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct FillBuf<'a, R: ?Sized>(Option<&'a mut R>);

impl<'a, R: AsyncBufRead + Unpin + ?Sized> Future for FillBuf<'a, R> {
    type Output = io::Result<&'a [u8]>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let reader = self.0.take().expect("`fill_buf` was polled after its end");
        match Pin::new(&mut *reader).poll_fill_buf(cx) {
            // SAFETY: the reader is borrowed for `'a`, and this future gives that borrow up here.
            // The borrow checker cannot yet see that the other arm has no such slice.
            Poll::Ready(unread) => Poll::Ready(unread.map(|it| unsafe { &*ptr::from_ref(it) })),
            Poll::Pending => {
                self.0 = Some(reader);
                Poll::Pending
            }
        }
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct ReadUntil<'a, R: ?Sized> {
    reader: &'a mut R,
    delimiter: u8,
    buf: &'a mut Vec<u8>,
    old_len: usize,
}

impl<R: AsyncBufRead + Unpin + ?Sized> Future for ReadUntil<'_, R> {
    type Output = io::Result<usize>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let keep = |run: &[u8], _| this.buf.extend_from_slice(run);
        let outcome = poll_read_until(Pin::new(&mut *this.reader), cx, this.delimiter, keep);
        outcome.map_ok(|()| this.buf.len() - this.old_len)
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct ReadLine<'a, R: ?Sized> {
    reader: &'a mut R,
    text: &'a mut String,
    /// A line that comes in several runs, which may divide a character.
    partial: Vec<u8>,
}

impl<R: AsyncBufRead + Unpin + ?Sized> Future for ReadLine<'_, R> {
    type Output = io::Result<usize>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let mut in_one_run = None;
        let keep = |run: &[u8], is_last| {
            if is_last && this.partial.is_empty() {
                let line = str::from_utf8(run).map_err(|_| not_utf8(this.text, run));
                in_one_run = Some(line.inspect(|line| this.text.push_str(line)).map(str::len));
            } else {
                this.partial.extend_from_slice(run);
            }
        };
        let outcome = ready!(poll_read_until(
            Pin::new(&mut *this.reader),
            cx,
            b'\n',
            keep
        ));
        Poll::Ready(match in_one_run {
            Some(length) => length,
            None => outcome.and(append_text(this.text, mem::take(&mut this.partial))),
        })
    }
}

pin_project! {
    /// The parts of a stream between delimiters, from [`AsyncBufReadExt::split`].
    #[derive(Debug)]
    #[must_use = "nothing is read until a segment is asked for"]
    pub struct Split<R> {
        #[pin]
        reader: R,
        delimiter: u8,
        // The start of the next segment.
        partial: Vec<u8>,
    }
}

impl<R: AsyncBufRead> Split<R> {
    fn new(reader: R, delimiter: u8) -> Self {
        Self {
            reader,
            delimiter,
            partial: Vec::new(),
        }
    }

    /// Returns the next segment, or `None` at the end of the stream.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call loses nothing, and nor does one that fails.
    pub async fn next_segment(&mut self) -> io::Result<Option<Vec<u8>>>
    where
        R: Unpin,
    {
        poll_fn(|cx| Pin::new(&mut *self).poll_next_segment(cx)).await
    }

    /// The polled form of [`next_segment`](Self::next_segment).
    pub fn poll_next_segment(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Option<Vec<u8>>>> {
        self.poll_next(cx, |_| {})
    }

    /// Polls for a segment, and calls `trim` on one that ended at a delimiter.
    #[inline]
    fn poll_next(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        trim: impl FnOnce(&mut Vec<u8>),
    ) -> Poll<io::Result<Option<Vec<u8>>>> {
        let this = self.project();
        let keep = |run: &[u8], _| match this.partial.is_empty() {
            true => *this.partial = run.to_vec(),
            false => this.partial.extend_from_slice(run),
        };
        ready!(poll_read_until(this.reader, cx, *this.delimiter, keep))?;
        if this.partial.is_empty() {
            return Poll::Ready(Ok(None));
        }
        let mut segment = mem::take(this.partial);
        if segment.pop_if(|last| last == this.delimiter).is_some() {
            trim(&mut segment);
        }
        Poll::Ready(Ok(Some(segment)))
    }
}

pin_project! {
    /// The lines of a stream, from [`AsyncBufReadExt::lines`].
    #[derive(Debug)]
    #[must_use = "nothing is read until a line is asked for"]
    pub struct Lines<R> {
        #[pin]
        segments: Split<R>,
    }
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    /// Returns the next line, or `None` at the end of the stream.
    ///
    /// # Errors
    ///
    /// Those of the stream. A line that is not UTF-8 is an `InvalidData` error, whose inner
    /// [`FromUtf8Error`](std::string::FromUtf8Error) has the bytes, and the next call goes on
    /// after it.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call loses nothing.
    pub async fn next_line(&mut self) -> io::Result<Option<String>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next_line(cx)).await
    }

    /// The reader.
    pub fn get_ref(&self) -> &R {
        &self.segments.reader
    }

    /// The reader.
    pub fn get_mut(&mut self) -> &mut R {
        &mut self.segments.reader
    }

    /// Returns the reader. The part of a line that a cancelled call has read is lost.
    pub fn into_inner(self) -> R {
        self.segments.reader
    }
}

impl<R: AsyncBufRead> Lines<R> {
    /// The polled form of [`next_line`](Self::next_line).
    pub fn poll_next_line(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<Option<String>>> {
        let trim = |line: &mut Vec<u8>| {
            line.pop_if(|last| *last == b'\r');
        };
        let line = ready!(self.project().segments.poll_next(cx, trim))?;
        let line = line.map(String::from_utf8).transpose();
        Poll::Ready(line.map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error)))
    }
}
