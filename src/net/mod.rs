//! TCP, UDP and Unix sockets.
//!
//! | To | Use |
//! |---|---|
//! | serve or open TCP connections | [`TcpListener`], [`TcpStream`]; [`TcpSocket`] to set options first |
//! | send and receive IP datagrams | [`UdpSocket`] |
//! | talk to processes on this machine | [`UnixListener`], [`UnixStream`], [`UnixDatagram`]; [`UnixSocket`] to set options first; [`unix::pipe`] |
//! | resolve a host name | [`lookup_host`] |
//!
//! Each socket is a non-blocking descriptor in an [`Async`](crate::io::Async), so any number of
//! tasks can wait in its `async` methods at once. A `poll_*` method, and a call through the I/O
//! traits, remembers one task for each direction: the last.
//!
//! No socket buffers anything. Each read or write is one system call, made in the poll that
//! returns its result, which is why dropping a pending one loses nothing.
//!
//! # Examples
//!
//! ```
//! use tendu::io::{AsyncReadExt, AsyncWriteExt};
//! use tendu::net::{TcpListener, TcpStream};
//!
//! # tendu::block_on(async {
//! let listener = TcpListener::bind("127.0.0.1:0").await?;
//! let address = listener.local_addr()?;
//! let server = tendu::spawn(async move {
//!     let (mut stream, _peer) = listener.accept().await?;
//!     stream.write_all(b"hello").await
//! });
//!
//! let mut greeting = String::new();
//! TcpStream::connect(address).await?.read_to_string(&mut greeting).await?;
//! assert_eq!(greeting, "hello");
//! server.await?
//! # }).unwrap();
//! ```

// What the families share is written once, in the first five modules: logic as functions, and the
// public methods that call them as macros, since each type must have them as its own.
mod datagram;
mod options;
mod socket;
mod split;
mod stream;

mod addr;
pub(crate) mod buffer;
mod sys;
pub mod tcp;
mod udp;
pub mod unix;

pub use addr::{ToSocketAddrs, lookup_host};
pub use buffer::RecvBuf;
pub use tcp::listener::TcpListener;
pub use tcp::socket::TcpSocket;
pub use tcp::stream::TcpStream;
pub use udp::UdpSocket;
pub use unix::datagram::UnixDatagram;
pub use unix::listener::UnixListener;
pub use unix::socket::UnixSocket;
pub use unix::stream::UnixStream;
