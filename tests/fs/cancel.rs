//! What the `# Cancel safety` sections of `File` promise.

use std::io::{Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;

use futures::{FutureExt, poll};
use tendu::fs::{self, File};
use tendu::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufWriter};
use tendu::task::coop::{consume_budget, has_budget_remaining};
use tendu::time::timeout;

use crate::support::{MOMENT, Scratch, StuckPool, run};

/// A file of ten digits, the first six of which a cancelled read has fetched.
async fn read_ahead(scratch: &Scratch) -> File {
    let (mut file, pool) = (scratch.uncached_file("0123456789").await, StuckPool::new());
    pool.cancel(file.read(&mut [0; 6]));
    pool.release().await;
    file
}

/// Polls `call` when the task has no budget left, and drops it.
async fn cancel(call: impl Future) {
    while has_budget_remaining() {
        consume_budget().await;
    }
    assert!(poll!(std::pin::pin!(call)).is_pending());
}

async fn rest(file: &mut File) -> String {
    let mut text = String::new();
    file.read_to_string(&mut text).await.unwrap();
    text
}

#[test]
fn the_bytes_of_a_cancelled_read_go_to_the_next_reads() {
    run(async |scratch| {
        let mut file = read_ahead(&scratch).await;
        let mut two = [0; 2];
        assert_eq!(file.read(&mut two).await.unwrap(), 2);
        assert_eq!(&two, b"01");
        assert_eq!(file.read(&mut [0; 7]).await.unwrap(), 7);
        assert_eq!(rest(&mut file).await, "9");
    });
}

#[test]
fn a_cancelled_read_leaves_the_cursor_where_it_was() {
    run(async |scratch| {
        let mut file = read_ahead(&scratch).await;
        file.read_exact(&mut [0; 2]).await.unwrap();
        assert_eq!(file.stream_position().await.unwrap(), 2);
        assert_eq!(rest(&mut file).await, "23456789");

        let mut file = read_ahead(&scratch).await;
        file.write_all(b"ab").await.unwrap();
        assert_eq!(rest(&mut file).await, "23456789");
        assert_eq!(scratch.text(), "ab23456789");

        let clone = read_ahead(&scratch).await.try_clone().await.unwrap();
        assert_eq!(clone.try_into_std().unwrap().stream_position().unwrap(), 0);

        let file = read_ahead(&scratch).await;
        assert_eq!(file.into_std().await.stream_position().unwrap(), 0);
    });
}

#[test]
fn the_bytes_of_a_cancelled_read_do_not_hide_a_later_change() {
    run(async |scratch| {
        let mut file = read_ahead(&scratch).await;
        file.write_all_at(b"ab", 1).await.unwrap();
        assert_eq!(rest(&mut file).await, "0ab3456789");

        let mut file = read_ahead(&scratch).await;
        file.read_exact(&mut [0]).await.unwrap();
        file.set_len(3).await.unwrap();
        assert_eq!(rest(&mut file).await, "12");
    });
}

#[test]
fn a_cancelled_read_that_has_not_begun_is_withdrawn_by_a_write() {
    run(async |scratch| {
        let (mut file, pool) = (scratch.uncached_file("0123456789").await, StuckPool::new());
        pool.cancel(file.read(&mut [0; 6]));
        file.write_all(b"ab").await.unwrap();
        pool.release().await;
        assert_eq!(file.try_into_std().unwrap().stream_position().unwrap(), 2);
    });
}

#[test]
fn a_cancelled_write_or_seek_does_nothing() {
    run(async |scratch| {
        let mut file = scratch.file("");
        cancel(file.write(b"abc")).await;
        cancel(file.write_at(b"abc", 5)).await;
        cancel(file.seek(SeekFrom::Start(9))).await;
        file.write_all(b"ab").await.unwrap();
        assert_eq!(scratch.text(), "ab");
    });
}

#[test]
fn a_cancelled_flush_of_a_buffer_can_be_made_again_after_any_call() {
    run(async |scratch| {
        let mut writer = BufWriter::new(scratch.file(""));
        writer.write_all(b"one ").await.unwrap();
        cancel(writer.flush()).await;
        writer.get_ref().metadata().await.unwrap();
        writer.get_ref().sync_all().await.unwrap();
        writer.write_all(b"two").await.unwrap();
        writer.flush().await.unwrap();
        assert_eq!(scratch.text(), "one two");
    });
}

#[test]
fn a_cancelled_change_never_lands_on_top_of_a_later_call() {
    run(async |scratch| {
        let (file, pool) = (scratch.file("......"), StuckPool::new());
        let mut clone = file.try_clone().await.unwrap();
        pool.cancel(file.set_len(2));
        clone.write_all(b"newer").await.unwrap();
        pool.cancel(file.set_permissions(PermissionsExt::from_mode(0o600)));
        file.set_permissions(PermissionsExt::from_mode(0o640))
            .await
            .unwrap();
        pool.release().await;
        assert_eq!(scratch.text(), "newer.");
        assert_eq!(
            file.metadata().await.unwrap().permissions().mode() & 0o777,
            0o640
        );
    });
}

