//! The halves of a stream.
//!
//! A half is only a reference to the whole: the two directions of an `Async` wait apart, so
//! splitting takes no lock and no second descriptor.

/// Defines the four halves of `$stream`, and the methods that split and reunite it.
macro_rules! define_halves {
    ($stream:ident, $address:ty) => {
        use std::sync::Arc;

        impl $stream {
            /// Borrows the stream as a reader and a writer that one task can use at the same time.
            ///
            /// Where [`AsyncReadExt`](crate::io::AsyncReadExt) is in scope, `stream.split()` means
            /// that trait's method, which consumes the stream and puts it behind a lock. Write
            #[doc = concat!("`", stringify!($stream), "::split(&mut stream)` to get this one.")]
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf { stream: self }, WriteHalf { stream: self })
            }

            /// Turns the stream into a reader and a writer that can go to different tasks.
            ///
            /// Dropping the writer ends the writing direction, so the peer reads the end of the
            /// stream. The socket closes when both are gone.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = Arc::new(self);
                let reader = OwnedReadHalf {
                    stream: Arc::clone(&stream),
                };
                (
                    reader,
                    OwnedWriteHalf {
                        stream,
                        close_on_drop: true,
                    },
                )
            }
        }

        #[doc = concat!("The reader from [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct ReadHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The writer from [`", stringify!($stream), "::split`].")]
        /// Closing it ends the writing direction; dropping it does not.
        #[derive(Debug)]
        pub struct WriteHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The reader from [`", stringify!($stream), "::into_split`].")]
        #[derive(Debug)]
        pub struct OwnedReadHalf {
            stream: Arc<$stream>,
        }

        #[doc = concat!("The writer from [`", stringify!($stream), "::into_split`].")]
        /// Closing or dropping it ends the writing direction.
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            stream: Arc<$stream>,
            close_on_drop: bool,
        }

        $crate::net::split::impl_half!(read, read_methods, ReadHalf<'_>, $stream, $address);
        $crate::net::split::impl_half!(read, read_methods, OwnedReadHalf, $stream, $address);
        $crate::net::split::impl_half!(write, write_methods, WriteHalf<'_>, $stream, $address);
        $crate::net::split::impl_half!(write, write_methods, OwnedWriteHalf, $stream, $address);

        impl OwnedReadHalf {
            /// Puts the stream together again.
            ///
            /// # Errors
            ///
            /// Hands both halves back if they come from different streams.
            pub fn reunite(self, other: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                if !Arc::ptr_eq(&self.stream, &other.stream) {
                    return Err(ReuniteError(self, other));
                }
                other.forget();
                Ok(Arc::into_inner(self.stream).expect("a stream has only two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// Puts the stream together again.
            ///
            /// # Errors
            ///
            /// Hands both halves back if they come from different streams.
            pub fn reunite(self, other: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                other.reunite(self)
            }

            /// Drops this half, but leaves the writing direction open until the reader goes too.
            pub fn forget(mut self) {
                self.close_on_drop = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.close_on_drop {
                    // Nobody is left to tell; the reader meets any fault of the connection itself.
                    let _ = $crate::net::stream::shut_down_writes(self.io().get_ref());
                }
            }
        }

        /// The error of reuniting halves of different streams. It holds them both.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("the halves come from different streams")
            }
        }

        impl std::error::Error for ReuniteError {}
    };
}
pub(super) use define_halves;

macro_rules! impl_half {
    ($direction:ident, $methods:ident, $half:ty, $stream:ident, $address:ty) => {
        impl Stream for $half {
            const IS_TCP: bool = $stream::IS_TCP;

            fn io(&self) -> &$crate::io::Async<socket2::Socket> {
                self.stream.io()
            }
        }

        impl $half {
            $crate::net::stream::$methods!();
            $crate::net::socket::readiness_methods!(ready);
            $crate::net::socket::peer_addr_method!($address);

            /// Returns the address of this end.
            ///
            /// # Errors
            ///
            /// Returns the OS's error.
            pub fn local_addr(&self) -> std::io::Result<$address> {
                self.stream.local_addr()
            }
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.stream
            }
        }

        $crate::io::traits::impl_io_traits!($direction for $half);
    };
}
pub(super) use impl_half;
