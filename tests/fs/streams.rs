//! Files that are FIFOs, pipes, sockets or terminals.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;

use rustix::fs::{OFlags, fcntl_getfl};
use rustix::termios::{OptionalActions, OutputModes, SpecialCodeIndex, tcgetattr, tcsetattr};
use tendu::fs::File;
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::time::timeout;

use crate::support::{
    MOMENT, Scratch, code, open_both_ways, pipe_ends, run, socket_ends, terminal_ends,
};

fn all_ends(scratch: &Scratch) -> [(std::fs::File, OwnedFd); 4] {
    let (screen, terminal) = terminal_ends();
    let mut settings = tcgetattr(&terminal).unwrap();
    settings.output_modes = OutputModes::OPOST | OutputModes::ONLCR;
    tcsetattr(&terminal, OptionalActions::Now, &settings).unwrap();
    let terminal = (screen, terminal);
    [pipe_ends(), scratch.fifo_ends(), socket_ends(), terminal]
}

/// Nothing reads, and the runtime has one thread, so a write that blocked would hang the test.
pub async fn fill_each_kind_of_stream() {
    for (mut reader, writer) in all_ends(&Scratch::new()) {
        let mut file = File::from(writer);
        let lines = "some\twords\n".repeat(3000);
        while let Ok(count) = timeout(MOMENT, file.write(lines.as_bytes())).await {
            count.unwrap();
        }
        file.flush().await.unwrap();
        assert!(!fcntl_getfl(&file).unwrap().contains(OFlags::NONBLOCK));

        // A terminal's other end fails where a pipe's ends.
        let drain = std::thread::spawn(move || drop(reader.read_to_end(&mut Vec::new())));
        file.write_all(lines.as_bytes()).await.unwrap();
        drop(file);
        drain.join().unwrap();
    }
}

#[test]
fn a_timeout_fires_on_a_full_stream_which_stays_in_blocking_mode() {
    run(|_| fill_each_kind_of_stream());
}

pub async fn cancel_a_read_of_each_kind_of_stream() {
    for (reader, writer) in all_ends(&Scratch::new()) {
        let mut file = File::from(reader);
        timeout(MOMENT, file.read(&mut [0; 16])).await.unwrap_err();
        let mut reader = file.try_into_std().unwrap();
        let mut writer = std::fs::File::from(writer);
        writer.write_all(b"xy").unwrap();
        let mut byte = [0];
        reader.read_exact(&mut byte).unwrap();
        assert_eq!(&byte, b"x");
        File::from(reader).read_exact(&mut byte).await.unwrap();
        assert_eq!(&byte, b"y");
    }
}

#[test]
fn a_cancelled_read_takes_nothing_and_lets_go_of_the_descriptor() {
    run(|_| cancel_a_read_of_each_kind_of_stream());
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
        let writing = tendu::spawn(async move { writer.write_all(&sent).await.map(|()| sent) });
        reader.read_exact(&mut received).await.unwrap();
        assert!(received == writing.await.unwrap().unwrap());
    });
}

#[test]
fn a_file_opened_as_non_blocking_does_not_wait() {
    run(async |scratch| {
        let mut options = File::options();
        options.read(true).write(true);
        options.custom_flags(libc::O_NONBLOCK);
        let mut file = options.open(scratch.fifo()).await.unwrap();
        let error = file.read(&mut [0]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        let error = file.write_all(&vec![7; 2 << 20]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        assert_eq!(file.read(&mut [0]).await.unwrap(), 1);
    });
}

#[test]
fn the_wrong_end_or_a_lost_peer_is_an_error() {
    run(async |scratch| {
        for (reader, writer) in [pipe_ends(), scratch.fifo_ends()] {
            let (mut reader, mut writer) = (File::from(reader), File::from(writer));
            assert_eq!(code(reader.write(b"x").await), Some(libc::EBADF));
            assert_eq!(code(writer.read(&mut [0]).await), Some(libc::EBADF));
            let bytes = vec![7; 2 << 20];
            let mut writing = writer.write_all(&bytes);
            timeout(MOMENT, &mut writing).await.unwrap_err();
            drop(reader);
            assert_eq!(code(writing.await), Some(libc::EPIPE));
        }
    });
}

#[test]
fn a_terminal_that_is_set_not_to_wait_reads_nothing_at_once() {
    run(async |_| {
        let (_keyboard, terminal) = terminal_ends();
        let mut settings = tcgetattr(&terminal).unwrap();
        settings.special_codes[SpecialCodeIndex::VMIN] = 0;
        tcsetattr(&terminal, OptionalActions::Now, &settings).unwrap();
        assert_eq!(File::from(terminal).read(&mut [0]).await.unwrap(), 0);
    });
}
