//! Sending and checking bytes in pieces of any size, with cancelled calls between them.

use std::sync::Arc;

use tendu::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::stage::Stage;

/// The most calls that one side of a transfer aims to make.
const PIECES: usize = 40;

/// Random bytes, at most `most` of them.
pub(super) fn payload(stage: &mut Stage, most: usize) -> Arc<[u8]> {
    let mut bytes = vec![0; stage.size(1..=most)];
    stage.rng.fill(&mut bytes);
    bytes.into()
}

fn piece(stage: &mut Stage, total: usize) -> usize {
    stage.size(total / PIECES + 1..=total + 1)
}

/// Writes all of `bytes`. A cancelled write is offered again.
pub(super) async fn send(stage: &mut Stage, to: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) {
    let mut sent = 0;
    while sent < bytes.len() {
        let end = bytes.len().min(sent + piece(stage, bytes.len()));
        let result = loop {
            if let Some(result) = stage.attempt(to.write(&bytes[sent..end])).await {
                break result;
            }
        };
        sent += stage.ok(result).await;
        stage.dawdle().await;
    }
}

/// Reads exactly `bytes`.
pub(super) async fn expect(stage: &mut Stage, from: &mut (impl AsyncRead + Unpin), bytes: &[u8]) {
    let (mut buffer, mut left) = (vec![0; bytes.len()], bytes);
    while !left.is_empty() {
        let room = left.len().min(piece(stage, bytes.len()));
        if let Some(result) = stage.attempt(from.read(&mut buffer[..room])).await {
            let count = stage.ok(result).await;
            let more = (count > 0).then_some(()).ok_or("the stream ended early");
            stage.ok(more).await;
            assert!(buffer[..count] == left[..count], "wrong bytes were read");
            left = &left[count..];
        }
    }
}

pub(super) async fn expect_end(stage: &Stage, from: &mut (impl AsyncRead + Unpin)) {
    let count = stage.ok(from.read(&mut [0]).await).await;
    assert_eq!(count, 0, "more bytes came than were sent");
}
