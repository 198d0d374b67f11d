//! Listening, connecting and the options of TCP.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::os::fd::{AsFd, FromRawFd, IntoRawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures::future::join;
use rustix::io::{FdFlags, fcntl_getfd};
use socket2::{Domain, SockRef, Socket, Type};
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::{TcpListener, TcpSocket, TcpStream};

use crate::common::run;
use crate::{LOOPBACK, cancel, is_nonblocking, tcp_pair};

/// A port that refuses connections for as long as the socket lives.
fn refusing_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(LOOPBACK.parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

fn has_ipv6() -> bool {
    let present = std::net::TcpListener::bind("[::1]:0").is_ok();
    if !present {
        crate::common::skip("this machine has no IPv6 loopback, so TCP over IPv6 was not tested");
    }
    present
}

#[test]
fn both_ends_agree_on_the_addresses() {
    run(1, async {
        for local in [LOOPBACK, "[::1]:0"]
            .into_iter()
            .take(1 + usize::from(has_ipv6()))
        {
            let listener = TcpListener::bind(local).await.unwrap();
            let address = listener.local_addr().unwrap();
            let accept = poll_fn(|cx| listener.poll_accept(cx));
            let (accepted, client) = join(accept, TcpStream::connect(address)).await;
            let ((mut server, peer), client) = (accepted.unwrap(), client.unwrap());
            assert_eq!(client.peer_addr().unwrap(), address);
            assert_eq!(client.local_addr().unwrap(), peer);
            assert!(format!("{server:?}").contains(&format!("addr: {address}, peer: {peer}")));
            let (reader, writer) = TcpStream::split(&mut server);
            assert_eq!(
                (reader.peer_addr().unwrap(), writer.local_addr().unwrap()),
                (peer, address)
            );
            for fd in [listener.as_fd(), client.as_fd(), server.as_fd()] {
                assert!(is_nonblocking(fd) && fcntl_getfd(fd).unwrap() == FdFlags::CLOEXEC);
            }
        }
    });
}

#[test]
fn errors_keep_the_code_of_the_os() {
    run(1, async {
        let (_held, refusing) = refusing_port();
        let error = TcpStream::connect(refusing).await.unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::ECONNREFUSED));

        let listener = TcpListener::bind(LOOPBACK).await.unwrap();
        let error = TcpListener::bind(listener.local_addr().unwrap())
            .await
            .unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::EADDRINUSE));

        let (mut near, far) = tcp_pair().await;
        far.set_zero_linger().unwrap();
        assert_eq!(far.linger().unwrap(), Some(Duration::ZERO));
        let (read, ()) = join(near.read(&mut [0]), async move { drop(far) }).await;
        assert_eq!(read.unwrap_err().raw_os_error(), Some(libc::ECONNRESET));
    });
}

