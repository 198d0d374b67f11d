//! Pipes in memory: [`duplex`] and [`SimplexStream`].
//!
//! A pipe is a bounded queue of bytes. A reader that finds it empty, or a writer that finds it
//! full, leaves its waker. Whoever then changes the queue or closes it takes that waker. Both
//! happen with exclusive access to the pipe, so no wake is missed.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};

use super::steps::poll_budgeted;
use super::{AsyncRead, AsyncWrite, ReadBuf, ReadHalf, WriteHalf, split};

/// Makes two streams in memory, of which each reads what the other writes.
///
/// A write waits while `max_buf_size` bytes in its direction are unread. When one stream is
/// dropped, the other reads what is left and then the end, and its writes fail with `BrokenPipe`.
///
/// # Panics
///
/// If `max_buf_size` is 0.
///
/// # Examples
///
/// ```
/// use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
///
/// # tendu::block_on(async {
/// let (mut near, mut far) = io::duplex(4);
/// tokio::spawn(async move { far.write_all(b"longer than the pipe").await });
///
/// let mut text = String::new();
/// near.read_to_string(&mut text).await?;
/// assert_eq!(text, "longer than the pipe");
/// # io::Result::Ok(()) }).unwrap();
/// ```
#[track_caller]
pub fn duplex(max_buf_size: usize) -> (DuplexStream, DuplexStream) {
    let pipes = Arc::new([Pipe::new(max_buf_size), Pipe::new(max_buf_size)].map(Mutex::new));
    let end = |pipes, incoming| DuplexStream { pipes, incoming };
    (end(Arc::clone(&pipes), 0), end(pipes, 1))
}

/// Makes a [`SimplexStream`] and [splits](split) it.
///
/// # Panics
///
/// If `max_buf_size` is 0.
#[deprecated = "the drop of one half does not end the other's wait; use `duplex`"]
#[track_caller]
pub fn simplex(max_buf_size: usize) -> (ReadHalf<SimplexStream>, WriteHalf<SimplexStream>) {
    split(SimplexStream::new_unsplit(max_buf_size))
}

/// One of the two streams of [`duplex`].
#[derive(Debug)]
pub struct DuplexStream {
    pipes: Arc<[Mutex<Pipe>; 2]>,
    /// The index of the pipe that this stream reads. It writes the other.
    incoming: usize,
}

/// A pipe in memory, which reads what is written to it.
#[derive(Debug)]
pub struct SimplexStream(Pipe);

impl SimplexStream {
    /// Makes a pipe whose writes wait while `max_buf_size` bytes are unread.
    ///
    /// # Panics
    ///
    /// If `max_buf_size` is 0.
    #[track_caller]
    pub fn new_unsplit(max_buf_size: usize) -> Self {
        Self(Pipe::new(max_buf_size))
    }

    #[inline]
    fn with_pipe<T>(&mut self, _: Side, act: impl FnOnce(&mut Pipe, &mut Wakers) -> T) -> T {
        act(&mut self.0, &mut Wakers::default())
    }
}

impl DuplexStream {
    #[inline]
    fn with_pipe<T>(&mut self, side: Side, act: impl FnOnce(&mut Pipe, &mut Wakers) -> T) -> T {
        let index = match side {
            Side::Reader => self.incoming,
            Side::Writer => 1 - self.incoming,
        };
        // Declared first, so that it is dropped after the lock.
        let mut wakers = Wakers::default();
        let mut pipe = (self.pipes[index].lock()).unwrap_or_else(PoisonError::into_inner);
        act(&mut pipe, &mut wakers)
    }
}

impl Drop for DuplexStream {
    fn drop(&mut self) {
        for side in [Side::Reader, Side::Writer] {
            self.with_pipe(side, |pipe, wakers| pipe.close(side, wakers));
        }
    }
}

