//! The accepting end of Unix streams.

use std::io;
use std::path::Path;

use socket2::{Domain, Socket, Type};

use super::SocketAddr;
use crate::io::Async;
use crate::net::socket::{BACKLOG, accept_methods, impl_socket, listen};
use crate::net::{UnixStream, sys};

/// A socket that accepts connections from processes on this machine.
///
/// # Examples
///
/// ```
/// use tendu::net::{UnixListener, UnixStream};
///
/// # tendu::block_on(async {
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("control.sock");
/// let listener = UnixListener::bind(&path)?;
/// let client = UnixStream::connect(&path).await?;
/// let (server, _address) = listener.accept().await?;
/// assert_eq!(server.peer_cred()?.uid(), client.peer_cred()?.uid());
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UnixListener {
    pub(super) io: Async<Socket>,
}

impl UnixListener {
    /// Makes a socket file at `path` and listens on it. The file stays when the listener is
    /// dropped. On Linux, a path that starts with a NUL byte is an abstract name and makes no file.
    ///
    /// # Errors
    ///
    /// Fails with `AddrInUse` if the file exists, and with `InvalidInput` if the path is too long
    /// for a socket address (about 100 bytes).
    pub fn bind<P: AsRef<Path>>(path: P) -> io::Result<UnixListener> {
        Self::bind_addr(&SocketAddr::parse(path.as_ref())?)
    }

    /// Listens on an address.
    ///
    /// # Errors
    ///
    /// As for [`bind`](Self::bind).
    pub fn bind_addr(socket_addr: &SocketAddr) -> io::Result<UnixListener> {
        let socket = sys::socket(Domain::UNIX, Type::STREAM)?;
        socket.bind(&socket_addr.0)?;
        Ok(UnixListener {
            io: listen(socket, BACKLOG)?,
        })
    }

    accept_methods!(UnixStream, SocketAddr);
}

impl_socket!(UnixListener, std::os::unix::net::UnixListener, SocketAddr);
