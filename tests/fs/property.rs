//! Random calls, some of them cancelled, against a model in memory.
//!
//! Each call goes through either family of I/O traits, and maybe through a half of a split. In the
//! model a cancelled read, write, seek or flush does nothing at all.

use std::io::{self, IoSlice, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::pin::pin;
use std::task::Poll;

use fastrand::Rng;
use futures::poll;
use tempfile::tempfile;
use tendu::fs::File;
use tendu::io::BufWriter;
use tendu::task::coop::{consume_budget, has_budget_remaining};
use tendu::task::yield_now;

use crate::common::isolated;
use crate::support::{Scratch, pipe_ends, redirected, run, socket_ends, terminal_ends};

const SEEDS: u64 = 40;

cfg_select! {
    feature = "tokio" => {
        use tokio::io as second;
        trait Writer: futures::AsyncWrite + tokio::io::AsyncWrite + Unpin {}
        impl<W: futures::AsyncWrite + tokio::io::AsyncWrite + Unpin> Writer for W {}
    }
    _ => {
        /// Without Tokio's traits, both families are those of `futures`.
        mod second {
            pub use futures::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
            pub use super::first::split;
        }
        trait Writer: futures::AsyncWrite + Unpin {}
        impl<W: futures::AsyncWrite + Unpin> Writer for W {}
    }
}

mod first {
    use futures::io::{ReadHalf, WriteHalf};
    pub use futures::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

    pub fn split(
        file: &mut super::File,
    ) -> (ReadHalf<&mut super::File>, WriteHalf<&mut super::File>) {
        file.split()
    }
}

/// Evaluates `$body` with the helpers of one family in scope.
macro_rules! in_family {
    ($second:expr, $body:expr) => {
        if $second {
            #[allow(unused_imports)]
            use second::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, split};
            $body
        } else {
            #[allow(unused_imports)]
            use first::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, split};
            $body
        }
    };
}

/// Polls `call` once or twice, often with the task's budget spent, and drops it.
async fn give_up_on<F: Future>(call: F, rng: &mut Rng) -> Poll<F::Output> {
    let mut call = pin!(call);
    if rng.u8(..3) == 0 {
        while has_budget_remaining() {
            consume_budget().await;
        }
    }
    let mut outcome = poll!(&mut call);
    if outcome.is_pending() && rng.u8(..4) == 0 {
        yield_now().await;
        outcome = poll!(&mut call);
    }
    if !has_budget_remaining() {
        yield_now().await;
    }
    outcome
}

#[derive(Clone, Debug)]
enum Call {
    Read(usize),
    ReadAt(usize, u64),
    Write(Vec<u8>),
    WriteAt(Vec<u8>, u64),
    Seek(SeekFrom),
    SetLen(u64),
    Len,
    Flush,
    Clone,
}

/// The bytes read, and a count, a position or a length; or the OS's code.
type Answer = Result<(Vec<u8>, u64), Option<i32>>;

#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    contents: Vec<u8>,
    cursor: u64,
}

impl Call {
    fn random(rng: &mut Rng) -> Self {
        // Few letters, so that a write often starts with the bytes of the one before.
        let bytes = (0..rng.usize(1..5)).map(|_| rng.u8(b'a'..b'd')).collect();
        match rng.u8(..15) {
            0..4 => Self::Read(rng.usize(1..12)),
            4 => Self::ReadAt(rng.usize(1..12), rng.u64(..40)),
            5..8 => Self::Write(bytes),
            8 => Self::WriteAt(bytes, rng.u64(..40)),
            9 => Self::Seek(SeekFrom::Start(rng.u64(..20))),
            10 if rng.bool() => Self::Seek(SeekFrom::End(rng.i64(-9..2))),
            10 => Self::Seek(SeekFrom::Current(rng.i64(-4..3))),
            11 => Self::SetLen(rng.u64(20..40)),
            12 => Self::Len,
            13 => Self::Flush,
            _ => Self::Clone,
        }
    }

    async fn on_file(&self, file: &mut File, second: bool, half: bool) -> Answer {
        let mut buf = [0; 12];
        let count = |count| count as u64;
        let number = in_family!(
            second,
            match *self {
                Self::Read(len) if half => split(file).0.read(&mut buf[..len]).await.map(count),
                Self::Read(len) => file.read(&mut buf[..len]).await.map(count),
                Self::ReadAt(len, at) => file.read_at(&mut buf[..len], at).await.map(count),
                Self::Write(ref bytes) if half => split(file).1.write(bytes).await.map(count),
                Self::Write(ref bytes) => file.write(bytes).await.map(count),
                Self::WriteAt(ref bytes, at) => file.write_at(bytes, at).await.map(count),
                Self::Seek(to) => file.seek(to).await,
                Self::SetLen(len) => file.set_len(len).await.map(|()| 0),
                Self::Len => file.metadata().await.map(|metadata| metadata.len()),
                Self::Flush if half => split(file).1.flush().await.map(|()| 0),
                Self::Flush => file.flush().await.map(|()| 0),
                Self::Clone => file
                    .try_clone()
                    .await
                    .map(|clone| *file = clone)
                    .map(|()| 0),
            }
        );
        match number {
            Ok(number) if matches!(self, Self::Read(_) | Self::ReadAt(..)) => {
                Ok((buf[..number as usize].to_vec(), number))
            }
            Ok(number) => Ok((Vec::new(), number)),
            Err(error) => Err(error.raw_os_error()),
        }
    }

