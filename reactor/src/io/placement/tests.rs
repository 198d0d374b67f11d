use std::io::{PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::task::Waker;
use std::time::Duration;

use super::*;
use crate::Direction;
use crate::io::readiness::Perch;
use crate::seat::tests::{arm, seats, wait};

struct Rig {
    placement: Placement,
    seats: Vec<Arc<Seat>>,
    readiness: Arc<Readiness>,
    reader: PipeReader,
}

impl Rig {
    /// A pipe on the first of three seats.
    fn new() -> (Rig, PipeWriter) {
        let (reader, writer) = io::pipe().unwrap();
        let mut rig = Rig {
            placement: Placement::new(),
            seats: seats(3),
            readiness: Arc::new(Readiness::new()),
            reader,
        };
        assert_eq!(rig.wait_on(0, true), 0);
        (rig, writer)
    }

    /// Waits as the holder of `seat`, and gives the seat that then has the pipe.
    fn wait_on(&mut self, seat: usize, alone: bool) -> usize {
        let (fd, readiness, interest) = (self.reader.as_fd(), &self.readiness, Interest::READABLE);
        readiness.wait(Perch::Latest(Direction::Read), interest, Waker::noop());
        let watched = Watched {
            fd,
            readiness,
            interest,
        };
        let here = Here {
            seat: &self.seats[seat],
            seats: &self.seats,
            held: true,
            served: true,
        };
        if !self.placement.renew(watched, Some(here), alone).unwrap() {
            self.placement.settle(watched, here.seat).unwrap();
        }
        let mut homes = (0..3).filter(|&seat| !self.seats[seat].sources.is_empty());
        let home = homes.next().unwrap();
        assert_eq!(homes.next(), None);
        home
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.placement.leave(self.reader.as_fd()).unwrap();
    }
}

#[test]
fn follows_its_task_and_brings_its_event_along() {
    let (mut rig, mut writer) = Rig::new();
    assert_eq!([1, 0, 1, 0, 1].map(|seat| rig.wait_on(seat, true)), [0; 5]);
    writer.write_all(b"x").unwrap();
    assert_eq!(rig.wait_on(2, true), 2);
    assert_eq!(wait(&rig.seats[2]), 1);
}

#[test]
fn rests_after_a_move() {
    let (mut rig, _writer) = Rig::new();
    let (mut home, mut moves) = (0, 0);
    for _ in 0..10 * (REST + STRAYS_TO_FOLLOW) as usize {
        let next = rig.wait_on((home + 1) % 3, true);
        moves += usize::from(std::mem::replace(&mut home, next) != next);
    }
    assert_eq!(moves, 10);
}

#[test]
fn stays_while_another_task_waits() {
    let (mut rig, _writer) = Rig::new();
    assert!((0..100).all(|_| rig.wait_on(1, false) == 0));
}

#[test]
fn leaves_a_seat_that_has_closed() {
    let (mut rig, mut writer) = Rig::new();
    rig.seats[0].close(&mut Vec::new());
    assert_eq!(rig.wait_on(1, false), 1);
    writer.write_all(b"x").unwrap();
    assert_eq!(wait(&rig.seats[1]), 1);
}

#[test]
fn a_hang_up_that_nobody_reads_does_not_keep_its_seat_awake() {
    let (rig, writer) = Rig::new();
    drop(writer);
    assert_eq!(wait(&rig.seats[0]), 1);
    arm(&rig.seats[0], Duration::from_millis(5));
    assert_eq!(wait(&rig.seats[0]), 1);
}

#[test]
fn a_waiter_that_came_meanwhile_keeps_it_in_its_runtime() {
    let (rig, _writer) = &mut Rig::new();
    let (elsewhere, interest) = (seats(1), Interest::READABLE);
    // It comes after the caller has found itself alone, and relies on the present seat.
    (rig.readiness).wait(Perch::Own(&mut None), interest, Waker::noop());
    let watched = Watched {
        fd: rig.reader.as_fd(),
        readiness: &rig.readiness,
        interest,
    };
    let here = Here {
        seat: &elsewhere[0],
        seats: &elsewhere,
        held: true,
        served: true,
    };
    assert!(rig.placement.renew(watched, Some(here), true).unwrap());
    assert!(elsewhere[0].sources.is_empty());
}
