//! The four traits that a stream implements.
//!
//! They share one rule. A method that returns `Pending` has had no effect that the caller must
//! account for, and has arranged for the task in `cx` to be woken.

use std::io::{self, IoSlice, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::ReadBuf;

/// A source of bytes. Programs call it through [`AsyncReadExt`](super::AsyncReadExt).
///
/// ```
/// use std::pin::Pin;
/// use std::task::{Context, Poll};
/// use tokio::io::{self, AsyncRead, AsyncReadExt, ReadBuf};
///
/// struct Countdown(u8);
///
/// impl AsyncRead for Countdown {
///     fn poll_read(
///         mut self: Pin<&mut Self>,
///         _: &mut Context<'_>,
///         buf: &mut ReadBuf<'_>,
///     ) -> Poll<io::Result<()>> {
///         while self.0 > 0 && buf.remaining() > 0 {
///             buf.put_slice(&[self.0]);
///             self.0 -= 1;
///         }
///         Poll::Ready(Ok(()))
///     }
/// }
///
/// let mut all = Vec::new();
/// tendu::block_on(Countdown(3).read_to_end(&mut all))?;
/// assert_eq!(all, [3, 2, 1]);
/// # io::Result::Ok(())
/// ```
pub trait AsyncRead {
    /// Appends bytes to the filled part of `buf`.
    ///
    /// A success that appends nothing to a buffer with room means that the stream has ended.
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>>;
}

/// A source of bytes that shows its own buffer. Programs call it through
/// [`AsyncBufReadExt`](super::AsyncBufReadExt).
pub trait AsyncBufRead: AsyncRead {
    /// Returns the unread bytes, and first fetches some if there are none. They stay unread until
    /// [`consume`](Self::consume). An empty slice means that the stream has ended.
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>>;

    /// Marks as read the first `amt` of the bytes that `poll_fill_buf` returned.
    fn consume(self: Pin<&mut Self>, amt: usize);
}

/// A destination for bytes. Programs call it through [`AsyncWriteExt`](super::AsyncWriteExt).
pub trait AsyncWrite {
    /// Takes bytes from the start of `buf`, and returns how many.
    ///
    /// A count of 0 for a buffer that is not empty means that the stream takes no more.
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>>;

    /// Passes on every byte that the stream has taken and still holds.
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Flushes, and then ends the writing direction. A wrapper ends that of its inner stream too.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Writes as if `bufs` were one buffer. Unless replaced, it offers only the first that has
    /// bytes.
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let first_with_bytes = bufs.iter().find(|slice| !slice.is_empty());
        self.poll_write(cx, first_with_bytes.map_or(&[], |slice| slice))
    }

    /// Whether `poll_write_vectored` can take several buffers in one call. If not, a caller does
    /// better to join them first.
    fn is_write_vectored(&self) -> bool {
        false
    }
}

/// A stream with a cursor. Programs call it through [`AsyncSeekExt`](super::AsyncSeekExt).
///
/// A seek is three calls: `poll_complete` until any earlier work is over, `start_seek`, and
/// `poll_complete` again.
pub trait AsyncSeek {
    /// Begins to move the cursor.
    ///
    /// # Errors
    ///
    /// It may fail if earlier work is still in flight, or if the target is before the start.
    fn start_seek(self: Pin<&mut Self>, position: SeekFrom) -> io::Result<()>;

    /// Waits for the work in flight. Right after `start_seek` it returns the new position, and at
    /// other times a number without meaning.
    fn poll_complete(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>>;
}
