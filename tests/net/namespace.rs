//! What needs a network of its own: multicast, broadcast, wildcard addresses and fixed ports.
//!
//! Each test runs again in a new network namespace, whose only interfaces are loopback and a tap
//! that leads nowhere. Where the machine does not allow one, the test is skipped, and
//! `udp::options_reach_the_socket` is what covers multicast and broadcast.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::process::Command;

use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use socket2::{Domain, SockRef, Socket, Type};
use tendu::io::AsyncReadExt;
use tendu::net::{TcpListener, TcpStream, UdpSocket};

use crate::common::run;

const INSIDE: &str = "TENDU_TEST_IN_NAMESPACE";
const SET_UP: &str = "PATH=$PATH:/usr/sbin:/sbin
    ip link set lo up
    ip tuntap add tap0 mode tap
    ip link set tap0 up
    ip address add 192.0.2.1/24 broadcast + dev tap0
    ip route add 224.0.0.0/4 dev tap0
    ip address add 2001:db8::1/64 dev tap0 nodad
    exec \"$@\"";
const PORT: u16 = 4000;

fn in_namespace(name: &str, test: impl Future<Output = ()> + Send + 'static) {
    if std::env::var_os(INSIDE).is_some() {
        return run(1, test);
    }
    let unshare = || {
        let mut command = Command::new("unshare");
        command
            .args(["--map-root-user", "--net", "sh", "-ec", SET_UP, "sh"])
            .env(INSIDE, "1");
        command
    };
    if !unshare()
        .arg("true")
        .output()
        .is_ok_and(|probe| probe.status.success())
    {
        return crate::common::skip(&format!("{name} cannot set up a network namespace here"));
    }
    let program = std::env::current_exe().unwrap();
    let output = unshare()
        .arg(program)
        .args(["--exact", &format!("namespace::{name}")])
        .output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

/// Sends to `group`, then a marker straight to the receiver, and says whether the first arrived.
async fn reaches(sender: &UdpSocket, group: IpAddr, receiver: &UdpSocket) -> bool {
    let direct: IpAddr = match group {
        IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    };
    // Packets are delivered in order if one core sends them.
    let mut this_core = CpuSet::new();
    this_core.set(sched_getcpu());
    sched_setaffinity(None, &this_core).unwrap();
    sender
        .try_send_to(b"to the group", SocketAddr::new(group, PORT))
        .unwrap();
    sender
        .try_send_to(b"", SocketAddr::new(direct, PORT))
        .unwrap();
    let arrived = receiver.recv(&mut [0; 16]).await.unwrap() > 0;
    if arrived {
        assert_eq!(receiver.recv(&mut [0; 16]).await.unwrap(), 0);
    }
    arrived
}

#[test]
fn ipv4_multicast_follows_membership_and_loop() {
    in_namespace("ipv4_multicast_follows_membership_and_loop", async {
        let (group, any) = (Ipv4Addr::new(239, 1, 2, 3), Ipv4Addr::UNSPECIFIED);
        let receiver = UdpSocket::bind((any, PORT)).await.unwrap();
        let sender = UdpSocket::bind((any, 0)).await.unwrap();
        // With no hops to make, a datagram still reaches this host.
        sender.set_multicast_ttl_v4(0).unwrap();
        assert!(!reaches(&sender, group.into(), &receiver).await);
        receiver.join_multicast_v4(group, any).unwrap();
        assert!(reaches(&sender, group.into(), &receiver).await);
        sender.set_multicast_loop_v4(false).unwrap();
        assert!(!reaches(&sender, group.into(), &receiver).await);
        sender.set_multicast_loop_v4(true).unwrap();
        receiver.leave_multicast_v4(group, any).unwrap();
        assert!(!reaches(&sender, group.into(), &receiver).await);
        assert!(receiver.leave_multicast_v4(group, any).is_err());
    });
}

#[test]
fn ipv6_multicast_follows_membership_and_loop() {
    in_namespace("ipv6_multicast_follows_membership_and_loop", async {
        let group: Ipv6Addr = "ff15::123".parse().unwrap();
        let receiver = UdpSocket::bind((Ipv6Addr::UNSPECIFIED, PORT))
            .await
            .unwrap();
        let sender = UdpSocket::bind("[::]:0").await.unwrap();
        assert!(!reaches(&sender, group.into(), &receiver).await);
        receiver.join_multicast_v6(&group, 0).unwrap();
        assert!(reaches(&sender, group.into(), &receiver).await);
        sender.set_multicast_loop_v6(false).unwrap();
        assert!(!reaches(&sender, group.into(), &receiver).await);
        sender.set_multicast_loop_v6(true).unwrap();
        receiver.leave_multicast_v6(&group, 0).unwrap();
        assert!(!reaches(&sender, group.into(), &receiver).await);
    });
}

#[test]
fn broadcast_needs_its_option() {
    in_namespace("broadcast_needs_its_option", async {
        let everyone = Ipv4Addr::new(192, 0, 2, 255);
        let receiver = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, PORT))
            .await
            .unwrap();
        let sender = UdpSocket::bind("0.0.0.0:0").await.unwrap();
        let refusal = sender.send_to(b"", (everyone, PORT)).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::PermissionDenied);
        sender.set_broadcast(true).unwrap();
        assert!(reaches(&sender, everyone.into(), &receiver).await);

        sender.bind_device(Some(b"tap0")).unwrap();
        assert_eq!(sender.device().unwrap().unwrap(), b"tap0");
    });
}

