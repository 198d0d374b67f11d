//! Loom models of the shipped shard, timers and sources, over the pollers of `sys::model`.
//!
//! A thread that sleeps for ever is a deadlock, which loom reports.

use std::io::{self, Stdin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Wake, Waker};

use loom::sync::atomic::AtomicBool;
use loom::thread;

use crate::shard::Shard;
use crate::shard::timers::Timers;
use crate::slab::Key;
use crate::{Clock, Direction, Interest, Source, Tick, sys};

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

fn shards<const N: usize>() -> [Arc<Shard>; N] {
    let clock = Arc::new(Clock::real());
    sys::boot();
    std::array::from_fn(|index| Arc::new(Shard::new(index, true, clock.clone())))
}

fn source_on(shard: &Arc<Shard>) -> Source<Stdin> {
    let source = Source::new(io::stdin(), || unreachable!("its shard stays open"));
    source.move_to(shard);
    source
}

fn collect(turn: impl FnOnce(&mut Vec<Waker>)) {
    let mut wakers = Vec::new();
    turn(&mut wakers);
    wakers.into_iter().for_each(Waker::wake);
}

fn poll(shard: &Shard) {
    collect(|wakers| shard.poll(wakers));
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

fn arm(timers: &Timers, deadline: u64, waker: &Waker) -> Key {
    timers.arm(Tick(deadline), waker, drop).unwrap()
}

#[test]
fn readiness_arrives_against_its_clearing() {
    model(|| {
        let [shard] = shards();
        let source = source_on(&shard);
        let (task, waker) = Task::new();
        let peer = on(&shard, |shard| {
            sys::send();
            poll(shard);
        });
        let got = read(&source, &waker);
        peer.join().unwrap();
        assert!(got || task.wakes() > 0, "the reader was not woken");
        assert!(got || read(&source, &waker), "the readiness was lost");
    });
}

#[test]
fn a_socket_changes_shards_against_an_event() {
    model(|| {
        let [old, new] = shards();
        let source = source_on(&old);
        let (task, waker) = Task::new();
        assert!(!read(&source, &waker));
        // So that the new shard polls even before the source has joined it.
        let _neighbour = source_on(&new);
        let old_holder = on(&old, |shard| {
            sys::send();
            poll(shard);
        });
        let new_holder = on(&new, poll);
        source.move_to(&new);
        old_holder.join().unwrap();
        new_holder.join().unwrap();
        poll(&new);
        assert!(task.wakes() > 0, "the event fell between the shards");
        assert!(read(&source, &waker));
    });
}

#[test]
fn a_fetched_event_never_reaches_the_next_holder_of_its_key() {
    model(|| {
        let [shard] = shards();
        let first = source_on(&shard);
        sys::send();
        let holder = on(&shard, poll);
        sys::receive().unwrap();
        drop(first);
        let second = source_on(&shard);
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
        let ((task, waker), (other, others_waker)) = (Task::new(), Task::new());
        let key = arm(&timers, 10, &waker);
        let holder = on(&timers, move |timers| {
            collect(|wakers| timers.fire(Tick(10), wakers));
            arm(timers, 30, &others_waker);
        });
        let cancelled = timers.cancel(Tick(10), key).is_some();
        holder.join().unwrap();
        collect(|wakers| timers.fire(Tick(30), wakers));
        assert_eq!(task.wakes(), usize::from(!cancelled));
        assert_eq!(other.wakes(), 1);
    });
}

#[test]
fn a_timer_fires_against_its_reset() {
    model(|| {
        let timers = Arc::new(Timers::new());
        let ((task, waker), (other, others_waker)) = (Task::new(), Task::new());
        let key = arm(&timers, 10, &waker);
        let holder = on(&timers, move |timers| {
            collect(|wakers| timers.fire(Tick(10), wakers));
            arm(timers, 30, &others_waker);
        });
        let moved = timers.reset(Tick(10), key, Tick(20), drop);
        holder.join().unwrap();
        assert!(!timers.has_reached(Tick(20)), "it would end early");
        assert_eq!(task.wakes(), usize::from(!moved));
        collect(|wakers| timers.fire(Tick(20), wakers));
        assert_eq!((task.wakes(), other.wakes()), (1, 0));
    });
}

/// Runs `body` on a shard whose holder sleeps on the condition variable, and on one with a poller.
fn with_and_without_poller(body: fn(Arc<Shard>)) {
    for open in [false, true] {
        model(move || {
            let [shard] = shards();
            if open {
                shard.open_poller().unwrap();
            }
            body(shard);
        });
    }
}

#[test]
fn the_poller_opens_against_the_holder_going_to_sleep() {
    model(|| {
        let [shard] = shards();
        let holder = on(&shard, |shard| {
            let mut wakers = Vec::new();
            while wakers.is_empty() {
                shard.park(&mut wakers);
            }
        });
        let source = source_on(&shard);
        assert!(!read(&source, Waker::noop()));
        sys::send();
        holder.join().unwrap();
    });
}

#[test]
fn a_timer_is_armed_against_the_holder_going_to_sleep() {
    with_and_without_poller(|shard| {
        let holder = on(&shard, |shard| shard.park(&mut Vec::new()));
        // It has passed already, because a timeout never ends a wait in loom.
        let deadline = Tick(1);
        (shard
            .timers
            .arm(deadline, Waker::noop(), |at| shard.wake_by(at)))
        .unwrap();
        holder.join().unwrap();
    });
}

#[test]
fn park_against_unpark_and_a_poll() {
    model(|| {
        let [shard] = shards();
        let _source = source_on(&shard);
        let work = Arc::new(AtomicBool::new(false));
        let seen = work.clone();
        let holder = on(&shard, move |shard| {
            while !seen.load(Relaxed) {
                shard.park(&mut Vec::new());
            }
        });
        let monitor = on(&shard, poll);
        work.store(true, Relaxed);
        shard.unpark();
        holder.join().unwrap();
        monitor.join().unwrap();
    });
}

#[test]
fn park_against_close() {
    with_and_without_poller(|shard| {
        let holder = on(&shard, |shard| {
            shard.park(&mut Vec::new());
            shard.park(&mut Vec::new());
        });
        shard.close(&mut Vec::new());
        holder.join().unwrap();
        assert!(shard.poller().is_none());
    });
}
