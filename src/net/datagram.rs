//! Sending and receiving, for UDP and Unix datagram sockets.

use std::io::{self, ErrorKind::WouldBlock};

use socket2::Socket;

use crate::io::Async;

/// Makes one receiving call.
///
/// On Linux a socket that has been shut down is always readable, yet the call says `WouldBlock`, so
/// waiting would spin for ever. That becomes an error, as a count of 0 is an empty datagram.
#[inline]
pub(super) fn receive<R>(
    io: &Async<Socket>,
    mut call: impl FnMut(&Socket) -> io::Result<R>,
) -> io::Result<R> {
    match call(io.get_ref()) {
        // Once more, since a last datagram may have come between the call and the report.
        Err(error) if error.kind() == WouldBlock && io.is_read_closed() => call(io.get_ref())
            .map_err(|error| match error.kind() {
                WouldBlock => io::Error::new(
                    io::ErrorKind::NotConnected,
                    "the socket has been shut down for receiving",
                ),
                _ => error,
            }),
        result => result,
    }
}

/// The forms of one receiving call: waiting, tried, and either polled or into a `BufMut`.
macro_rules! receive_methods {
    (
        $(#[$doc:meta])*
        $wait:ident, $try:ident -> $output:ty = $op:ident($flags:expr),
        $poll:ident -> $polled:ty = $convert:ident
    ) => {
        $crate::net::datagram::receive_methods!(
            $(#[$doc])* $wait, $try [] (&mut [u8]) -> $output = $op($flags)
        );

        #[doc = concat!("Polls [`", stringify!($wait), "`](Self::", stringify!($wait), ").")]
        /// Only the task that polled last is woken.
        ///
        /// # Errors
        ///
        #[doc = concat!("As for `", stringify!($wait), "`.")]
        pub fn $poll<B: $crate::net::RecvBuf + ?Sized>(
            &self,
            cx: &mut std::task::Context<'_>,
            buf: &mut B,
        ) -> std::task::Poll<std::io::Result<$polled>> {
            let call = |_: &_| receive(&self.io, |io| $op(io, buf.space(), $flags));
            self.io.poll_read_with(cx, call).map_ok(B::$convert)
        }
    };
    (
        $(#[$doc:meta])*
        $wait:ident, $try:ident [$($generics:tt)*] ($buf:ty) -> $output:ty = $op:ident($flags:expr)
    ) => {
        $(#[$doc])*
        ///
        /// # Errors
        ///
        /// Returns the OS's error, which on a connected socket can be about an earlier send
        /// (`ConnectionRefused`). Fails if the current runtime has shut down.
        ///
        /// # Cancel safety
        ///
        /// Safe: a dropped call has taken no datagram.
        pub async fn $wait<$($generics)*>(&self, buf: $buf) -> std::io::Result<$output> {
            self.io.read_with(|_| receive(&self.io, |io| $op(io, &mut *buf, $flags))).await
        }

        #[doc = concat!("[`", stringify!($wait), "`](Self::", stringify!($wait), ") without waiting.")]
        ///
        /// # Errors
        ///
        /// Fails with `WouldBlock` if nothing has arrived (wait with [`readable`](Self::readable)),
        /// or with the OS's error.
        pub fn $try<$($generics)*>(&self, buf: $buf) -> std::io::Result<$output> {
            self.io.try_io($crate::io::Interest::READABLE, |_| {
                receive(&self.io, |io| $op(io, &mut *buf, $flags))
            })
        }
    };
}
pub(super) use receive_methods;

/// Everything that UDP and Unix datagram sockets have in common.
macro_rules! impl_datagram {
    ($type:ident, $std:ty, $address:ty) => {
        use rustix::net::RecvFlags;
        use $crate::net::datagram::receive;
        use $crate::net::socket::{recv, recv_from};

        impl $type {
            /// Sends `buf` as one datagram to the peer set by [`connect`](Self::connect).
            ///
            /// # Errors
            ///
            /// Fails if the socket is not connected, if `buf` is too long for one datagram, or if
            /// the peer is known to be gone.
            ///
            /// # Cancel safety
            ///
            /// Safe: a dropped call has sent nothing.
            pub async fn send(&self, buf: &[u8]) -> std::io::Result<usize> {
                self.io.write_with(|io| $crate::net::socket::send(io, buf)).await
            }

            /// [`send`](Self::send) without waiting.
            ///
            /// # Errors
            ///
            /// Fails with `WouldBlock` if there is no room (wait with
            /// [`writable`](Self::writable)), or as `send` does.
            pub fn try_send(&self, buf: &[u8]) -> std::io::Result<usize> {
                self.io.try_io($crate::io::Interest::WRITABLE, |io| {
                    $crate::net::socket::send(io, buf)
                })
            }

            /// Polls [`send`](Self::send). Only the task that polled last is woken.
            ///
            /// # Errors
            ///
            /// As for `send`.
            pub fn poll_send(
                &self,
                cx: &mut std::task::Context<'_>,
                buf: &[u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self.io.poll_write_with(cx, |io| $crate::net::socket::send(io, buf))
            }

            $crate::net::datagram::receive_methods! {
                /// Receives one datagram and returns its length, which may be 0. What does not fit
                /// in `buf` is discarded.
                recv, try_recv -> usize = recv(RecvFlags::empty()),
                poll_recv -> B::Count = count
            }
            $crate::net::datagram::receive_methods! {
                /// Like [`recv`](Self::recv), and also returns the sender's address.
                recv_from, try_recv_from -> (usize, $address) = recv_from(RecvFlags::empty()),
                poll_recv_from -> B::CountAnd<$address> = count_and
            }
            $crate::net::datagram::receive_methods! {
                /// Like [`recv`](Self::recv), but leaves the datagram to be received again.
                peek, try_peek -> usize = recv(RecvFlags::PEEK),
                poll_peek -> B::Count = count
            }
            $crate::net::datagram::receive_methods! {
                /// Like [`peek`](Self::peek), and also returns the sender's address.
                peek_from, try_peek_from -> (usize, $address) = recv_from(RecvFlags::PEEK),
                poll_peek_from -> B::CountAnd<$address> = count_and
            }
            $crate::net::datagram::receive_methods! {
                /// Like [`recv`](Self::recv), into the free space of `buf`, which it advances.
                recv_buf, try_recv_buf [B: bytes::BufMut] (&mut B)
                    -> usize = recv(RecvFlags::empty())
            }
            $crate::net::datagram::receive_methods! {
                /// Like [`recv_buf`](Self::recv_buf), and also returns the sender's address.
                recv_buf_from, try_recv_buf_from [B: bytes::BufMut] (&mut B)
                    -> (usize, $address) = recv_from(RecvFlags::empty())
            }

            $crate::net::socket::peer_addr_method!($address);
            $crate::net::socket::readiness_methods!(ready, readable, writable, custom_io);
            $crate::net::socket::readiness_methods!(poll poll_recv_ready = poll_read_ready, "readable");
            $crate::net::socket::readiness_methods!(poll poll_send_ready = poll_write_ready, "writable");

            fn io(&self) -> &$crate::io::Async<socket2::Socket> {
                &self.io
            }
        }

        $crate::net::socket::impl_socket!($type, $std, $address);
    };
}
pub(super) use impl_datagram;
