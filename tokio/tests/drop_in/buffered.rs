//! `BufReader`, `BufWriter` and `BufStream`.

use std::io::{Cursor, ErrorKind, IoSlice, Read, Seek, SeekFrom, Write};
use std::pin::Pin;

use fastrand::Rng;
use tokio::io::{
    self, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWriteExt, BufReader, BufStream, BufWriter,
};

use crate::support::Step::{Accept, Fail, Wait};
use crate::support::{Erratic, Script, for_seeds, once, random_bytes, run};

/// Some of these are before the start, and fail.
fn random_target(rng: &mut Rng) -> SeekFrom {
    match rng.u8(..3) {
        0 => SeekFrom::Start(rng.u64(..200)),
        1 => SeekFrom::End(rng.i64(-250..5)),
        _ => SeekFrom::Current(rng.i64(-60..40)),
    }
}

#[test]
fn a_buffered_reader_reads_and_seeks_like_its_file() {
    for_seeds(|rng| {
        let mut model = Cursor::new(random_bytes(rng, 200));
        let file = Erratic::new(rng, model.get_ref());
        let mut reader = BufReader::with_capacity(rng.usize(1..30), file);
        for _ in 0..50 {
            if rng.bool() {
                let target = random_target(rng);
                let expected = Seek::seek(&mut model, target).ok();
                assert_eq!(run(reader.seek(target)).ok(), expected);
            }
            let (len, mut read, mut expected) = (rng.u64(..40), Vec::new(), Vec::new());
            run((&mut reader).take(len).read_to_end(&mut read)).unwrap();
            Read::read_to_end(&mut Read::take(&mut model, len), &mut expected).unwrap();
            assert_eq!(read, expected);
        }
    });
}

#[test]
fn a_cancelled_seek_is_made_whole_or_not_at_all() {
    for_seeds(|rng| {
        let contents: Vec<u8> = (0..100).collect();
        let mut reader = BufReader::with_capacity(8, Erratic::new(rng, &contents));
        run(reader.read_u8()).unwrap();
        let _ = once(reader.seek(SeekFrom::Start(50)));
        let mut next = [0; 20];
        run(reader.read_exact(&mut next)).unwrap();
        assert!(
            next == contents[1..21] || next == contents[50..70],
            "{next:?}"
        );
        let position = run(reader.stream_position()).unwrap();
        assert_eq!(position, u64::from(next[19]) + 1);
    });
}

#[test]
fn an_offset_that_overflows_with_the_buffer_is_still_exact() {
    struct Endless(u64);

    impl io::AsyncRead for Endless {
        fn poll_read(
            mut self: Pin<&mut Self>,
            _: &mut std::task::Context<'_>,
            buf: &mut io::ReadBuf<'_>,
        ) -> std::task::Poll<io::Result<()>> {
            buf.put_slice(b"four");
            self.0 += 4;
            Ok(()).into()
        }
    }

    impl AsyncSeek for Endless {
        fn start_seek(mut self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
            let SeekFrom::Current(offset) = target else {
                panic!("{target:?}")
            };
            self.0 = self.0.strict_add_signed(offset);
            Ok(())
        }

        fn poll_complete(
            self: Pin<&mut Self>,
            _: &mut std::task::Context<'_>,
        ) -> std::task::Poll<io::Result<u64>> {
            Ok(self.0).into()
        }
    }

    let mut reader = BufReader::new(Endless(1 << 63));
    run(reader.read_u8()).unwrap();
    assert_eq!(run(reader.seek(SeekFrom::Current(i64::MIN))).unwrap(), 1);
}

#[test]
fn a_buffered_writer_writes_and_seeks_like_its_file() {
    for_seeds(|rng| {
        let mut model = Cursor::new(Vec::new());
        let mut writer = BufWriter::with_capacity(rng.usize(..30), Erratic::new(rng, &[]));
        for _ in 0..50 {
            let mut parts = [random_bytes(rng, 20), random_bytes(rng, 20)];
            // An empty write past a cursor's end would lengthen only one of the two files.
            parts[0].push(0);
            let slices = parts.each_ref().map(|part| IoSlice::new(part));
            let count = match rng.u8(..4) {
                0 => run(writer.write(&parts[0])).unwrap_or(0),
                1 => run(writer.write_vectored(&slices)).unwrap_or(0),
                2 => {
                    let _ = once(writer.flush());
                    0
                }
                _ => {
                    let target = random_target(rng);
                    let expected = Seek::seek(&mut model, target).ok();
                    assert_eq!(run(writer.seek(target)).ok(), expected);
                    0
                }
            };
            if count > 0 {
                Write::write_all(&mut model, &parts.concat()[..count]).unwrap();
            }
        }
        run(writer.shutdown()).unwrap();
        assert_eq!(writer.get_ref().file.get_ref(), model.get_ref());
    });
}

#[test]
fn small_writes_are_joined_and_large_ones_are_not_copied() {
    let mut writer = BufWriter::with_capacity(4, Script::default());
    for text in ["a", "bcd", "e", "large", "f"] {
        run(writer.write_all(text.as_bytes())).unwrap();
    }
    run(writer.shutdown()).unwrap();
    assert_eq!(
        writer.get_ref().log,
        ["abcd", "e", "large", "f", "shutdown"]
    );
}

#[test]
fn a_flush_that_is_cancelled_or_fails_writes_each_byte_once() {
    let steps = [Accept(1), Wait, Accept(1), Fail(ErrorKind::TimedOut)];
    let mut writer = BufWriter::new(Script::new(steps));
    run(writer.write_all(b"abc")).unwrap();
    assert!(once(writer.flush()).is_pending());
    assert_eq!(writer.buffer(), b"bc");
    run(writer.flush()).unwrap_err();
    run(writer.write_all(b"d")).unwrap();
    run(writer.flush()).unwrap();
    assert_eq!(writer.get_ref().log, ["a", "b", "cd", "flush"]);
}

#[test]
fn both_buffers_keep_their_bytes_when_they_become_a_stream() {
    let mut layers = BufWriter::new(BufReader::new(io::join(&b"in"[..], Vec::new())));
    run(layers.read_u8()).unwrap();
    run(layers.write_all(b"out")).unwrap();
    let mut stream = BufStream::from(layers);
    assert_eq!(run(stream.read_u8()).unwrap(), b'n');
    run(stream.flush()).unwrap();
    assert_eq!(stream.get_ref().writer(), b"out");
}

#[test]
fn a_second_seek_cannot_start_before_the_first_is_complete() {
    let mut reader = BufReader::new(Cursor::new([0; 4]));
    Pin::new(&mut reader)
        .start_seek(SeekFrom::Start(1))
        .unwrap();
    Pin::new(&mut reader)
        .start_seek(SeekFrom::Start(2))
        .unwrap_err();
    assert_eq!(run(reader.stream_position()).unwrap(), 1);
}

#[test]
#[should_panic = "greater than zero"]
fn a_read_buffer_cannot_be_empty() {
    BufReader::with_capacity(0, io::empty());
}
