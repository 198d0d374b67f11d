//! A Unix socket before it connects, listens or takes datagrams.

use std::io;
use std::os::fd::{FromRawFd, IntoRawFd, RawFd};
use std::path::Path;

use socket2::{Domain, Socket, Type};

use super::SocketAddr;
use crate::io::fd_traits::impl_fd_traits;
use crate::net::socket::listen;
use crate::net::{UnixDatagram, UnixListener, UnixStream, sys};

/// A Unix socket that can be bound and set up before it becomes a [`UnixStream`], a
/// [`UnixListener`] or a [`UnixDatagram`].
///
/// # Examples
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let socket = tendu::net::UnixSocket::new_stream()?;
/// socket.bind(folder.path().join("control.sock"))?;
/// let listener = socket.listen(16)?;
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct UnixSocket(Socket);

impl UnixSocket {
    /// Makes a socket that will connect or listen.
    ///
    /// # Errors
    ///
    /// Fails if the process is out of descriptors.
    pub fn new_stream() -> io::Result<UnixSocket> {
        sys::socket(Domain::UNIX, Type::STREAM).map(UnixSocket)
    }

    /// Makes a socket for datagrams.
    ///
    /// # Errors
    ///
    /// Fails if the process is out of descriptors.
    pub fn new_datagram() -> io::Result<UnixSocket> {
        sys::socket(Domain::UNIX, Type::DGRAM).map(UnixSocket)
    }

    /// Makes a socket file at `path`, as this socket's name.
    ///
    /// # Errors
    ///
    /// As for [`UnixListener::bind`].
    pub fn bind(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.0.bind(&SocketAddr::parse(path.as_ref())?.0)
    }

    /// Sets the mode, less the umask, with which [`bind`](Self::bind) makes the file. So there is
    /// no moment at which others could connect. Linux only.
    ///
    /// # Errors
    ///
    /// Fails with `InvalidInput` if the file has been made already.
    #[cfg(target_os = "linux")]
    pub fn set_permissions(&self, perm: Permissions) -> io::Result<()> {
        if self.0.local_addr()?.as_pathname().is_some() {
            let message = "set a socket's permissions before `bind`, which makes its file";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        Ok(rustix::fs::fchmod(&self.0, perm.0.into())?)
    }

    /// Starts to listen, with room for `backlog` connections that wait to be accepted.
    ///
    /// # Errors
    ///
    /// Fails if the socket is not bound, or with `InvalidInput` if it is for datagrams.
    pub fn listen(self, backlog: u32) -> io::Result<UnixListener> {
        let io = listen(self.into_kind(Type::STREAM)?, backlog)?;
        Ok(UnixListener { io })
    }

    /// Connects to the listener at `path`.
    ///
    /// # Errors
    ///
    /// As for [`UnixStream::connect`], or `InvalidInput` if the socket is for datagrams.
    ///
    /// # Cancel safety
    ///
    /// A dropped call has made no connection, and closes the socket.
    pub async fn connect(self, path: impl AsRef<Path>) -> io::Result<UnixStream> {
        let address = SocketAddr::parse(path.as_ref())?;
        UnixStream::connect_socket(self.into_kind(Type::STREAM)?, &address).await
    }

    /// Starts to send and receive datagrams.
    ///
    /// # Errors
    ///
    /// Fails with `InvalidInput` if the socket is for a stream.
    pub fn datagram(self) -> io::Result<UnixDatagram> {
        self.into_kind(Type::DGRAM).map(UnixDatagram::new)
    }

    /// The socket may have come from a raw descriptor, so its type and mode are not known.
    fn into_kind(self, kind: Type) -> io::Result<Socket> {
        tendu_reactor::ensure_running()?;
        if self.0.r#type()? != kind {
            let message = "`listen` and `connect` need a socket from `new_stream`, and `datagram` \
                           one from `new_datagram`";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        self.0.set_nonblocking(true)?;
        Ok(self.0)
    }

    fn socket(&self) -> &Socket {
        &self.0
    }
}

impl_fd_traits!(UnixSocket, socket);

impl FromRawFd for UnixSocket {
    unsafe fn from_raw_fd(fd: RawFd) -> UnixSocket {
        // SAFETY: the caller hands over an open descriptor that it owns.
        UnixSocket(unsafe { Socket::from_raw_fd(fd) })
    }
}

impl IntoRawFd for UnixSocket {
    fn into_raw_fd(self) -> RawFd {
        self.0.into_raw_fd()
    }
}

/// The mode bits of a socket file, for [`UnixSocket::set_permissions`]. Linux only.
#[cfg(target_os = "linux")]
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct Permissions(super::mode_t);

#[cfg(target_os = "linux")]
impl Permissions {
    /// Takes the bits as `chmod` does, such as `0o600`.
    pub fn from_mode(mode: super::mode_t) -> Permissions {
        Permissions(mode)
    }

    /// Returns the bits.
    pub fn mode(&self) -> super::mode_t {
        self.0
    }
}
