//! One runtime's scheduler: its parts, and the ways in which a task enters it.

use std::any::Any;
use std::panic::Location;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, io};

use concurrent_queue::ConcurrentQueue;
use crossbeam_utils::CachePadded;

use crate::crew::Crew;
use crate::current_thread::CurrentThread;
use crate::diagnostics::{Outside, Reporter};
use crate::idle::Idle;
use crate::monitor::{self, Alarm, URGE_FOR};
use crate::seat::Seat;
use crate::shutdown::{self, Shutdown};
use crate::task::{self, Meta, Registry, Runnable};
use crate::worker::Arrival;
use crate::{Driver, EnterGuard, JoinHandle, StallHook, ThreadConfig, context};

/// Runs whenever a thread enters the runtime. Its result is dropped when the thread leaves.
pub type EnterHook = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

/// Which threads run the tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// The thread that calls `block_on`.
    CurrentThread,
    /// A pool with this many seats, from 1 to [`Scheduler::MAX_SEATS`].
    MultiThread(usize),
}

/// What a scheduler is made from.
pub struct Config {
    /// Which threads run the tasks.
    pub flavor: Flavor,
    /// Timers and pollers for as many seats as the flavour has.
    pub driver: Box<dyn Driver>,
    /// Any value that should be reachable from the scheduler.
    pub extension: Box<dyn Any + Send + Sync>,
    /// How to start workers and spares.
    pub threads: ThreadConfig,
    /// How many stalled threads may be replaced at once.
    pub max_spares: usize,
    /// How long a poll runs before it is reported. `None` starts no monitor, and is only for the
    /// current-thread flavour.
    pub report_after: Option<Duration>,
    /// Takes the stall reports in place of stderr.
    pub on_stall: Option<StallHook>,
    /// Runs whenever a thread enters the runtime.
    pub on_enter: Option<EnterHook>,
}

/// A reference to one runtime's scheduler. It runs until [`close`](Self::close) is called.
#[derive(Clone)]
pub struct Scheduler(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) seats: Box<[CachePadded<Seat>]>,
    /// Tasks from threads that hold no seat.
    pub(crate) injector: ConcurrentQueue<Runnable>,
    pub(crate) idle: Idle,
    pub(crate) registry: Registry,
    pub(crate) crew: Crew,
    pub(crate) alarm: Option<Alarm>,
    pub(crate) reporter: Reporter,
    pub(crate) outside: CachePadded<Outside>,
    pub(crate) shutdown: Shutdown,
    pub(crate) current_thread: Option<CurrentThread>,
    pub(crate) driver: Box<dyn Driver>,
    pub(crate) threads: ThreadConfig,
    pub(crate) on_enter: Option<EnterHook>,
    extension: Box<dyn Any + Send + Sync>,
    started: Instant,
}

impl Scheduler {
    /// The most seats that a scheduler can count.
    pub const MAX_SEATS: usize = 1 << 15;

    /// Starts a scheduler and its threads.
    ///
    /// # Errors
    ///
    /// The OS refused a thread or a descriptor. What had been started is stopped again.
    pub fn start(config: Config) -> io::Result<Self> {
        let (seats, current_thread) = match config.flavor {
            Flavor::CurrentThread => (1, Some(CurrentThread::default())),
            Flavor::MultiThread(seats) => (seats, None),
        };
        assert!((1..=Self::MAX_SEATS).contains(&seats));
        assert!(current_thread.is_some() || config.report_after.is_some());
        let scheduler = Self(Arc::new(Shared {
            seats: (0..seats).map(|_| CachePadded::default()).collect(),
            injector: ConcurrentQueue::unbounded(),
            idle: Idle::new(seats),
            registry: Registry::new(seats),
            crew: Crew::new(config.max_spares),
            alarm: config.report_after.map(|_| Alarm::new()).transpose()?,
            reporter: Reporter::new(config.on_stall),
            outside: CachePadded::default(),
            shutdown: Shutdown::default(),
            current_thread,
            driver: config.driver,
            threads: config.threads,
            on_enter: config.on_enter,
            extension: config.extension,
            started: Instant::now(),
        }));
        if let Some(report_after) = config.report_after {
            monitor::start(&scheduler, report_after)?;
            scheduler.0.reporter.start(&scheduler);
        }
        scheduler.0.shutdown.keep_alive(scheduler.clone());
        match &scheduler.0.current_thread {
            Some(current_thread) => current_thread.start(&scheduler),
            None => scheduler.0.crew.start(&scheduler).inspect_err(|_| {
                scheduler.close();
                scheduler.wait(None);
            })?,
        }
        Ok(scheduler)
    }

    /// The scheduler that is current on this thread.
    pub fn current() -> Option<Self> {
        context::with_current(|current, _| current.cloned())
    }

    /// Makes this scheduler current on this thread.
    pub fn enter(&self) -> EnterGuard {
        EnterGuard::new(self)
    }

    /// What runs whenever a thread enters this scheduler. It does not keep the scheduler alive.
    pub fn enter_hook(&self) -> Option<EnterHook> {
        self.shared().on_enter.clone()
    }

