//! [`AsyncReadExt`].

use std::borrow::BorrowMut;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{io, mem};

use bytes::BufMut;

use super::append_text;
use crate::io::read_buf::{Appender, poll_read_into};
use crate::io::steps::{poll_read_exact, ready_or_retry};
use crate::io::{AsyncRead, Chain, ReadBuf, Take};

/// Bytes that `read_to_end` asks for on the stack before it first grows a vector. A vector that was
/// given exactly the stream's length then keeps its allocation.
const PROBE_SIZE: usize = 32;

macro_rules! read_methods {
    ($type:ty, $big:ident, $little:ident, $($writers:ident),*) => {
        read_methods!($big, $type, true, ", most significant byte first");
        read_methods!($little, $type, false, ", least significant byte first");
    };
    ($name:ident, $type:ty, $is_big_endian:literal, $order:literal) => {
        #[doc = concat!("Reads one `", stringify!($type), "`", $order, ".")]
        ///
        /// It fails as [`read_exact`](Self::read_exact) does. If it is cancelled after some of a
        /// number's bytes have come, they are lost.
        fn $name(&mut self) -> ReadNumber<'_, Self, $type, { size_of::<$type>() }, $is_big_endian>
        where
            Self: Unpin,
        {
            ReadNumber {
                reader: self,
                bytes: [0; _],
                filled: 0,
                number: PhantomData,
            }
        }
    };
}

/// The `async` methods and the adapters of every [`AsyncRead`].
///
/// ```
/// use tokio::io::{self, AsyncReadExt};
///
/// # tendu::block_on(async {
/// let mut message: &[u8] = b"\x00\x05hello, and more";
/// let length = message.read_u16().await?;
/// let mut text = String::new();
/// message.take(length.into()).read_to_string(&mut text).await?;
/// assert_eq!(text, "hello");
/// # io::Result::Ok(()) }).unwrap();
/// ```
pub trait AsyncReadExt: AsyncRead {
    /// Makes one read into the start of `buf`, and returns the count. That is 0 at the end of the
    /// stream, or if `buf` is empty.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has read nothing.
    fn read<'a>(&'a mut self, buf: &'a mut [u8]) -> Read<'a, Self>
    where
        Self: Unpin,
    {
        Read { reader: self, buf }
    }

    /// Makes one read into the free space of `buf`, advances it, and returns the count. That is 0
    /// at the end of the stream, or if `buf` is full and cannot grow.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call has read nothing.
    fn read_buf<'a, B>(&'a mut self, buf: &'a mut B) -> ReadToBuf<'a, Self, B>
    where
        Self: Unpin,
        B: BufMut + ?Sized,
    {
        ReadToBuf { reader: self, buf }
    }

    /// Fills `buf`, and returns its length.
    ///
    /// # Errors
    ///
    /// `UnexpectedEof` if the stream ends first, and those of the stream.
    ///
    /// # Cancel safety
    ///
    /// A cancelled call may have filled part of `buf`, and does not say how much.
    fn read_exact<'a>(&'a mut self, buf: &'a mut [u8]) -> ReadExact<'a, Self>
    where
        Self: Unpin,
    {
        ReadExact {
            reader: self,
            buf,
            filled: 0,
        }
    }

    /// Appends the rest of the stream to `buf`, and returns how many bytes that was.
    ///
    /// # Cancel safety
    ///
    /// What was read before a cancellation, or before an error, is in `buf`.
    fn read_to_end<'a>(&'a mut self, buf: &'a mut Vec<u8>) -> ReadToEnd<'a, Self>
    where
        Self: Unpin,
    {
        ReadToEnd {
            reader: self,
            rest: Rest::new(buf),
        }
    }

    /// Appends the rest of the stream to `dst`, and returns how many bytes that was.
    ///
    /// # Errors
    ///
    /// `InvalidData` if the bytes are not UTF-8, and those of the stream. The text in `dst` is then
    /// as it was.
    ///
    /// # Cancel safety
    ///
    /// The bytes that a cancelled call has read are lost.
    fn read_to_string<'a>(&'a mut self, dst: &'a mut String) -> ReadToString<'a, Self>
    where
        Self: Unpin,
    {
        // An empty string lends its capacity, and the text is then never copied.
        let bytes = match dst.is_empty() {
            true => mem::take(dst).into_bytes(),
            false => Vec::new(),
        };
        ReadToString {
            reader: self,
            rest: Rest::new(bytes),
            text: dst,
        }
    }

    read_methods!(read_u8, u8, true, "");
    read_methods!(read_i8, i8, true, "");
    for_each_number!(read_methods);

    /// A reader that gives the bytes of this one, and then those of `next`.
    fn chain<R>(self, next: R) -> Chain<Self, R>
    where
        Self: Sized,
        R: AsyncRead,
    {
        Chain::new(self, next)
    }

