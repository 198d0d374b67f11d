//! Peers reset their connections in the middle of transfers.

use std::io::{self, IoSlice};

use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::{TcpListener, TcpStream};
use tendu::sync::oneshot;

use crate::common::{eventually, socket_count};
use crate::support::{connection, join_all, pool};

/// A prime, so that bytes which are lost or repeated shift the pattern.
const PERIOD: usize = 251;

fn reset(stream: TcpStream) {
    stream.set_zero_linger().unwrap();
}

fn is_reset(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ECONNRESET | libc::EPIPE))
}

/// One task writes without end and another waits to read, until the peer resets.
async fn cut_short(after: usize, once_full: bool) {
    let (near, mut far) = connection().await;
    let (mut reader, mut writer) = near.into_split();
    let (full, is_full) = oneshot::channel::<()>();
    let reading = tendu::spawn(async move { reader.read(&mut [0]).await });
    let writing = tendu::spawn(async move {
        let pattern = Vec::from_iter(0..PERIOD as u8).repeat(256);
        let (mut full, mut sent) = (Some(full), 0);
        loop {
            let slices = [&pattern[sent % PERIOD..], &pattern].map(IoSlice::new);
            let mut write = writer.write_vectored(&slices);
            let result = match futures::poll!(&mut write) {
                std::task::Poll::Ready(result) => result,
                std::task::Poll::Pending => {
                    full.take();
                    write.await
                }
            };
            match result {
                Ok(count) => sent += count,
                Err(error) => return (sent, error, writer.write(b"more").await),
            }
        }
    });

    let mut received = vec![0; after];
    far.read_exact(&mut received).await.unwrap();
    assert!((received.iter().zip((0..PERIOD as u8).cycle())).all(|(&got, due)| got == due));
    if once_full {
        let _ = is_full.await;
    }
    reset(far);

    let (sent, error, again) = writing.await.unwrap();
    assert!(sent >= after && is_reset(&error) && is_reset(&again.unwrap_err()));
    // The OS reports the reset once, to whichever half asks first.
    match reading.await.unwrap() {
        Ok(count) => assert_eq!((count, error.raw_os_error()), (0, Some(libc::ECONNRESET))),
        Err(error) => assert!(is_reset(&error)),
    }
}

alone! {
    fn both_halves_learn_of_it_and_nothing_stays_open() {
        for workers in [1, 8] {
            pool(workers).build().unwrap().block_on(async {
                let (before, mut rng) = (socket_count(), fastrand::Rng::with_seed(1));
                let cuts = (0..24).map(|_| cut_short(rng.usize(..50_000), rng.bool()));
                join_all(cuts.map(tendu::spawn)).await;
                eventually("all are closed", || socket_count() <= before);
            });
        }
    }
}

#[test]
fn connections_that_are_reset_in_the_backlog_hide_no_later_one() {
    crate::common::run(2, async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        for _ in 0..20 {
            reset(TcpStream::connect(address).await.unwrap());
        }
        let mut client = TcpStream::connect(address).await.unwrap();
        client.write_all(b"!").await.unwrap();
        let mut byte = [0];
        while let Err(error) = listener.accept().await.unwrap().0.read(&mut byte).await {
            assert!(is_reset(&error), "{error}");
        }
        assert_eq!(&byte, b"!");
    });
}