#[test]
fn a_server_restarts_on_its_port_beside_its_ipv6_twin() {
    in_namespace(
        "a_server_restarts_on_its_port_beside_its_ipv6_twin",
        async {
            let _twin = TcpListener::bind((Ipv6Addr::LOCALHOST, PORT))
                .await
                .unwrap();
            for _ in 0..3 {
                let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, PORT))
                    .await
                    .unwrap();
                let mut client = TcpStream::connect((Ipv4Addr::LOCALHOST, PORT))
                    .await
                    .unwrap();
                // The end that closes first lingers on its port.
                drop(listener.accept().await.unwrap());
                assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
            }
        },
    );
}

#[test]
fn the_ipv6_wildcard_keeps_the_default_of_the_os() {
    in_namespace("the_ipv6_wildcard_keeps_the_default_of_the_os", async {
        let untouched = Socket::new(Domain::IPV6, Type::STREAM, None).unwrap();
        let listener = TcpListener::bind((Ipv6Addr::UNSPECIFIED, PORT))
            .await
            .unwrap();
        assert_eq!(
            SockRef::from(&listener).only_v6().unwrap(),
            untouched.only_v6().unwrap()
        );
        let over_ipv4 = TcpStream::connect((Ipv4Addr::LOCALHOST, PORT)).await;
        assert_eq!(over_ipv4.is_err(), untouched.only_v6().unwrap());
    });
}

#[test]
fn a_fast_open_connection_is_made_by_its_first_write() {
    use std::os::fd::AsRawFd;

    use tendu::io::AsyncWriteExt;

    fn switch_on(socket: &impl AsRawFd, option: i32) {
        let (fd, on) = (socket.as_raw_fd(), (&1_i32 as *const i32).cast());
        // SAFETY: the kernel reads the four bytes of one integer.
        let result = unsafe { libc::setsockopt(fd, libc::IPPROTO_TCP, option, on, 4) };
        assert_eq!(result, 0);
    }

    in_namespace("a_fast_open_connection_is_made_by_its_first_write", async {
        // For clients and servers, in this namespace alone.
        std::fs::write("/proc/sys/net/ipv4/tcp_fastopen", "3").unwrap();
        let listener = TcpListener::bind(crate::LOOPBACK).await.unwrap();
        switch_on(&listener, libc::TCP_FASTOPEN);
        // The first round fetches the cookie. An empty write begins the handshake with no data.
        for (round, first) in ["a", "b", ""].into_iter().enumerate() {
            let socket = tendu::net::TcpSocket::new_v4().unwrap();
            switch_on(&socket, libc::TCP_FASTOPEN_CONNECT);
            let mut client = socket
                .connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            assert_eq!(client.peer_addr().is_ok(), round == 0);
            assert_eq!(client.write(first.as_bytes()).await.unwrap(), first.len());
            client.write_all(b"!").await.unwrap();
            client.close().await.unwrap();
            let (mut server, mut text) = (listener.accept().await.unwrap().0, String::new());
            server.read_to_string(&mut text).await.unwrap();
            assert_eq!(text, format!("{first}!"));
        }
    });
}
