//! The helpers for writing.

use std::io::{Cursor, ErrorKind, IoSlice};

use bytes::Buf;
use tokio::io::AsyncWriteExt;

use crate::support::Step::{Accept, Fail, Wait};
use crate::support::{Script, once, run};

#[test]
fn write_all_goes_on_after_a_short_write_a_wait_and_an_interruption() {
    let mut writer = Script::new([Accept(1), Wait, Fail(ErrorKind::Interrupted), Accept(2)]);
    run(writer.write_all(b"abcde")).unwrap();
    run(writer.write_all(b"")).unwrap();
    assert_eq!(writer.log, ["a", "bc", "de"]);
}

#[test]
fn a_full_writer_is_an_error_and_not_a_loop() {
    let mut memory = [0; 3];
    let mut writer = Cursor::new(&mut memory[..]);
    let errors = [
        run(writer.write_all(b"abcd")),
        run(writer.write_all_buf(&mut &b"e"[..])),
        run(writer.write_u8(0)),
    ];
    assert_eq!(
        errors.map(|it| it.unwrap_err().kind()),
        [ErrorKind::WriteZero; 3]
    );
    assert_eq!(&memory, b"abc");
}

#[test]
fn a_buf_keeps_exactly_the_unwritten_bytes() {
    let mut writer = Script::new([Accept(1), Wait, Accept(1), Fail(ErrorKind::BrokenPipe)]);
    let mut chunks = b"ab".chain(&b"cd"[..]);
    assert!(once(writer.write_all_buf(&mut chunks)).is_pending());
    assert_eq!(chunks.remaining(), 3);
    run(writer.write_all_buf(&mut chunks)).unwrap_err();
    assert_eq!(chunks.chunk(), b"cd");
    assert_eq!(writer.log, ["a", "b"]);
}

#[test]
fn one_write_takes_several_chunks_only_if_the_writer_can() {
    let chunks = || b"ab".chain(&b"cd"[..]);
    assert_eq!(run(Vec::new().write_buf(&mut chunks())).unwrap(), 4);
    assert_eq!(
        run(Box::pin(Vec::new()).write_buf(&mut chunks())).unwrap(),
        4
    );

    let mut plain = Script::default();
    assert_eq!(run(plain.write_buf(&mut chunks())).unwrap(), 2);
    let slices = ["", "x", "y"].map(|text| IoSlice::new(text.as_bytes()));
    assert_eq!(run(plain.write_vectored(&slices)).unwrap(), 1);
    assert_eq!(plain.log, ["ab", "x"]);
}
