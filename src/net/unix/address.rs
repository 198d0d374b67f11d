//! The name of a Unix socket.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net;
use std::path::Path;
use std::{fmt, io};

use socket2::SockAddr;

use crate::net::socket::Address;
use crate::net::sys;

/// The address of a Unix socket: a path, an abstract name (Linux), or nothing.
///
/// It converts to and from the standard library's address. A path that fills the OS's field with
/// no room for a closing NUL cannot be built on either side, and converts to an unnamed address.
#[derive(Clone)]
pub struct SocketAddr(pub(super) SockAddr);

impl SocketAddr {
    /// Returns whether the socket has no name, like either end of a pair.
    pub fn is_unnamed(&self) -> bool {
        self.as_pathname().is_none() && self.as_abstract_name().is_none()
    }

    /// Returns the path, if the socket is bound to one.
    pub fn as_pathname(&self) -> Option<&Path> {
        self.0.as_pathname()
    }

    /// Returns the abstract name without its leading NUL, if the socket is bound to one.
    pub fn as_abstract_name(&self) -> Option<&[u8]> {
        self.0.as_abstract_namespace()
    }

    /// Reads a caller's path, in which a leading NUL marks an abstract name.
    pub(super) fn parse(path: &Path) -> io::Result<SocketAddr> {
        let bytes = path.as_os_str().as_bytes();
        // The kernel would stop at the NUL, and use some other file.
        if bytes.first() != Some(&0) && bytes.contains(&0) {
            let message = "a socket's path must not contain a NUL byte";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        SockAddr::unix(path).map(SocketAddr)
    }
}

impl Address for SocketAddr {
    fn from_os(address: SockAddr) -> io::Result<Self> {
        Ok(SocketAddr(address))
    }
}

impl From<net::SocketAddr> for SocketAddr {
    fn from(address: net::SocketAddr) -> SocketAddr {
        let name = match (address.as_pathname(), sys::abstract_name(&address)) {
            (Some(path), _) => path.as_os_str().as_bytes().to_vec(),
            (_, Some(name)) => [b"\0", name].concat(),
            _ => Vec::new(),
        };
        let address = SockAddr::unix(OsStr::from_bytes(&name)).or_else(|_| SockAddr::unix(""));
        SocketAddr(address.expect("the empty path fits"))
    }
}

impl From<SocketAddr> for net::SocketAddr {
    fn from(address: SocketAddr) -> net::SocketAddr {
        let named = match address.as_abstract_name() {
            Some(name) => sys::from_abstract_name(name),
            None => address.0.as_unix(),
        };
        named.unwrap_or_else(|| net::SocketAddr::from_pathname("").expect("the empty path fits"))
    }
}

impl fmt::Debug for SocketAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.as_pathname(), self.as_abstract_name()) {
            (Some(path), _) => write!(f, "{path:?} (pathname)"),
            (_, Some(name)) => write!(f, "\"{}\" (abstract)", name.escape_ascii()),
            _ => f.write_str("(unnamed)"),
        }
    }
}
