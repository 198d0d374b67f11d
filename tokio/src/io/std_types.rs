//! The I/O traits on the standard library's pointers and in-memory streams.

use std::io::{self, BufRead, Cursor, IoSlice, Seek, SeekFrom, Write};
use std::ops::DerefMut;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::{AsyncBufRead, AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};

macro_rules! impl_for_pointers {
    ($trait:ident $($rest:tt)*) => {
        impl<T: $trait + Unpin + ?Sized> $trait for &mut T {
            forward!($trait, |this| Pin::new(&mut **this.get_mut()) $($rest)*);
        }

        impl<T: $trait + Unpin + ?Sized> $trait for Box<T> {
            forward!($trait, |this| Pin::new(&mut **this.get_mut()) $($rest)*);
        }

        impl<P: DerefMut<Target: $trait>> $trait for Pin<P> {
            forward!($trait, |this| this.as_deref_mut() $($rest)*);
        }
    };
}

impl_for_pointers!(AsyncRead);
impl_for_pointers!(AsyncBufRead);
impl_for_pointers!(AsyncSeek);
impl_for_pointers!(AsyncWrite, |this| (**this).is_write_vectored());

macro_rules! impl_for_readers {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> AsyncRead for $type {
            #[inline]
            fn poll_read(
                self: Pin<&mut Self>,
                _: &mut Context<'_>,
                buf: &mut ReadBuf<'_>,
            ) -> Poll<io::Result<()>> {
                let source = self.get_mut();
                let count = buf.put_prefix(BufRead::fill_buf(source)?);
                BufRead::consume(source, count);
                Poll::Ready(Ok(()))
            }
        }

        impl<$($generics)*> AsyncBufRead for $type {
            #[inline]
            fn poll_fill_buf(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
                Poll::Ready(BufRead::fill_buf(self.get_mut()))
            }

            #[inline]
            fn consume(self: Pin<&mut Self>, amt: usize) {
                BufRead::consume(self.get_mut(), amt);
            }
        }
    )*};
}

impl_for_readers!([] &[u8], [T: AsRef<[u8]> + Unpin] Cursor<T>);

macro_rules! impl_for_writers {
    ($($type:ty),*) => {$(
        impl AsyncWrite for $type {
            #[inline]
            fn poll_write(
                self: Pin<&mut Self>,
                _: &mut Context<'_>,
                bytes: &[u8],
            ) -> Poll<io::Result<usize>> {
                Poll::Ready(self.get_mut().write(bytes))
            }

            #[inline]
            fn poll_write_vectored(
                self: Pin<&mut Self>,
                _: &mut Context<'_>,
                slices: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                Poll::Ready(self.get_mut().write_vectored(slices))
            }

            fn is_write_vectored(&self) -> bool {
                true
            }

            #[inline]
            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
                Poll::Ready(Ok(()))
            }
        }
    )*};
}

impl_for_writers!(
    Vec<u8>,
    Cursor<Vec<u8>>,
    Cursor<&mut Vec<u8>>,
    Cursor<&mut [u8]>,
    Cursor<Box<[u8]>>
);

impl<T: AsRef<[u8]> + Unpin> AsyncSeek for Cursor<T> {
    fn start_seek(self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        self.get_mut().seek(target).map(drop)
    }

    fn poll_complete(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<u64>> {
        Poll::Ready(Ok(self.position()))
    }
}
