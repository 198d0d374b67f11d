//! The helpers for reading.

use std::io::{BufRead, ErrorKind};
use std::str::Utf8Error;
use std::string::FromUtf8Error;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::support::Step::{Fail, Give, Wait};
use crate::support::{Erratic, Script, for_seeds, once, random_bytes, run};

#[test]
fn exact_reads_and_the_rest_add_up_to_the_stream() {
    for_seeds(|rng| {
        let contents = random_bytes(rng, 500);
        let mut reader = Erratic::new(rng, &contents);
        let mut read = vec![0; rng.usize(..=contents.len())];
        let head = run(reader.read_exact(&mut read)).unwrap();
        let rest = run(reader.read_to_end(&mut read)).unwrap();
        assert_eq!((head + rest, read), (contents.len(), contents));
        let error = run(reader.read_u8()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
    });
}

#[test]
fn a_single_read_reports_an_interruption() {
    let mut reader = Script::new([Fail(ErrorKind::Interrupted)]);
    let error = run(reader.read(&mut [0])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
}

#[test]
fn numbers_have_their_byte_order_and_survive_any_division() {
    for_seeds(|rng| {
        let mut stream = Erratic::new(rng, &[]);
        run(async {
            stream.write_i8(-2).await?;
            stream.write_u16(0x0102).await?;
            stream.write_u32_le(0x0102_0304).await?;
            stream.write_f32(1.0).await?;
            stream.write_i128_le(i128::MIN + 5).await?;
            stream.write_f64_le(-0.25).await?;
            let start = b"\xfe\x01\x02\x04\x03\x02\x01\x3f\x80\0\0\x05";
            assert!(stream.file.get_ref().starts_with(start));

            stream.file.set_position(0);
            assert_eq!(stream.read_i8().await?, -2);
            assert_eq!(stream.read_u16().await?, 0x0102);
            assert_eq!(stream.read_u32_le().await?, 0x0102_0304);
            assert_eq!(stream.read_f32().await?, 1.0);
            assert_eq!(stream.read_i128_le().await?, i128::MIN + 5);
            assert_eq!(stream.read_f64_le().await?, -0.25);
            std::io::Result::Ok(())
        })
        .unwrap();
    });
}

#[test]
fn read_to_end_does_not_grow_a_vector_of_the_right_size() {
    let mut vector = Vec::with_capacity(100);
    run((&[7; 100][..]).read_to_end(&mut vector)).unwrap();
    assert_eq!((vector.len(), vector.capacity()), (100, 100));
}

#[test]
fn read_to_end_keeps_its_bytes_through_a_cancellation_and_an_error() {
    let mut reader = Script::new([Give(b"a"), Wait, Give(b"b"), Fail(ErrorKind::TimedOut)]);
    let mut vector = Vec::new();
    assert!(once(reader.read_to_end(&mut vector)).is_pending());
    run(reader.read_to_end(&mut vector)).unwrap_err();
    assert_eq!(vector, b"ab");
}

#[test]
fn read_buf_advances_and_does_not_read_when_full() {
    let mut reader = Script::new([Give(b"ab"), Fail(ErrorKind::Other)]);
    let mut memory = [0; 2];
    let mut space = &mut memory[..];
    assert_eq!(run(reader.read_buf(&mut space)).unwrap(), 2);
    assert_eq!(run(reader.read_buf(&mut space)).unwrap(), 0);
    assert_eq!(&memory, b"ab");
}

#[test]
fn text_that_is_there_survives_bad_bytes_and_a_cancellation() {
    for capacity in [1, 64] {
        let mut reader = BufReader::with_capacity(capacity, &b"a\xff\nnext\n\xff"[..]);
        let mut text = String::from("old ");
        let error = run(reader.read_line(&mut text)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
        assert_eq!(error.downcast::<Utf8Error>().unwrap().valid_up_to(), 5);
        assert_eq!(run(reader.read_line(&mut text)).unwrap(), 5);
        let error = run(reader.read_to_string(&mut text)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
        assert!(once(Script::new([Wait]).read_to_string(&mut text)).is_pending());
        assert!(once(BufReader::new(Script::new([Wait])).read_line(&mut text)).is_pending());
        assert_eq!(text, "old next\n");
    }
}

#[test]
fn lines_and_segments_are_those_of_std_however_often_they_are_cancelled() {
    for_seeds(|rng| {
        let parts = ["a", "é", "漢", "\n", "\r\n", "\r"];
        let text: String = (0..rng.usize(..80))
            .map(|_| parts[rng.usize(..6)])
            .collect();
        let mut open = || {
            let capacity = rng.usize(1..12);
            BufReader::with_capacity(capacity, Erratic::new(rng, text.as_bytes()))
        };

        let (mut lines, mut expected) = (open().lines(), BufRead::lines(text.as_bytes()));
        loop {
            if let std::task::Poll::Ready(line) = once(lines.next_line()) {
                let line = line.unwrap();
                assert_eq!(line, expected.next().transpose().unwrap());
                if line.is_none() {
                    break;
                }
            }
        }

        let mut segments = open().split(b'a');
        for expected in BufRead::split(text.as_bytes(), b'a') {
            assert_eq!(run(segments.next_segment()).unwrap(), expected.ok());
        }
        assert_eq!(run(segments.next_segment()).unwrap(), None);

        let (mut reader, mut joined) = (open(), String::new());
        for line in text.split_inclusive('\n') {
            assert_eq!(run(reader.read_line(&mut joined)).unwrap(), line.len());
        }
        assert_eq!(joined, text);
    });
}

#[test]
fn lines_go_on_after_a_bad_line_and_after_an_error() {
    let steps = [Give(b"\xff\nha"), Fail(ErrorKind::TimedOut), Give(b"lf")];
    let mut lines = BufReader::new(Script::new(steps)).lines();
    let bad = run(lines.next_line()).unwrap_err();
    assert_eq!(bad.downcast::<FromUtf8Error>().unwrap().as_bytes(), b"\xff");
    run(lines.next_line()).unwrap_err();
    assert_eq!(run(lines.next_line()).unwrap().unwrap(), "half");
}

#[test]
fn read_until_counts_only_the_bytes_of_its_own_call() {
    let mut reader = BufReader::new(Script::new([Give(b"ab"), Wait, Give(b"c;d")]));
    let mut field = Vec::new();
    assert!(once(reader.read_until(b';', &mut field)).is_pending());
    assert_eq!(run(reader.read_until(b';', &mut field)).unwrap(), 2);
    assert_eq!(field, b"abc;");
    assert_eq!(run(reader.fill_buf()).unwrap(), b"d");
}

#[test]
fn chain_and_take_cut_and_join_as_slices_do() {
    for_seeds(|rng| {
        let (front, back) = (random_bytes(rng, 50), random_bytes(rng, 50));
        let mut expected = [&front[..], &back].concat();
        let limit = rng.usize(..120);
        expected.truncate(limit);
        let buffered = |rng: &mut _, bytes| BufReader::with_capacity(7, Erratic::new(rng, bytes));
        let chain = buffered(rng, &front).chain(buffered(rng, &back));
        let (mut reader, mut read) = (chain.take(limit as u64), Vec::new());

        // A read with no room must not be taken for the first reader's end.
        let _ = run(reader.read(&mut []));
        run(reader.read_until(rng.u8(..), &mut read)).unwrap();
        run(reader.read_to_end(&mut read)).unwrap();
        assert_eq!(reader.limit(), (limit - read.len()) as u64);
        assert_eq!(read, expected);
    });
}

#[test]
fn take_does_not_touch_its_reader_at_the_limit() {
    let mut reader = BufReader::new(Script::new([Fail(ErrorKind::Other)])).take(0);
    assert_eq!(run(reader.read(&mut [0])).unwrap(), 0);
    assert_eq!(run(reader.fill_buf()).unwrap(), b"");
}

#[test]
fn futures_are_send_in_generic_code() {
    fn echo<S>(mut stream: S) -> impl Future<Output = std::io::Result<()>> + Send
    where
        S: AsyncBufReadExt + AsyncReadExt + AsyncWriteExt + Unpin + Send,
    {
        let mut line = String::new();
        async move {
            let number = stream.read_u8().await?;
            stream.read_line(&mut line).await?;
            stream.write_all(line.as_bytes()).await?;
            stream.write_u8(number).await
        }
    }
    let mut stream = tokio::io::join(&b"!hi"[..], Vec::new());
    run(echo(&mut stream)).unwrap();
    assert_eq!(stream.writer(), b"hi!");
}
