//! A TCP socket before it connects or listens.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{FromRawFd, IntoRawFd, RawFd};

use socket2::{Domain, Socket, Type};

use crate::io::fd_traits::impl_fd_traits;
use crate::io::{Async, Ready};
use crate::net::options::{option, options};
use crate::net::socket::{Address, listen, yield_after_connect};
use crate::net::{TcpListener, TcpStream, sys};

/// A TCP socket whose options can be set before it becomes a [`TcpStream`] or a [`TcpListener`].
///
/// # Examples
///
/// ```
/// let socket = tendu::net::TcpSocket::new_v4()?;
/// socket.set_reuseport(true)?;
/// socket.bind(([127, 0, 0, 1], 0).into())?;
/// let listener = socket.listen(1024)?;
/// assert_ne!(listener.local_addr()?.port(), 0);
/// # std::io::Result::Ok(())
/// ```
#[derive(Debug)]
pub struct TcpSocket {
    socket: Socket,
    /// Made elsewhere, so it may still be in blocking mode.
    foreign: bool,
}

impl TcpSocket {
    /// Makes an IPv4 socket.
    ///
    /// # Errors
    ///
    /// Fails if the process is out of descriptors.
    pub fn new_v4() -> io::Result<TcpSocket> {
        Self::new(Domain::IPV4)
    }

    /// Makes an IPv6 socket.
    ///
    /// # Errors
    ///
    /// Fails if the process is out of descriptors, or the system has no IPv6.
    pub fn new_v6() -> io::Result<TcpSocket> {
        Self::new(Domain::IPV6)
    }

    /// Takes over a socket that is not yet connected, such as one set up with `socket2`. It is
    /// made non-blocking when it connects or listens.
    pub fn from_std_stream(std_stream: std::net::TcpStream) -> TcpSocket {
        TcpSocket {
            socket: std_stream.into(),
            foreign: true,
        }
    }

    /// Binds the socket to a local address.
    ///
    /// # Errors
    ///
    /// Fails if the address is in use, is not local, or is of the other IP version.
    pub fn bind(&self, addr: SocketAddr) -> io::Result<()> {
        self.socket.bind(&addr.into())
    }

    /// Returns the address that the socket is bound to.
    ///
    /// # Errors
    ///
    /// Returns the OS's error.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        SocketAddr::from_os(self.socket.local_addr()?)
    }

    /// Connects to `addr`.
    ///
    /// # Errors
    ///
    /// Returns the OS's error, such as `ConnectionRefused`.
    ///
    /// # Cancel safety
    ///
    /// A dropped call closes the socket. The server may see a connection that ends at once.
    pub async fn connect(self, addr: SocketAddr) -> io::Result<TcpStream> {
        let io = Async::from_nonblocking(self.into_nonblocking()?).assuming(Ready::WRITABLE);
        match io.get_ref().connect(&addr.into()) {
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {}
            // With `TCP_FASTOPEN_CONNECT` there is no peer until the first write.
            outcome => return outcome.map(|()| TcpStream { io }),
        }
        yield_after_connect(io.get_ref()).await?;
        // Readiness is only a hint. Having a peer is the proof, and having neither a peer nor an
        // error means that the handshake is still going on.
        io.write_with(|socket| match socket.peer_addr() {
            Ok(_) => Ok(()),
            Err(_) => Err(socket
                .take_error()?
                .unwrap_or(io::ErrorKind::WouldBlock.into())),
        })
        .await?;
        Ok(TcpStream { io })
    }

    /// Starts to listen, with room for `backlog` connections that wait to be accepted. The OS may
    /// lower that number.
    ///
    /// # Errors
    ///
    /// Fails if another socket listens on the same address.
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        let io = listen(self.into_nonblocking()?, backlog)?;
        Ok(TcpListener { io })
    }

    option!(keepalive / set_keepalive: bool = keepalive / set_keepalive,
        "whether an idle connection is probed (`SO_KEEPALIVE`)");
    option!(reuseaddr / set_reuseaddr: bool = reuse_address / set_reuse_address,
        "whether an address can be bound while old connections to it wind down (`SO_REUSEADDR`)");
    option!(reuseport / set_reuseport: bool = reuse_port / set_reuse_port,
        "whether several sockets can listen on one port (`SO_REUSEPORT`)");
    option!(send_buffer_size / set_send_buffer_size: u32 = send_buffer_size / set_send_buffer_size,
        "the send buffer's size in bytes (`SO_SNDBUF`). Linux doubles the value that is set");
    option!(recv_buffer_size / set_recv_buffer_size: u32 = recv_buffer_size / set_recv_buffer_size,
        "the receive buffer's size in bytes (`SO_RCVBUF`). Linux doubles the value that is set");
    options!(nodelay, linger, traffic_class, device, take_error);

    pub(super) fn for_address(address: SocketAddr) -> io::Result<TcpSocket> {
        Self::new(Domain::for_address(address))
    }

    fn new(domain: Domain) -> io::Result<TcpSocket> {
        let socket = sys::socket(domain, Type::STREAM)?;
        Ok(TcpSocket {
            socket,
            foreign: false,
        })
    }

    fn into_nonblocking(self) -> io::Result<Socket> {
        tendu_reactor::ensure_running()?;
        if self.foreign {
            self.socket.set_nonblocking(true)?;
        }
        Ok(self.socket)
    }

    fn socket(&self) -> &Socket {
        &self.socket
    }
}

impl_fd_traits!(TcpSocket, socket);

impl FromRawFd for TcpSocket {
    unsafe fn from_raw_fd(fd: RawFd) -> TcpSocket {
        // SAFETY: the caller hands over an open descriptor that it owns.
        Self::from_std_stream(unsafe { FromRawFd::from_raw_fd(fd) })
    }
}

impl IntoRawFd for TcpSocket {
    fn into_raw_fd(self) -> RawFd {
        self.socket.into_raw_fd()
    }
}
