//! What the `# Cancel safety` sections of `File` promise.

use std::io::{IoSlice, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;

use tendu::fs::File;
use tendu::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufWriter};
use tendu::time::timeout;

use crate::support::{MOMENT, Scratch, StuckPool, open_both_ways, poll_once, run};

/// A file of ten digits, the first six of which a cancelled read has fetched.
async fn read_ahead(scratch: &Scratch) -> File {
    let (mut file, pool) = (scratch.file(""), StuckPool::new());
    pool.cancel(file.read(&mut [0; 6]));
    scratch.put("file", "0123456789");
    pool.release().await;
    file
}

/// A file whose cancelled write of `abc` has landed.
async fn written_ahead(scratch: &Scratch) -> File {
    let (mut file, pool) = (scratch.file(""), StuckPool::new());
    pool.cancel(file.write(b"abc"));
    pool.release().await;
    file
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
        assert_eq!(rest(&mut file).await, "23456789");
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

        let file = read_ahead(&scratch).await.try_into_std().unwrap_err();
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
        let (mut file, pool) = (scratch.file(""), StuckPool::new());
        pool.cancel(file.read(&mut [0; 6]));
        scratch.put("file", "0123456789");
        file.write_all(b"ab").await.unwrap();
        pool.release().await;
        assert_eq!(file.try_into_std().unwrap().stream_position().unwrap(), 2);
    });
}

#[test]
fn a_timed_out_read_of_a_fifo_loses_nothing_and_blocks_no_write() {
    run(async |scratch| {
        let mut file = File::from_std(open_both_ways(&scratch.fifo()));
        let mut clone = file.try_clone().await.unwrap();
        timeout(MOMENT, file.read(&mut [0; 16])).await.unwrap_err();
        file.write_all(b"hello").await.unwrap();
        drop(file);
        let mut bytes = [0; 5];
        clone.read_exact(&mut bytes[..2]).await.unwrap();
        clone.read_exact(&mut bytes[2..]).await.unwrap();
        assert_eq!(&bytes, b"hello");
    });
}

#[test]
fn the_halves_of_a_fifo_do_not_wait_for_each_other() {
    run(async |scratch| {
        let (mut reader, mut writer) = File::from_std(open_both_ways(&scratch.fifo())).split();
        let sent: Vec<u8> = (0..1_000_000_u32)
            .map(|index| (index % 251) as u8)
            .collect();
        let mut received = vec![0; sent.len()];
        futures::try_join!(writer.write_all(&sent), reader.read_exact(&mut received)).unwrap();
        assert!(received == sent);
    });
}

#[test]
fn a_write_of_other_bytes_gets_its_own_count() {
    run(async |scratch| {
        for other in ["x", "xyz", "ab", "abXde"] {
            let mut file = written_ahead(&scratch).await;
            assert_eq!(file.write(other.as_bytes()).await.unwrap(), other.len());
            assert_eq!(scratch.text(), format!("abc{other}"));
        }
    });
}

#[test]
fn a_write_that_is_offered_again_with_more_is_made_once() {
    run(async |scratch| {
        let mut file = written_ahead(&scratch).await;
        assert_eq!(file.write(b"").await.unwrap(), 0);
        assert_eq!(file.write(b"abcdef").await.unwrap(), 3);
        assert_eq!(scratch.text(), "abc");

        let mut file = written_ahead(&scratch).await;
        let slices = [IoSlice::new(b"a"), IoSlice::new(b"bcd"), IoSlice::new(b"e")];
        assert_eq!(file.write_vectored(&slices).await.unwrap(), 3);
        assert_eq!(scratch.text(), "abc");

        let (mut writer, pool) = (BufWriter::new(scratch.file("")), StuckPool::new());
        writer.write_all(b"one ").await.unwrap();
        pool.cancel(writer.flush());
        writer.write_all(b"two").await.unwrap();
        pool.release().await;
        writer.flush().await.unwrap();
        assert_eq!(scratch.text(), "one two");
    });
}

#[test]
fn after_any_other_call_the_same_bytes_are_a_new_write() {
    run(async |scratch| {
        for call in ["flush", "seek", "metadata", "sync", "read", "read_at"] {
            let mut file = written_ahead(&scratch).await;
            match call {
                "flush" => file.flush().await.unwrap(),
                "seek" => assert_eq!(file.stream_position().await.unwrap(), 3),
                "metadata" => assert_eq!(file.metadata().await.unwrap().len(), 3),
                "sync" => file.sync_data().await.unwrap(),
                "read" => assert_eq!(rest(&mut file).await, ""),
                _ => assert_eq!(file.read_at(&mut [0; 4], 0).await.unwrap(), 3),
            }
            file.write_all(b"abc").await.unwrap();
            assert_eq!(scratch.text(), "abcabc", "after {call}");
        }
    });
}

#[test]
fn a_cancelled_seek_is_made_once_if_retried() {
    run(async |scratch| {
        for (next, expected) in [(SeekFrom::Current(2), 2), (SeekFrom::Current(3), 5)] {
            let (mut file, pool) = (scratch.file("0123456789"), StuckPool::new());
            pool.cancel(file.seek(SeekFrom::Current(2)));
            pool.release().await;
            assert_eq!(file.seek(next).await.unwrap(), expected);
        }
    });
}

#[test]
fn a_cancelled_change_never_lands_on_top_of_a_later_one() {
    run(async |scratch| {
        let (mut file, pool) = (scratch.file("......"), StuckPool::new());
        pool.cancel(file.write(b"write"));
        pool.cancel(file.write_at(b"old", 0));
        pool.cancel(file.set_len(2));
        pool.cancel(file.set_permissions(PermissionsExt::from_mode(0o600)));
        pool.cancel(file.sync_all());
        file.write_all_at(b"newer", 0).await.unwrap();
        file.set_permissions(PermissionsExt::from_mode(0o640))
            .await
            .unwrap();
        pool.release().await;
        assert_eq!(scratch.text(), "newer");
        assert_eq!(
            file.metadata().await.unwrap().permissions().mode() & 0o777,
            0o640
        );
    });
}

#[test]
fn a_read_comes_after_a_cancelled_change() {
    run(async |scratch| {
        let (mut file, pool) = (scratch.file("0123456789"), StuckPool::new());
        let mut clone = file.try_clone().await.unwrap();
        pool.cancel(file.write_at(b"ab", 0));
        let mut two = [0; 2];
        file.read_exact_at(&mut two, 0).await.unwrap();
        assert_eq!(&two, b"ab");
        pool.cancel(file.write(b"wxyz"));
        assert_eq!(rest(&mut clone).await, "456789");
        pool.cancel(file.set_len(5));
        clone.flush().await.unwrap();
        assert_eq!(scratch.text(), "wxyz4");
    });
}

#[test]
fn into_std_waits_for_the_calls_that_hold_the_file() {
    run(async |scratch| {
        let (mut file, pool) = (scratch.file(""), StuckPool::new());
        pool.cancel(file.read_at(&mut [0], 0));
        pool.cancel(file.write(b"abc"));
        let mut taking = Box::pin(file.try_into_std().unwrap_err().into_std());
        timeout(MOMENT, &mut taking).await.unwrap_err();
        pool.release().await;
        taking.await.write_all(b"def").unwrap();
        assert_eq!(scratch.text(), "abcdef");
    });
}

#[test]
fn a_dropped_file_is_closed_when_its_cancelled_write_ends() {
    run(async |_| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let mut file = File::from(std::os::fd::OwnedFd::from(writer));
        let _ = poll_once(file.write(b"last words"));
        drop(file);
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        assert_eq!(text, "last words");
    });
}
