//! Loom models of sleeping and waking, of losing a seat, of shutdown and of `block_on`'s signal.
//!
//! Loom cannot see into the queues, so [`Queue`] stands in for them. It is relaxed, and so orders
//! nothing that the protocols do not order themselves. A thread that sleeps for ever is a deadlock,
//! which loom reports.

use loom::cell::Cell;
use loom::thread::{self, JoinHandle};

use crate::idle::Idle;
use crate::shutdown::Shutdown;
use crate::signal::Signal;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::atomic::{AtomicBool, AtomicU32};
use crate::sync::{Arc, Condvar, Mutex};
use crate::watch::Status;

pub(crate) fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(body);
}

/// Runs `body` on a new thread.
pub(crate) fn on<T: 'static, R: 'static>(
    shared: &Arc<T>,
    body: impl FnOnce(&T) -> R + 'static,
) -> JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || body(&shared))
}

/// A count of tasks.
#[derive(Default)]
struct Queue(AtomicU32);

impl Queue {
    const CLOSED: u32 = 1 << 31;

    fn push(&self) -> bool {
        let more = |word| (word < Self::CLOSED).then_some(word + 1);
        self.0.fetch_update(Relaxed, Relaxed, more).is_ok()
    }

    fn pop(&self) -> bool {
        let fewer = |word| (word % Self::CLOSED > 0).then(|| word - 1);
        self.0.fetch_update(Relaxed, Relaxed, fewer).is_ok()
    }

    fn is_empty(&self) -> bool {
        self.0.load(Relaxed).is_multiple_of(Self::CLOSED)
    }

    fn close(&self) {
        self.0.fetch_or(Self::CLOSED, Relaxed);
    }
}

/// A driver's sleep, and its sticky unpark.
#[derive(Default)]
struct Driver(Mutex<bool>, Condvar);

impl Driver {
    fn park(&self) {
        let mut unparked = self.0.lock();
        while !std::mem::take(&mut *unparked) {
            unparked = self.1.wait(unparked);
        }
    }

    fn unpark(&self) {
        *self.0.lock() = true;
        self.1.notify_one();
    }
}

struct Pool {
    idle: Idle,
    injector: Queue,
    drivers: [Driver; 2],
}

impl Pool {
    fn new(seats: usize) -> Arc<Self> {
        Arc::new(Self {
            idle: Idle::new(seats),
            injector: Queue::default(),
            drivers: Default::default(),
        })
    }

    fn wake_a_seat(&self) {
        if let Some(seat) = self.idle.pick_sleeper() {
            self.drivers[seat].unpark();
        }
    }

    fn inject(&self) {
        self.injector.push();
        self.wake_a_seat();
    }

    /// The steps of a worker from an empty queue to its next task.
    fn find_work(&self, seat: usize, spins: bool) {
        let mut searching = spins && self.idle.start_searching();
        let mut found = searching && self.injector.pop();
        while !found {
            self.idle.fall_asleep(seat, searching);
            if self.injector.is_empty() {
                self.drivers[seat].park();
            }
            searching = self.idle.wake_up(seat);
            found = self.injector.pop();
        }
        if searching {
            self.idle.stop_searching();
        }
        if !self.injector.is_empty() {
            self.wake_a_seat();
        }
    }
}

#[test]
fn a_push_against_a_worker_going_to_sleep() {
    for spins in [false, true] {
        model(move || {
            let pool = Pool::new(1);
            let pusher = on(&pool, Pool::inject);
            pool.find_work(0, spins);
            pusher.join().unwrap();
            assert_eq!(pool.idle.awake(), 1);
        });
    }
}

/// The searcher takes one task and never comes back, so the sleeper must be woken for the other.
#[test]
fn a_push_against_a_searcher_finding_other_work() {
    model(|| {
        let pool = Pool::new(2);
        pool.idle.fall_asleep(1, false);
        pool.injector.push();
        let searcher = on(&pool, |pool| pool.find_work(0, true));
        pool.inject();
        pool.drivers[1].park();
        searcher.join().unwrap();
        assert!(pool.idle.wake_up(1) && pool.injector.pop());
    });
}

