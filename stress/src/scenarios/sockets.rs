//! Streams and datagrams, on loopback and in socket pairs.

use std::sync::Arc;

use tendu::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tendu::net::{TcpListener, TcpStream, UnixDatagram, UnixStream};
use tendu::task::JoinHandle;

use super::bytes::{expect, expect_end, payload, send};
use crate::env::Env;

/// More than a Unix socket's buffer holds, so that writers wait too.
const LARGEST: usize = 600 << 10;

/// Sends random bytes from one task to another, which give their halves back.
fn transfer<W, R>(
    env: &mut Env,
    (mut writer, mut reader): (W, R),
    then_close: bool,
) -> (JoinHandle<W>, JoinHandle<R>)
where
    W: AsyncWrite + Unpin + Send + 'static,
    R: AsyncRead + Unpin + Send + 'static,
{
    let bytes = payload(env, LARGEST);
    let expected = bytes.clone();
    let writing = env.spawn(|mut env| async move {
        send(&mut env, &mut writer, &bytes).await;
        if then_close {
            env.ok(writer.close().await).await;
        }
        writer
    });
    let reading = env.spawn(|mut env| async move {
        expect(&mut env, &mut reader, &expected).await;
        if then_close {
            expect_end(&env, &mut reader).await;
        }
        reader
    });
    (writing, reading)
}

/// Several tasks accept on one listener, and each connection carries bytes both ways at once.
pub(super) async fn tcp(mut env: Env) {
    let listener = Arc::new(env.ok(TcpListener::bind("127.0.0.1:0").await).await);
    let (address, count) = (env.ok(listener.local_addr()).await, env.size(1..=3));
    let (mut acceptors, mut clients) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let listener = listener.clone();
        acceptors.push(env.spawn(|mut env| async move {
            loop {
                if let Some(accepted) = env.attempt(listener.accept()).await {
                    break env.ok(accepted).await;
                }
            }
        }));
    }
    for _ in 0..count {
        env.maybe_pause().await;
        clients.push(env.ok(TcpStream::connect(address).await).await);
    }
    for (server, peer) in env.join_all(acceptors).await {
        let is_peer = |client: &TcpStream| client.local_addr().is_ok_and(|own| own == peer);
        let position = clients.iter().position(is_peer);
        let client = clients.swap_remove(position.expect("each client is accepted once"));
        for end in [&client, &server] {
            // The connection ends in a reset, or those in TIME_WAIT would use up the ports.
            env.ok(end.set_zero_linger()).await;
            env.ok(end.set_nodelay(true)).await;
        }
        let (client, server) = (client.into_split(), server.into_split());
        let up = transfer(&mut env, (client.1, server.0), true);
        let down = transfer(&mut env, (server.1, client.0), false);
        let _halves = (env.join(up.0).await, env.join(up.1).await);
        let (writer, _reader) = (env.join(down.0).await, env.join(down.1).await);
        writer.forget();
    }
}

pub(super) async fn unix(mut env: Env) {
    let (left, right) = env.ok(UnixStream::pair()).await;
    let (left, right) = (left.into_split(), right.into_split());
    let up = transfer(&mut env, (left.1, right.0), true);
    let down = transfer(&mut env, (right.1, left.0), true);
    env.join_all(vec![up.0, down.0]).await;
    env.join_all(vec![up.1, down.1]).await;
}

pub(super) async fn conversation(mut env: Env) {
    let pair = env.ok(UnixStream::pair()).await;
    converse(&mut env, pair).await;
}

/// Questions and answers, each of which needs the last. The asking end goes from task to task.
pub(super) async fn converse(env: &mut Env, pair: (UnixStream, UnixStream)) {
    let (mut asker, mut answerer) = pair;
    let (askers, turns) = (env.size(1..=6), env.size(1..=30));
    let answering = env.spawn(|mut env| async move {
        for turn in 0..askers * turns {
            expect(&mut env, &mut answerer, &[turn as u8]).await;
            send(&mut env, &mut answerer, &[!turn as u8]).await;
        }
        expect_end(&env, &mut answerer).await;
    });
    for first in (0..askers * turns).step_by(turns) {
        let asking = env.spawn(|mut env| async move {
            for turn in first..first + turns {
                send(&mut env, &mut asker, &[turn as u8]).await;
                expect(&mut env, &mut asker, &[!turn as u8]).await;
            }
            asker
        });
        asker = env.join(asking).await;
    }
    drop(asker);
    env.join(answering).await;
}

/// Several tasks receive from one socket, and each datagram reaches one of them.
pub(super) async fn datagrams(mut env: Env) {
    let (sender, receiver) = env.ok(UnixDatagram::pair()).await;
    let receiver = Arc::new(receiver);
    let (receivers, each) = (env.size(1..=6), env.size(1..=40));
    let tasks = (0..receivers).map(|_| {
        let receiver = receiver.clone();
        env.spawn(|mut env| async move {
            let (mut numbers, mut buffer) = (Vec::new(), [0; 2]);
            while numbers.len() < each {
                if let Some(result) = env.attempt(receiver.recv(&mut buffer)).await {
                    assert_eq!(env.ok(result).await, 1);
                    numbers.push(usize::from(buffer[0]));
                }
            }
            numbers
        })
    });
    let tasks = tasks.collect();
    for number in 0..receivers * each {
        env.ok(sender.send(&[number as u8]).await).await;
        env.maybe_pause().await;
    }
    let mut received = env.join_all(tasks).await.concat();
    received.sort_unstable();
    assert!(received.into_iter().eq(0..receivers * each));
}
