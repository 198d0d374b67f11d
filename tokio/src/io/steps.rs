//! The loops that several helpers share.
//!
//! Each keeps its progress in its arguments, so a call after `Pending` goes on where that one
//! stopped.

use std::io::{self, ErrorKind, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

/// Like `ready!(..)?` inside a loop, which it starts again if the call was interrupted.
macro_rules! ready_or_retry {
    ($poll:expr) => {
        match std::task::ready!($poll) {
            Ok(value) => value,
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
            Err(error) => return std::task::Poll::Ready(Err(error)),
        }
    };
}
pub(super) use ready_or_retry;

/// Yields if the task's budget is spent. Otherwise runs `poll`, and spends a unit if it is ready.
///
/// A loop on a stream that never waits needs this, or no timeout around it could fire.
#[inline]
pub(super) fn poll_budgeted<T>(
    cx: &mut Context<'_>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let budget = ready!(tendu::task::coop::poll_proceed(cx));
    let output = ready!(poll(cx));
    budget.made_progress();
    Poll::Ready(output)
}

/// Fills `bytes`, of which the first `filled` are filled already.
#[inline]
pub(super) fn poll_read_exact<R: AsyncRead + ?Sized>(
    mut reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    bytes: &mut [u8],
    filled: &mut usize,
) -> Poll<io::Result<()>> {
    while *filled < bytes.len() {
        let mut rest = ReadBuf::new(&mut bytes[*filled..]);
        ready_or_retry!(reader.as_mut().poll_read(cx, &mut rest));
        match rest.filled().len() {
            0 => return Poll::Ready(Err(ended_early())),
            count => *filled += count,
        }
    }
    Poll::Ready(Ok(()))
}

#[cold]
fn ended_early() -> io::Error {
    // Programs match on this text, which is Tokio's.
    io::Error::new(ErrorKind::UnexpectedEof, "early eof")
}

/// Writes `bytes`, of which the first `written` are written already.
#[inline]
pub(super) fn poll_write_all<W: AsyncWrite + ?Sized>(
    mut writer: Pin<&mut W>,
    cx: &mut Context<'_>,
    bytes: &[u8],
    written: &mut usize,
) -> Poll<io::Result<()>> {
    while *written < bytes.len() {
        let count = ready_or_retry!(writer.as_mut().poll_write(cx, &bytes[*written..]));
        *written += progress(count, bytes.len() - *written)?;
    }
    Poll::Ready(Ok(()))
}

/// Checks the `count` of a write that was offered some bytes.
///
/// # Panics
///
/// If the writer claims more than it was offered, as bytes would be skipped.
#[inline]
pub(super) fn progress(count: usize, offered: usize) -> io::Result<usize> {
    assert!(
        count <= offered,
        "an `AsyncWrite` counted more bytes than it was given"
    );
    match count {
        0 => Err(ErrorKind::WriteZero.into()),
        _ => Ok(count),
    }
}

/// Consumes bytes up to and with `delimiter`, or to the end of the stream. Each run of them goes
/// to `keep`, which is also told whether that run is the last.
#[inline]
pub(super) fn poll_read_until<R: AsyncBufRead + ?Sized>(
    mut reader: Pin<&mut R>,
    cx: &mut Context<'_>,
    delimiter: u8,
    mut keep: impl FnMut(&[u8], bool),
) -> Poll<io::Result<()>> {
    loop {
        let unread = ready_or_retry!(reader.as_mut().poll_fill_buf(cx));
        let (count, is_last) = match memchr::memchr(delimiter, unread) {
            Some(index) => (index + 1, true),
            None => (unread.len(), unread.is_empty()),
        };
        keep(&unread[..count], is_last);
        reader.as_mut().consume(count);
        if is_last {
            return Poll::Ready(Ok(()));
        }
    }
}

/// Makes a whole seek to `target`, which becomes `None` once the seek has started or failed.
pub(super) fn poll_seek<S: AsyncSeek + ?Sized>(
    mut stream: Pin<&mut S>,
    cx: &mut Context<'_>,
    target: &mut Option<SeekFrom>,
) -> Poll<io::Result<u64>> {
    ready!(poll_start_seek(stream.as_mut(), cx, target))?;
    stream.poll_complete(cx)
}

/// The first part of [`poll_seek`]: waits for the stream's earlier work, and starts the seek.
pub(super) fn poll_start_seek<S: AsyncSeek + ?Sized>(
    mut stream: Pin<&mut S>,
    cx: &mut Context<'_>,
    target: &mut Option<SeekFrom>,
) -> Poll<io::Result<()>> {
    let Some(position) = *target else {
        return Poll::Ready(Ok(()));
    };
    let earlier = ready!(stream.as_mut().poll_complete(cx));
    *target = None;
    Poll::Ready(earlier.and_then(|_| stream.start_seek(position)))
}
