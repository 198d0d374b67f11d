//! What every socket has: the system calls that move bytes, addresses, conversions and readiness.
//!
//! Each public socket is `struct { io: Async<Socket> }`. The macros here add to such a type.

use std::io;
use std::mem::MaybeUninit;

use bytes::BufMut;
use rustix::net::{RecvFlags, SendFlags};
use socket2::{SockAddr, Socket};

use crate::io::Async;

/// The length asked for a listener's queue, in connections; the OS lowers it to its own limit. A
/// client that finds a TCP queue full waits a second to try again, so bursts need the room.
pub(super) const BACKLOG: u32 = 4096;

/// A family's address type.
pub(super) trait Address: Sized {
    fn from_os(address: SockAddr) -> io::Result<Self>;
}

impl Address for std::net::SocketAddr {
    fn from_os(address: SockAddr) -> io::Result<Self> {
        address.as_socket().ok_or_else(|| {
            io::Error::new(
                io::ErrorKind::InvalidInput,
                "the socket is not an IP socket",
            )
        })
    }
}

/// Makes a bound socket listen.
pub(super) fn listen(socket: Socket, backlog: u32) -> io::Result<Async<Socket>> {
    socket.listen(backlog.try_into().unwrap_or(i32::MAX))?;
    Ok(Async::from_nonblocking(socket))
}

/// Follows a `connect` call. The OS can complete a local one at once, but on Tokio the task always
/// waits for it, and programs count on that to begin several connections together. So on the drop-in
/// this yields, and then returns any error that the connection has met meanwhile.
pub(super) async fn yield_after_connect(socket: &Socket) -> io::Result<()> {
    if !tendu_reactor::is_in_drop_in() {
        return Ok(());
    }
    crate::task::yield_now().await;
    socket.take_error()?.map_or(Ok(()), Err)
}

/// Sends without raising `SIGPIPE`, which a program need not have ignored.
#[inline]
pub(super) fn send(socket: &Socket, buf: &[u8]) -> io::Result<usize> {
    // rustix has no name for this flag on macOS, which has the flag.
    let flags = SendFlags::from_bits_retain(libc::MSG_NOSIGNAL.cast_unsigned());
    rustix::net::send(socket, buf, flags).map_err(|errno| send_error(errno.into()))
}

/// With TCP Fast Open the first send begins the handshake. If it could not put bytes in the first
/// packet it fails with `EINPROGRESS`, and has to wait as any other send would.
pub(super) fn send_error(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(libc::EINPROGRESS) => io::ErrorKind::WouldBlock.into(),
        _ => error,
    }
}

/// Receives into the start of `buf`, and returns how many of its bytes that initialised.
#[inline]
pub(super) fn recv_uninit(
    socket: &Socket,
    buf: &mut [MaybeUninit<u8>],
    flags: RecvFlags,
) -> io::Result<usize> {
    let ((received, _), _) = rustix::net::recv(socket, buf, flags)?;
    Ok(received.len())
}

/// Receives into the free space of `buf`, which may be a plain slice, and advances it.
#[inline]
pub(super) fn recv(socket: &Socket, mut buf: impl BufMut, flags: RecvFlags) -> io::Result<usize> {
    // SAFETY: the kernel only stores bytes, and it initialised as many as `buf` advances by.
    unsafe {
        let count = recv_uninit(socket, buf.chunk_mut().as_uninit_slice_mut(), flags)?;
        buf.advance_mut(count);
        Ok(count)
    }
}

/// [`recv`], with the sender's address.
pub(super) fn recv_from<A: Address>(
    socket: &Socket,
    mut buf: impl BufMut,
    flags: RecvFlags,
) -> io::Result<(usize, A)> {
    let flags = (flags & RecvFlags::PEEK).bits().cast_signed();
    // SAFETY: as in `recv`. With no flag but `PEEK`, the count is that of the bytes stored.
    let (count, sender) = unsafe {
        let space = buf.chunk_mut().as_uninit_slice_mut();
        let (count, sender) = socket.recv_from_with_flags(space, flags)?;
        buf.advance_mut(count);
        (count, sender)
    };
    Ok((count, A::from_os(sender)?))
}

/// Conversions to and from `$std`, the local address, `Debug` and the descriptor traits.
macro_rules! impl_socket {
    ($type:ident, $std:ty, $address:ty) => {
        impl $type {
            /// Takes over a socket of the standard library, and makes it non-blocking.
            ///
            /// # Errors
            ///
            /// Fails if the OS refuses to change or to watch the socket.
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                let io = $crate::io::Async::new(socket.into())?;
                Ok(Self { io })
            }

            /// Turns this into a socket of the standard library, which stays non-blocking.
            ///
            /// # Errors
            ///
            /// Fails if the OS refuses to stop watching the socket.
            pub fn into_std(self) -> std::io::Result<$std> {
                self.io.into_inner().map(Into::into)
            }

            /// Returns the address that this socket is bound to.
            ///
            /// # Errors
            ///
            /// Returns the OS's error.
            pub fn local_addr(&self) -> std::io::Result<$address> {
                $crate::net::socket::Address::from_os(self.socket().local_addr()?)
            }

            $crate::net::options::options!(take_error);

            fn socket(&self) -> &socket2::Socket {
                self.io.get_ref()
            }
        }

        impl TryFrom<$std> for $type {
            type Error = std::io::Error;

            fn try_from(socket: $std) -> std::io::Result<Self> {
                Self::from_std(socket)
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                use $crate::net::socket::Address;

                let mut fields = f.debug_struct(stringify!($type));
                if let Ok(address) = self.local_addr() {
                    fields.field("addr", &address);
                }
                if let Ok(peer) = self.socket().peer_addr().and_then(<$address>::from_os) {
                    fields.field("peer", &peer);
                }
                fields
                    .field("fd", &std::os::fd::AsRawFd::as_raw_fd(self))
                    .finish()
            }
        }

        $crate::io::fd_traits::impl_fd_traits!($type, socket);
    };
}
pub(super) use impl_socket;

