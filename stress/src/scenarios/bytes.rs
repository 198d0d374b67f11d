//! Sending and checking bytes in pieces of any size, with cancelled calls between them.

use std::sync::Arc;

use tendu::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::env::Env;

/// The most calls that one side of a transfer aims to make.
const PIECES: usize = 40;

/// Random bytes, at most `most` of them.
pub(super) fn payload(env: &mut Env, most: usize) -> Arc<[u8]> {
    let mut bytes = vec![0; env.size(1..=most)];
    env.rng.fill(&mut bytes);
    bytes.into()
}

fn piece(env: &mut Env, total: usize) -> usize {
    env.size(total / PIECES + 1..=total + 1)
}

/// Writes all of `bytes`. A cancelled write is offered again.
pub(super) async fn send(env: &mut Env, to: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) {
    let mut sent = 0;
    while sent < bytes.len() {
        let end = bytes.len().min(sent + piece(env, bytes.len()));
        let result = loop {
            if let Some(result) = env.attempt(to.write(&bytes[sent..end])).await {
                break result;
            }
        };
        sent += env.ok(result).await;
        env.maybe_pause().await;
    }
}

/// Reads exactly `bytes`.
pub(super) async fn expect(env: &mut Env, from: &mut (impl AsyncRead + Unpin), bytes: &[u8]) {
    let (mut buffer, mut left) = (vec![0; bytes.len()], bytes);
    while !left.is_empty() {
        let room = left.len().min(piece(env, bytes.len()));
        if let Some(result) = env.attempt(from.read(&mut buffer[..room])).await {
            let count = env.ok(result).await;
            let more = (count > 0).then_some(()).ok_or("the stream ended early");
            env.ok(more).await;
            assert!(buffer[..count] == left[..count], "wrong bytes were read");
            left = &left[count..];
        }
    }
}

pub(super) async fn expect_end(env: &Env, from: &mut (impl AsyncRead + Unpin)) {
    let count = env.ok(from.read(&mut [0]).await).await;
    assert_eq!(count, 0, "more bytes came than were sent");
}
