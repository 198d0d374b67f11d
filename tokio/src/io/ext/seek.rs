//! [`AsyncSeekExt`].

use std::io::{self, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::io::AsyncSeek;
use crate::io::steps::poll_seek;

/// The `async` methods of every [`AsyncSeek`].
///
/// ```
/// use tokio::io::{self, AsyncReadExt, AsyncSeekExt, SeekFrom};
///
/// # tendu::block_on(async {
/// let mut digits = std::io::Cursor::new("0123456789");
/// assert_eq!(digits.seek(SeekFrom::End(-3)).await?, 7);
/// assert_eq!(digits.read_u8().await?, b'7');
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub trait AsyncSeekExt: AsyncSeek {
    /// Moves the cursor, and returns its distance from the start.
    ///
    /// # Cancel safety
    ///
    /// A cancelled seek may move the cursor.
    fn seek(&mut self, pos: SeekFrom) -> Seek<'_, Self>
    where
        Self: Unpin,
    {
        Seek {
            stream: self,
            target: Some(pos),
        }
    }

    /// Moves the cursor to the start.
    fn rewind(&mut self) -> Seek<'_, Self>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Start(0))
    }

    /// Returns the cursor's distance from the start.
    fn stream_position(&mut self) -> Seek<'_, Self>
    where
        Self: Unpin,
    {
        self.seek(SeekFrom::Current(0))
    }
}

impl<S: AsyncSeek + ?Sized> AsyncSeekExt for S {}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct Seek<'a, S: ?Sized> {
    stream: &'a mut S,
    target: Option<SeekFrom>,
}

impl<S: AsyncSeek + Unpin + ?Sized> Future for Seek<'_, S> {
    type Output = io::Result<u64>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { stream, target } = self.get_mut();
        poll_seek(Pin::new(stream), cx, target)
    }
}
