//! A Unix stream connection.

use std::io;
use std::path::Path;

use socket2::{Domain, Socket, Type};

use super::retry::until_room;
use super::{SocketAddr, UCred};
use crate::io::{Async, Ready};
use crate::net::socket::yield_after_connect;
use crate::net::stream::impl_stream;
use crate::net::sys;

/// A connection to a process on this machine. It reads, writes, closes and is cancelled as a
/// [`TcpStream`](crate::net::TcpStream) is.
///
/// # Examples
///
/// ```
/// use tendu::io::{AsyncReadExt, AsyncWriteExt};
///
/// # tendu::block_on(async {
/// let (mut left, mut right) = tendu::net::UnixStream::pair()?;
/// left.write_all(b"hello").await?;
/// left.close().await?;
///
/// let mut text = String::new();
/// right.read_to_string(&mut text).await?;
/// assert_eq!(text, "hello");
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UnixStream {
    pub(super) io: Async<Socket>,
}

impl UnixStream {
    /// Connects to the listener at `path`. On Linux it waits while that listener's queue is full,
    /// and a path that starts with a NUL byte is an abstract name.
    ///
    /// # Errors
    ///
    /// Fails with `NotFound` if there is no such file, and with `ConnectionRefused` if nobody
    /// listens on it.
    ///
    /// # Cancel safety
    ///
    /// Safe: a dropped call has made no connection. On the drop-in, the server may see one that ends
    /// at once.
    pub async fn connect<P: AsRef<Path>>(path: P) -> io::Result<UnixStream> {
        let address = SocketAddr::parse(path.as_ref())?;
        Self::connect_addr(&address).await
    }

    /// Connects to the listener at an address.
    ///
    /// # Errors
    ///
    /// As for [`connect`](Self::connect).
    ///
    /// # Cancel safety
    ///
    /// Safe: a dropped call has made no connection. On the drop-in, the server may see one that ends
    /// at once.
    pub async fn connect_addr(socket_addr: &SocketAddr) -> io::Result<UnixStream> {
        Self::connect_socket(sys::socket(Domain::UNIX, Type::STREAM)?, socket_addr).await
    }

    pub(super) async fn connect_socket(socket: Socket, to: &SocketAddr) -> io::Result<UnixStream> {
        until_room(|| socket.connect(&to.0)).await?;
        yield_after_connect(&socket).await?;
        Ok(Self::new(socket))
    }

    /// Makes two streams that are connected to each other.
    ///
    /// # Errors
    ///
    /// Fails if the process is out of descriptors.
    pub fn pair() -> io::Result<(UnixStream, UnixStream)> {
        let (one, other) = sys::pair(Type::STREAM)?;
        Ok((Self::new(one), Self::new(other)))
    }

    /// Returns the credentials of the process that made the other end.
    ///
    /// # Errors
    ///
    /// Returns the OS's error.
    pub fn peer_cred(&self) -> io::Result<UCred> {
        sys::peer_credentials(self.socket())
    }

    fn new(socket: Socket) -> UnixStream {
        UnixStream {
            io: Async::from_nonblocking(socket).assuming(Ready::WRITABLE),
        }
    }
}

impl_stream!(UnixStream, std::os::unix::net::UnixStream, SocketAddr, is_tcp: false);