    fn on_model(&self, model: &mut Model) -> Answer {
        let Model { contents, cursor } = model;
        let (mut read, end) = (Vec::new(), contents.len() as u64);
        let at = match *self {
            Self::ReadAt(_, at) | Self::WriteAt(_, at) => at as usize,
            _ => *cursor as usize,
        };
        let number = match *self {
            Self::Read(len) | Self::ReadAt(len, _) => {
                read.extend(contents.iter().skip(at).take(len));
                read.len() as u64
            }
            Self::Write(ref bytes) | Self::WriteAt(ref bytes, _) => {
                contents.resize(contents.len().max(at + bytes.len()), 0);
                contents[at..][..bytes.len()].copy_from_slice(bytes);
                bytes.len() as u64
            }
            Self::Seek(to) => {
                let to = match to {
                    SeekFrom::Start(to) => Some(to),
                    SeekFrom::End(by) => end.checked_add_signed(by),
                    SeekFrom::Current(by) => cursor.checked_add_signed(by),
                };
                *cursor = to.ok_or(Some(libc::EINVAL))?;
                *cursor
            }
            Self::SetLen(len) => {
                contents.resize(len as usize, 0);
                0
            }
            Self::Len => end,
            Self::Flush | Self::Clone => 0,
        };
        if let Self::Read(_) | Self::Write(_) = self {
            *cursor += number;
        }
        Ok((read, number))
    }
}

async fn check_file(seed: u64, mut file: File) {
    let mut rng = Rng::with_seed(seed);
    let mut other = file.try_clone().await.unwrap();
    // A cancelled `set_len` is made or not, but only in its turn. So there can be several models.
    let mut models = vec![Model::default()];
    let mut log = Vec::new();
    let mut call = Call::Flush;

    for _ in 0..150 {
        if rng.u8(..5) > 0 {
            call = Call::random(&mut rng);
        }
        if rng.u8(..4) == 0 {
            std::mem::swap(&mut file, &mut other);
        }
        let (second, half) = (rng.bool(), rng.bool());
        let made = call.on_file(&mut file, second, half);
        let outcome = if rng.bool() {
            give_up_on(made, &mut rng).await
        } else {
            Poll::Ready(made.await)
        };
        log.push(format!("{call:?} ({second}, {half}): {outcome:?}"));
        match (&call, outcome) {
            (_, Poll::Ready(answer)) => models.retain_mut(|model| call.on_model(model) == answer),
            (Call::SetLen(_), Poll::Pending) => {
                for mut model in models.clone() {
                    call.on_model(&mut model).unwrap();
                    models.extend((!models.contains(&model)).then_some(model));
                }
            }
            (_, Poll::Pending) => {}
        }
        assert!(!models.is_empty(), "seed {seed}:\n{}", log.join("\n"));
    }
    let mut file = file.into_std().await;
    let mut contents = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut contents, 0).unwrap();
    let cursor = file.stream_position().unwrap();
    let end = Model { contents, cursor };
    assert!(models.contains(&end), "seed {seed}: {end:?}\n{log:#?}");
}

#[test]
fn a_file_agrees_with_the_model() {
    run(async |_| {
        for seed in 0..SEEDS {
            check_file(seed, tempfile().unwrap().into()).await;
        }
    });
}

#[test]
fn a_file_whose_reads_go_to_the_pool_agrees_with_the_model() {
    run(async |scratch| {
        for seed in 0..SEEDS {
            check_file(seed, scratch.uncached_file("").await).await;
        }
    });
}