    /// Starts a task. After shutdown it is cancelled instead.
    #[inline]
    pub fn spawn<F>(
        &self,
        future: F,
        name: Option<Arc<str>>,
        location: &'static Location<'static>,
    ) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (runnable, handle) = task::allocate(self.meta(name, location), future);
        if let Some(refused) = self.admit(runnable) {
            shutdown::turn_away(&self.0, refused);
        }
        handle
    }

    /// Starts a task on the current scheduler, or else on the one that `fallback` gives.
    #[inline]
    pub fn spawn_on_current<F>(
        future: F,
        name: Option<Arc<str>>,
        location: &'static Location<'static>,
        fallback: fn() -> &'static Self,
    ) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (handle, refused) = context::with_current(|current, _| {
            let scheduler = current.unwrap_or_else(|| fallback());
            let (runnable, handle) = task::allocate(scheduler.meta(name, location), future);
            (
                handle,
                scheduler
                    .admit(runnable)
                    .map(|task| (task, scheduler.clone())),
            )
        });
        // Destructors may enter a runtime, so they run outside `with_current`.
        if let Some((task, scheduler)) = refused {
            shutdown::turn_away(&scheduler.0, task);
        }
        handle
    }

    #[inline]
    pub(crate) fn meta(&self, name: Option<Arc<str>>, location: &'static Location<'_>) -> Meta {
        let meta = Meta::new(NonNull::new(Arc::as_ptr(&self.0).cast_mut()), location);
        if let Some(name) = name {
            self.0.registry.set_name(&meta, name);
        }
        meta
    }

    /// Counts and queues a new task, or gives it back if shutdown has begun.
    pub(crate) fn admit(&self, task: Runnable) -> Option<Runnable> {
        context::with_worker_of(self.shared(), |worker| match worker {
            Some(worker) => {
                worker.watch.spawned.add(1);
                worker.push(task, Arrival::Spawned);
                None
            }
            None => {
                self.0.outside.count_spawned();
                if self.is_closed() {
                    return Some(task);
                }
                self.0.try_inject(task)
            }
        })
    }

    /// Queues a task that has been woken.
    pub(crate) fn inject(&self, task: Runnable) {
        self.0.inject([task]);
    }

    /// The driver, if it is a `D`.
    #[inline]
    pub fn driver<D: Driver>(&self) -> Option<&D> {
        (&*self.0.driver as &dyn Any).downcast_ref()
    }

    /// The extension, if it is a `T`.
    #[inline]
    pub fn extension<T: Any>(&self) -> Option<&T> {
        self.0.extension.downcast_ref()
    }

    /// How this runtime starts its threads.
    pub fn threads(&self) -> &ThreadConfig {
        &self.0.threads
    }

    /// Whether tasks run on the thread that calls `block_on`.
    #[inline]
    pub fn is_current_thread(&self) -> bool {
        self.0.current_thread.is_some()
    }

    /// Whether this thread runs the scheduler's tasks or hooks, and so cannot wait for it to stop.
    pub fn is_own_thread(&self) -> bool {
        context::with(|context| ptr::eq(context.employer.get(), self.shared()))
    }

    /// Makes every seat that is asleep in its driver look again.
    pub fn unpark_all(&self) {
        (0..self.0.seats.len()).for_each(|seat| self.0.driver.unpark(seat));
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Shared {
        &self.0
    }

    /// # Safety
    ///
    /// `shared` is from a task's metadata, and that task has not finished.
    pub(crate) unsafe fn from_pointer(shared: *const Shared) -> Self {
        // SAFETY: `meta` took the pointer from the `Arc`, which outlives every unfinished task.
        unsafe {
            Arc::increment_strong_count(shared);
            Self(Arc::from_raw(shared))
        }
    }
}

impl Shared {
    /// Nanoseconds since the scheduler started. The clock of timers may be paused; this one is not.
    #[inline]
    pub(crate) fn now(&self) -> u64 {
        nanos(self.started.elapsed())
    }

    /// Queues live tasks for any seat to take.
    pub(crate) fn inject(&self, tasks: impl IntoIterator<Item = Runnable>) {
        for task in tasks {
            let refused = self.try_inject(task);
            assert!(
                refused.is_none(),
                "the injector closes only after the last live task"
            );
        }
    }

    pub(crate) fn try_inject(&self, task: Runnable) -> Option<Runnable> {
        if let Err(refused) = self.injector.push(task) {
            return Some(refused.into_inner());
        }
        self.wake_a_seat();
        if self.idle.all_busy() {
            self.urge_alarm();
        }
        // After the fence in `wake_a_seat`.
        self.shutdown.announce_if_begun();
        None
    }

    /// Has stalls found quickly for a while, since a task is waiting for a busy seat.
    fn urge_alarm(&self) {
        if let Some(alarm) = self.alarm.as_ref().filter(|alarm| !alarm.is_urged()) {
            let now = self.now();
            alarm.urge(now, URGE_FOR);
            alarm.keep_ahead(now, &self.idle);
        }
    }

    /// Makes sure that some seat looks at the work that was just published.
    pub(crate) fn wake_a_seat(&self) {
        if let Some(seat) = self.idle.pick_sleeper() {
            self.driver.unpark(seat);
        }
    }
}

/// A duration in the unit of [`Shared::now`].
#[inline]
pub(crate) const fn nanos(duration: Duration) -> u64 {
    let whole = duration.as_secs().saturating_mul(1_000_000_000);
    whole.saturating_add(duration.subsec_nanos() as u64)
}

/// One microsecond in the unit of [`Shared::now`].
pub(crate) const MICROSECOND: u64 = 1_000;
/// One millisecond in the unit of [`Shared::now`].
pub(crate) const MILLISECOND: u64 = 1_000_000;

impl PartialEq for Scheduler {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Scheduler {}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler")
            .field("seats", &self.0.seats.len())
            .field("closed", &self.is_closed())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("flavor", &self.flavor)
            .finish_non_exhaustive()
    }
}