#[test]
fn a_cancelled_call_on_a_path_never_lands_on_top_of_a_later_one() {
    run(async |scratch| {
        let (path, pool) = (scratch.path("file"), StuckPool::new());
        pool.cancel(File::create(&path));
        pool.cancel(fs::remove_dir_all(scratch.root()));
        pool.cancel(fs::rename(scratch.put("other", "moved"), &path));
        pool.cancel(fs::write(&path, "older"));
        fs::write(&path, "newer").await.unwrap();
        pool.release().await;
        assert_eq!(scratch.text(), "newer");
    });
}

#[test]
fn a_call_waits_for_a_cancelled_change_that_has_begun() {
    run(async |scratch| {
        let path = scratch.path("file");
        let mut writing = Box::pin(fs::write(&path, vec![7; 32 << 20]));
        if poll!(&mut writing).is_pending() {
            while !path.exists() {
                std::thread::yield_now();
            }
        }
        drop(writing);
        assert_eq!(fs::metadata(&path).await.unwrap().len(), 32 << 20);
    });
}

/// A lease makes the open wait, just before it empties the file.
#[test]
#[cfg(target_os = "linux")]
fn a_call_waits_for_a_cancelled_create_that_has_begun_however_it_writes_the_path() {
    use std::os::fd::AsRawFd;

    let name =
        "cancel::a_call_waits_for_a_cancelled_create_that_has_begun_however_it_writes_the_path";
    crate::common::isolated(name, || {
        run(async |scratch| {
            std::env::set_current_dir(scratch.root()).unwrap();
            let path = scratch.put("file", "older");
            let holder = std::fs::File::open(&path).unwrap();
            // SAFETY: the calls take plain numbers.
            let lease = |command| unsafe {
                libc::signal(libc::SIGIO, libc::SIG_IGN);
                libc::fcntl(holder.as_raw_fd(), command, libc::F_RDLCK)
            };
            assert_eq!(lease(libc::F_SETLEASE), 0);
            let mut creating = Box::pin(File::create("./file"));
            while lease(libc::F_GETLEASE) == libc::F_RDLCK {
                timeout(MOMENT, &mut creating).await.unwrap_err();
            }
            drop(creating);
            timeout(MOMENT, fs::metadata(&path)).await.unwrap_err();
            drop(holder);
            assert_eq!(fs::metadata(&path).await.unwrap().len(), 0);
        });
    });
}

#[test]
fn a_cancelled_read_of_a_whole_fifo_takes_no_more() {
    run(async |scratch| {
        let fifo = scratch.fifo();
        let mut both_ends = File::from_std(crate::support::open_both_ways(&fifo));
        timeout(MOMENT, fs::read(&fifo)).await.unwrap_err();
        both_ends.write_all(b"later").await.unwrap();
        tendu::time::sleep(MOMENT).await;
        assert_eq!(both_ends.read(&mut [0; 8]).await.unwrap(), 5);

        drop(both_ends);
        let (text, sent) = tendu::join!(fs::read_to_string(&fifo), fs::write(&fifo, "whole"));
        assert_eq!((text.unwrap(), sent.unwrap()), ("whole".into(), ()));
    });
}

#[test]
fn a_cancelled_copy_does_not_hold_up_calls_on_its_source() {
    run(async |scratch| {
        let fifo = scratch.fifo();
        let copying = fs::copy(&fifo, scratch.path("copy"));
        timeout(MOMENT, copying).await.unwrap_err();
        // The copy is waiting for this writer.
        File::create(&fifo).await.unwrap();
    });
}

#[test]
fn into_std_waits_for_the_calls_that_hold_the_file() {
    run(async |scratch| {
        let (file, pool) = (scratch.file("abc"), StuckPool::new());
        pool.cancel(file.metadata());
        let mut taking = Box::pin(file.try_into_std().unwrap_err().into_std());
        timeout(MOMENT, &mut taking).await.unwrap_err();
        pool.release().await;
        taking.await.write_all(b"A").unwrap();
        assert_eq!(scratch.text(), "Abc");
    });
}

/// Each task also rewrites bytes with their own value, and asks for the position. That makes the
/// fetched bytes of the others stale, or gives them back.
#[test]
fn clones_that_read_at_once_and_give_up_get_each_byte_once() {
    crate::common::run(4, async {
        let scratch = Scratch::new();
        let contents: Vec<u8> = (0..20_000_u32).flat_map(u32::to_le_bytes).collect();
        let file = scratch.uncached_file(&contents).await;
        let mut tasks = Vec::new();
        for seed in 0..4 {
            let mut file = file.try_clone().await.unwrap();
            tasks.push(tendu::spawn(async move {
                let (mut rng, mut got) = (fastrand::Rng::with_seed(seed), Vec::new());
                loop {
                    let mut buf = vec![0; 4 * rng.usize(1..20)];
                    let read = match rng.u8(..6) {
                        0 => file.write_all_at(&[0; 4], 0).await.map(|()| None),
                        1 => file.stream_position().await.map(|_| None),
                        2 => file.read(&mut buf).now_or_never().transpose(),
                        _ => file.read(&mut buf).await.map(Some),
                    };
                    match read.unwrap() {
                        Some(0) => return got,
                        count => got.extend(buf[..count.unwrap_or(0)].as_chunks::<4>().0),
                    }
                }
            }));
        }
        let got: Vec<Vec<[u8; 4]>> = futures::future::try_join_all(tasks).await.unwrap();
        let mut numbers = Vec::from_iter(got.concat().into_iter().map(u32::from_le_bytes));
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..20_000));
    });
}
