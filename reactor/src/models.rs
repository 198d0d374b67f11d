//! Loom models of the shipped seat, timers and sources, over the pollers of `sys::model`.
//!
//! A thread that sleeps for ever is a deadlock, which loom reports.

use std::io::{self, Stdin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use loom::sync::atomic::AtomicBool;
use loom::thread;

use crate::seat::Seat;
use crate::sys::{self, Poller};
use crate::time::{Clock, Gone, Ticket, Timers};
use crate::{ClockMode, Direction, Interest, Source, Tick};

/// Counts its wakes, out of loom's sight.
#[derive(Default)]
struct Task(AtomicUsize);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Relaxed);
    }
}

impl Task {
    fn new() -> (Arc<Task>, Waker) {
        let task = Arc::new(Task::default());
        (task.clone(), task.into())
    }

    fn wakes(&self) -> usize {
        self.0.load(Relaxed)
    }
}

fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(body);
}

fn seats<const N: usize>() -> [Arc<Seat>; N] {
    let clock = Arc::new(Clock::new(ClockMode::Real));
    let mut pollers = Poller::open(N).unwrap().into_iter();
    std::array::from_fn(|_| Arc::new(Seat::new(pollers.next().unwrap(), clock.clone())))
}

fn source_on(seat: &Arc<Seat>) -> Source<Stdin> {
    let source = Source::new(io::stdin(), || unreachable!("its seat stays open"));
    source.move_to(seat);
    source
}

fn collect(turn: impl FnOnce(&mut Vec<Waker>)) {
    let mut wakers = Vec::new();
    turn(&mut wakers);
    wakers.into_iter().for_each(Waker::wake);
}

fn check(seat: &Seat) {
    collect(|wakers| seat.check(wakers));
}

fn on<T: Send + Sync + 'static>(
    shared: &Arc<T>,
    body: impl FnOnce(&T) + Send + 'static,
) -> thread::JoinHandle<()> {
    let shared = shared.clone();
    thread::spawn(move || body(&shared))
}

/// Polls a read once, and says whether it got the input.
fn read(source: &Source<Stdin>, waker: &Waker) -> bool {
    let cx = &mut Context::from_waker(waker);
    (source.poll_io(cx, Direction::Read, |_| sys::receive())).is_ready()
}

fn arm(timers: &Timers, deadline: u64, waker: &Waker) -> Ticket {
    let deadline = Tick(deadline);
    let key = timers.arm(deadline, waker, drop).unwrap();
    Ticket { deadline, key }
}

#[test]
fn readiness_arrives_against_its_clearing() {
    model(|| {
        let [seat] = seats();
        let source = source_on(&seat);
        let (task, waker) = Task::new();
        let peer = on(&seat, |seat| {
            sys::send();
            check(seat);
        });
        let got = read(&source, &waker);
        peer.join().unwrap();
        assert!(got || task.wakes() > 0, "the reader was not woken");
        assert!(got || read(&source, &waker), "the readiness was lost");
    });
}

#[test]
fn a_socket_changes_seats_against_an_event() {
    model(|| {
        let [old, new] = seats();
        let source = source_on(&old);
        let (task, waker) = Task::new();
        assert!(!read(&source, &waker));
        // So that the new seat polls even before the source has joined it.
        let _neighbour = source_on(&new);
        let old_holder = on(&old, |seat| {
            sys::send();
            check(seat);
        });
        let new_holder = on(&new, check);
        source.move_to(&new);
        old_holder.join().unwrap();
        new_holder.join().unwrap();
        check(&new);
        assert!(task.wakes() > 0, "the event fell between the seats");
        assert!(read(&source, &waker));
    });
}

#[test]
fn a_fetched_event_never_reaches_the_next_holder_of_its_key() {
    model(|| {
        let [seat] = seats();
        let first = source_on(&seat);
        sys::send();
        let holder = on(&seat, check);
        sys::receive().unwrap();
        drop(first);
        let second = source_on(&seat);
        holder.join().unwrap();
        let ready = std::pin::pin!(second.ready(Interest::READABLE));
        let cx = &mut Context::from_waker(Waker::noop());
        assert!(ready.poll(cx).is_pending(), "it got another's event");
    });
}

#[test]
fn a_timer_fires_against_its_drop() {
    model(|| {
        let timers = Arc::new(Timers::new());
        let ((task, waker), (stranger, strangers_waker)) = (Task::new(), Task::new());
        let ticket = arm(&timers, 10, &waker);
        let holder = on(&timers, move |timers| {
            collect(|wakers| timers.fire(Tick(10), wakers));
            arm(timers, 30, &strangers_waker);
        });
        let cancelled = timers.cancel(ticket).is_some();
        holder.join().unwrap();
        collect(|wakers| timers.fire(Tick(30), wakers));
        assert_eq!(task.wakes(), usize::from(!cancelled));
        assert_eq!(stranger.wakes(), 1);
    });
}

#[test]
fn a_timer_fires_against_its_reset() {
    model(|| {
        let timers = Arc::new(Timers::new());
        let ((task, waker), (stranger, strangers_waker)) = (Task::new(), Task::new());
        let ticket = arm(&timers, 10, &waker);
        let holder = on(&timers, move |timers| {
            collect(|wakers| timers.fire(Tick(10), wakers));
            arm(timers, 30, &strangers_waker);
        });
        let outcome = timers.reset(ticket, Tick(20), drop);
        holder.join().unwrap();
        assert!(!timers.has_reached(Tick(20)), "it would end early");
        assert_eq!(task.wakes(), usize::from(matches!(outcome, Err(Gone::Due))));
        collect(|wakers| timers.fire(Tick(20), wakers));
        assert_eq!((task.wakes(), stranger.wakes()), (1, 0));
    });
}

#[test]
fn a_timer_is_armed_against_the_holder_going_to_sleep() {
    model(|| {
        let [seat] = seats();
        let holder = on(&seat, |seat| seat.wait(&[], &mut Vec::new()));
        let deadline = Tick::now().saturating_add(Duration::from_secs(3600));
        (seat
            .timers
            .arm(deadline, Waker::noop(), |at| seat.wake_by(at)))
        .unwrap();
        holder.join().unwrap();
    });
}

#[test]
fn park_against_unpark_and_a_check() {
    model(|| {
        let [seat] = seats();
        let _source = source_on(&seat);
        let work = Arc::new(AtomicBool::new(false));
        let seen = work.clone();
        let holder = on(&seat, move |seat| {
            while !seen.load(Relaxed) {
                seat.wait(&[], &mut Vec::new());
            }
        });
        let monitor = on(&seat, check);
        work.store(true, Relaxed);
        seat.unpark();
        holder.join().unwrap();
        monitor.join().unwrap();
    });
}

#[test]
fn park_against_close() {
    model(|| {
        let [seat] = seats();
        let holder = on(&seat, |seat| {
            seat.wait(&[], &mut Vec::new());
            seat.wait(&[], &mut Vec::new());
        });
        seat.close(&mut Vec::new());
        holder.join().unwrap();
        assert!(seat.poller().is_none());
    });
}
