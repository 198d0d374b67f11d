//! Finds a worker of Tokio's that a task is holding, and reports it as a stall.
//!
//! A worker publishes its counters when it parks or wakes, and whenever it polls its timers and
//! sockets. So one that is awake while they stand still is not answering.
//!
//! The watchdog's thread sleeps without a timeout while every worker is parked. It sets `asleep` and
//! then reads the counters; a worker publishes that it is awake and then reads `asleep`. A fence on
//! each side makes one see the other. A miss would lose a report.

use std::cell::RefCell;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, fence};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tendu_diagnostics::{ForeignStall, OsThread, Reporter};
use tendu_executor::sync::Mutex;
use tokio::runtime::{Handle, RuntimeMetrics};

/// Samples in the threshold for a report. Counting them, and not the time, keeps a process that was
/// suspended from looking stalled.
const SAMPLES: u32 = 4;
/// The least time between samples, however low the threshold is.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

const ADVICE: &str = "A task on Tokio's threads, such as a WebSocket callback or a tonic handler, is \
    holding one of them, which can stop reqwest and sqlx for the whole process. Use Tendu's drop-in \
    for the `tokio` crate in place of the feature `tokio-compat`, or move that task to `tendu::spawn`";

thread_local! {
    static THIS_THREAD: RefCell<Option<Arc<TokioThread>>> = const { RefCell::new(None) };
}

struct TokioThread {
    os: OsThread,
    state: AtomicU8,
}

#[derive(Clone, Copy)]
enum State {
    /// A thread of the blocking pool, or a worker that has not parked yet.
    Started,
    Parked,
    Awake,
}

#[derive(Default)]
pub(super) struct Watchdog {
    threads: Mutex<Vec<Weak<TokioThread>>>,
    own_thread: OnceLock<Thread>,
    asleep: AtomicBool,
    stopped: AtomicBool,
}

impl Watchdog {
    pub(super) fn on_thread_start(&self) {
        let this = Arc::new(TokioThread {
            os: OsThread::current(),
            state: AtomicU8::new(State::Started as u8),
        });
        let mut threads = self.threads.lock();
        threads.retain(|thread| thread.strong_count() > 0);
        threads.push(Arc::downgrade(&this));
        THIS_THREAD.set(Some(this));
    }

    pub(super) fn on_thread_park() {
        set_state(State::Parked);
    }

    pub(super) fn on_thread_unpark(&self) {
        set_state(State::Awake);
        fence(SeqCst);
        if self.asleep.load(Relaxed) && self.asleep.swap(false, SeqCst) {
            self.wake();
        }
    }

    /// Makes [`run`](Self::run) return.
    pub(super) fn stop(&self) {
        self.stopped.store(true, Relaxed);
        fence(SeqCst);
        self.wake();
    }

    fn wake(&self) {
        self.own_thread.get().map(Thread::unpark);
    }

    /// Watches the workers of `tokio` from this thread, until it is stopped.
    pub(super) fn run(&self, tokio: &Handle, reporter: &Reporter) {
        self.own_thread.get_or_init(thread::current);
        fence(SeqCst);
        let (metrics, pause) = (tokio.metrics(), reporter.threshold() / SAMPLES);
        let mut workers = vec![Worker::new(None); metrics.num_workers()];
        while !self.stopped.load(Relaxed) {
            for (index, worker) in workers.iter_mut().enumerate() {
                match worker.unchanged_for(sample(&metrics, index)) {
                    // No other worker polls the timers and sockets until something wakes one.
                    1 => drop(tokio.spawn(async {})),
                    SAMPLES => reporter.foreign_stall(ForeignStall {
                        name: "the Tokio companion runtime",
                        advice: ADVICE,
                        threads: self.suspects(),
                        duration: worker.since.elapsed(),
                    }),
                    _ => {}
                }
            }
            if workers.iter().any(|worker| worker.sample.is_some()) {
                self.pause(pause.max(SHORTEST_PAUSE));
            } else {
                self.sleep_while_idle(&metrics);
            }
        }
    }

    fn pause(&self, time: Duration) {
        let start = Instant::now();
        while !self.stopped.load(Relaxed)
            && let Some(left) = time.checked_sub(start.elapsed())
        {
            thread::park_timeout(left);
        }
    }

    fn sleep_while_idle(&self, metrics: &RuntimeMetrics) {
        self.asleep.store(true, SeqCst);
        fence(SeqCst);
        if (0..metrics.num_workers()).all(|index| sample(metrics, index).is_none()) {
            thread::park();
        }
        self.asleep.store(false, Relaxed);
    }

    /// The threads that may be the held worker. Tokio does not say which thread a worker is.
    fn suspects(&self) -> Vec<OsThread> {
        let threads = Vec::from_iter(self.threads.lock().iter().filter_map(Weak::upgrade));
        let with = |state: State| {
            let found = (threads.iter()).filter(|it| it.state.load(Relaxed) == state as u8);
            Vec::from_iter(found.map(|it| it.os))
        };
        let awake = with(State::Awake);
        if awake.is_empty() {
            with(State::Started)
        } else {
            awake
        }
    }
}

fn set_state(state: State) {
    THIS_THREAD
        .with_borrow(|this| _ = this.as_ref().map(|it| it.state.store(state as u8, Relaxed)));
}

type Sample = (u64, Duration);

/// A worker's counters, or `None` while it is parked.
fn sample(metrics: &RuntimeMetrics, worker: usize) -> Option<Sample> {
    let count = metrics.worker_park_unpark_count(worker);
    (count.is_multiple_of(2)).then(|| (count, metrics.worker_total_busy_duration(worker)))
}

#[derive(Clone)]
struct Worker {
    sample: Option<Sample>,
    since: Instant,
    repeats: u32,
}

impl Worker {
    fn new(sample: Option<Sample>) -> Self {
        Self {
            sample,
            since: Instant::now(),
            repeats: 0,
        }
    }

    /// Takes a sample, and gives how many times in a row it has found the worker awake and the same.
    fn unchanged_for(&mut self, sample: Option<Sample>) -> u32 {
        if sample.is_some() && sample == self.sample {
            self.repeats = self.repeats.saturating_add(1);
        } else {
            *self = Self::new(sample);
        }
        self.repeats
    }
}
