//! What connected UDP and Unix datagram sockets must both do.

macro_rules! datagram_tests {
    ($family:ident, $socket:ty, $pair:expr) => {
        mod $family {
            use std::future::poll_fn;
            use std::io::ErrorKind;
            use std::sync::Arc;

            use futures::future::join;

            use crate::common::run;
            use crate::{cancel, is_nonblocking};

            type Socket = $socket;

            async fn pair() -> (Socket, Socket) {
                $pair
            }

            #[test]
            fn an_empty_datagram_is_not_the_end_and_a_short_one_hides_nothing() {
                run(1, async {
                    let (near, far) = pair().await;
                    let mut buf = [0; 64];
                    cancel(near.recv(&mut buf));
                    let messages = [&b""[..], b"short", b"", b"last"];
                    for message in messages {
                        assert_eq!(far.send(message).await.unwrap(), message.len());
                    }
                    for message in messages {
                        let len = near.recv(&mut buf).await.unwrap();
                        assert_eq!(&buf[..len], message);
                    }
                    cancel(near.recv(&mut buf));
                });
            }

            #[test]
            fn what_does_not_fit_is_discarded() {
                run(1, async {
                    let (near, far) = pair().await;
                    for message in [b"aaaa", b"bbbb", b"cccc"] {
                        far.send(message).await.unwrap();
                    }
                    let mut buf = [0; 2];
                    assert_eq!((near.recv(&mut buf).await.unwrap(), &buf), (2, b"aa"));
                    assert_eq!(
                        (near.recv_from(&mut buf).await.unwrap().0, &buf),
                        (2, b"bb")
                    );
                    assert_eq!((near.recv(&mut buf).await.unwrap(), &buf), (2, b"cc"));
                });
            }

            #[test]
            fn an_oversized_datagram_is_the_error_of_the_os() {
                run(1, async {
                    let (near, _far) = pair().await;
                    let error = near.send(&vec![0; 64 << 20]).await.unwrap_err();
                    assert_eq!(error.raw_os_error(), Some(libc::EMSGSIZE));
                });
            }

            #[test]
            fn peeks_and_cancelled_calls_take_nothing() {
                run(1, async {
                    let (near, far) = pair().await;
                    let buf = &mut [0; 8];
                    cancel(near.recv_from(buf));
                    cancel(near.peek(buf));
                    cancel(near.peek_from(buf));
                    cancel(near.recv_buf(&mut Vec::new()));
                    cancel(near.recv_buf_from(&mut Vec::new()));
                    let mut woken = Box::pin(near.recv(buf));
                    cancel(&mut woken);
                    far.send(b"one").await.unwrap();
                    near.readable().await.unwrap();
                    drop(woken);

                    assert_eq!(near.peek(buf).await.unwrap(), 3);
                    assert_eq!(near.peek_from(buf).await.unwrap().0, 3);
                    assert_eq!(near.try_peek(buf).unwrap(), 3);
                    assert_eq!(near.try_peek_from(buf).unwrap().0, 3);
                    assert_eq!(poll_fn(|cx| near.poll_peek(cx, buf)).await.unwrap(), 3);
                    assert_eq!(
                        poll_fn(|cx| near.poll_peek_from(cx, buf)).await.unwrap().0,
                        3
                    );
                    assert_eq!(near.try_recv(buf).unwrap(), 3);
                    assert_eq!(
                        near.try_recv(buf).unwrap_err().kind(),
                        ErrorKind::WouldBlock
                    );
                });
            }

            #[test]
            fn polled_tried_and_buffered_forms_each_take_one() {
                run(1, async {
                    let (near, far) = pair().await;
                    let (buf, mut all) = (&mut [0; 8], Vec::new());
                    poll_fn(|cx| far.poll_send_ready(cx)).await.unwrap();
                    far.try_send(b"a").unwrap();
                    poll_fn(|cx| far.poll_send(cx, b"bb")).await.unwrap();
                    far.send(b"ccc").await.unwrap();
                    far.send(b"dddd").await.unwrap();
                    poll_fn(|cx| near.poll_recv_ready(cx)).await.unwrap();
                    assert_eq!(poll_fn(|cx| near.poll_recv(cx, buf)).await.unwrap(), 1);
                    assert_eq!(
                        poll_fn(|cx| near.poll_recv_from(cx, buf)).await.unwrap().0,
                        2
                    );
                    assert_eq!(near.recv_buf(&mut all).await.unwrap(), 3);
                    assert_eq!(near.recv_buf_from(&mut all).await.unwrap().0, 4);
                    assert_eq!(all, b"cccdddd");
                });
            }

            #[test]
            fn many_receivers_get_one_datagram_each() {
                run(2, async {
                    let (near, far) = pair().await;
                    let near = Arc::new(near);
                    let receive = |near: Arc<Socket>| async move { near.recv(&mut [0; 32]).await };
                    let tasks: Vec<_> = (0..20)
                        .map(|_| tendu::spawn(receive(near.clone())))
                        .collect();
                    tendu::task::yield_now().await;
                    for len in 0..20 {
                        far.send(&vec![0; len]).await.unwrap();
                    }
                    let mut lengths = Vec::new();
                    for task in tasks {
                        lengths.push(task.await.unwrap().unwrap());
                    }
                    lengths.sort();
                    assert_eq!(lengths, Vec::from_iter(0..20));
                });
            }

            #[test]
            fn from_std_makes_a_blocking_socket_wait_without_blocking() {
                run(1, async {
                    let (near, far) = pair().await;
                    assert!(is_nonblocking(&near) && is_nonblocking(&far));
                    let near = near.into_std().unwrap();
                    near.set_nonblocking(false).unwrap();
                    let near = Socket::from_std(near).unwrap();
                    assert!(is_nonblocking(&near));
                    assert_eq!(
                        join(near.recv(&mut [0; 8]), far.send(b"hi"))
                            .await
                            .0
                            .unwrap(),
                        2
                    );
                });
            }
        }
    };
}

datagram_tests!(udp, tendu::net::UdpSocket, {
    let near = Socket::bind(crate::LOOPBACK).await.unwrap();
    let far = Socket::bind(crate::LOOPBACK).await.unwrap();
    near.connect(far.local_addr().unwrap()).await.unwrap();
    far.connect(near.local_addr().unwrap()).await.unwrap();
    (near, far)
});
datagram_tests!(unix, tendu::net::UnixDatagram, Socket::pair().unwrap());