/// Writes to a stream that is often full. `reader` must get exactly the bytes that calls reported.
async fn check_stream<W: Writer>(
    seed: u64,
    mut reader: impl Read,
    mut handle: impl AsyncFnMut() -> W,
) {
    let mut rng = Rng::with_seed(seed);
    let mut writer = handle().await;
    // The bytes that have been reported as written and not yet read.
    let mut model = Vec::new();
    let mut drain = |model: &mut Vec<u8>, count| {
        let mut bytes = vec![0; count];
        reader.read_exact(&mut bytes).unwrap();
        assert!(model.drain(..count).eq(bytes), "seed {seed}: other bytes");
    };
    let mut bytes = vec![0];

    for _ in 0..100 {
        // Otherwise the last bytes are offered again, as by a retry.
        if rng.bool() {
            bytes = vec![
                0;
                if rng.bool() {
                    rng.usize(1..9)
                } else {
                    rng.usize(1..60_000)
                }
            ];
            rng.fill(&mut bytes);
        }
        let (start, rest) = bytes.split_at(rng.usize(..bytes.len()));
        let slices = [start, rest].map(IoSlice::new);
        let (second, kind) = (rng.bool(), rng.u8(..8));
        match kind {
            0 => writer = handle().await,
            1 => {
                let count = rng.usize(..=model.len());
                drain(&mut model, count);
            }
            _ => {
                let mut call = pin!(async {
                    in_family!(
                        second,
                        match kind {
                            2 => writer.flush().await.map(|()| 0),
                            3 => writer.write_vectored(&slices).await,
                            _ => writer.write(&bytes).await,
                        }
                    )
                });
                let mut outcome = give_up_on(&mut call, &mut rng).await;
                if outcome.is_pending() && rng.u8(..4) == 0 {
                    let count = model.len();
                    drain(&mut model, count);
                    outcome = Poll::Ready(call.await);
                }
                if let Poll::Ready(count) = outcome {
                    model.extend(&bytes[..count.unwrap()]);
                }
            }
        }
    }
    // A last byte shows that nothing else is on its way.
    let count = model.len();
    drain(&mut model, count);
    in_family!(false, writer.write_all(b"$").await.unwrap());
    drain(&mut vec![b'$'], 1);
}

/// Makes the reading end and the writing end of a stream.
type Ends = fn(&Scratch) -> (std::fs::File, OwnedFd);

const STREAMS: [Ends; 4] = [
    |_| pipe_ends(),
    Scratch::fifo_ends,
    |_| socket_ends(),
    |_| terminal_ends(),
];

#[test]
fn a_file_that_is_a_stream_gets_the_bytes_that_were_reported() {
    run(async |_| {
        for (seed, ends) in (0..SEEDS).zip(STREAMS.iter().cycle()) {
            let (reader, writer) = ends(&Scratch::new());
            let file = File::from(writer);
            check_stream(seed, reader, async || file.try_clone().await.unwrap()).await;
        }
    });
}

#[test]
fn a_pipe_gets_the_bytes_that_were_reported() {
    run(async |_| {
        for seed in 0..SEEDS / 4 {
            let (reader, writer) = pipe_ends();
            let sender = || tendu::net::unix::pipe::Sender::from_owned_fd(writer.try_clone()?);
            check_stream(seed, reader, async || sender().unwrap()).await;
        }
    });
}

#[test]
fn stdout_gets_the_bytes_that_were_reported() {
    isolated("property::stdout_gets_the_bytes_that_were_reported", || {
        let all = STREAMS.into_iter().chain([Scratch::file_ends as Ends]);
        for (seed, ends) in (0..SEEDS).zip(all.cycle()) {
            let (reader, writer) = ends(&Scratch::new());
            redirected(writer, || {
                run(async move |_| check_stream(seed, reader, async || tendu::io::stdout()).await);
            });
        }
    });
}

/// A logging loop: each write races a tick that flushes, and is offered again if it loses.
async fn log_lines(mut writer: impl futures::AsyncWrite + Unpin, text: &str) {
    use futures::AsyncWriteExt;

    let mut tick = tendu::time::interval(std::time::Duration::from_millis(1));
    for line in text.split_inclusive('\n') {
        let mut rest = line.as_bytes();
        while !rest.is_empty() {
            tendu::select! {
                count = writer.write(rest) => rest = &rest[count.unwrap()..],
                _ = tick.tick() => _ = poll!(writer.flush()),
            }
        }
    }
    writer.flush().await.unwrap();
}

#[test]
fn a_logging_loop_writes_each_line_once() {
    isolated("property::a_logging_loop_writes_each_line_once", || {
        let text: String = (0..20_000).map(|line| format!("line {line}\n")).collect();
        for (to_file, buffered) in [(true, false), (true, true), (false, false), (false, true)] {
            for ends in [|_: &_| pipe_ends(), Scratch::file_ends] {
                let (reader, writer) = ends(&Scratch::new());
                let is_pipe = !reader.metadata().unwrap().is_file();
                let early = is_pipe.then(|| reader.try_clone().unwrap());
                let early = early.map(|pipe| std::thread::spawn(|| io::read_to_string(pipe)));
                let text_to_log = text.clone();
                redirected(writer, || {
                    run(async move |_| {
                        let out = tendu::io::stdout();
                        let writer: Box<dyn futures::AsyncWrite + Unpin> = match to_file {
                            true => Box::new(File::from(out.as_fd().try_clone_to_owned().unwrap())),
                            false => Box::new(out),
                        };
                        let capacity = if buffered { 5000 } else { 0 };
                        log_lines(BufWriter::with_capacity(capacity, writer), &text_to_log).await;
                    });
                });
                let logged =
                    early.map_or_else(|| io::read_to_string(reader), |it| it.join().unwrap());
                assert!(logged.unwrap() == text, "{to_file}, {buffered}, {is_pipe}");
            }
        }
    });
}
