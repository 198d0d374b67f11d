use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::net::{Shutdown, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use futures::future::try_join_all;
use tendu::io::{Async, AsyncReadExt, AsyncWriteExt, Interest, Ready};
use tendu::task::yield_now;

use crate::Probe;
use crate::common::run;

pub fn pipe() -> (Async<PipeReader>, PipeWriter) {
    let (reader, writer) = io::pipe().unwrap();
    (Async::new(reader).unwrap(), writer)
}

/// Reads one byte without waiting. The end of the input is `None`.
pub fn byte<T: AsFd>(source: &T) -> io::Result<Option<u8>> {
    let mut byte = [0];
    Ok((rustix::io::read(source, &mut byte)? == 1).then_some(byte[0]))
}

/// Returns once the one worker's poller has delivered everything that happened before the call.
async fn settle() {
    for _ in 0..2 {
        let (reader, mut writer) = pipe();
        writer.write_all(b"x").unwrap();
        reader.readable().await.unwrap();
    }
}

#[test]
fn is_readable_only_once_there_is_something_to_read() {
    run(1, async {
        let ((reader, mut writer), probe) = (pipe(), Probe::new());
        let mut readable = Box::pin(reader.readable());
        assert!(probe.poll(&mut readable).is_pending());
        settle().await;
        assert_eq!(probe.wakes(), 0);
        writer.write_all(b"x").unwrap();
        readable.await.unwrap();

        assert_eq!(reader.try_io(Interest::READABLE, byte).unwrap(), Some(b'x'));
        let drained = reader.try_io(Interest::READABLE, byte).unwrap_err();
        assert_eq!(drained.kind(), ErrorKind::WouldBlock);
        assert!(probe.poll(&mut Box::pin(reader.readable())).is_pending());
        let untried = reader.try_io::<()>(Interest::READABLE, |_| panic!("it is known to block"));
        assert_eq!(untried.unwrap_err().kind(), ErrorKind::WouldBlock);
    });
}

#[test]
fn data_and_then_the_end_arrive_after_an_early_close() {
    run(1, async {
        let (mut reader, mut writer) = pipe();
        writer.write_all(b"hello").unwrap();
        drop(writer);
        settle().await;
        let mut buffer = [0; 64];
        assert_eq!(reader.read(&mut buffer).await.unwrap(), 5);
        assert_eq!(reader.read(&mut buffer).await.unwrap(), 0);
        assert_eq!(reader.read(&mut buffer).await.unwrap(), 0);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn short_reads_of_a_packet_pipe_lose_nothing() {
    use rustix::pipe::{PipeFlags, pipe_with};
    run(1, async {
        let (reader, writer) = pipe_with(PipeFlags::DIRECT | PipeFlags::CLOEXEC).unwrap();
        let mut reader = Async::new(reader).unwrap();
        for _ in 0..3 {
            rustix::io::write(&writer, b"packet").unwrap();
        }
        settle().await;
        for _ in 0..3 {
            assert_eq!(reader.read(&mut [0; 64]).await.unwrap(), 6);
        }
    });
}

#[test]
fn events_between_a_would_block_and_its_clearing_keep_it_ready() {
    // Enough to bring a count of eight bits round to where it was.
    for events in [1, 256] {
        run(1, async move {
            let (reader, mut writer) = pipe();
            let outcome = reader.try_io(Interest::READABLE, |pipe| {
                let outcome = byte(pipe);
                for _ in 0..events {
                    writer.write_all(b"x").unwrap();
                    std::thread::scope(|scope| {
                        let handle = tendu::runtime::Handle::current();
                        scope.spawn(move || handle.block_on(settle()));
                    });
                }
                outcome
            });
            assert_eq!(outcome.unwrap_err().kind(), ErrorKind::WouldBlock);
            assert_eq!(reader.read_with(byte).await.unwrap(), Some(b'x'));
        });
    }
}

#[test]
fn an_empty_buffer_is_read_at_once_and_an_empty_datagram_is_not_the_end() {
    run(1, async {
        let (mut reader, _writer) = pipe();
        assert_eq!(reader.read(&mut []).await.unwrap(), 0);
        assert_eq!(reader.read_vectored(&mut []).await.unwrap(), 0);

        let socket = Async::new(UdpSocket::bind("127.0.0.1:0").unwrap()).unwrap();
        let address = socket.get_ref().local_addr().unwrap();
        for datagram in [&b""[..], b"x", b""] {
            socket.get_ref().send_to(datagram, address).unwrap();
            let count = socket.read_with(|socket| socket.recv(&mut [0; 8])).await;
            assert_eq!(count.unwrap(), datagram.len());
        }
    });
}

#[test]
fn cancelled_waiters_leave_nothing_and_the_rest_are_woken_once() {
    run(1, async {
        let (reader, mut writer) = pipe();
        let mut waits: Vec<_> = (0..100)
            .map(|_| (Probe::new(), Box::pin(reader.read_with(byte))))
            .collect();
        for (probe, wait) in &mut waits {
            assert!(probe.poll(wait).is_pending() && probe.poll(wait).is_pending());
            assert_eq!(probe.held(), 1);
        }
        let cancelled: Vec<_> = waits.drain(..50).map(|(probe, _)| probe).collect();
        assert!(cancelled.iter().all(|probe| probe.held() == 0));

        writer.write_all(&[7; 50]).unwrap();
        settle().await;
        assert!(cancelled.iter().all(|probe| probe.wakes() == 0));
        for (probe, wait) in waits {
            assert_eq!((probe.wakes(), probe.held()), (1, 0));
            assert_eq!(wait.await.unwrap(), Some(7));
        }
    });
}

#[test]
fn many_tasks_on_many_workers_share_one_descriptor() {
    run(4, async {
        let (reader, mut writer) = pipe();
        let reader = Arc::new(reader);
        let tasks = [(); 32].map(|()| {
            let reader = reader.clone();
            tendu::spawn(async move {
                let mut count = 0;
                while reader.read_with(byte).await.unwrap().is_some() {
                    count += 1;
                }
                count
            })
        });
        std::thread::spawn(move || (0..5000).for_each(|_| writer.write_all(b"x").unwrap()));
        assert_eq!(try_join_all(tasks).await.unwrap().iter().sum::<u32>(), 5000);
    });
}

#[test]
fn a_reader_and_a_writer_wait_at_once() {
    run(2, async {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        let (mut reader, mut writer) = Async::new(ours).unwrap().split();
        std::thread::spawn(move || io::copy(&mut theirs.try_clone()?, &mut theirs));
        let sent: Vec<u8> = (0..2_000_000u32).map(|it| (it % 251) as u8).collect();
        let mut received = vec![0; sent.len()];
        let writing = tendu::spawn(async move { writer.write_all(&sent).await.map(|()| sent) });
        reader.read_exact(&mut received).await.unwrap();
        assert!(received == writing.await.unwrap().unwrap());
    });
}

#[test]
fn try_io_alone_notices_room_to_write() {
    run(1, async {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        let ours = Async::new(ours).unwrap();
        let write = || ours.try_io(Interest::WRITABLE, |mut it| it.write(&[0; 4096]));
        let queued: usize = std::iter::from_fn(|| write().ok()).sum();
        theirs.read_exact(&mut vec![0; queued]).unwrap();
        while write().is_err() {
            yield_now().await;
        }
    });
}

#[test]
fn ready_reports_only_what_was_asked() {
    run(1, async {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let ours = Async::new(ours).unwrap();
        let either = Interest::READABLE | Interest::WRITABLE;
        assert_eq!(ours.ready(either).await.unwrap(), Ready::WRITABLE);
        theirs.shutdown(Shutdown::Write).unwrap();
        let ready = ours.ready(Interest::READABLE).await.unwrap();
        assert!(ready.is_readable() && !ready.is_writable());
        assert!(ready.is_read_closed());
    });
}

#[test]
fn a_pending_error_wakes_a_reader() {
    run(1, async {
        let [socket, peer] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        // The peer keeps its port, but takes datagrams only from itself and refuses ours.
        peer.connect(peer.local_addr().unwrap()).unwrap();
        socket.connect(peer.local_addr().unwrap()).unwrap();
        let socket = Async::new(socket).unwrap();
        let mut read = Box::pin(socket.read_with(byte));
        assert!(Probe::new().poll(&mut read).is_pending());
        socket.get_ref().send(b"x").unwrap();
        assert_eq!(read.await.unwrap_err().kind(), ErrorKind::ConnectionRefused);
    });
}

#[test]
fn a_false_would_block_does_not_hide_the_end() {
    run(1, async {
        let (reader, writer) = pipe();
        drop(writer);
        reader.readable().await.unwrap();
        let _ = reader.try_io::<()>(Interest::READABLE, |_| Err(ErrorKind::WouldBlock.into()));
        assert_eq!(reader.read_with(byte).await.unwrap(), None);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_fifo_waits_again_once_it_has_a_new_writer() {
    use rustix::fs::{CWD, Mode, OFlags, mkfifoat, open};
    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fifo");
        mkfifoat(CWD, &path, Mode::RWXU).unwrap();
        let open = |mode| {
            open(
                &path,
                mode | OFlags::NONBLOCK | OFlags::CLOEXEC,
                Mode::empty(),
            )
        };
        let reader = Async::new(open(OFlags::RDONLY).unwrap()).unwrap();
        drop(open(OFlags::WRONLY).unwrap());
        reader.readable().await.unwrap();

        let (writer, probe) = (open(OFlags::WRONLY).unwrap(), Probe::new());
        settle().await;
        let mut read = Box::pin(reader.read_with(byte));
        assert!(probe.poll(&mut read).is_pending());
        settle().await;
        assert_eq!(probe.wakes(), 0);
        rustix::io::write(&writer, b"x").unwrap();
        assert_eq!(read.await.unwrap(), Some(b'x'));
    });
}

#[test]
fn a_reused_number_gets_no_event_from_a_living_duplicate() {
    run(1, async {
        let (first, mut first_writer) = io::pipe().unwrap();
        let _duplicate = first.try_clone().unwrap();
        let first = Async::new(std::os::fd::OwnedFd::from(first)).unwrap();
        // Taken out and put back, which must not be mistaken for registering twice.
        let first = Async::new(first.into_inner().unwrap()).unwrap();
        let mut number = first.into_inner().unwrap();
        let (second, mut second_writer) = io::pipe().unwrap();
        rustix::io::dup2(second, &mut number).unwrap();

        let (second, probe) = (Async::new(number).unwrap(), Probe::new());
        let mut readable = Box::pin(second.readable());
        assert!(probe.poll(&mut readable).is_pending());
        first_writer.write_all(b"x").unwrap();
        settle().await;
        assert!(probe.poll(&mut readable).is_pending());
        second_writer.write_all(b"y").unwrap();
        readable.await.unwrap();
    });
}

#[test]
fn dropping_it_deregisters_a_descriptor_that_lives_on() {
    run(1, async {
        let (reader, _writer) = io::pipe().unwrap();
        for _ in 0..2 {
            Async::new(&reader).unwrap();
        }
    });
}

#[test]
fn a_regular_file_is_refused_and_left_as_it_was() {
    run(1, async {
        let file = tempfile::tempfile().unwrap();
        let error = Async::new(&file).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("tendu::fs"));
        let flags = rustix::fs::fcntl_getfl(&file).unwrap();
        assert!(!flags.contains(rustix::fs::OFlags::NONBLOCK));
    });
}

#[test]
fn interest_and_ready_are_sets() {
    let both = Interest::READABLE.add(Interest::ERROR);
    assert!(both.is_readable() && both.is_error() && !both.is_writable());
    assert_eq!(both.remove(both), None);
    assert_eq!(format!("{both:?}"), "READABLE | ERROR");
    let ready = Ready::ALL - Ready::WRITABLE;
    assert!(ready.is_writable() && !(ready - Ready::WRITE_CLOSED).is_writable());
    assert_eq!(format!("{:?}", ready & Ready::WRITABLE), "EMPTY");
}
