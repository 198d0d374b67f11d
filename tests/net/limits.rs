//! What depends on the state of the whole process. Each test runs alone, in a child.

use std::io::{ErrorKind, IoSlice};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use futures::future::join;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::{TcpListener, TcpStream, UdpSocket, UnixStream};

use crate::common::{isolated, run, socket_count};
use crate::{LOOPBACK, cancel, tcp_pair};

fn limit_descriptors(count: u64) -> bool {
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: Some(count),
            ..getrlimit(Resource::Nofile)
        },
    )
    .is_ok()
}

#[test]
fn nine_thousand_connections_are_open_at_once() {
    const CONNECTIONS: u32 = 9000;
    isolated("limits::nine_thousand_connections_are_open_at_once", || {
        if !limit_descriptors(2 * u64::from(CONNECTIONS) + 100) {
            return crate::common::skip(
                "the hard limit on descriptors is too low for 9,000 connections",
            );
        }
        let before = socket_count();
        run(2, async {
            let listener = TcpListener::bind(LOOPBACK).await.unwrap();
            let mut clients = Vec::new();
            for _ in 0..CONNECTIONS {
                let client = TcpStream::connect(listener.local_addr().unwrap())
                    .await
                    .unwrap();
                // Leaves no port lingering for the next test.
                client.set_zero_linger().unwrap();
                clients.push(client);
                let (mut server, _) = listener.accept().await.unwrap();
                tendu::spawn(async move {
                    let mut number = [0; 4];
                    while server.read_exact(&mut number).await.is_ok() {
                        server.write_all(&number).await.unwrap();
                    }
                });
            }
            for (number, client) in (0..CONNECTIONS).zip(&mut clients) {
                client.write_all(&number.to_le_bytes()).await.unwrap();
            }
            for (number, client) in (0..CONNECTIONS).zip(&mut clients) {
                let mut echo = [0; 4];
                client.read_exact(&mut echo).await.unwrap();
                assert_eq!(echo, number.to_le_bytes());
            }
        });
        assert_eq!(socket_count(), before);
    });
}

#[test]
fn running_out_of_descriptors_is_an_error_that_passes() {
    isolated(
        "limits::running_out_of_descriptors_is_an_error_that_passes",
        || {
            run(1, async {
                let listener = TcpListener::bind(LOOPBACK).await.unwrap();
                let address = listener.local_addr().unwrap();
                cancel(listener.accept());
                let client = TcpStream::connect(address).await.unwrap();

                assert!(limit_descriptors(64));
                let hoard: Vec<_> =
                    std::iter::from_fn(|| rustix::io::dup(&listener).ok()).collect();
                let refusal = Some(libc::EMFILE);
                assert_eq!(listener.accept().await.unwrap_err().raw_os_error(), refusal);
                assert_eq!(
                    TcpStream::connect(address)
                        .await
                        .unwrap_err()
                        .raw_os_error(),
                    refusal
                );
                assert_eq!(
                    UdpSocket::bind(LOOPBACK).await.unwrap_err().raw_os_error(),
                    refusal
                );
                drop(hoard);

                // No new event comes for the connection that was waiting all along.
                if cfg!(target_os = "linux") {
                    assert_eq!(
                        listener.accept().await.unwrap().1,
                        client.local_addr().unwrap()
                    );
                }
            });
        },
    );
}

#[test]
fn a_reused_descriptor_number_gets_no_event_of_its_old_socket() {
    isolated(
        "limits::a_reused_descriptor_number_gets_no_event_of_its_old_socket",
        || {
            run(1, async {
                let (old, mut old_peer) = UnixStream::pair().unwrap();
                cancel(old.readable());
                let (number, _duplicate) =
                    (old.as_raw_fd(), old.as_fd().try_clone_to_owned().unwrap());
                drop(old);
                let (mut new, mut new_peer) = UnixStream::pair().unwrap();
                assert_eq!(new.as_raw_fd(), number);

                cancel(new.readable());
                old_peer.write_all(b"stale").await.unwrap();
                assert!(
                    tendu::time::timeout(Duration::from_millis(20), new.readable())
                        .await
                        .is_err()
                );
                let (read, _) = join(new.read(&mut [0; 8]), new_peer.write_all(b"new")).await;
                assert_eq!(read.unwrap(), 3);
            });
        },
    );
}

#[test]
fn writing_to_a_closed_socket_raises_no_signal() {
    isolated(
        "limits::writing_to_a_closed_socket_raises_no_signal",
        || {
            // SAFETY: the default action runs no code in this process.
            unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
            run(1, async {
                let (mut near, _far) = tcp_pair().await;
                near.close().await.unwrap();
                assert_eq!(
                    near.write(b"x").await.unwrap_err().kind(),
                    ErrorKind::BrokenPipe
                );
                let error = near
                    .write_vectored(&[IoSlice::new(b"x")])
                    .await
                    .unwrap_err();
                assert_eq!(error.kind(), ErrorKind::BrokenPipe);
            });
        },
    );
}

#[test]
fn a_runtime_that_has_shut_down_makes_no_socket() {
    use futures::FutureExt;
    use tendu::net::unix::pipe;
    use tendu::net::{self, UdpSocket, UnixDatagram, UnixListener, UnixSocket, UnixStream};

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    let server = std::net::TcpListener::bind(crate::LOOPBACK).unwrap();
    let address = server.local_addr().unwrap();
    let [listening, connecting] = [(); 2].map(|()| net::TcpSocket::new_v4().unwrap());
    let datagram = UnixSocket::new_datagram().unwrap();
    let dead = crate::common::runtime(1).handle().clone();
    let _entered = dead.enter();

    macro_rules! refused {
        ($($call:expr),* $(,)?) => {$(
            let error = async { $call }.now_or_never().unwrap().unwrap_err();
            assert!(error.to_string().contains("shut"), "{}: {error}", stringify!($call));
        )*};
    }
    refused! {
        net::TcpListener::bind(crate::LOOPBACK).await, net::TcpStream::connect(address).await,
        listening.listen(1), connecting.connect(address).await, net::TcpListener::from_std(server),
        UdpSocket::bind(crate::LOOPBACK).await,
        UnixListener::bind(&path), UnixStream::connect(&path).await, UnixStream::pair(),
        UnixDatagram::bind(&path), UnixDatagram::unbound(), UnixDatagram::pair(),
        datagram.datagram(), pipe::pipe(),
    }
    assert!(!path.exists());
}
