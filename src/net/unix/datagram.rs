//! Unix datagrams.

use std::io;
use std::net::Shutdown;
use std::path::Path;
use std::task::{Context, Poll};

use socket2::{Domain, Socket, Type};

use super::SocketAddr;
use super::retry::until_room;
use crate::io::{Async, Ready};
use crate::net::datagram::impl_datagram;
use crate::net::sys;

/// A socket for messages between processes on this machine. They keep their bounds and their order.
///
/// On Linux, a path that starts with a NUL byte is an abstract name.
///
/// # Examples
///
/// ```
/// # tendu::block_on(async {
/// let (left, right) = tendu::net::UnixDatagram::pair()?;
/// left.send(b"one").await?;
/// left.send(b"two").await?;
///
/// let mut buf = [0; 64];
/// let len = right.recv(&mut buf).await?;
/// assert_eq!(&buf[..len], b"one");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UnixDatagram {
    io: Async<Socket>,
}

impl UnixDatagram {
    /// Makes a socket file at `path` to receive on. The file stays when the socket is dropped.
    ///
    /// # Errors
    ///
    /// As for [`UnixListener::bind`](crate::net::UnixListener::bind).
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<UnixDatagram> {
        let socket = sys::socket(Domain::UNIX, Type::DGRAM)?;
        socket.bind(&SocketAddr::parse(path.as_ref())?.0)?;
        Ok(Self::new(socket))
    }

    /// Makes a socket with no name, which can send but cannot be answered.
    ///
    /// # Errors
    ///
    /// Fails if the process is out of descriptors.
    pub fn unbound() -> io::Result<UnixDatagram> {
        sys::socket(Domain::UNIX, Type::DGRAM).map(Self::new)
    }

    /// Makes two sockets that are connected to each other.
    ///
    /// # Errors
    ///
    /// Fails if the process is out of descriptors.
    pub fn pair() -> io::Result<(UnixDatagram, UnixDatagram)> {
        let (one, other) = sys::pair(Type::DGRAM)?;
        Ok((Self::new(one), Self::new(other)))
    }

    /// Makes the socket at `path` the peer that [`send`](Self::send) goes to.
    ///
    /// # Errors
    ///
    /// Fails if no datagram socket is bound there.
    pub fn connect<P: AsRef<Path>>(&self, path: P) -> io::Result<()> {
        self.socket().connect(&SocketAddr::parse(path.as_ref())?.0)
    }

    /// Sends `buf` as one datagram to the socket at `target`.
    ///
    /// While the receiver's queue is full, this tries again on a timer, because Linux reports room
    /// only to a connected sender. For heavy traffic, [`connect`](Self::connect) and use `send`.
    ///
    /// # Errors
    ///
    /// Fails if no datagram socket is bound there, or if `buf` is too long for one datagram.
    ///
    /// # Cancel safety
    ///
    /// Safe: a dropped call has sent nothing.
    pub async fn send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        let target = SocketAddr::parse(target.as_ref())?;
        until_room(|| send_to(self.socket(), buf, &target)).await
    }

    /// [`send_to`](Self::send_to) without waiting.
    ///
    /// # Errors
    ///
    /// Fails with `WouldBlock` if there is no room, or as `send_to` does.
    pub fn try_send_to<P: AsRef<Path>>(&self, buf: &[u8], target: P) -> io::Result<usize> {
        let target = SocketAddr::parse(target.as_ref())?;
        self.io.try_io(crate::io::Interest::WRITABLE, |io| {
            send_to(io, buf, &target)
        })
    }

    /// Polls for sending to `target`. Only the task that polled last is woken. On Linux it is
    /// woken again and again while the receiver is full, which [`send_to`](Self::send_to) avoids.
    ///
    /// # Errors
    ///
    /// As for `send_to`.
    pub fn poll_send_to<P: AsRef<Path>>(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: P,
    ) -> Poll<io::Result<usize>> {
        let target = SocketAddr::parse(target.as_ref())?;
        self.io.poll_write_with(cx, |io| send_to(io, buf, &target))
    }

    /// Ends receiving, sending or both.
    ///
    /// On Linux, once the datagrams that had arrived are taken, waiting and later calls to receive
    /// fail with `NotConnected`. Other systems give them a count of 0.
    ///
    /// # Errors
    ///
    /// Returns the OS's error.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket().shutdown(how)
    }

    pub(super) fn new(socket: Socket) -> UnixDatagram {
        UnixDatagram {
            io: Async::from_nonblocking(socket).assuming(Ready::WRITABLE),
        }
    }
}

impl_datagram!(UnixDatagram, std::os::unix::net::UnixDatagram, SocketAddr);

fn send_to(socket: &Socket, buf: &[u8], target: &SocketAddr) -> io::Result<usize> {
    socket.send_to_with_flags(buf, &target.0, libc::MSG_NOSIGNAL)
}