/// `accept` and `poll_accept` of a listener that yields `$stream`.
macro_rules! accept_methods {
    ($stream:ident, $address:ty) => {
        /// Waits for the next connection, and returns it with the peer's address.
        ///
        /// Any number of tasks may wait here; each connection goes to one of them.
        ///
        /// # Errors
        ///
        /// Returns the OS's error, and the listener stays usable. When the process is out of
        /// descriptors the connection stays queued and the error repeats at once, so pause before
        /// the next try.
        ///
        /// # Cancel safety
        ///
        /// Safe: a dropped call has taken no connection.
        pub async fn accept(&self) -> std::io::Result<($stream, $address)> {
            Self::adopt(self.io.read_with($crate::net::sys::accept).await?)
        }

        /// Polls for the next connection. Only the task that polled last is woken.
        ///
        /// # Errors
        ///
        /// As for [`accept`](Self::accept).
        pub fn poll_accept(
            &self,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<($stream, $address)>> {
            let accepted = self.io.poll_read_with(cx, $crate::net::sys::accept);
            accepted.map(|accepted| Self::adopt(accepted?))
        }

        fn adopt(
            (socket, peer): (socket2::Socket, socket2::SockAddr),
        ) -> std::io::Result<($stream, $address)> {
            // A client usually speaks first, and may have done so already.
            let ready = $crate::io::Ready::READABLE | $crate::io::Ready::WRITABLE;
            let io = $crate::io::Async::from_nonblocking(socket).assuming(ready);
            Ok(($stream { io }, $crate::net::socket::Address::from_os(peer)?))
        }
    };
}
pub(super) use accept_methods;

/// The named groups of methods, for a type with `fn io(&self) -> &Async<_>`. If `io` can fail, a
/// `?` follows the group's name.
macro_rules! readiness_methods {
    ($first:ident, $($rest:ident),+) => {
        $crate::net::socket::readiness_methods!($first);
        $crate::net::socket::readiness_methods!($($rest),+);
    };
    (ready $($try:tt)?) => {
        /// Waits until the descriptor may be ready for any part of `interest`, and says for which.
        ///
        /// The operation that follows can still fail with `WouldBlock`; then wait again.
        ///
        /// # Errors
        ///
        /// Fails if the current runtime has shut down.
        ///
        /// # Cancel safety
        ///
        /// Safe: waiting uses up no readiness.
        pub async fn ready(
            &self,
            interest: $crate::io::Interest,
        ) -> std::io::Result<$crate::io::Ready> {
            self.io()$($try)?.ready(interest).await
        }
    };
    (readable $($try:tt)?) => {
        $crate::net::socket::readiness_methods!(@wait readable, "may have something to read" $($try)?);
    };
    (writable $($try:tt)?) => {
        $crate::net::socket::readiness_methods!(@wait writable, "may have room to write" $($try)?);
    };
    (@wait $name:ident, $state:literal $($try:tt)?) => {
        #[doc = concat!("Waits until the descriptor ", $state, ".")]
        ///
        /// The `try_*` call that follows can still fail with `WouldBlock`; then wait again.
        ///
        /// # Errors
        ///
        /// Fails if the current runtime has shut down.
        ///
        /// # Cancel safety
        ///
        /// Safe: waiting uses up no readiness.
        pub async fn $name(&self) -> std::io::Result<()> {
            self.io()$($try)?.$name().await
        }
    };
    (poll $name:ident = $inner:ident, $wait:literal $($try:tt)?) => {
        #[doc = concat!("Polls [`", $wait, "`](Self::", $wait, ").")]
        /// Only the task that polled last is woken.
        ///
        /// # Errors
        ///
        /// Fails if the current runtime has shut down.
        pub fn $name(
            &self,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            self.io()$($try)?.$inner(cx)
        }
    };
    (custom_io) => {
        /// Runs a system call of your own on the socket, unless it is known not to be ready.
        ///
        /// `op` must return `WouldBlock` only when the OS did, since the socket then counts as not
        /// ready for `interest`, which should name one direction.
        ///
        /// # Errors
        ///
        /// Returns the error of `op`, or `WouldBlock` without running it.
        pub fn try_io<R>(
            &self,
            interest: $crate::io::Interest,
            op: impl FnOnce() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            self.io().try_io(interest, |_| op())
        }

        /// Runs `op`, as [`try_io`](Self::try_io) does, each time the socket is ready, until it
        /// returns something other than `WouldBlock`.
        ///
        /// # Errors
        ///
        /// Returns the error of `op`. Fails if the current runtime has shut down.
        ///
        /// # Cancel safety
        ///
        /// Safe: in a dropped call, every run of `op` returned `WouldBlock`.
        pub async fn async_io<R>(
            &self,
            interest: $crate::io::Interest,
            mut op: impl FnMut() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            self.io().async_io(interest, |_| op()).await
        }
    };
}
pub(super) use readiness_methods;

/// `peer_addr`, for a type with `fn io(&self) -> &Async<Socket>`.
macro_rules! peer_addr_method {
    ($address:ty) => {
        /// Returns the address of the other end.
        ///
        /// # Errors
        ///
        /// Fails with `NotConnected` if there is none.
        pub fn peer_addr(&self) -> std::io::Result<$address> {
            $crate::net::socket::Address::from_os(self.io().get_ref().peer_addr()?)
        }
    };
}
pub(super) use peer_addr_method;