    /// A reader that ends after `limit` bytes of this one.
    fn take(self, limit: u64) -> Take<Self>
    where
        Self: Sized,
    {
        Take::new(self, limit)
    }
}

impl<R: AsyncRead + ?Sized> AsyncReadExt for R {}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct Read<'a, R: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut [u8],
}

impl<R: AsyncRead + Unpin + ?Sized> Future for Read<'_, R> {
    type Output = io::Result<usize>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { reader, buf } = self.get_mut();
        let mut space = ReadBuf::new(buf);
        ready!(Pin::new(reader).poll_read(cx, &mut space))?;
        Poll::Ready(Ok(space.filled().len()))
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct ReadToBuf<'a, R: ?Sized, B: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut B,
}

impl<R: AsyncRead + Unpin + ?Sized, B: BufMut + ?Sized> Future for ReadToBuf<'_, R, B> {
    type Output = io::Result<usize>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { reader, buf } = self.get_mut();
        if !buf.has_remaining_mut() {
            return Poll::Ready(Ok(0));
        }
        poll_read_into(Pin::new(reader), cx, buf)
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct ReadExact<'a, R: ?Sized> {
    reader: &'a mut R,
    buf: &'a mut [u8],
    filled: usize,
}

impl<R: AsyncRead + Unpin + ?Sized> Future for ReadExact<'_, R> {
    type Output = io::Result<usize>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let reader = Pin::new(&mut *this.reader);
        poll_read_exact(reader, cx, this.buf, &mut this.filled).map_ok(|()| this.filled)
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct ReadNumber<'a, R: ?Sized, T, const SIZE: usize, const IS_BIG_ENDIAN: bool> {
    reader: &'a mut R,
    bytes: [u8; SIZE],
    filled: usize,
    number: PhantomData<T>,
}

macro_rules! impl_read_number {
    ($type:ty $(, $methods:ident)*) => {
        impl<R: AsyncRead + Unpin + ?Sized, const IS_BIG_ENDIAN: bool> Future
            for ReadNumber<'_, R, $type, { size_of::<$type>() }, IS_BIG_ENDIAN>
        {
            type Output = io::Result<$type>;

            #[inline]
            fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
                let this = self.get_mut();
                let reader = Pin::new(&mut *this.reader);
                ready!(poll_read_exact(
                    reader,
                    cx,
                    &mut this.bytes,
                    &mut this.filled
                ))?;
                Poll::Ready(Ok(match IS_BIG_ENDIAN {
                    true => <$type>::from_be_bytes(this.bytes),
                    false => <$type>::from_le_bytes(this.bytes),
                }))
            }
        }
    };
}

impl_read_number!(u8);
impl_read_number!(i8);
for_each_number!(impl_read_number);

/// The progress of reading the rest of a stream into a vector.
#[derive(Debug)]
struct Rest<V> {
    bytes: Appender<V>,
    count: usize,
    has_grown: bool,
}

impl<V: BorrowMut<Vec<u8>>> Rest<V> {
    fn new(vector: V) -> Self {
        Self {
            bytes: Appender::new(vector),
            count: 0,
            has_grown: false,
        }
    }

    fn poll<R: AsyncRead + ?Sized>(
        &mut self,
        mut reader: Pin<&mut R>,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<usize>> {
        loop {
            let count = if self.bytes.is_full() && !self.has_grown {
                let mut probe = [0; PROBE_SIZE];
                let mut probe = ReadBuf::new(&mut probe);
                ready_or_retry!(reader.as_mut().poll_read(cx, &mut probe));
                self.bytes.vector().extend_from_slice(probe.filled());
                self.has_grown = true;
                probe.filled().len()
            } else {
                if self.bytes.is_full() {
                    self.bytes.vector().try_reserve(PROBE_SIZE)?;
                }
                ready_or_retry!(self.bytes.poll_append(reader.as_mut(), cx))
            };
            if count == 0 {
                return Poll::Ready(Ok(self.count));
            }
            self.count += count;
        }
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct ReadToEnd<'a, R: ?Sized> {
    reader: &'a mut R,
    rest: Rest<&'a mut Vec<u8>>,
}

impl<R: AsyncRead + Unpin + ?Sized> Future for ReadToEnd<'_, R> {
    type Output = io::Result<usize>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { reader, rest } = self.get_mut();
        rest.poll(Pin::new(reader), cx)
    }
}

#[derive(Debug)]
#[must_use = "futures do nothing unless polled"]
pub struct ReadToString<'a, R: ?Sized> {
    reader: &'a mut R,
    rest: Rest<Vec<u8>>,
    text: &'a mut String,
}

impl<R: AsyncRead + Unpin + ?Sized> Future for ReadToString<'_, R> {
    type Output = io::Result<usize>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { reader, rest, text } = self.get_mut();
        ready!(rest.poll(Pin::new(reader), cx))?;
        Poll::Ready(append_text(text, mem::take(rest.bytes.vector())))
    }
}
