//! [`AsyncWriteExt`].

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Buf;

use crate::io::AsyncWrite;
use crate::io::steps::{poll_write_all, progress, ready_or_retry};

/// The most chunks of a `Buf` that one write is offered. Their list is on the stack.
const MAX_CHUNKS: usize = 64;

macro_rules! write_methods {
    ($type:ty, $read_big:ident, $read_little:ident, $big:ident, $little:ident) => {
        write_methods!($big, $type, to_be_bytes, ", most significant byte first");
        write_methods!(
            $little,
            $type,
            to_le_bytes,
            ", least significant byte first"
        );
    };
    ($name:ident, $type:ty, $to_bytes:ident, $order:literal) => {
        #[doc = concat!("Writes one `", stringify!($type), "`", $order, ".")]
        ///
        /// It fails, and may be cancelled part-way, as [`write_all`](Self::write_all) does.
        fn $name(&mut self, n: $type) -> WriteAll<'_, Self, [u8; size_of::<$type>()]>
        where
            Self: Unpin,
        {
            WriteAll::new(self, n.$to_bytes())
        }
    };
}

/// The `async` methods of every [`AsyncWrite`].
///
/// ```
/// use tokio::io::{self, AsyncWriteExt};
///
/// # tendu::block_on(async {
/// let mut message = Vec::new();
/// message.write_u16(5).await?;
/// message.write_all(b"hello").await?;
/// assert_eq!(message, b"\x00\x05hello");
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub trait AsyncWriteExt: AsyncWrite {
    /// Makes one write from the start of `src`, and returns the count, which can be short.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has written nothing.
    fn write<'a>(&'a mut self, src: &'a [u8]) -> Write<'a, Self>
    where
        Self: Unpin,
    {
        Write { writer: self, src }
    }

    /// Makes one write as if `bufs` were one buffer, and returns the count, which can be short.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has written nothing.
    fn write_vectored<'a, 'b>(&'a mut self, bufs: &'a [IoSlice<'b>]) -> WriteVectored<'a, 'b, Self>
    where
        Self: Unpin,
    {
        WriteVectored { writer: self, bufs }
    }

    /// Makes one write from `src`, advances it, and returns the count, which can be short.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has written nothing.
    fn write_buf<'a, B>(&'a mut self, src: &'a mut B) -> WriteBuf<'a, Self, B>
    where
        Self: Sized + Unpin,
        B: Buf,
    {
        WriteBuf { writer: self, src }
    }

    /// Writes all of `src`.
    ///
    /// # Errors
    ///
    /// `WriteZero` if the stream takes no more bytes, and those of the stream.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call may have written part of `src`, and does not say how much.
    /// [`write_all_buf`](Self::write_all_buf) does.
    fn write_all<'a>(&'a mut self, src: &'a [u8]) -> WriteAll<'a, Self, &'a [u8]>
    where
        Self: Unpin,
    {
        WriteAll::new(self, src)
    }

    /// Writes all of `src`, and advances it by what each write takes.
    ///
    /// # Errors
    ///
    /// As for [`write_all`](Self::write_all).
    ///
    /// # Cancel safety
    ///
    /// After a cancellation or an error, `src` has exactly the bytes that were not written.
    fn write_all_buf<'a, B>(&'a mut self, src: &'a mut B) -> WriteAllBuf<'a, Self, B>
    where
        Self: Sized + Unpin,
        B: Buf,
    {
        WriteAllBuf(self.write_buf(src))
    }

    write_methods!(write_u8, u8, to_be_bytes, "");
    write_methods!(write_i8, i8, to_be_bytes, "");
    for_each_number!(write_methods);

    /// Passes on every byte that the stream has taken and still holds.
    ///
    /// # Cancel safety
    ///
    /// The next flush goes on where a cancelled one stopped.
    fn flush(&mut self) -> Flush<'_, Self>
    where
        Self: Unpin,
    {
        Flush(self)
    }

    /// Flushes, and then ends the writing direction, so that a peer reads the end of the stream.
    fn shutdown(&mut self) -> Shutdown<'_, Self>
    where
        Self: Unpin,
    {
        Shutdown(self)
    }
}

impl<W: AsyncWrite + ?Sized> AsyncWriteExt for W {}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct Write<'a, W: ?Sized> {
    writer: &'a mut W,
    src: &'a [u8],
}

impl<W: AsyncWrite + Unpin + ?Sized> Future for Write<'_, W> {
    type Output = io::Result<usize>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { writer, src } = self.get_mut();
        Pin::new(writer).poll_write(cx, src)
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct WriteVectored<'a, 'b, W: ?Sized> {
    writer: &'a mut W,
    bufs: &'a [IoSlice<'b>],
}

impl<W: AsyncWrite + Unpin + ?Sized> Future for WriteVectored<'_, '_, W> {
    type Output = io::Result<usize>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { writer, bufs } = self.get_mut();
        Pin::new(writer).poll_write_vectored(cx, bufs)
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct WriteBuf<'a, W, B> {
    writer: &'a mut W,
    src: &'a mut B,
}

impl<W: AsyncWrite + Unpin, B: Buf> Future for WriteBuf<'_, W, B> {
    type Output = io::Result<usize>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { writer, src } = self.get_mut();
        if !src.has_remaining() {
            return Poll::Ready(Ok(0));
        }
        let count = ready!(if writer.is_write_vectored() {
            let mut chunks = [IoSlice::new(&[]); MAX_CHUNKS];
            let used = src.chunks_vectored(&mut chunks);
            Pin::new(writer).poll_write_vectored(cx, &chunks[..used])
        } else {
            Pin::new(writer).poll_write(cx, src.chunk())
        })?;
        src.advance(count);
        Poll::Ready(Ok(count))
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct WriteAllBuf<'a, W, B>(WriteBuf<'a, W, B>);

impl<W: AsyncWrite + Unpin, B: Buf> Future for WriteAllBuf<'_, W, B> {
    type Output = io::Result<()>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // A `WriteBuf` keeps no state, so each poll of it is a new write.
        let Self(write) = self.get_mut();
        while let offered @ 1.. = write.src.remaining() {
            progress(ready_or_retry!(Pin::new(&mut *write).poll(cx)), offered)?;
        }
        Poll::Ready(Ok(()))
    }
}

/// Writes a slice, or the bytes of a number.
#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct WriteAll<'a, W: ?Sized, B> {
    writer: &'a mut W,
    bytes: B,
    written: usize,
}

impl<'a, W: ?Sized, B> WriteAll<'a, W, B> {
    fn new(writer: &'a mut W, bytes: B) -> Self {
        Self {
            writer,
            bytes,
            written: 0,
        }
    }
}

impl<W: AsyncWrite + Unpin + ?Sized, B: AsRef<[u8]> + Unpin> Future for WriteAll<'_, W, B> {
    type Output = io::Result<()>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let writer = Pin::new(&mut *this.writer);
        poll_write_all(writer, cx, this.bytes.as_ref(), &mut this.written)
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct Flush<'a, W: ?Sized>(&'a mut W);

impl<W: AsyncWrite + Unpin + ?Sized> Future for Flush<'_, W> {
    type Output = io::Result<()>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut *self.0).poll_flush(cx)
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct Shutdown<'a, W: ?Sized>(&'a mut W);

impl<W: AsyncWrite + Unpin + ?Sized> Future for Shutdown<'_, W> {
    type Output = io::Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut *self.0).poll_shutdown(cx)
    }
}
