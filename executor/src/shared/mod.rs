//! The state that all of a scheduler's threads share, and the way into it for a task that comes from
//! a thread without a seat. Each part has its own module and its own protocol, and none knows a worker.

mod alarm;
mod counters;
mod idle;
mod lane;
mod seat;
mod staffing;
mod worker_state;

use std::any::Any;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Instant;

use tendu_diagnostics::{Instruments, PollSampler, Reporter};

pub(crate) use self::alarm::Alarm;
use self::counters::Counters;
use self::idle::{Idle, Pick};
use self::lane::Lane;
pub(crate) use self::seat::{NoTask, Seat};
use self::staffing::Staffing;
pub(crate) use self::worker_state::{Counter, WorkerState};
use crate::attachment::Attachment;
use crate::driver::Driver;
use crate::policy::TICK;
use crate::policy::record::Class;
use crate::queue::Queue;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Relaxed};
use crate::sync::{Condvar, Mutex, thread};
use crate::task::{Meta, OwnerRef, Registry, Request, Runnable};
use crate::thread_pool::{Service, ThreadPool};
use crate::threads::ThreadConfig;
use crate::time::nanos;

/// Runs whenever a thread enters the runtime. Its result is dropped when the thread leaves.
pub type EnterHook = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

/// Which threads run the tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// The thread that calls `block_on`.
    CurrentThread,
    /// A pool with this many seats, from 1 to `Scheduler::MAX_SEATS`.
    MultiThread(usize),
}

/// What a scheduler is made from.
pub struct Config {
    /// Which threads run the tasks.
    pub flavor: Flavor,
    /// Timers and pollers for as many seats as the flavour has.
    pub driver: Arc<dyn Driver>,
    /// Values that are current whenever the scheduler is.
    pub attachments: Vec<Attachment>,
    /// How to start workers and spares.
    pub threads: ThreadConfig,
    /// How many threads polls may hold at once, beyond one for each seat.
    pub max_spares: usize,
    /// Takes the stalls.
    pub reporter: Reporter,
    /// Whether a current-thread scheduler has a monitor. The other flavour always has one.
    pub watch_current_thread: bool,
    /// Runs whenever a thread enters the runtime.
    pub on_enter: Option<EnterHook>,
    /// The runtime's id and name.
    pub identity: (u64, Option<String>),
}

pub(crate) struct Shared {
    pub(crate) seats: Box<[Seat]>,
    /// Tasks from threads that hold no seat.
    pub(crate) injector: Queue<Runnable>,
    /// Seats whose holders want idle workers to steal from them.
    pub(crate) offers: Queue<usize>,
    pub(crate) idle: Idle,
    pub(crate) lane: Lane,
    pub(crate) staffing: Staffing,
    pub(crate) pool: ThreadPool,
    pub(crate) alarm: Option<Alarm>,
    /// Calls that ask the OS again for a thread which it refused to another pool.
    pub(crate) retries: Queue<Box<dyn FnOnce() + Send>>,
    pub(crate) registry: Registry,
    pub(crate) counters: Counters,
    pub(crate) reporter: Reporter,
    pub(crate) instruments: Instruments,
    pub(crate) closed: AtomicBool,
    pub(crate) lifetime: Mutex<Lifetime>,
    /// Notified when shutdown has finished.
    pub(crate) finished: Condvar,
    pub(crate) current_thread: Option<CurrentThread>,
    pub(crate) driver: Arc<dyn Driver>,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) on_enter: Option<EnterHook>,
    pub(crate) identity: (u64, Option<String>),
    pub(crate) as_owner: OwnerRef,
    pub(crate) me: Weak<Self>,
    started: Instant,
}

#[derive(Default)]
pub(crate) struct Lifetime {
    /// Tasks point at their scheduler without counting, so it holds itself until none is left.
    pub(crate) keep_alive: Option<Arc<Shared>>,
    pub(crate) monitor: Option<thread::JoinHandle<()>>,
}

/// What the current-thread flavour keeps from one `block_on` to the next.
pub(crate) struct CurrentThread {
    pub(crate) worker: Arc<WorkerState>,
    pub(crate) callers: Mutex<Callers>,
    /// Live tasks that are not `Send`. Only the seat's holder writes it.
    pub(crate) local_tasks: Counter,
}

#[derive(Default)]
pub(crate) struct Callers {
    /// Whether a thread runs the tasks, or has begun to drop them.
    pub(crate) is_taken: bool,
    /// The last thread to run them.
    pub(crate) thread: Option<thread::ThreadId>,
    /// Whether no other thread may ever run them.
    pub(crate) is_bound: bool,
    /// Threads in `block_on` that wait for their turn to.
    pub(crate) waiting: Vec<Waker>,
}

