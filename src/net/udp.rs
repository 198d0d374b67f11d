//! UDP.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::{Context, Poll};

use socket2::{Domain, Socket, Type};

use super::addr::try_each;
use super::datagram::impl_datagram;
use super::options::{option, options};
use super::socket::Address;
use super::{ToSocketAddrs, sys};
use crate::io::{Async, Interest, Ready};

/// A UDP socket.
///
/// Every method takes `&self`, so tasks share a socket through an `Arc` instead of splitting it.
///
/// # Examples
///
/// ```
/// use tendu::net::UdpSocket;
///
/// # tendu::block_on(async {
/// let server = UdpSocket::bind("127.0.0.1:0").await?;
/// let client = UdpSocket::bind("127.0.0.1:0").await?;
/// client.send_to(b"ping", server.local_addr()?).await?;
///
/// let mut buf = [0; 1500];
/// let (len, sender) = server.recv_from(&mut buf).await?;
/// assert_eq!((&buf[..len], sender), (&b"ping"[..], client.local_addr()?));
/// # std::io::Result::Ok(()) }).unwrap();
/// ```
pub struct UdpSocket {
    io: Async<Socket>,
}

impl UdpSocket {
    /// Binds to the first address of `addr` that can be bound. Port 0 lets the OS choose.
    ///
    /// # Errors
    ///
    /// Fails if `addr` does not resolve, or with the error of the last address tried.
    ///
    /// # Cancel safety
    ///
    /// Safe: it waits only for a host name, before anything is bound.
    pub async fn bind<A: ToSocketAddrs>(addr: A) -> io::Result<UdpSocket> {
        try_each(addr, |address| async move {
            let socket = sys::socket(Domain::for_address(address), Type::DGRAM)?;
            socket.bind(&address.into())?;
            Ok(UdpSocket {
                io: Async::from_nonblocking(socket).assuming(Ready::WRITABLE),
            })
        })
        .await
    }

    /// Makes the first usable address of `addr` the peer: [`send`](Self::send) goes there, and
    /// datagrams from elsewhere are ignored. Nothing is sent, so the peer need not exist.
    ///
    /// # Errors
    ///
    /// Fails if `addr` does not resolve, or with the error of the last address tried.
    ///
    /// # Cancel safety
    ///
    /// Safe: a dropped call has left the peer as it was.
    pub async fn connect<A: ToSocketAddrs>(&self, addr: A) -> io::Result<()> {
        try_each(addr, |address| async move {
            self.socket().connect(&address.into())
        })
        .await
    }

    /// Sends `buf` as one datagram to the first address of `addr` that the OS accepts.
    ///
    /// # Errors
    ///
    /// Fails if `addr` does not resolve, if `buf` is too long for one datagram, or if this socket
    /// can reach none of the addresses.
    ///
    /// # Cancel safety
    ///
    /// Safe: a dropped call has sent nothing.
    pub async fn send_to<A: ToSocketAddrs>(&self, buf: &[u8], addr: A) -> io::Result<usize> {
        try_each(addr, |target| {
            self.io.write_with(move |io| send_to(io, buf, target))
        })
        .await
    }

    /// [`send_to`](Self::send_to) without waiting.
    ///
    /// # Errors
    ///
    /// Fails with `WouldBlock` if there is no room (wait with [`writable`](Self::writable)), or as
    /// `send_to` does.
    pub fn try_send_to(&self, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
        self.io
            .try_io(Interest::WRITABLE, |io| send_to(io, buf, target))
    }

