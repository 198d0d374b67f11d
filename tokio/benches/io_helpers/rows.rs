//! The work of each row, written once for both crates.

use std::hint::black_box;
use std::io::{Cursor, IoSlice, SeekFrom};

use super::subject::io::{
    self, AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufReader, BufStream,
    BufWriter,
};
use super::subject::{runtime, spawn};
use crate::Row;

/// Bytes in the text that the rows read and write. It fits in a core's own cache.
const SIZE: usize = 256 << 10;
/// Bytes in a line of the text, and in a small read or write.
const SMALL: usize = 64;
const BLOCK: usize = 8 << 10;
/// Times that one turn does a row's work.
const REPEATS: usize = 20;

/// A row that makes one operation for each `step` bytes of the text.
fn row(
    name: &'static str,
    step: usize,
    work: impl AsyncFn(&'static [u8]) -> io::Result<()> + 'static,
) -> Row {
    let line = format!("{:-<1$}\n", "a line", SMALL - 1);
    let text: &[u8] = line.repeat(SIZE / SMALL).into_bytes().leak();
    let runtime = runtime::Builder::new_current_thread().build().unwrap();
    let turn = move || {
        runtime.block_on(async {
            for _ in 0..REPEATS {
                work(black_box(text)).await.unwrap();
            }
        });
        REPEATS * SIZE / step
    };
    (name, Box::new(turn))
}

async fn read_in_pieces<const N: usize>(mut reader: impl io::AsyncRead + Unpin) -> io::Result<()> {
    let mut piece = [0; N];
    while reader.read(black_box(&mut piece[..])).await? > 0 {}
    Ok(())
}

async fn write_in_pieces(
    mut writer: impl io::AsyncWrite + Unpin,
    text: &[u8],
    size: usize,
) -> io::Result<()> {
    for piece in text.chunks(black_box(size)) {
        writer.write_all(piece).await?;
    }
    black_box(&mut writer).shutdown().await
}

async fn through_duplex<const N: usize>(text: &'static [u8], capacity: usize) -> io::Result<()> {
    let (near, far) = io::duplex(capacity);
    let writer = spawn(write_in_pieces(near, text, N));
    spawn(read_in_pieces::<N>(far)).await??;
    writer.await?
}

pub fn all() -> Vec<Row> {
    reads()
        .into_iter()
        .chain(writes())
        .chain(copies())
        .collect()
}

fn reads() -> Vec<Row> {
    vec![
        row("`BufReader`, `read` of 64 bytes", SMALL, async |text| {
            read_in_pieces::<SMALL>(BufReader::new(text)).await
        }),
        row(
            "`BufReader`, `read_exact` of 64 bytes",
            SMALL,
            async |text| {
                let (mut reader, mut piece) = (BufReader::new(text), [0; SMALL]);
                for _ in 0..SIZE / SMALL {
                    reader.read_exact(black_box(&mut piece[..])).await?;
                }
                Ok(())
            },
        ),
        row("`BufReader`, `read_u8`", 1, async |text| {
            let mut reader = BufReader::new(text);
            for _ in 0..SIZE {
                black_box(reader.read_u8().await?);
            }
            Ok(())
        }),
        row("`BufReader`, `read_u32`", 4, async |text| {
            let mut reader = BufReader::new(text);
            for _ in 0..SIZE / 4 {
                black_box(reader.read_u32().await?);
            }
            Ok(())
        }),
        row("`BufReader`, `seek` and `read_u8`", SMALL, async |text| {
            let mut reader = BufReader::with_capacity(SMALL, Cursor::new(text));
            for offset in (0..SIZE as u64).step_by(SMALL) {
                reader.seek(SeekFrom::Start(offset)).await?;
                black_box(reader.read_u8().await?);
            }
            Ok(())
        }),
        row("`read_line`", SMALL, async |text| {
            let (mut reader, mut line) = (BufReader::new(text), String::new());
            while reader.read_line(&mut line).await? > 0 {
                black_box(&mut line).clear();
            }
            Ok(())
        }),
        row("`read_until`", SMALL, async |text| {
            let (mut reader, mut line) = (BufReader::new(text), Vec::new());
            while reader.read_until(b'\n', &mut line).await? > 0 {
                black_box(&mut line).clear();
            }
            Ok(())
        }),
        row("`lines`", SMALL, async |text| {
            let mut lines = BufReader::new(text).lines();
            while black_box(lines.next_line().await?).is_some() {}
            Ok(())
        }),
        row("`read_buf` of 64 bytes", SMALL, async |mut text| {
            let mut piece = Vec::with_capacity(SMALL);
            while text.read_buf(&mut piece).await? > 0 {
                black_box(&mut piece).clear();
            }
            Ok(())
        }),
        row("`read_to_end` of 8 KiB", BLOCK, async |text| {
            for mut block in text.chunks(BLOCK) {
                block.read_to_end(black_box(&mut Vec::new())).await?;
            }
            Ok(())
        }),
        row("`read_to_string` of 8 KiB", BLOCK, async |text| {
            for mut block in text.chunks(BLOCK) {
                block.read_to_string(black_box(&mut String::new())).await?;
            }
            Ok(())
        }),
        row("`chain` and `take`, 64 bytes", SMALL, async |text| {
            let (front, back) = text.split_at(SIZE / 2);
            read_in_pieces::<SMALL>(front.chain(back).take(SIZE as u64)).await
        }),
        row("`repeat`, 8 KiB", BLOCK, async |_| {
            read_in_pieces::<BLOCK>(io::repeat(black_box(1)).take(SIZE as u64)).await
        }),
    ]
}

fn writes() -> Vec<Row> {
    let output = || Vec::<u8>::with_capacity(SIZE);
    vec![
        row(
            "`BufWriter`, `write_all` of 64 bytes",
            SMALL,
            async move |text| write_in_pieces(BufWriter::new(output()), text, SMALL).await,
        ),
        row("`BufWriter`, `write_u32`", 4, async move |_| {
            let mut writer = BufWriter::new(output());
            for number in 0..SIZE as u32 / 4 {
                writer.write_u32(black_box(number)).await?;
            }
            black_box(writer).flush().await
        }),
        row("`BufWriter`, `write_vectored`", SMALL, async move |text| {
            let mut writer = BufWriter::new(output());
            for (head, body) in text.chunks(SMALL).map(|piece| piece.split_at(8)) {
                let slices = [IoSlice::new(head), IoSlice::new(body)];
                assert_eq!(writer.write_vectored(black_box(&slices)).await?, SMALL);
            }
            black_box(writer).flush().await
        }),
        row(
            "`BufStream`, `write_all` of 64 bytes",
            SMALL,
            async move |text| {
                write_in_pieces(BufStream::new(Cursor::new(output())), text, SMALL).await
            },
        ),
        row("`write_all_buf` of two chunks", SMALL, async move |text| {
            let mut writer = output();
            for (head, body) in text.chunks(SMALL).map(|piece| piece.split_at(8)) {
                let mut chunks = black_box(bytes::Buf::chain(head, body));
                writer.write_all_buf(&mut chunks).await?;
            }
            black_box(writer).flush().await
        }),
        row("`split`, 64 bytes each way", SMALL, async move |text| {
            let (reader, writer) = io::split(io::join(text, output()));
            read_in_pieces::<SMALL>(reader).await?;
            write_in_pieces(writer, text, SMALL).await
        }),
    ]
}

fn copies() -> Vec<Row> {
    let output = || Vec::<u8>::with_capacity(SIZE);
    vec![
        row("`copy`, 8 KiB", BLOCK, async move |mut text| {
            io::copy(&mut text, black_box(&mut output()))
                .await
                .map(drop)
        }),
        row("`copy_buf`, 8 KiB", BLOCK, async move |text| {
            let mut reader = BufReader::new(text);
            io::copy_buf(&mut reader, black_box(&mut output()))
                .await
                .map(drop)
        }),
        row("`copy_bidirectional`, 8 KiB", BLOCK, async move |text| {
            let [a, b] = &mut [(); 2].map(|()| io::join(text, io::sink()));
            io::copy_bidirectional(black_box(a), black_box(b))
                .await
                .map(drop)
        }),
        row("`duplex` between tasks, 64 bytes", SMALL, async |text| {
            through_duplex::<SMALL>(text, 4 * SMALL).await
        }),
        row("`duplex` between tasks, 8 KiB", BLOCK, async |text| {
            through_duplex::<BLOCK>(text, 8 * BLOCK).await
        }),
        row("`SimplexStream`, 64 bytes", SMALL, async |text| {
            let (mut pipe, mut back) = (io::SimplexStream::new_unsplit(BLOCK), [0; SMALL]);
            for piece in text.chunks(SMALL) {
                pipe.write_all(piece).await?;
                pipe.read_exact(black_box(&mut back[..])).await?;
            }
            Ok(())
        }),
    ]
}