macro_rules! impl_io_traits {
    ($($type:ty),*) => {$(
        impl AsyncRead for $type {
            fn poll_read(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                poll_budgeted(cx, |cx| {
                    self.with_pipe(Side::Reader, |pipe, wakers| pipe.poll_read(cx, buf, wakers))
                })
            }
        }

        impl AsyncWrite for $type {
            fn poll_write(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                poll_budgeted(cx, |cx| {
                    self.with_pipe(Side::Writer, |pipe, wakers| pipe.poll_write(cx, [bytes], wakers))
                })
            }

            fn poll_write_vectored(
                mut self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                let slices = slices.iter().map(|slice| &**slice);
                poll_budgeted(cx, |cx| {
                    self.with_pipe(Side::Writer, |pipe, wakers| pipe.poll_write(cx, slices, wakers))
                })
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.with_pipe(Side::Writer, |pipe, wakers| pipe.close(Side::Writer, wakers));
                Poll::Ready(Ok(()))
            }
        }
    )*};
}

impl_io_traits!(DuplexStream, SimplexStream);

#[derive(Clone, Copy)]
enum Side {
    Reader,
    Writer,
}

/// The wakers that a call has taken out of a pipe. Waking or dropping one runs its owner's code, so
/// that waits until this is dropped, outside the lock.
#[derive(Default)]
struct Wakers {
    to_wake: Option<Waker>,
    replaced: Option<Waker>,
}

impl Wakers {
    /// Leaves the task of `cx` in `place`.
    fn wait<T>(&mut self, place: &mut Option<Waker>, cx: &Context<'_>) -> Poll<T> {
        if !place.as_ref().is_some_and(|it| it.will_wake(cx.waker())) {
            self.replaced = place.replace(cx.waker().clone());
        }
        Poll::Pending
    }
}

impl Drop for Wakers {
    #[inline]
    fn drop(&mut self) {
        if let Some(waker) = self.to_wake.take() {
            waker.wake();
        }
    }
}

#[derive(Debug)]
struct Pipe {
    /// It grows on demand, as `limit` may be far more than is ever used.
    bytes: VecDeque<u8>,
    limit: usize,
    is_closed: bool,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl Pipe {
    #[track_caller]
    fn new(limit: usize) -> Self {
        assert!(
            limit > 0,
            "`max_buf_size` must be greater than zero, or every write would wait for ever"
        );
        Self {
            bytes: VecDeque::new(),
            limit,
            is_closed: false,
            reader: None,
            writer: None,
        }
    }

    #[inline]
    fn poll_read(
        &mut self,
        cx: &Context<'_>,
        buf: &mut ReadBuf<'_>,
        wakers: &mut Wakers,
    ) -> Poll<io::Result<()>> {
        if buf.remaining() == 0 {
            return Poll::Ready(Ok(()));
        }
        if self.bytes.is_empty() && !self.is_closed {
            return wakers.wait(&mut self.reader, cx);
        }
        let (front, back) = self.bytes.as_slices();
        let mut count = buf.put_prefix(front);
        if !back.is_empty() {
            count += buf.put_prefix(back);
        }
        self.bytes.drain(..count);
        wakers.to_wake = self.writer.take();
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn poll_write<'a>(
        &mut self,
        cx: &Context<'_>,
        slices: impl IntoIterator<Item = &'a [u8]>,
        wakers: &mut Wakers,
    ) -> Poll<io::Result<usize>> {
        if self.is_closed {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let mut count = 0;
        for slice in slices {
            let part = &slice[..slice.len().min(self.limit - self.bytes.len())];
            self.bytes.extend(part);
            count += part.len();
            if count == 0 && !slice.is_empty() {
                return wakers.wait(&mut self.writer, cx);
            }
        }
        if count > 0 {
            wakers.to_wake = self.reader.take();
        }
        Poll::Ready(Ok(count))
    }

    /// Closes the pipe on behalf of `side`, and wakes the other.
    fn close(&mut self, side: Side, wakers: &mut Wakers) {
        self.is_closed = true;
        let (reader, writer) = (self.reader.take(), self.writer.take());
        (wakers.replaced, wakers.to_wake) = match side {
            Side::Reader => (reader, writer),
            Side::Writer => (writer, reader),
        };
    }
}