    /// Polls [`send_to`](Self::send_to). Only the task that polled last is woken.
    ///
    /// # Errors
    ///
    /// As for `send_to`.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buf: &[u8],
        target: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.io.poll_write_with(cx, |io| send_to(io, buf, target))
    }

    /// Waits for a datagram and returns its sender, leaving the datagram to be received.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    ///
    /// # Cancel safety
    ///
    /// Safe: it takes nothing.
    pub async fn peek_sender(&self) -> io::Result<SocketAddr> {
        self.io.read_with(peek_sender).await
    }

    /// [`peek_sender`](Self::peek_sender) without waiting.
    ///
    /// # Errors
    ///
    /// As for [`try_recv`](Self::try_recv).
    pub fn try_peek_sender(&self) -> io::Result<SocketAddr> {
        self.io.try_io(Interest::READABLE, peek_sender)
    }

    /// Polls [`peek_sender`](Self::peek_sender). Only the task that polled last is woken.
    ///
    /// # Errors
    ///
    /// As for [`recv`](Self::recv).
    pub fn poll_peek_sender(&self, cx: &mut Context<'_>) -> Poll<io::Result<SocketAddr>> {
        self.io.poll_read_with(cx, peek_sender)
    }

    /// Joins an IPv4 multicast group on the interface that has the address `interface`, or on one
    /// that the OS picks if that is [`Ipv4Addr::UNSPECIFIED`].
    ///
    /// # Errors
    ///
    /// Fails if `multiaddr` is not a multicast address or is joined already, or if there is no
    /// such interface.
    pub fn join_multicast_v4(&self, multiaddr: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket().join_multicast_v4(&multiaddr, &interface)
    }

    /// Undoes [`join_multicast_v4`](Self::join_multicast_v4).
    ///
    /// # Errors
    ///
    /// Fails if the socket is not in that group.
    pub fn leave_multicast_v4(&self, multiaddr: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.socket().leave_multicast_v4(&multiaddr, &interface)
    }

    /// Joins an IPv6 multicast group on the interface that has the index `interface`, or on one
    /// that the OS picks if that is 0.
    ///
    /// # Errors
    ///
    /// As for [`join_multicast_v4`](Self::join_multicast_v4).
    pub fn join_multicast_v6(&self, multiaddr: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.socket().join_multicast_v6(multiaddr, interface)
    }

    /// Undoes [`join_multicast_v6`](Self::join_multicast_v6).
    ///
    /// # Errors
    ///
    /// Fails if the socket is not in that group.
    pub fn leave_multicast_v6(&self, multiaddr: &Ipv6Addr, interface: u32) -> io::Result<()> {
        self.socket().leave_multicast_v6(multiaddr, interface)
    }

    option!(broadcast / set_broadcast: bool = broadcast / set_broadcast,
        "whether the socket may send to a broadcast address (`SO_BROADCAST`)");
    option!(multicast_loop_v4 / set_multicast_loop_v4: bool = multicast_loop_v4 / set_multicast_loop_v4,
        "whether this host gets a copy of the IPv4 multicasts sent (`IP_MULTICAST_LOOP`)");
    option!(multicast_loop_v6 / set_multicast_loop_v6: bool = multicast_loop_v6 / set_multicast_loop_v6,
        "whether this host gets a copy of the IPv6 multicasts sent (`IPV6_MULTICAST_LOOP`)");
    option!(multicast_ttl_v4 / set_multicast_ttl_v4: u32 = multicast_ttl_v4 / set_multicast_ttl_v4,
        "how many hops an outgoing IPv4 multicast may make (`IP_MULTICAST_TTL`)");
    option!(multicast_hops_v6 / set_multicast_hops_v6: u32 = multicast_hops_v6 / set_multicast_hops_v6,
        "how many hops an outgoing IPv6 multicast may make (`IPV6_MULTICAST_HOPS`)");
    options!(ttl, traffic_class, device);
}

impl_datagram!(UdpSocket, std::net::UdpSocket, SocketAddr);

fn send_to(socket: &Socket, buf: &[u8], target: SocketAddr) -> io::Result<usize> {
    socket.send_to_with_flags(buf, &target.into(), libc::MSG_NOSIGNAL)
}

fn peek_sender(socket: &Socket) -> io::Result<SocketAddr> {
    SocketAddr::from_os(socket.peek_sender()?)
}
