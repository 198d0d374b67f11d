//! The accepting end of TCP.

use std::io;
use std::net::SocketAddr;

use socket2::Socket;

use crate::io::Async;
use crate::net::addr::try_each;
use crate::net::options::options;
use crate::net::socket::{BACKLOG, accept_methods, impl_socket};
use crate::net::{TcpSocket, TcpStream, ToSocketAddrs};

/// A socket that accepts TCP connections. The [module's page](crate::net) has an example.
pub struct TcpListener {
    pub(super) io: Async<Socket>,
}

impl TcpListener {
    /// Listens on the first address of `addr` that can be bound. Port 0 lets the OS choose, and
    /// [`local_addr`](Self::local_addr) tells its choice.
    ///
    /// `SO_REUSEADDR` is set, so a server can restart on its port at once. Whether `[::]` also
    /// takes IPv4 is left to the OS's default. Use a [`TcpSocket`] to choose options.
    ///
    /// # Errors
    ///
    /// Fails if `addr` does not resolve, or with the error of the last address tried.
    ///
    /// # Cancel safety
    ///
    /// Safe: it waits only for a host name, before anything is bound.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<TcpListener> {
        try_each(addr, |address| async move {
            let socket = TcpSocket::for_address(address)?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(BACKLOG)
        })
        .await
    }

    accept_methods!(TcpStream, SocketAddr);
    options!(ttl);
}

impl_socket!(TcpListener, std::net::TcpListener, SocketAddr);
