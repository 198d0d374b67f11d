//! Copying streams to their end.
//!
//! There is one loop, which writes from a reader's own buffer. The other functions lend it a
//! [`BufReader`].

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tendu::task::coop::poll_proceed;

use super::buffered::DEFAULT_CAPACITY;
use super::steps::{progress, ready_or_retry};
use super::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader};

/// Writes the rest of `reader` to `writer` through a buffer of 8 KiB, and returns the count.
///
/// It flushes the writer at the end, and whenever the reader has to wait, since the reader's peer
/// may be waiting for those bytes. It does not shut the writer down.
///
/// # Errors
///
/// The first of either stream, or `WriteZero` if the writer takes no more.
///
/// # Cancel safety
///
/// The bytes that were read and not yet written are lost. With [`copy_buf`] they stay in the reader.
///
/// # Examples
///
/// ```
/// # tendu::block_on(async {
/// let mut copied = Vec::new();
/// assert_eq!(tokio::io::copy(&mut &b"bytes"[..], &mut copied).await?, 5);
/// assert_eq!(copied, b"bytes");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub async fn copy<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    copy_buf(&mut BufReader::new(reader), writer).await
}

/// Like [`copy`], but writes straight from the reader's own buffer.
///
/// # Errors
///
/// As for `copy`.
pub async fn copy_buf<'a, R, W>(reader: &'a mut R, writer: &'a mut W) -> io::Result<u64>
where
    R: AsyncBufRead + Unpin + ?Sized,
    W: AsyncWrite + Unpin + ?Sized,
{
    let mut transfer = Transfer::default();
    poll_fn(|cx| transfer.poll_copy(cx, reader, writer)).await
}

/// Copies from `a` to `b` and from `b` to `a` at once, as a proxy does, with 8 KiB for each
/// direction.
///
/// When one stream ends, the other's writing direction is shut down, and the opposite direction
/// goes on. When both have ended it returns the counts, that from `a` to `b` first.
///
/// # Errors
///
/// The first of either direction, at once. Bytes on their way in either direction are then lost.
///
/// # Examples
///
/// ```
/// use tokio::io;
///
/// # tendu::block_on(async {
/// let mut client = io::join(&b"question"[..], Vec::new());
/// let mut server = io::join(&b"answer"[..], Vec::new());
/// assert_eq!(io::copy_bidirectional(&mut client, &mut server).await?, (8, 6));
/// assert_eq!(client.writer(), b"answer");
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub async fn copy_bidirectional<A, B>(a: &mut A, b: &mut B) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    copy_bidirectional_with_sizes(a, b, DEFAULT_CAPACITY, DEFAULT_CAPACITY).await
}

/// Like [`copy_bidirectional`], with buffers of the given sizes in bytes.
///
/// # Errors
///
/// As for `copy_bidirectional`.
///
/// # Panics
///
/// If a size is 0.
pub async fn copy_bidirectional_with_sizes<A, B>(
    a: &mut A,
    b: &mut B,
    a_to_b_buf_size: usize,
    b_to_a_buf_size: usize,
) -> io::Result<(u64, u64)>
where
    A: AsyncRead + AsyncWrite + Unpin + ?Sized,
    B: AsyncRead + AsyncWrite + Unpin + ?Sized,
{
    let mut a = buffered(a, a_to_b_buf_size, "a_to_b_buf_size");
    let mut b = buffered(b, b_to_a_buf_size, "b_to_a_buf_size");
    let mut directions = [Transfer::default(), Transfer::default()];
    let mut first = 0;
    poll_fn(|cx| {
        // They take turns to go first, as one that never waits spends the task's whole budget.
        first = 1 - first;
        for index in [1 - first, first] {
            let direction = &mut directions[index];
            let _ = match index {
                0 => direction.poll_copy_and_shut_down(cx, &mut a, &mut b)?,
                _ => direction.poll_copy_and_shut_down(cx, &mut b, &mut a)?,
            };
        }
        let [there, back] = &directions;
        match (there.stage, back.stage) {
            (Stage::ShutDown, Stage::ShutDown) => Poll::Ready(Ok((there.count, back.count))),
            _ => Poll::Pending,
        }
    })
    .await
}

fn buffered<R: AsyncRead>(stream: R, size: usize, parameter: &str) -> BufReader<R> {
    assert!(size > 0, "`{parameter}` must be greater than 0");
    BufReader::with_capacity(size, stream)
}

/// The progress of one direction.
#[derive(Default)]
struct Transfer {
    stage: Stage,
    count: u64,
    needs_flush: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Copying,
    Flushing,
    Flushed,
    ShutDown,
}

impl Transfer {
    fn poll_copy<R, W>(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut R,
        writer: &mut W,
    ) -> Poll<io::Result<u64>>
    where
        R: AsyncBufRead + Unpin + ?Sized,
        W: AsyncWrite + Unpin + ?Sized,
    {
        let (mut reader, mut writer) = (Pin::new(reader), Pin::new(writer));
        while self.stage == Stage::Copying {
            // Streams in memory spend no budget themselves.
            ready!(poll_proceed(cx)).made_progress();
            let filled = reader.as_mut().poll_fill_buf(cx);
            if filled.is_pending() && self.needs_flush {
                ready!(writer.as_mut().poll_flush(cx))?;
                self.needs_flush = false;
            }
            let unread = ready_or_retry!(filled);
            if unread.is_empty() {
                self.stage = Stage::Flushing;
                break;
            }
            let count = ready_or_retry!(writer.as_mut().poll_write(cx, unread));
            self.count += progress(count, unread.len())? as u64;
            self.needs_flush = true;
            reader.as_mut().consume(count);
        }
        if self.stage == Stage::Flushing {
            ready!(writer.poll_flush(cx))?;
            self.stage = Stage::Flushed;
        }
        Poll::Ready(Ok(self.count))
    }

    fn poll_copy_and_shut_down(
        &mut self,
        cx: &mut Context<'_>,
        reader: &mut (impl AsyncBufRead + Unpin),
        writer: &mut (impl AsyncWrite + Unpin),
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_copy(cx, reader, writer))?;
        if self.stage == Stage::Flushed {
            ready!(Pin::new(writer).poll_shutdown(cx))?;
            self.stage = Stage::ShutDown;
        }
        Poll::Ready(Ok(()))
    }
}
