//! `ReadBuf`, and what keeps uninitialised bytes out of sight.

use std::io;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};

use crate::support::run;

fn panics(act: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(act)).is_err()
}

#[test]
fn the_initialised_part_only_grows_and_is_zeroed_once() {
    let mut memory = [MaybeUninit::new(9); 6];
    let mut buf = ReadBuf::uninit(&mut memory);
    buf.put_slice(b"ab");
    buf.initialize_unfilled_to(2).copy_from_slice(b"cd");
    assert_eq!(
        (buf.filled(), buf.initialized()),
        (&b"ab"[..], &b"abcd"[..])
    );

    buf.clear();
    assert_eq!(buf.initialize_unfilled_to(1), b"a");
    assert_eq!(buf.initialize_unfilled(), b"abcd\0\0");
    buf.set_filled(3);
    buf.put_u8(b'x');
    assert_eq!((buf.filled(), buf.remaining()), (&b"abcx"[..], 2));
    assert_eq!(buf.take(9).capacity(), 2);
}

#[test]
fn nothing_uninitialised_or_out_of_bounds_can_be_filled() {
    let mut memory = [MaybeUninit::uninit(); 4];
    let mut buf = ReadBuf::uninit(&mut memory);
    buf.put_slice(b"a");
    assert!(panics(|| buf.advance(1)));
    assert!(panics(|| buf.advance(usize::MAX)));
    assert!(panics(|| buf.set_filled(2)));
    assert!(panics(|| buf.put_slice(b"bcde")));
    assert!(panics(|| _ = buf.initialize_unfilled_to(usize::MAX)));
    assert!(panics(|| buf.take(2).advance(1)));
    assert_eq!(buf.initialized(), b"a");
}

struct ReadWith<F>(F);

impl<F: FnMut(&mut ReadBuf<'_>) + Unpin> AsyncRead for ReadWith<F> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        (self.0)(buf);
        Poll::Ready(Ok(()))
    }
}

#[test]
fn a_reader_that_replaces_its_buffer_is_not_believed() {
    let liar = || {
        ReadWith(|buf: &mut ReadBuf<'_>| {
            *buf = ReadBuf::new(vec![1; 4].leak());
            buf.advance(4);
        })
    };
    let mut vector = Vec::with_capacity(64);
    assert!(panics(|| _ = run(liar().read_buf(&mut vector))));
    assert!(panics(|| _ = run(liar().read_to_end(&mut vector))));
    assert!(panics(|| _ = run(liar().take(8).read(&mut [0; 8]))));
    assert!(vector.is_empty());
}

#[test]
fn read_to_end_zeroes_nothing_itself_and_remembers_what_the_reader_did() {
    let mut found = Vec::new();
    let mut reader = ReadWith(|buf: &mut ReadBuf<'_>| {
        found.push(buf.initialized().len());
        buf.initialize_unfilled();
        buf.advance(if found.len() < 3 { 10 } else { 0 });
    });
    run(reader.read_to_end(&mut Vec::with_capacity(100))).unwrap();
    assert_eq!(found, [0, 90, 80]);
}
