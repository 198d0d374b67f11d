//! Sockets, on loopback or in a network namespace of the test's own.

#[path = "../common/mod.rs"]
mod common;

mod async_fd;
mod datagrams;
mod limits;
mod lookup;
#[cfg(target_os = "linux")]
mod namespace;
mod pipes;
mod streams;
mod tcp;
mod udp;
mod unix;

use std::os::fd::AsFd;

use futures::FutureExt;
use rustix::fs::{OFlags, fcntl_getfl};
use tendu::net::{TcpListener, TcpStream};

/// Any free port on loopback.
const LOOPBACK: &str = "127.0.0.1:0";

async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind(LOOPBACK).await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    (client, listener.accept().await.unwrap().0)
}

/// Polls `future` once, checks that it has to wait, and drops it.
#[track_caller]
fn cancel(future: impl Future) {
    let future = tendu::task::coop::unconstrained(future);
    assert!(future.now_or_never().is_none(), "it did not wait");
}

fn is_nonblocking(fd: impl AsFd) -> bool {
    fcntl_getfl(fd).unwrap().contains(OFlags::NONBLOCK)
}

#[test]
fn types_and_futures_can_cross_threads() {
    use tendu::net::{TcpSocket, UdpSocket, UnixDatagram, UnixListener, UnixStream, tcp, unix};

    fn shared<T: Send + Sync + Unpin>() {}
    shared::<(TcpListener, TcpSocket, TcpStream, UdpSocket)>();
    shared::<(
        UnixListener,
        UnixStream,
        UnixDatagram,
        unix::SocketAddr,
        unix::UCred,
    )>();
    shared::<(
        tcp::ReadHalf,
        tcp::WriteHalf,
        tcp::OwnedReadHalf,
        tcp::OwnedWriteHalf,
    )>();
    shared::<(
        unix::ReadHalf,
        unix::WriteHalf,
        unix::OwnedReadHalf,
        unix::OwnedWriteHalf,
    )>();
    shared::<(
        tendu::net::UnixSocket,
        unix::pipe::Sender,
        unix::pipe::Receiver,
    )>();
    shared::<(tcp::ReuniteError, unix::ReuniteError)>();

    fn sent(_: impl Future + Send) {}
    sent(TcpStream::connect(LOOPBACK));
    sent(TcpListener::bind(LOOPBACK.to_owned()));
    sent(UdpSocket::bind(("localhost", 0)));
    sent(UnixStream::connect("never polled"));
}
