//! Anonymous pipes and FIFOs.

use std::io::{ErrorKind, IoSlice, IoSliceMut};

use futures::future::join;
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::unix::pipe::{OpenOptions, Receiver, Sender, pipe};

use crate::common::run;
use crate::{cancel, is_nonblocking};

#[test]
fn more_than_a_pipe_holds_arrives_in_order() {
    run(1, async {
        let (mut sender, mut receiver) = pipe().unwrap();
        let sent: Vec<u8> = (0..1 << 20).map(|at| (at % 251) as u8).collect();
        let mut received = Vec::new();
        let write = async {
            sender.write_all(&sent).await.unwrap();
            drop(sender);
        };
        join(receiver.read_to_end(&mut received), write)
            .await
            .0
            .unwrap();
        assert!(received == sent);
    });
}

#[test]
fn the_tried_forms_move_bytes_or_would_block() {
    run(1, async {
        let ((sender, receiver), mut byte) = (pipe().unwrap(), [0]);
        sender.writable().await.unwrap();
        assert_eq!(sender.try_write(b"a").unwrap(), 1);
        let slices = [IoSlice::new(b"b"), IoSlice::new(b"cd")];
        assert_eq!(sender.try_write_vectored(&slices).unwrap(), 3);

        receiver.readable().await.unwrap();
        assert_eq!((receiver.try_read(&mut byte).unwrap(), &byte), (1, b"a"));
        let count = receiver.try_read_vectored(&mut [IoSliceMut::new(&mut byte)]);
        assert_eq!((count.unwrap(), &byte), (1, b"b"));
        let mut rest = Vec::new();
        assert_eq!(receiver.try_read_buf(&mut rest).unwrap(), 2);
        assert_eq!(rest, b"cd");
        let error = receiver.try_read(&mut byte).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
        cancel(receiver.readable());
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_fifo_is_read_from_its_first_writer_to_its_last() {
    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        let (path, options) = (folder.path().join("fifo"), OpenOptions::new());
        rustix::fs::mkfifoat(rustix::fs::CWD, &path, 0o600.into()).unwrap();
        let error = options.open_sender(&path).unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::ENXIO));
        options.clone().read_write(true).open_sender(&path).unwrap();

        let (mut receiver, mut text) = (options.open_receiver(&path).unwrap(), String::new());
        cancel(receiver.read_to_string(&mut text));
        let mut sender = options.open_sender(&path).unwrap();
        sender.write_all(b"late").await.unwrap();
        drop(sender);
        receiver.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "late");
    });
}

#[test]
fn only_the_right_end_of_a_pipe_is_taken() {
    run(1, async {
        let error = OpenOptions::new().open_receiver("/dev/null").unwrap_err();
        assert!(error.to_string().contains("not a pipe"));

        let (sender, receiver) = pipe().unwrap();
        let writing = sender.into_blocking_fd().unwrap();
        let reading = receiver.into_nonblocking_fd().unwrap();
        assert!(!is_nonblocking(&writing) && is_nonblocking(&reading));
        if cfg!(target_os = "linux") {
            let error = Sender::from_owned_fd(reading).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            Receiver::from_owned_fd(writing.try_clone().unwrap()).unwrap_err();
        }
        assert!(is_nonblocking(Sender::from_owned_fd(writing).unwrap()));
    });
}

#[test]
fn closing_a_sender_ends_the_input() {
    run(1, async {
        let (mut sender, mut receiver) = pipe().unwrap();
        sender.write_all(b"last").await.unwrap();
        sender.close().await.unwrap();
        let mut text = String::new();
        receiver.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "last");

        sender.close().await.unwrap();
        let errors = [
            sender.write(b"x").await.unwrap_err(),
            sender.try_write(b"x").unwrap_err(),
            sender.writable().await.unwrap_err(),
            sender.into_blocking_fd().unwrap_err(),
        ];
        assert_eq!(errors.map(|it| it.kind()), [ErrorKind::BrokenPipe; 4]);
    });
}

#[test]
fn closing_a_wrapped_socket_ends_the_input() {
    run(1, async {
        let (near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let [mut near, mut far] = [near, far].map(|end| tendu::io::Async::new(end).unwrap());
        near.close().await.unwrap();
        assert_eq!(far.read(&mut [0]).await.unwrap(), 0);
    });
}
