//! The one place where Tendu's byte streams get their public I/O traits.
//!
//! A socket, pipe or file implements [`RawRead`] or [`RawWrite`] and names itself to
//! [`impl_io_traits!`]. The public traits only forward, so every family of them behaves alike, and
//! a read never needs its buffer zeroed first.

use std::future::poll_fn;
use std::io::{self, IoSlice, IoSliceMut, SeekFrom};
use std::mem::MaybeUninit;
use std::task::{Context, Poll};

/// A stream that reads into memory which need not be initialised.
///
/// # Safety
///
/// `poll_read_uninit` stores only initialised bytes in `buf`, and when it returns `Ok(n)` the
/// first `n` bytes of `buf` are initialised.
pub unsafe trait RawRead {
    /// Reads into the start of `buf` and returns the count: 0 at the end, or if `buf` is empty.
    fn poll_read_uninit(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut [MaybeUninit<u8>],
    ) -> Poll<io::Result<usize>>;

    /// Reads into several buffers. Unless replaced, it fills only the first that has room.
    fn poll_read_slices(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &mut [IoSliceMut<'_>],
    ) -> Poll<io::Result<usize>> {
        let first = bufs.iter_mut().find(|buf| !buf.is_empty());
        self.poll_read_bytes(cx, first.map_or(&mut [], |buf| buf))
    }

    /// [`poll_read_uninit`](Self::poll_read_uninit) for an ordinary buffer.
    #[inline]
    fn poll_read_bytes(&mut self, cx: &mut Context<'_>, buf: &mut [u8]) -> Poll<io::Result<usize>> {
        // SAFETY: the two slice types have one layout, and this trait's contract keeps the bytes
        // initialised.
        let buf = unsafe { &mut *(std::ptr::from_mut(buf) as *mut [MaybeUninit<u8>]) };
        self.poll_read_uninit(cx, buf)
    }

    /// [`poll_read_uninit`](Self::poll_read_uninit) for the unfilled part of Tokio's buffer.
    #[cfg(feature = "tokio")]
    #[inline]
    fn poll_read_unfilled(
        &mut self,
        cx: &mut Context<'_>,
        buf: &mut tokio::io::ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // SAFETY: by this trait's contract, no byte that was initialised ceases to be.
        let unfilled = unsafe { buf.unfilled_mut() };
        self.poll_read_uninit(cx, unfilled).map_ok(|count| {
            // SAFETY: by the same contract, the first `count` unfilled bytes are initialised.
            unsafe { buf.assume_init(count) };
            buf.advance(count);
        })
    }
}

/// A stream that takes bytes. A write that returns `Pending` has taken none.
pub trait RawWrite {
    /// Writes from the start of `buf` and returns the count.
    fn poll_write_bytes(&mut self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>>;

    /// Writes from several buffers. Unless replaced, it takes only the first that has bytes.
    fn poll_write_slices(
        &mut self,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let first = bufs.iter().find(|buf| !buf.is_empty());
        self.poll_write_bytes(cx, first.map_or(&[], |buf| buf))
    }

    /// Waits until the OS has every accepted byte. Unless replaced, it already has.
    fn poll_flush_writes(&mut self, _cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// Ends the writing direction. Unless replaced, that is a flush.
    fn poll_close_writes(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush_writes(cx)
    }
}

/// A stream with a cursor, which moves in the two steps of Tokio's `AsyncSeek`.
pub trait RawSeek {
    /// Starts a seek. It may fail if `poll_seek_done` has not seen the end of an earlier call.
    fn start_seek_to(&mut self, target: SeekFrom) -> io::Result<()>;

    /// Waits for the calls in flight. Right after a seek, it returns the new position.
    fn poll_seek_done(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>>;
}

/// Reads the rest of a stream, for Tendu's own use, which can count on no public trait.
pub(crate) async fn read_to_end(reader: &mut impl RawRead) -> io::Result<Vec<u8>> {
    /// The least that a read asks for. A pipe often holds no more.
    const PAGE: usize = 4 << 10;
    let mut bytes = Vec::new();
    loop {
        bytes.try_reserve(PAGE)?;
        match poll_fn(|cx| reader.poll_read_uninit(cx, bytes.spare_capacity_mut())).await? {
            0 => return Ok(bytes),
            // SAFETY: a `RawRead` has initialised the bytes that it counts.
            count => unsafe { bytes.set_len(bytes.len() + count) },
        }
    }
}

/// Writes all of `bytes`, for the same use.
pub(crate) async fn write_all(writer: &mut impl RawWrite, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match poll_fn(|cx| writer.poll_write_bytes(cx, bytes)).await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => bytes = &bytes[count..],
        }
    }
    Ok(())
}

/// Implements the public I/O traits of an `Unpin` type from its [`RawRead`] or [`RawWrite`]:
/// `impl_io_traits!(read, write for File)`, `impl_io_traits!(read for ReadHalf<'_>)`,
/// `impl_io_traits!(read for Async<T>, T: AsFd)`.
macro_rules! impl_io_traits {
    (read, write for $type:ty $(, $param:ident: $bound:path)?) => {
        $crate::io::traits::impl_io_traits!(read for $type $(, $param: $bound)?);
        $crate::io::traits::impl_io_traits!(write for $type $(, $param: $bound)?);
    };
    (read for $type:ty $(, $param:ident: $bound:path)?) => {
        #[allow(unused_imports, reason = "the features decide which are used")]
        const _: () = {
            use std::io::{IoSliceMut, Result};
            use std::pin::Pin;
            use std::task::{Context, Poll};
            use $crate::io::traits::RawRead;

            #[cfg(feature = "futures-io")]
            impl$(<$param: $bound>)? futures_util::io::AsyncRead for $type {
                #[inline]
                fn poll_read(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    buf: &mut [u8],
                ) -> Poll<Result<usize>> {
                    RawRead::poll_read_bytes(self.get_mut(), cx, buf)
                }

                fn poll_read_vectored(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    bufs: &mut [IoSliceMut<'_>],
                ) -> Poll<Result<usize>> {
                    RawRead::poll_read_slices(self.get_mut(), cx, bufs)
                }
            }

            #[cfg(feature = "tokio")]
            impl$(<$param: $bound>)? tokio::io::AsyncRead for $type {
                #[inline]
                fn poll_read(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    buf: &mut tokio::io::ReadBuf<'_>,
                ) -> Poll<Result<()>> {
                    RawRead::poll_read_unfilled(self.get_mut(), cx, buf)
                }
            }
        };
    };
    (write for $type:ty $(, $param:ident: $bound:path)?) => {
        #[allow(unused_imports, reason = "the features decide which are used")]
        const _: () = {
            use std::io::{IoSlice, Result};
            use std::pin::Pin;
            use std::task::{Context, Poll};
            use $crate::io::traits::RawWrite;

            #[cfg(feature = "futures-io")]
            impl$(<$param: $bound>)? futures_util::io::AsyncWrite for $type {
                #[inline]
                fn poll_write(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    buf: &[u8],
                ) -> Poll<Result<usize>> {
                    RawWrite::poll_write_bytes(self.get_mut(), cx, buf)
                }

                fn poll_write_vectored(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    bufs: &[IoSlice<'_>],
                ) -> Poll<Result<usize>> {
                    RawWrite::poll_write_slices(self.get_mut(), cx, bufs)
                }

                fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                    RawWrite::poll_flush_writes(self.get_mut(), cx)
                }

                fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                    RawWrite::poll_close_writes(self.get_mut(), cx)
                }
            }

            #[cfg(feature = "tokio")]
            impl$(<$param: $bound>)? tokio::io::AsyncWrite for $type {
                #[inline]
                fn poll_write(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    buf: &[u8],
                ) -> Poll<Result<usize>> {
                    RawWrite::poll_write_bytes(self.get_mut(), cx, buf)
                }

                fn poll_write_vectored(
                    self: Pin<&mut Self>,
                    cx: &mut Context<'_>,
                    bufs: &[IoSlice<'_>],
                ) -> Poll<Result<usize>> {
                    RawWrite::poll_write_slices(self.get_mut(), cx, bufs)
                }

                fn is_write_vectored(&self) -> bool {
                    true
                }

                fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                    RawWrite::poll_flush_writes(self.get_mut(), cx)
                }

                fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
                    RawWrite::poll_close_writes(self.get_mut(), cx)
                }
            }
        };
    };
}
pub(crate) use impl_io_traits;

/// [`impl_io_traits!`] for a wrapper, given the way to the stream inside it. A writer may add the
/// items of [`RawWrite`] that it does not leave at their defaults.
macro_rules! forward_io_traits {
    (read for $type:ty, |$this:ident| $inner:expr) => {
        // SAFETY: it forwards to a type that keeps the same contract.
        unsafe impl $crate::io::traits::RawRead for $type {
            fn poll_read_uninit(
                &mut self,
                cx: &mut std::task::Context<'_>,
                buf: &mut [std::mem::MaybeUninit<u8>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                let $this = self;
                $inner.poll_read_uninit(cx, buf)
            }

            fn poll_read_slices(
                &mut self,
                cx: &mut std::task::Context<'_>,
                bufs: &mut [std::io::IoSliceMut<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                let $this = self;
                $inner.poll_read_slices(cx, bufs)
            }
        }

        $crate::io::traits::impl_io_traits!(read for $type);
    };
    (write for $type:ty, |$this:ident| $inner:expr $(, $item:item)*) => {
        impl $crate::io::traits::RawWrite for $type {
            fn poll_write_bytes(
                &mut self,
                cx: &mut std::task::Context<'_>,
                buf: &[u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                let $this = self;
                $inner.poll_write_bytes(cx, buf)
            }

            fn poll_write_slices(
                &mut self,
                cx: &mut std::task::Context<'_>,
                bufs: &[std::io::IoSlice<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                let $this = self;
                $inner.poll_write_slices(cx, bufs)
            }

            $($item)*
        }

        $crate::io::traits::impl_io_traits!(write for $type);
    };
}
pub(crate) use forward_io_traits;
