//! A TCP connection.

use std::io;
use std::net::SocketAddr;

use socket2::Socket;

use crate::io::Async;
use crate::net::addr::try_each;
use crate::net::options::{option, options};
use crate::net::stream::impl_stream;
use crate::net::{TcpSocket, ToSocketAddrs};

/// A TCP connection. The [module's page](crate::net) has an example.
///
/// Read and write it through [`AsyncRead`](crate::io::AsyncRead) and
/// [`AsyncWrite`](crate::io::AsyncWrite). Closing it through the latter ends only the writing
/// direction; dropping it closes the socket.
///
/// # Cancel safety
///
/// A dropped `read` or `write` has moved no bytes. Helpers that loop, such as `read_exact` and
/// `write_all`, may have moved some.
pub struct TcpStream {
    pub(super) io: Async<Socket>,
}

impl TcpStream {
    /// Connects to the addresses of `addr` one after another, until one accepts.
    ///
    /// The OS can take minutes to give up on a silent host, so use a
    /// [`timeout`](crate::time::timeout).
    ///
    /// # Errors
    ///
    /// Fails if `addr` does not resolve, or with the error of the last address tried.
    ///
    /// # Cancel safety
    ///
    /// A dropped call closes its socket. The server may see a connection that ends at once.
    pub async fn connect<A: ToSocketAddrs>(addr: A) -> io::Result<TcpStream> {
        try_each(addr, |address| async move {
            TcpSocket::for_address(address)?.connect(address).await
        })
        .await
    }

    options!(nodelay, linger, ttl);
    option!(#[cfg(target_os = "linux")] quickack / set_quickack: bool = tcp_quickack / set_tcp_quickack,
        "whether acknowledgements go out at once, which Linux may change again (`TCP_QUICKACK`)");
}

impl_stream!(TcpStream, std::net::TcpStream, SocketAddr, is_tcp: true);
