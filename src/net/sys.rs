//! The socket calls that differ between systems.
//!
//! Every socket made here is non-blocking and closed on `exec`. Linux sets both in the call that
//! makes the socket; elsewhere they take a call each.

use std::io;

use socket2::{Domain, Socket, Type};
use tendu_reactor::ensure_running;

pub(super) use creation::accept;
pub(super) use unix::{abstract_name, from_abstract_name, peer_credentials};

/// A new socket. It is refused in a runtime that has shut down, before it can be bound or connected.
pub(super) fn socket(domain: Domain, kind: Type) -> io::Result<Socket> {
    ensure_running().and_then(|()| creation::socket(domain, kind))
}

/// Two connected Unix sockets, which are refused as [`socket`] is.
pub(super) fn pair(kind: Type) -> io::Result<(Socket, Socket)> {
    ensure_running().and_then(|()| creation::pair(kind))
}

#[cfg(all(target_os = "linux", not(tendu_portable)))]
mod creation {
    use std::io;

    use socket2::{Domain, SockAddr, Socket, Type};

    pub fn socket(domain: Domain, kind: Type) -> io::Result<Socket> {
        Socket::new(domain, kind.nonblocking(), None)
    }

    pub fn pair(kind: Type) -> io::Result<(Socket, Socket)> {
        Socket::pair(Domain::UNIX, kind.nonblocking(), None)
    }

    pub fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
        listener.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)
    }
}

#[cfg(not(all(target_os = "linux", not(tendu_portable))))]
mod creation {
    use std::io;

    use socket2::{Domain, SockAddr, Socket, Type};

    pub fn socket(domain: Domain, kind: Type) -> io::Result<Socket> {
        nonblocking(Socket::new(domain, kind, None)?)
    }

    pub fn pair(kind: Type) -> io::Result<(Socket, Socket)> {
        let (one, other) = Socket::pair(Domain::UNIX, kind, None)?;
        Ok((nonblocking(one)?, nonblocking(other)?))
    }

    pub fn accept(listener: &Socket) -> io::Result<(Socket, SockAddr)> {
        let (socket, peer) = listener.accept()?;
        Ok((nonblocking(socket)?, peer))
    }

    fn nonblocking(socket: Socket) -> io::Result<Socket> {
        socket.set_nonblocking(true)?;
        Ok(socket)
    }
}

#[cfg(target_os = "linux")]
mod unix {
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::SocketAddr;

    use crate::net::unix::UCred;

    pub fn abstract_name(address: &SocketAddr) -> Option<&[u8]> {
        address.as_abstract_name()
    }

    pub fn from_abstract_name(name: &[u8]) -> Option<SocketAddr> {
        SocketAddr::from_abstract_name(name).ok()
    }

    // Not rustix's `socket_peercred`: its process id cannot be 0, which is what the kernel reports
    // for a peer in another PID namespace.
    pub fn peer_credentials(socket: &socket2::Socket) -> io::Result<UCred> {
        let mut peer = libc::ucred {
            pid: 0,
            uid: 0,
            gid: 0,
        };
        let mut size = size_of_val(&peer) as libc::socklen_t;
        let (level, name) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
        // SAFETY: the kernel writes at most `size` bytes, the size of `peer`, whose fields are
        // plain integers.
        let status = unsafe {
            libc::getsockopt(
                socket.as_raw_fd(),
                level,
                name,
                (&raw mut peer).cast(),
                &mut size,
            )
        };
        if status != 0 {
            return Err(io::Error::last_os_error());
        }
        let pid = (peer.pid != 0).then_some(peer.pid);
        Ok(UCred {
            uid: peer.uid,
            gid: peer.gid,
            pid,
        })
    }
}

#[cfg(not(target_os = "linux"))]
mod unix {
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::net::SocketAddr;

    use crate::net::unix::UCred;

    pub fn abstract_name(_address: &SocketAddr) -> Option<&[u8]> {
        None
    }

    pub fn from_abstract_name(_name: &[u8]) -> Option<SocketAddr> {
        None
    }

    pub fn peer_credentials(socket: &socket2::Socket) -> io::Result<UCred> {
        let (mut uid, mut gid) = (0, 0);
        // SAFETY: both pointers are to live integers of the types that the call writes.
        if unsafe { libc::getpeereid(socket.as_raw_fd(), &mut uid, &mut gid) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(UCred {
            uid,
            gid,
            pid: None,
        })
    }
}