impl Shared {
    pub(crate) fn new(config: Config) -> Arc<Self> {
        let counters = Counters::default();
        let (seats, current_thread) = match config.flavor {
            Flavor::MultiThread(seats) => (seats, None),
            Flavor::CurrentThread => {
                let flavor = CurrentThread {
                    worker: counters.add_thread(),
                    callers: Mutex::default(),
                    local_tasks: Counter::default(),
                };
                (1, Some(flavor))
            }
        };
        let is_pool = current_thread.is_none();
        let alarm = (is_pool || config.watch_current_thread).then(Alarm::new);
        // SAFETY: with the current-thread flavour nobody steals, the monitor only reads, and
        // `Callers::is_taken` lets one thread at a time run or drop the tasks.
        let seat = |index| unsafe { Seat::new(index, is_pool) };
        Arc::new_cyclic(|me: &Weak<Self>| Self {
            seats: (0..seats).map(seat).collect(),
            injector: Queue::default(),
            offers: Queue::default(),
            idle: Idle::new(seats),
            lane: Lane::new(is_pool && config.max_spares > 0),
            staffing: Staffing::new(seats, config.max_spares),
            pool: ThreadPool::new("tendu-worker".into(), config.threads),
            alarm,
            retries: Queue::default(),
            registry: Registry::new(seats),
            counters,
            reporter: config.reporter,
            instruments: Instruments::default(),
            closed: AtomicBool::new(false),
            lifetime: Mutex::default(),
            finished: Condvar::default(),
            current_thread,
            driver: config.driver,
            attachments: config.attachments,
            on_enter: config.on_enter,
            identity: config.identity,
            as_owner: me.clone(),
            me: me.clone(),
            started: Instant::now(),
        })
    }

    /// Nanoseconds since the scheduler started. The clock of timers may be paused; this one is not.
    /// Under loom it stands still, so that a model does the same each time.
    #[inline]
    pub(crate) fn now(&self) -> u64 {
        if cfg!(tendu_loom) {
            0
        } else {
            nanos(self.started.elapsed())
        }
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    /// Called for each task that becomes ready. Now and then it has that one's next poll timed.
    #[inline(always)]
    pub(crate) fn sample_if_due(&self, task: &Meta) {
        if PollSampler::is_due() {
            self.instruments.polls.woken(task.id());
            task.request(Request::Sample);
        }
    }

    /// Queues a task for any seat, or for the slow lane if it belongs there.
    #[inline(never)]
    pub(crate) fn inject(&self, task: Runnable) {
        if self.is_closed() && self.current_thread.is_none() {
            return self.divert(Class::Cleanup, task);
        }
        if let Some(class) = self.lane.route(task.metadata()) {
            return self.divert(class, task);
        }
        self.injector.push(task);
        if !self.wake_a_seat()
            && let Some(alarm) = self.alarm.as_ref().filter(|alarm| alarm.is_lazy())
        {
            // The task waits for a busy seat, so a stall would be felt.
            let now = self.now();
            alarm.urge(now, TICK);
            alarm.request(now, TICK);
        }
    }

    /// Queues a task in the slow lane.
    ///
    /// Only the monitor raises a queue's limit, so it must know of every task that waits. It clears
    /// `is_watched`, fences and looks at the queues; this pushes, fences and reads `is_watched`.
    pub(crate) fn divert(&self, class: Class, task: Runnable) {
        self.lane.queue(class).tasks.push(task);
        self.notify();
        if !self.lane.is_watched.load(Relaxed) {
            self.lane.is_watched.store(true, Relaxed);
            self.request_look(TICK);
        }
    }

    /// Has threads that no limit keeps away run these jobs, and drop these tasks.
    pub(crate) fn clean_up(&self, tasks: impl Iterator<Item = Runnable>) {
        tasks.for_each(|task| self.divert(Class::Cleanup, task));
    }

    pub(crate) fn request_look(&self, delay: u64) {
        if let Some(alarm) = &self.alarm {
            alarm.request(self.now(), delay);
        }
    }

    /// Makes sure that some seat looks at the work that was just published. Returns false if all
    /// are busy, and will look only in their maintenance.
    #[inline]
    pub(crate) fn wake_a_seat(&self) -> bool {
        let pick = self.idle.pick_sleeper();
        if let Pick::Unpark(seat) = pick {
            self.driver.unpark(seat);
        }
        pick != Pick::AllBusy
    }

    /// Invites an idle worker to steal from `seat`.
    pub(crate) fn offer(&self, seat: &Seat) {
        if !seat.offered.swap(true, Relaxed) {
            self.offers.push(seat.index);
            self.wake_a_seat();
        }
    }

    pub(crate) fn unpark_all(&self) {
        (0..self.seats.len()).for_each(|seat| self.driver.unpark(seat));
    }

    /// Takes the seat of a thread that a poll holds, and finds it another.
    pub(crate) fn hand_over(&self, thread: &WorkerState) -> bool {
        let has_successor = self.staffing.has_successor();
        let seat = &self.seats[thread.seat.load(Relaxed)];
        let vacated = self.staffing.vacate(seat, thread.key(), false);
        if vacated {
            self.staffing
                .hand_overs
                .fetch_add(has_successor.into(), Relaxed);
            // An idle worker wakes sooner than a thread starts.
            self.offer(seat);
            self.notify();
        }
        vacated
    }

    /// Runs the retries that have been asked for so far.
    pub(crate) fn retry(&self) {
        let retries = (0..self.retries.len()).map_while(|_| self.retries.pop());
        retries.for_each(|retry| retry());
    }
}
