//! What TCP and Unix streams must both do.

macro_rules! stream_tests {
    ($family:ident, $stream:ty, $pair:expr) => {
        mod $family {
            use std::future::poll_fn;
            use std::io::{ErrorKind, IoSlice, IoSliceMut, Read, Write};
            use std::sync::Arc;
            use std::time::Duration;

            use futures::future::join;
            use rustix::net::{RecvFlags, SendFlags};
            use tendu::io::{AsyncReadExt, AsyncWriteExt, Interest};

            use crate::common::{run, runtime, watchdog};
            use crate::{cancel, is_nonblocking};

            type Stream = $stream;

            async fn pair() -> (Stream, Stream) {
                $pair
            }

            async fn rest(mut reader: impl tendu::io::AsyncRead + Unpin) -> Vec<u8> {
                let mut bytes = Vec::new();
                reader.read_to_end(&mut bytes).await.unwrap();
                bytes
            }

            fn noise(len: usize) -> Vec<u8> {
                let mut bytes = vec![0; len];
                fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
                bytes
            }

            #[test]
            fn bytes_sent_before_a_close_come_before_the_end() {
                run(2, async {
                    // A reader that has waited before hears of the bytes and the close in one event.
                    for has_waited in [false, true] {
                        let (mut near, mut far) = pair().await;
                        let mut buf = [0; 64];
                        if has_waited {
                            cancel(near.read(&mut buf));
                        }
                        far.write_all(b"hello").await.unwrap();
                        drop(far);
                        assert_eq!(near.read(&mut buf).await.unwrap(), 5);
                        assert_eq!(near.read(&mut buf).await.unwrap(), 0);
                        assert_eq!(near.read(&mut buf).await.unwrap(), 0);
                    }
                });
            }

            #[test]
            fn an_empty_buffer_reads_zero_at_once() {
                run(1, async {
                    let (mut near, _far) = pair().await;
                    cancel(near.read(&mut [0]));
                    assert_eq!(near.read(&mut []).await.unwrap(), 0);
                    assert_eq!(near.read_vectored(&mut []).await.unwrap(), 0);
                    assert_eq!(near.peek(&mut []).await.unwrap(), 0);
                    assert_eq!(poll_fn(|cx| near.poll_peek(cx, &mut [])).await.unwrap(), 0);
                    assert_eq!(near.try_read(&mut []).unwrap(), 0);
                    assert_eq!(near.try_read_vectored(&mut []).unwrap(), 0);
                    assert_eq!(near.write_vectored(&[]).await.unwrap(), 0);
                });
            }

            #[test]
            fn a_large_transfer_crosses_both_ways_at_once() {
                run(2, async {
                    let (mut near, far) = pair().await;
                    let (reader, mut writer) = far.into_split();
                    let echo =
                        tendu::spawn(async move { tendu::io::copy(reader, &mut writer).await });
                    let sent = noise(8 << 20);
                    let (reader, mut writer) = Stream::split(&mut near);
                    let send = async {
                        writer.write_all(&sent).await.unwrap();
                        writer.close().await.unwrap();
                    };
                    assert!(join(rest(reader), send).await.0 == sent);
                    assert_eq!(echo.await.unwrap().unwrap(), sent.len() as u64);
                });
            }

            #[test]
            fn no_wake_is_lost_when_bytes_race_with_the_reader() {
                const BYTES: usize = 3000;
                run(2, async {
                    let (mut near, far) = pair().await;
                    let mut far = far.into_std().unwrap();
                    far.set_nonblocking(false).unwrap();
                    // The peer answers from a thread, while the reader is on its way to sleep.
                    let peer = std::thread::spawn(move || {
                        for byte in noise(BYTES) {
                            far.write_all(&[byte]).unwrap();
                            far.read_exact(&mut [0]).unwrap();
                        }
                    });
                    for byte in noise(BYTES) {
                        let mut buf = [0; 8];
                        assert_eq!((near.read(&mut buf).await.unwrap(), buf[0]), (1, byte));
                        near.write_all(&[0]).await.unwrap();
                    }
                    peer.join().unwrap();
                });
            }

            #[test]
            fn vectored_calls_take_more_slices_than_the_os_does() {
                run(1, async {
                    let (mut near, mut far) = pair().await;
                    let sent = noise(3000);
                    let mut slices = vec![IoSlice::new(&[]); 2000];
                    slices.extend(sent.chunks(1).map(IoSlice::new));
                    assert_eq!(far.write_vectored(&slices).await.unwrap(), 1024);
                    assert_eq!(far.write_vectored(&slices[3024..]).await.unwrap(), 1024);
                    assert_eq!(far.try_write_vectored(&slices[4048..]).unwrap(), 952);

                    near.readable().await.unwrap();
                    let (mut received, mut filled) = (vec![0; sent.len()], 0);
                    while filled < sent.len() {
                        let mut slices: Vec<_> =
                            (0..2000).map(|_| IoSliceMut::new(&mut [])).collect();
                        slices.extend(received[filled..].chunks_mut(1).map(IoSliceMut::new));
                        let count = near.read_vectored(&mut slices).await.unwrap();
                        assert_ne!(count, 0);
                        filled += count;
                    }
                    assert_eq!(received, sent);
                });
            }

            #[test]
            fn cancelled_reads_and_waits_take_nothing() {
                run(1, async {
                    let (mut near, mut far) = pair().await;
                    cancel(near.read(&mut [0; 8]));
                    cancel(near.peek(&mut [0; 8]));
                    cancel(near.readable());
                    cancel(near.ready(Interest::READABLE));

                    // Woken, and dropped before the poll that would have read.
                    let mut lost = [0; 8];
                    let mut read = near.read(&mut lost);
                    cancel(&mut read);
                    far.write_all(b"kept").await.unwrap();
                    tendu::task::yield_now().await;
                    drop((read, far));
                    assert_eq!(rest(near).await, b"kept");
                });
            }

            #[test]
            fn a_cancelled_write_writes_nothing() {
                run(1, async {
                    let (near, mut far) = pair().await;
                    let mut accepted = 0;
                    // The last of these writes is the one that has to wait, and is dropped.
                    for byte in 0.. {
                        let block = [byte as u8; 1 << 16];
                        let write = tendu::task::coop::unconstrained(far.write(&block));
                        match futures::FutureExt::now_or_never(write) {
                            Some(count) => accepted += count.unwrap(),
                            None => break,
                        }
                    }
                    let finish = async move { far.write_all(b"end").await.unwrap() };
                    let received = join(rest(near), finish).await.0;
                    assert_eq!(&received[accepted..], b"end");
                });
            }

            #[test]
            fn peeking_leaves_the_bytes() {
                run(1, async {
                    let (mut near, mut far) = pair().await;
                    let mut buf = [0; 8];
                    let (peeked, _) = join(near.peek(&mut buf), far.write_all(b"abc")).await;
                    assert_eq!(&buf[..peeked.unwrap()], b"abc");
                    assert_eq!(poll_fn(|cx| near.poll_peek(cx, &mut buf)).await.unwrap(), 3);
                    assert_eq!(near.read(&mut buf).await.unwrap(), 3);
                });
            }

            #[test]
            fn readiness_and_try_calls_work_together() {
                run(1, async {
                    let (near, far) = pair().await;
                    assert_eq!(
                        near.try_read(&mut [0]).unwrap_err().kind(),
                        ErrorKind::WouldBlock
                    );
                    let ready = near
                        .ready(Interest::READABLE | Interest::WRITABLE)
                        .await
                        .unwrap();
                    assert!(ready.is_writable() && !ready.is_readable());

                    far.writable().await.unwrap();
                    poll_fn(|cx| far.poll_write_ready(cx)).await.unwrap();
                    assert_eq!(far.try_write(b"abcdef").unwrap(), 6);
                    near.readable().await.unwrap();
                    poll_fn(|cx| near.poll_read_ready(cx)).await.unwrap();

                    let (mut first, mut second, mut tail) = ([0], [0; 2], b">".to_vec());
                    let slices = &mut [IoSliceMut::new(&mut first), IoSliceMut::new(&mut second)];
                    assert_eq!(near.try_read_vectored(slices).unwrap(), 3);
                    assert_eq!(near.try_read_buf(&mut tail).unwrap(), 3);
                    assert_eq!([&first[..], &second, &tail].concat(), b"abc>def");

                    let recv = || Ok(rustix::net::recv(&near, &mut [0; 8], RecvFlags::empty())?.1);
                    let send = || Ok(rustix::net::send(&far, b"own", SendFlags::empty())?);
                    cancel(near.async_io(Interest::READABLE, recv));
                    assert_eq!(far.try_io(Interest::WRITABLE, send).unwrap(), 3);
                    assert_eq!(near.async_io(Interest::READABLE, recv).await.unwrap(), 3);
                });
            }

            #[test]
            fn every_waiter_on_one_socket_wakes() {
                run(2, async {
                    let (near, mut far) = pair().await;
                    let near = Arc::new(near);
                    let mut waiters = Vec::new();
                    for _ in 0..50 {
                        let near = Arc::clone(&near);
                        let mut peek = Box::pin(async move { near.peek(&mut [0; 8]).await });
                        cancel(&mut peek);
                        waiters.push(tendu::spawn(peek));
                    }
                    tendu::task::yield_now().await;
                    far.write_all(b"all").await.unwrap();
                    for waiter in waiters {
                        assert_eq!(waiter.await.unwrap().unwrap(), 3);
                    }
                });
            }

            #[test]
            fn closing_ends_only_the_writing_direction() {
                run(1, async {
                    let (mut near, mut far) = pair().await;
                    near.close().await.unwrap();
                    assert_eq!(
                        near.write(b"x").await.unwrap_err().kind(),
                        ErrorKind::BrokenPipe
                    );
                    assert_eq!(rest(&mut far).await, b"");
                    far.write_all(b"reply").await.unwrap();
                    drop(far);
                    assert_eq!(rest(&mut near).await, b"reply");
                    near.close().await.unwrap();
                });
            }

            #[test]
            fn a_waiting_writer_learns_that_the_peer_has_gone() {
                run(2, async {
                    let (mut near, far) = pair().await;
                    let flood = async { tendu::io::copy(futures::io::repeat(1), &mut near).await };
                    let leave = async move { far.readable().await.unwrap() };
                    let error = join(flood, leave).await.0.unwrap_err();
                    assert!(matches!(
                        error.raw_os_error(),
                        Some(libc::EPIPE | libc::ECONNRESET)
                    ));
                });
            }

            #[test]
            fn owned_halves_close_on_drop_unless_forgotten_or_reunited() {
                run(1, async {
                    let (near, mut far) = pair().await;
                    let (reader, writer) = near.into_split();
                    let (other_reader, other_writer) = pair().await.0.into_split();
                    let mismatch = reader.reunite(other_writer).unwrap_err();
                    assert!(mismatch.to_string().contains("different streams"));
                    other_reader.reunite(mismatch.1).unwrap();

                    let mut near = writer.reunite(mismatch.0).unwrap();
                    near.write_all(b"a").await.unwrap();
                    let (reader, writer) = near.into_split();
                    writer.forget();
                    assert_eq!(reader.as_ref().try_write(b"b").unwrap(), 1);
                    far.read_exact(&mut [0; 2]).await.unwrap();

                    let (_still_open, writer) = far.into_split();
                    drop(writer);
                    assert_eq!(rest(reader).await, b"");
                });
            }

            #[test]
            fn from_std_makes_a_blocking_socket_wait_without_blocking() {
                run(1, async {
                    let (near, mut far) = pair().await;
                    assert!(is_nonblocking(&near) && is_nonblocking(&far));
                    let near = near.into_std().unwrap();
                    near.set_nonblocking(false).unwrap();
                    let mut near = Stream::from_std(near).unwrap();
                    assert!(is_nonblocking(&near));
                    let (read, _) = join(near.read(&mut [0; 8]), far.write_all(b"hi")).await;
                    assert_eq!(read.unwrap(), 2);
                });
            }

            #[test]
            fn a_watched_socket_can_leave_and_come_back() {
                run(2, async {
                    let (mut near, mut far) = pair().await;
                    for _ in 0..20 {
                        let (read, _) = join(near.read(&mut [0; 8]), far.write_all(b"hi")).await;
                        assert_eq!(read.unwrap(), 2);
                        near = near.into_std().unwrap().try_into().unwrap();
                    }
                });
            }

            #[test]
            fn a_socket_that_is_always_ready_lets_a_timeout_fire() {
                run(1, async {
                    let (mut near, far) = pair().await;
                    drop(far);
                    let reads = async { while near.read(&mut [0]).await.is_ok() {} };
                    assert!(
                        tendu::time::timeout(Duration::from_millis(5), reads)
                            .await
                            .is_err()
                    );
                });
            }

            #[test]
            fn a_socket_outlives_its_runtime() {
                watchdog(|| {
                    let (mut near, mut far) = runtime(1).block_on(async {
                        let (mut near, far) = pair().await;
                        cancel(near.read(&mut [0]));
                        (near, far)
                    });
                    let mut buf = [0; 8];
                    let both = join(near.read(&mut buf), far.write_all(b"late"));
                    assert_eq!(futures::executor::block_on(both).0.unwrap(), 4);
                });
            }
        }
    };
}

stream_tests!(tcp, tendu::net::TcpStream, crate::tcp_pair().await);
stream_tests!(unix, tendu::net::UnixStream, Stream::pair().unwrap());
