use std::io::{PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::task::Waker;
use std::time::Duration;

use super::*;
use crate::shard::readiness::WakerSlot;
use crate::shard::tests::{arm, reactor, wait};
use crate::{Direction, Reactor};

/// The reading end of a pipe, which is first waited for on seat 0.
struct Pipe {
    registration: Registration,
    readiness: Arc<Readiness>,
    reader: PipeReader,
}

impl Pipe {
    fn new(reactor: &Reactor) -> (Pipe, PipeWriter) {
        let (reader, writer) = io::pipe().unwrap();
        let mut pipe = Pipe {
            registration: Registration::default(),
            readiness: Arc::new(Readiness::new()),
            reader,
        };
        assert_eq!(pipe.wait_on(reactor, Some(0)), Some(0));
        (pipe, writer)
    }

    /// Waits as the holder of `seat`, and gives the shard of `reactor` that then has the pipe.
    fn wait_on(&mut self, reactor: &Reactor, seat: Option<usize>) -> Option<usize> {
        let (fd, readiness, interest) = (self.reader.as_fd(), &self.readiness, Interest::READABLE);
        readiness.add_waiter(WakerSlot::Latest(Direction::Read), interest, Waker::noop());
        let (wait, here) = (
            Wait {
                fd,
                readiness,
                interest,
            },
            Location { reactor, seat },
        );
        assert!(self.registration.renew(here, wait).unwrap());
        let mut shards = reactor.shards.iter();
        let home = shards.position(|shard| !shard.sources.is_empty());
        assert!(shards.all(|shard| shard.sources.is_empty()));
        home
    }

    fn add_second_waiter(&self) {
        (self.readiness).add_waiter(WakerSlot::Own(&mut None), Interest::READABLE, Waker::noop());
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.registration.remove(self.reader.as_fd()).unwrap();
    }
}

#[test]
fn follows_its_task_and_brings_its_event_along() {
    let reactor = &reactor(3);
    let (mut pipe, mut writer) = Pipe::new(reactor);
    writer.write_all(b"x").unwrap();
    assert!((0..100).any(|_| pipe.wait_on(reactor, Some(2)) == Some(2)));
    assert_eq!(wait(&reactor.shards[2]), 1);
}

#[test]
fn stays_while_another_task_waits() {
    let reactor = &reactor(2);
    let (mut pipe, _writer) = Pipe::new(reactor);
    pipe.add_second_waiter();
    assert!((0..100).all(|_| pipe.wait_on(reactor, Some(1)) == Some(0)));
}

#[test]
fn stays_when_threads_without_a_seat_wait() {
    let reactor = &reactor(3);
    let (mut pipe, _writer) = Pipe::new(reactor);
    for _ in 0..3 {
        let waits = || assert!((0..100).all(|_| pipe.wait_on(reactor, None) == Some(0)));
        std::thread::scope(|scope| _ = scope.spawn(waits));
    }
}

#[test]
fn leaves_a_shard_that_has_closed() {
    let reactor = &reactor(2);
    let (mut pipe, mut writer) = Pipe::new(reactor);
    reactor.shards[0].close(&mut Vec::new());
    assert_eq!(pipe.wait_on(reactor, Some(1)), Some(1));
    writer.write_all(b"x").unwrap();
    assert_eq!(wait(&reactor.shards[1]), 1);
}

#[test]
fn a_hang_up_that_nobody_reads_does_not_keep_its_seat_awake() {
    let reactor = &reactor(1);
    let (shard, (_pipe, writer)) = (&reactor.shards[0], Pipe::new(reactor));
    drop(writer);
    assert_eq!(wait(shard), 1);
    arm(shard, Duration::from_millis(5));
    assert_eq!(wait(shard), 1);
}

#[test]
fn goes_to_another_runtime_unless_another_task_waits() {
    let (first, second) = (&reactor(1), &reactor(1));
    let (mut pipe, _writer) = Pipe::new(first);
    assert_eq!(pipe.wait_on(second, Some(0)), Some(0));
    pipe.add_second_waiter();
    assert_eq!(pipe.wait_on(first, Some(0)), None);
}