/// Only one thread at a time may sleep in a seat. Loom reports any unordered use of the cell.
#[test]
fn a_hand_over_against_the_poll_returning() {
    model(|| {
        let seat = Arc::new((Status::default(), Cell::new(0)));
        seat.0.sit();
        let monitor = on(&seat, |(status, sleeps)| {
            status.nudge();
            let handed_over = status.unseat();
            if handed_over {
                sleeps.set(sleeps.get() + 1);
            }
            handed_over
        });
        let (status, sleeps) = &*seat;
        if status.resume() && status.rest() {
            sleeps.set(sleeps.get() + 1);
            assert!(status.resume(), "a resting thread lost its seat");
        }
        let handed_over = monitor.join().unwrap();
        assert_eq!(status.resume(), !handed_over, "one thread has the seat");
    });
}

#[test]
fn a_dismissal_against_a_worker_waking_and_a_nudge() {
    model(|| {
        let status = Arc::new(Status::default());
        status.sit();
        let threads = [on(&status, Status::dismiss), on(&status, Status::nudge)];
        let _ = status.rest() && status.resume();
        threads.into_iter().for_each(|it| it.join().unwrap());
        assert!(status.is_unseated());
    });
}

struct Closing {
    shutdown: Shutdown,
    idle: Idle,
    injector: Queue,
    dropped: AtomicU32,
}

impl Closing {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            shutdown: Shutdown::default(),
            idle: Idle::new(1),
            injector: Queue::default(),
            dropped: AtomicU32::new(0),
        })
    }

    fn try_inject(&self) -> bool {
        let accepted = self.injector.push();
        if accepted {
            self.idle.pick_sleeper();
            self.shutdown.announce_if_begun();
        }
        accepted
    }

    fn drop_task(&self) {
        self.dropped.fetch_add(1, Relaxed);
    }

    /// Drains until this many tasks, which the registry would hold, have been dropped.
    fn finish(&self, registered: u32) {
        let drain = || {
            while self.injector.pop() {
                self.drop_task();
            }
        };
        let is_over = || self.dropped.load(Relaxed) >= registered;
        (self.shutdown).drain_to_the_end(drain, is_over, || self.injector.close(), |_| {});
    }
}

#[test]
fn shutdown_against_a_spawn() {
    model(|| {
        let closing = Closing::new();
        let spawner = on(&closing, |closing| {
            if closing.shutdown.has_begun() || !closing.try_inject() {
                closing.drop_task();
            }
        });
        closing.shutdown.begin();
        closing.finish(0);
        spawner.join().unwrap();
        assert_eq!(closing.dropped.load(Relaxed), 1);
    });
}

/// One thread closes, another drains, and a third has claimed a task's wake and must queue it.
#[test]
fn shutdown_against_a_wake() {
    model(|| {
        let closing = Closing::new();
        let closer = on(&closing, |closing| closing.shutdown.begin());
        let waker = on(&closing, Closing::try_inject);
        if !closing.shutdown.has_begun() {
            closer.join().unwrap();
        }
        closing.finish(1);
        assert!(waker.join().unwrap());
    });
}

/// Each of two threads publishes something and wakes. The future is ready once it has seen both.
fn block_on_with(sleep: fn(&Signal, &Driver)) {
    model(move || {
        let published: [AtomicBool; 2] = Default::default();
        let shared = Arc::new((Signal::new(), Driver::default(), published));
        let wakers = [0, 1].map(|index| {
            on(&shared, move |(signal, driver, published)| {
                published[index].store(true, Relaxed);
                signal.raise(|| driver.unpark());
            })
        });
        let (signal, driver, published) = &*shared;
        while !published.iter().all(|it| it.load(Relaxed)) {
            sleep(signal, driver);
            signal.reset();
        }
        wakers.into_iter().for_each(|it| it.join().unwrap());
    });
}

#[test]
fn wakes_against_block_on_parking() {
    block_on_with(|signal, _| signal.park());
}

#[test]
fn wakes_against_block_on_sleeping_in_the_driver() {
    block_on_with(|signal, driver| {
        if signal.sleep_in_driver() {
            driver.park();
            signal.wake_from_driver();
        }
    });
}
