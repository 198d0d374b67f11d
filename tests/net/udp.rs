//! Addresses, errors and options of UDP.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::SocketAddr;

use futures::future::join;
use tendu::net::UdpSocket;

use crate::common::run;
use crate::{LOOPBACK, cancel};

async fn bound() -> (UdpSocket, SocketAddr) {
    let socket = UdpSocket::bind(LOOPBACK).await.unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

#[test]
fn an_unconnected_socket_names_each_sender() {
    run(1, async {
        let ((server, target), (client, sender)) = (bound().await, bound().await);
        assert_eq!(
            client.peer_addr().unwrap_err().kind(),
            ErrorKind::NotConnected
        );
        assert!(client.send(b"to nobody").await.is_err());
        cancel(server.peek_sender());

        client.send_to(b"a", target.to_string()).await.unwrap();
        client.try_send_to(b"bb", target).unwrap();
        poll_fn(|cx| client.poll_send_to(cx, b"ccc", target))
            .await
            .unwrap();
        assert_eq!(server.peek_sender().await.unwrap(), sender);
        assert_eq!(server.try_peek_sender().unwrap(), sender);
        assert_eq!(
            poll_fn(|cx| server.poll_peek_sender(cx)).await.unwrap(),
            sender
        );
        for len in 1..=3 {
            assert_eq!(server.recv_from(&mut [0; 8]).await.unwrap(), (len, sender));
        }
    });
}

#[test]
fn a_connected_socket_hears_only_its_peer() {
    run(1, async {
        let ((near, target), (peer, address), (stranger, _)) =
            (bound().await, bound().await, bound().await);
        near.connect(address).await.unwrap();
        assert_eq!(near.peer_addr().unwrap(), address);
        stranger.send_to(b"stranger", target).await.unwrap();
        peer.send_to(b"peer", target).await.unwrap();
        assert_eq!(near.recv_from(&mut [0; 16]).await.unwrap(), (4, address));
    });
}

#[test]
fn a_refusal_wakes_the_waiting_receiver() {
    run(1, async {
        // A socket that is connected to itself holds its port, and refuses everyone else.
        let ((deaf, address), (near, _)) = (bound().await, bound().await);
        deaf.connect(address).await.unwrap();
        near.connect(address).await.unwrap();
        let (received, _) = join(near.recv(&mut [0]), near.send(b"anyone?")).await;
        assert_eq!(
            received.unwrap_err().raw_os_error(),
            Some(libc::ECONNREFUSED)
        );
    });
}

#[test]
fn send_to_passes_over_an_address_of_the_other_ip_version() {
    run(1, async {
        let (socket, own) = bound().await;
        let unusable = SocketAddr::new("::1".parse().unwrap(), own.port());
        socket.send_to(b"hi", &[unusable, own][..]).await.unwrap();
        assert_eq!(socket.recv(&mut [0; 8]).await.unwrap(), 2);
    });
}

#[test]
fn options_reach_the_socket() {
    run(1, async {
        let (v4, _) = bound().await;
        for on in [true, false] {
            v4.set_broadcast(on).unwrap();
            v4.set_multicast_loop_v4(!on).unwrap();
            assert_eq!(
                (v4.broadcast().unwrap(), v4.multicast_loop_v4().unwrap()),
                (on, !on)
            );
        }
        v4.set_ttl(5).unwrap();
        v4.set_multicast_ttl_v4(6).unwrap();
        assert_eq!((v4.ttl().unwrap(), v4.multicast_ttl_v4().unwrap()), (5, 6));
        assert_eq!(v4.set_ttl(256).unwrap_err().kind(), ErrorKind::InvalidInput);

        let Ok(v6) = UdpSocket::bind("[::1]:0").await else {
            return crate::common::skip(
                "this machine has no IPv6 loopback, so its options were not tested",
            );
        };
        v6.set_multicast_loop_v6(false).unwrap();
        assert!(!v6.multicast_loop_v6().unwrap());
        v6.set_multicast_hops_v6(7).unwrap();
        v6.set_tclass_v6(0x20).unwrap();
        assert_eq!(
            (v6.multicast_hops_v6().unwrap(), v6.tclass_v6().unwrap()),
            (7, 0x20)
        );
    });
}

#[test]
#[cfg(feature = "tokio")]
fn the_polled_forms_advance_a_read_buf() {
    use tendu::io::AsyncWriteExt;
    use tokio::io::ReadBuf;

    run(1, async {
        let socket = UdpSocket::bind(LOOPBACK).await.unwrap();
        let address = socket.local_addr().unwrap();
        socket.send_to(b"ab", address).await.unwrap();
        socket.send_to(b"c", address).await.unwrap();
        let (near, mut far) = crate::tcp_pair().await;
        far.write_all(b"d").await.unwrap();

        let mut space = [std::mem::MaybeUninit::uninit(); 16];
        let mut buf = ReadBuf::uninit(&mut space);
        let () = poll_fn(|cx| socket.poll_peek(cx, &mut buf)).await.unwrap();
        let () = poll_fn(|cx| socket.poll_recv(cx, &mut buf)).await.unwrap();
        let sender = poll_fn(|cx| socket.poll_recv_from(cx, &mut buf)).await;
        assert_eq!(sender.unwrap(), address);
        assert_eq!(poll_fn(|cx| near.poll_peek(cx, &mut buf)).await.unwrap(), 1);
        assert_eq!(buf.filled(), b"ababcd");
    });
}
