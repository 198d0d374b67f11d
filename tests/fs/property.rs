//! Random calls on a file, some cancelled, against the same calls on a `std::fs::File`.
//!
//! A cancelled change may be made or not, but only in its turn. So the test keeps every state that
//! the file may be in, and each call that resolves must agree with `std` from at least one of them.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::pin::pin;
use std::task::Poll;

use fastrand::Rng;
use tempfile::tempfile;
use tendu::fs::File;
use tendu::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::support::{poll_once, run};

const SEEDS: u64 = 40;
const CALLS: usize = 120;
/// With more possible states than this, the test looks at the whole file to narrow them down.
const MOST_STATES: usize = 8;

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
}

/// The bytes read, or a count, a position or a length; or the OS's code.
type Answer = Result<(Vec<u8>, u64), Option<i32>>;

/// The contents and the cursor.
type State = (Vec<u8>, u64);

impl Call {
    fn random(rng: &mut Rng) -> Self {
        // Few letters, so that a write often starts with the bytes of the one before.
        let bytes = (0..rng.usize(1..5)).map(|_| rng.u8(b'a'..b'd')).collect();
        match rng.u8(..12) {
            0..3 => Self::Read(rng.usize(1..12)),
            3 => Self::ReadAt(rng.usize(1..12), rng.u64(..40)),
            4..6 => Self::Write(bytes),
            6 => Self::WriteAt(bytes, rng.u64(..40)),
            7 => Self::Seek(SeekFrom::Start(rng.u64(..20))),
            8 if rng.bool() => Self::Seek(SeekFrom::End(rng.i64(-9..2))),
            8 => Self::Seek(SeekFrom::Current(rng.i64(-4..3))),
            9 => Self::SetLen(rng.u64(20..40)),
            10 => Self::Len,
            _ => Self::Flush,
        }
    }

    async fn on_tendu(&self, file: &mut File) -> Answer {
        let mut buf = [0; 12];
        let number = match *self {
            Self::Read(len) => file.read(&mut buf[..len]).await.map(|n| n as u64),
            Self::ReadAt(len, at) => file.read_at(&mut buf[..len], at).await.map(|n| n as u64),
            Self::Write(ref bytes) => file.write(bytes).await.map(|n| n as u64),
            Self::WriteAt(ref bytes, at) => file.write_at(bytes, at).await.map(|n| n as u64),
            Self::Seek(to) => file.seek(to).await,
            Self::SetLen(len) => file.set_len(len).await.map(|()| 0),
            Self::Len => file.metadata().await.map(|metadata| metadata.len()),
            Self::Flush => file.flush().await.map(|()| 0),
        };
        answer(&buf, number)
    }

    fn on_std(&self, mut file: &std::fs::File, (contents, cursor): &State) -> (Answer, State) {
        file.write_all_at(contents, 0).unwrap();
        file.set_len(contents.len() as u64).unwrap();
        file.seek(SeekFrom::Start(*cursor)).unwrap();
        let mut buf = [0; 12];
        let number = match *self {
            Self::Read(len) => file.read(&mut buf[..len]).map(|n| n as u64),
            Self::ReadAt(len, at) => file.read_at(&mut buf[..len], at).map(|n| n as u64),
            Self::Write(ref bytes) => file.write(bytes).map(|n| n as u64),
            Self::WriteAt(ref bytes, at) => file.write_at(bytes, at).map(|n| n as u64),
            Self::Seek(to) => file.seek(to),
            Self::SetLen(len) => file.set_len(len).map(|()| 0),
            Self::Len => file.metadata().map(|metadata| metadata.len()),
            Self::Flush => Ok(0),
        };
        (answer(&buf, number), state_of(file))
    }

    /// The same call for only as many bytes as it moved, since a read or a write may be short.
    fn shortened(&self, answer: &Answer) -> Self {
        match (self, answer) {
            (&Self::Read(len), &Ok((_, n @ 1..))) => Self::Read(len.min(n as usize)),
            (Self::Write(bytes), &Ok((_, n @ 1..))) => {
                Self::Write(bytes.iter().copied().take(n as usize).collect())
            }
            _ => self.clone(),
        }
    }
}

fn answer(buf: &[u8], number: io::Result<u64>) -> Answer {
    number
        .map(|number| (buf.to_vec(), number))
        .map_err(|error| error.raw_os_error())
}

fn state_of(mut file: &std::fs::File) -> State {
    let mut contents = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut contents, 0).unwrap();
    (contents, file.stream_position().unwrap())
}

async fn check(seed: u64, adopt: fn(std::fs::File) -> File) {
    let mut rng = Rng::with_seed(seed);
    let (model, watched) = (tempfile().unwrap(), tempfile().unwrap());
    let mut file = adopt(watched.try_clone().unwrap());
    let mut other = file.try_clone().await.unwrap();
    let mut states = BTreeSet::from([State::default()]);
    let mut log = Vec::new();

    for _ in 0..CALLS {
        let call = Call::random(&mut rng);
        let resolved = {
            let future = pin!(call.on_tendu(&mut file));
            if rng.u8(..5) < 2 {
                poll_once(future)
            } else {
                Poll::Ready(future.await)
            }
        };
        log.push(format!("{call:?}: {resolved:?}"));
        match (&call, resolved) {
            (Call::Read(_), Poll::Pending) => {}
            (_, Poll::Pending) => {
                let made: Vec<_> = states
                    .iter()
                    .map(|state| call.on_std(&model, state).1)
                    .collect();
                states.extend(made);
            }
            (_, Poll::Ready(answer)) => {
                let call = call.shortened(&answer);
                let outcomes = states.iter().map(|state| call.on_std(&model, state));
                states = outcomes
                    .filter(|(std, _)| *std == answer)
                    .map(|(_, to)| to)
                    .collect();
            }
        }
        if states.len() > MOST_STATES || rng.u8(..20) == 0 {
            file.stream_position().await.unwrap();
            let state = state_of(&watched);
            states.retain(|possible| *possible == state);
            // With nothing in flight, the clone can carry on in the handle's place.
            std::mem::swap(&mut file, &mut other);
        }
        assert!(
            !states.is_empty(),
            "seed {seed}: no history explains\n{}",
            log.join("\n")
        );
    }
    let state = state_of(&file.into_std().await);
    assert!(
        states.contains(&state),
        "seed {seed}: ended as {state:?}\n{}",
        log.join("\n")
    );
}

fn check_all(adopt: fn(std::fs::File) -> File) {
    run(async move |_| {
        for seed in 0..SEEDS {
            check(seed, adopt).await;
        }
    });
}

#[test]
fn a_file_agrees_with_std() {
    check_all(File::from_std);
}

/// A file that had `O_DIRECT` when it was adopted sends every read to the pool, as a cold one
/// does, so here every read can be cancelled.
#[cfg(target_os = "linux")]
#[test]
fn a_file_whose_reads_go_to_the_pool_agrees_with_std() {
    use rustix::fs::{OFlags, fcntl_setfl};
    if fcntl_setfl(tempfile().unwrap(), OFlags::DIRECT).is_err() {
        return crate::common::skip("this file system has no O_DIRECT");
    }
    check_all(|std| {
        fcntl_setfl(&std, OFlags::DIRECT).unwrap();
        let file = File::from_std(std);
        fcntl_setfl(&file, OFlags::empty()).unwrap();
        file
    });
}
