//! Streams and datagrams, on loopback and in socket pairs.

use std::sync::Arc;

use tendu::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tendu::net::{TcpListener, TcpStream, UnixDatagram, UnixStream};
use tendu::task::JoinHandle;

use super::bytes::{expect, expect_end, payload, send};
use crate::stage::Stage;

/// More than a Unix socket's buffer holds, so that writers wait too.
const LARGEST: usize = 600 << 10;

/// Sends random bytes from one task to another, which give their halves back.
fn transfer<W, R>(
    stage: &mut Stage,
    (mut writer, mut reader): (W, R),
    then_close: bool,
) -> (JoinHandle<W>, JoinHandle<R>)
where
    W: AsyncWrite + Unpin + Send + 'static,
    R: AsyncRead + Unpin + Send + 'static,
{
    let bytes = payload(stage, LARGEST);
    let expected = bytes.clone();
    let writing = stage.spawn(|mut stage| async move {
        send(&mut stage, &mut writer, &bytes).await;
        if then_close {
            stage.ok(writer.close().await).await;
        }
        writer
    });
    let reading = stage.spawn(|mut stage| async move {
        expect(&mut stage, &mut reader, &expected).await;
        if then_close {
            expect_end(&stage, &mut reader).await;
        }
        reader
    });
    (writing, reading)
}

/// Several tasks accept on one listener, and each connection carries bytes both ways at once.
pub(super) async fn tcp(mut stage: Stage) {
    let listener = Arc::new(stage.ok(TcpListener::bind("127.0.0.1:0").await).await);
    let (address, count) = (stage.ok(listener.local_addr()).await, stage.size(1..=3));
    let (mut acceptors, mut clients) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let listener = listener.clone();
        acceptors.push(stage.spawn(|mut stage| async move {
            loop {
                if let Some(accepted) = stage.attempt(listener.accept()).await {
                    break stage.ok(accepted).await;
                }
            }
        }));
    }
    for _ in 0..count {
        stage.dawdle().await;
        clients.push(stage.ok(TcpStream::connect(address).await).await);
    }
    for (server, peer) in stage.join_all(acceptors).await {
        let is_peer = |client: &TcpStream| client.local_addr().is_ok_and(|own| own == peer);
        let position = clients.iter().position(is_peer);
        let client = clients.swap_remove(position.expect("each client is accepted once"));
        for end in [&client, &server] {
            // The connection ends in a reset, or those in TIME_WAIT would use up the ports.
            stage.ok(end.set_zero_linger()).await;
            stage.ok(end.set_nodelay(true)).await;
        }
        let (client, server) = (client.into_split(), server.into_split());
        let up = transfer(&mut stage, (client.1, server.0), true);
        let down = transfer(&mut stage, (server.1, client.0), false);
        let _halves = (stage.join(up.0).await, stage.join(up.1).await);
        let (writer, _reader) = (stage.join(down.0).await, stage.join(down.1).await);
        writer.forget();
    }
}

pub(super) async fn unix(mut stage: Stage) {
    let (left, right) = stage.ok(UnixStream::pair()).await;
    let (left, right) = (left.into_split(), right.into_split());
    let up = transfer(&mut stage, (left.1, right.0), true);
    let down = transfer(&mut stage, (right.1, left.0), true);
    stage.join_all(vec![up.0, down.0]).await;
    stage.join_all(vec![up.1, down.1]).await;
}

pub(super) async fn conversation(mut stage: Stage) {
    let pair = stage.ok(UnixStream::pair()).await;
    converse(&mut stage, pair).await;
}

/// Questions and answers, each of which needs the last. The asking end goes from task to task.
pub(super) async fn converse(stage: &mut Stage, pair: (UnixStream, UnixStream)) {
    let (mut asker, mut answerer) = pair;
    let (askers, turns) = (stage.size(1..=6), stage.size(1..=30));
    let answering = stage.spawn(|mut stage| async move {
        for turn in 0..askers * turns {
            expect(&mut stage, &mut answerer, &[turn as u8]).await;
            send(&mut stage, &mut answerer, &[!turn as u8]).await;
        }
        expect_end(&stage, &mut answerer).await;
    });
    for first in (0..askers * turns).step_by(turns) {
        let asking = stage.spawn(|mut stage| async move {
            for turn in first..first + turns {
                send(&mut stage, &mut asker, &[turn as u8]).await;
                expect(&mut stage, &mut asker, &[!turn as u8]).await;
            }
            asker
        });
        asker = stage.join(asking).await;
    }
    drop(asker);
    stage.join(answering).await;
}

/// Several tasks receive from one socket, and each datagram reaches one of them.
pub(super) async fn datagrams(mut stage: Stage) {
    let (sender, receiver) = stage.ok(UnixDatagram::pair()).await;
    let receiver = Arc::new(receiver);
    let (receivers, each) = (stage.size(1..=6), stage.size(1..=40));
    let tasks = (0..receivers).map(|_| {
        let receiver = receiver.clone();
        stage.spawn(|mut stage| async move {
            let (mut numbers, mut buffer) = (Vec::new(), [0; 2]);
            while numbers.len() < each {
                if let Some(result) = stage.attempt(receiver.recv(&mut buffer)).await {
                    assert_eq!(stage.ok(result).await, 1);
                    numbers.push(usize::from(buffer[0]));
                }
            }
            numbers
        })
    });
    let tasks = tasks.collect();
    for number in 0..receivers * each {
        stage.ok(sender.send(&[number as u8]).await).await;
        stage.dawdle().await;
    }
    let mut received = stage.join_all(tasks).await.concat();
    received.sort_unstable();
    assert!(received.into_iter().eq(0..receivers * each));
}