#[test]
fn each_address_is_tried_in_turn() {
    run(1, async {
        let (_held, refusing) = refusing_port();
        let listener = TcpListener::bind(LOOPBACK).await.unwrap();
        let open = listener.local_addr().unwrap();
        let stream = TcpStream::connect(&[refusing, open, refusing][..])
            .await
            .unwrap();
        assert_eq!(stream.peer_addr().unwrap(), open);

        let second = TcpListener::bind(&[open, LOOPBACK.parse().unwrap()][..])
            .await
            .unwrap();
        assert_ne!(second.local_addr().unwrap(), open);

        let none: &[SocketAddr] = &[];
        assert_eq!(
            TcpStream::connect(none).await.unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
    });
}

#[test]
fn host_names_work_on_both_ends() {
    run(1, async {
        let listener = TcpListener::bind("localhost:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let stream = TcpStream::connect(("localhost", address.port()))
            .await
            .unwrap();
        assert_eq!(stream.peer_addr().unwrap(), address);
    });
}

/// Linux drops the first packet of a handshake while the listener's queue is full.
#[test]
#[cfg(target_os = "linux")]
fn connect_waits_for_the_handshake_and_can_be_cancelled() {
    run(1, async {
        let (socket, address) = refusing_port();
        let listener = socket.listen(0).unwrap();
        let _fills_the_queue = TcpStream::connect(address).await.unwrap();
        let queued = &mut [rustix::event::PollFd::new(
            &listener,
            rustix::event::PollFlags::IN,
        )];
        rustix::event::poll(queued, None).unwrap();

        cancel(TcpStream::connect(address));
        let mut patient = Box::pin(TcpStream::connect(address));
        cancel(&mut patient);
        listener.accept().await.unwrap();
        let client = patient.await.unwrap();
        assert_eq!(
            listener.accept().await.unwrap().1,
            client.local_addr().unwrap()
        );
    });
}

#[test]
fn a_cancelled_accept_takes_no_connection() {
    run(1, async {
        let listener = TcpListener::bind(LOOPBACK).await.unwrap();
        let mut accept = Box::pin(listener.accept());
        cancel(&mut accept);
        let client = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        tendu::task::yield_now().await;
        drop(accept);
        assert_eq!(
            listener.accept().await.unwrap().1,
            client.local_addr().unwrap()
        );
    });
}

#[test]
fn a_crowd_of_acceptors_serves_everyone_after_half_are_cancelled() {
    run(2, async {
        let listener = Arc::new(TcpListener::bind(LOOPBACK).await.unwrap());
        let polls = Arc::new(AtomicUsize::new(0));
        let (waiting, started) = async_channel::unbounded();
        let mut tasks: Vec<_> = (0..100)
            .map(|_| {
                let (listener, polls, waiting) = (listener.clone(), polls.clone(), waiting.clone());
                tendu::spawn(async move {
                    let mut accept = std::pin::pin!(listener.accept());
                    assert!(futures::poll!(&mut accept).is_pending());
                    waiting.try_send(()).unwrap();
                    let counted = poll_fn(|cx| {
                        polls.fetch_add(1, SeqCst);
                        accept.as_mut().poll(cx)
                    });
                    counted.await.unwrap().0.write_all(b"!").await.unwrap();
                })
            })
            .collect();
        for _ in 0..100 {
            started.recv().await.unwrap();
        }
        for task in tasks.split_off(50) {
            task.abort();
            assert!(task.await.unwrap_err().is_cancelled());
        }
        tendu::time::sleep(Duration::from_millis(20)).await;
        assert!(
            polls.load(SeqCst) <= 100,
            "an idle listener woke its waiters"
        );

        for _ in 0..50 {
            let mut client = TcpStream::connect(listener.local_addr().unwrap())
                .await
                .unwrap();
            assert_eq!(client.read(&mut [0]).await.unwrap(), 1);
        }
        for task in tasks {
            task.await.unwrap();
        }
    });
}

#[test]
fn a_cancelled_accept_leaves_no_waker_behind() {
    run(1, async {
        let listener = TcpListener::bind(LOOPBACK).await.unwrap();
        struct Unwoken;
        impl std::task::Wake for Unwoken {
            fn wake(self: Arc<Self>) {
                unreachable!("nobody connects");
            }
        }
        let count = Arc::new(Unwoken);
        let waker = Arc::clone(&count).into();
        let mut accepts: Vec<_> = (0..50).map(|_| Box::pin(listener.accept())).collect();
        for accept in &mut accepts {
            assert!(
                accept
                    .as_mut()
                    .poll(&mut std::task::Context::from_waker(&waker))
                    .is_pending()
            );
        }
        drop((accepts, waker));
        assert_eq!(Arc::strong_count(&count), 1);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_read_that_stops_at_an_urgent_mark_goes_on() {
    run(1, async {
        let (mut near, mut far) = tcp_pair().await;
        far.set_nodelay(true).unwrap();
        cancel(near.read(&mut [0]));
        far.write_all(b"before").await.unwrap();
        SockRef::from(&far).send_out_of_band(b"!").unwrap();
        far.write_all(b"after").await.unwrap();

        let (mut buf, mut received) = ([0; 64], Vec::<u8>::new());
        while received.len() < 11 {
            let count = near.read(&mut buf).await.unwrap();
            received.extend(&buf[..count]);
        }
        assert_eq!(received, b"beforeafter");
    });
}

#[test]
fn options_reach_the_socket() {
    run(1, async {
        let socket = TcpSocket::new_v4().unwrap();
        for on in [true, false] {
            socket.set_keepalive(on).unwrap();
            socket.set_reuseaddr(!on).unwrap();
            socket.set_reuseport(on).unwrap();
            socket.set_nodelay(!on).unwrap();
            let (keepalive, reuseaddr) = (socket.keepalive().unwrap(), socket.reuseaddr().unwrap());
            let (reuseport, nodelay) = (socket.reuseport().unwrap(), socket.nodelay().unwrap());
            assert_eq!(
                [keepalive, reuseaddr, reuseport, nodelay],
                [on, !on, on, !on]
            );
        }
        socket.set_send_buffer_size(20_000).unwrap();
        socket.set_recv_buffer_size(50_000).unwrap();
        assert!((20_000..=40_000).contains(&socket.send_buffer_size().unwrap()));
        assert!((50_000..=100_000).contains(&socket.recv_buffer_size().unwrap()));
        socket.set_tos_v4(0x20).unwrap();
        assert_eq!(socket.tos_v4().unwrap(), 0x20);
        assert!(socket.take_error().unwrap().is_none());

        let listener = TcpListener::bind(LOOPBACK).await.unwrap();
        listener.set_ttl(7).unwrap();
        assert_eq!(listener.ttl().unwrap(), 7);
        let stream = socket
            .connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        assert!(stream.nodelay().unwrap());
        stream.set_ttl(9).unwrap();
        assert_eq!(stream.ttl().unwrap(), 9);
        #[cfg(target_os = "linux")]
        for on in [false, true] {
            stream.set_quickack(on).unwrap();
            assert_eq!(stream.quickack().unwrap(), on);
        }
    });
}

#[test]
fn sockets_made_elsewhere_become_nonblocking() {
    run(1, async {
        let listener = TcpListener::from_std(std::net::TcpListener::bind(LOOPBACK).unwrap());
        let listener = listener.unwrap();
        assert!(is_nonblocking(&listener));
        cancel(listener.accept());

        let blocking = || Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        let socket = TcpSocket::from_std_stream(blocking().into());
        assert!(is_nonblocking(
            socket
                .connect(listener.local_addr().unwrap())
                .await
                .unwrap()
        ));

        // SAFETY: the descriptor is open, and its owner has just given it up.
        let socket = unsafe { TcpSocket::from_raw_fd(blocking().into_raw_fd()) };
        socket.bind(LOOPBACK.parse().unwrap()).unwrap();
        assert!(is_nonblocking(socket.listen(u32::MAX).unwrap()));
    });
}

#[test]
fn an_accepted_stream_counts_as_ready_until_a_call_would_block() {
    use futures::FutureExt;

    crate::common::run(1, async {
        let (_client, server) = crate::tcp_pair().await;
        server.writable().now_or_never().unwrap().unwrap();
        server.readable().now_or_never().unwrap().unwrap();
        server.try_read(&mut [0]).unwrap_err();
        crate::cancel(server.readable());
    });
}

#[test]
fn a_loop_that_waits_and_never_reads_learns_of_the_close() {
    crate::common::run(1, async {
        let (client, server) = crate::tcp_pair().await;
        drop(client);
        let readable = tendu::io::Interest::READABLE;
        while !server.ready(readable).await.unwrap().is_read_closed() {}
    });
}

#[test]
fn a_half_close_is_reported_behind_bytes_that_nobody_reads() {
    crate::common::run(1, async {
        let (mut client, server) = crate::tcp_pair().await;
        let readable = tendu::io::Interest::READABLE;
        server.try_read(&mut [0]).unwrap_err();
        client.write_all(b"unread").await.unwrap();
        assert!(!server.ready(readable).await.unwrap().is_read_closed());
        rustix::net::shutdown(&client, rustix::net::Shutdown::Write).unwrap();
        while !server.ready(readable).await.unwrap().is_read_closed() {}
        let writable = server.ready(tendu::io::Interest::WRITABLE).await.unwrap();
        assert!(!writable.is_write_closed());
    });
}

#[test]
fn a_stream_stays_writable_until_it_is_full_but_the_waits_spend_the_budget() {
    use futures::FutureExt;
    use tendu::task::coop::unconstrained;

    crate::common::run(1, async {
        let (client, _server) = crate::tcp_pair().await;
        let waits = (0..10_000).map_while(|_| client.writable().now_or_never());
        assert!(waits.count() < 10_000);
        loop {
            let wait = unconstrained(client.writable()).now_or_never();
            wait.expect("no write has failed yet").unwrap();
            if client.try_write(&[0; 1000]).is_err() {
                break;
            }
        }
    });
}
