//! `copy` and its kin, and the budget of streams that never wait.

use std::io::ErrorKind;
use std::pin::pin;

use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::support::Step::{Accept, Fail, Give, Stall};
use crate::support::{Erratic, Script, for_seeds, once, random_bytes, run};

#[test]
fn every_byte_arrives_in_each_direction() {
    for_seeds(|rng| {
        let (there, back) = (random_bytes(rng, 300), random_bytes(rng, 300));
        let mut open = |bytes| io::join(Erratic::new(rng, bytes), Erratic::new(rng, &[]));
        let (mut a, mut b, mut c) = (open(&there), open(&back), open(&there));

        let counts = run(io::copy_bidirectional_with_sizes(&mut a, &mut b, 1, 50)).unwrap();
        assert_eq!(counts, (there.len() as u64, back.len() as u64));
        assert_eq!(b.writer().file.get_ref(), &there);
        assert_eq!(a.writer().file.get_ref(), &back);

        run(io::copy(&mut c, &mut a)).unwrap();
        assert_eq!(a.writer().file.get_ref(), &[back, there].concat());
    });
}

#[test]
fn the_writer_is_flushed_when_the_reader_waits_and_at_the_end() {
    let mut reader = Script::new([Give(b"a"), Give(b"b"), Stall, Stall, Give(b"c")]);
    let mut writer = Script::default();
    {
        let mut copying = pin!(io::copy(&mut reader, &mut writer));
        assert!(once(&mut copying).is_pending());
        assert!(once(&mut copying).is_pending());
        assert_eq!(run(copying).unwrap(), 3);
    }
    assert_eq!(writer.log, ["a", "b", "flush", "c", "flush"]);
}

#[test]
fn a_full_writer_ends_the_copy_and_the_rest_stays_in_the_reader() {
    let (mut reader, mut writer) = (
        BufReader::new(&b"abc"[..]),
        Script::new([Accept(1), Accept(0)]),
    );
    let error = run(io::copy_buf(&mut reader, &mut writer)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WriteZero);
    assert_eq!(reader.buffer(), b"bc");
}

#[test]
fn one_direction_is_shut_down_once_while_the_other_goes_on() {
    let mut a = io::join(Script::new([Give(b"ask")]), Script::default());
    let mut b = io::join(
        Script::new([Stall, Stall, Give(b"answer")]),
        Script::default(),
    );
    {
        let mut copying = pin!(io::copy_bidirectional(&mut a, &mut b));
        assert!(once(&mut copying).is_pending());
        assert!(once(&mut copying).is_pending());
        assert_eq!(run(copying).unwrap(), (3, 6));
    }
    assert_eq!(b.writer().log, ["ask", "flush", "shutdown"]);
    assert_eq!(a.writer().log, ["answer", "flush", "shutdown"]);
}

#[tokio::test]
async fn a_direction_that_never_waits_does_not_starve_the_other() {
    for endless_first in [true, false] {
        let mut endless = io::join(io::repeat(0), io::sink());
        let mut failing = io::join(Script::new([Fail(ErrorKind::ConnectionReset)]), io::sink());
        let outcome = match endless_first {
            true => io::copy_bidirectional(&mut endless, &mut failing).await,
            false => io::copy_bidirectional(&mut failing, &mut endless).await,
        };
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
}

/// Whether `operation`, which never has to wait, yields within far more calls than a budget has.
async fn yields<T>(mut operation: impl AsyncFnMut() -> io::Result<T>) -> bool {
    tokio::task::yield_now().await;
    (0..1000).any(|_| once(operation()).is_pending())
}

#[tokio::test]
async fn streams_that_never_wait_spend_the_budget() {
    assert!(yields(async || io::repeat(0).read_u8().await).await);
    assert!(yields(async || io::empty().read(&mut [0]).await).await);
    assert!(yields(async || io::empty().fill_buf().await.map(drop)).await);
    assert!(yields(async || io::sink().write_u8(0).await).await);
    assert!(yields(async || io::copy(&mut &b"a"[..], &mut Vec::new()).await).await);
    let (mut near, mut far) = io::duplex(usize::MAX);
    assert!(yields(async || near.write_u8(0).await).await);
    drop(near);
    assert!(yields(async || far.read(&mut [0]).await).await);
}
