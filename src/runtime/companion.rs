//! The Tokio runtime that the feature `tokio-compat` puts beside each Tendu runtime.
//!
//! It runs only what other crates give to Tokio: their tasks, timers, sockets and blocking jobs.
//! **Invariant:** a thread that is in either runtime is in both, so that `tendu::spawn` and
//! `tokio::spawn` work on either side.
//!
//! Shutdown keeps Tendu's order: Tendu's tasks are dropped, then Tokio's, and then the blocking jobs
//! of both end. So a destructor still finds Tokio running, and no job waits for a task that nobody
//! will drop. A thread of its own does this, since Tokio panics if it is stopped from async code,
//! and a Tendu runtime may be dropped anywhere.

mod watchdog;

use std::any::Any;
use std::cell::RefCell;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use tendu_diagnostics::{Reporter, ShutdownNotice};
use tendu_executor::sync::{Condvar, Mutex};
use tendu_executor::{EnterGuard, EnterHook, Scheduler, ThreadConfig, notice};

use self::watchdog::Watchdog;

const THREAD_NAME: &str = "tokio-companion";
/// How long Tokio outlives a Tendu poll that does not return, as that poll may be waiting on Tokio.
const POLL_GRACE: Duration = Duration::from_secs(1);
/// How long a new thread of Tokio's waits for the scheduler. It cannot wait for ever, as a Tokio
/// that fails to build joins its threads. A worker that has given up looks again when it wakes.
const START_TIMEOUT: Duration = Duration::from_secs(1);

thread_local! {
    /// On a companion's thread, the Tendu runtime that it has entered.
    static ENTERED: RefCell<Option<(EnterGuard, Scheduler)>> = const { RefCell::new(None) };
}

/// How Tokio's threads, which start first, come by the Tendu scheduler.
#[derive(Default)]
struct SchedulerSlot {
    /// `None` until it is known whether there is one. It is taken out again in the end, because it
    /// refers to Tokio and Tokio to this.
    scheduler: Mutex<Option<Option<Scheduler>>>,
    known: Condvar,
}

impl SchedulerSlot {
    fn set(&self, scheduler: Option<Scheduler>) {
        let previous = self.scheduler.lock().replace(scheduler);
        self.known.notify_all();
        drop(previous);
    }

    /// Puts this thread in the Tendu runtime, unless it is there or `timeout` runs out first.
    fn enter(&self, timeout: Duration) {
        if ENTERED.with_borrow(Option::is_some) {
            return;
        }
        let (start, mut known) = (Instant::now(), self.scheduler.lock());
        while known.is_none()
            && let Some(left) = timeout.checked_sub(start.elapsed())
        {
            known = self.known.wait_timeout(known, left).0;
        }
        let scheduler = known.clone().flatten();
        drop(known);
        ENTERED.set(scheduler.map(|scheduler| (scheduler.enter(), scheduler)));
    }
}

pub(super) struct Companion {
    /// `None` only while this is being dropped.
    tokio: Option<tokio::runtime::Runtime>,
    slot: Arc<SchedulerSlot>,
    watchdog: Arc<Watchdog>,
    watchdog_thread: OnceLock<thread::JoinHandle<()>>,
}

impl Companion {
    pub(super) fn start(
        workers: usize,
        max_blocking_threads: usize,
        threads: &ThreadConfig,
    ) -> io::Result<Self> {
        let slot = Arc::<SchedulerSlot>::default();
        let watchdog = Arc::<Watchdog>::default();
        let [at_start, at_wake] = [(); 2].map(|()| (slot.clone(), watchdog.clone()));
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder
            .enable_all()
            .worker_threads(workers)
            // Tokio adds the two.
            .max_blocking_threads(max_blocking_threads.min(usize::MAX - workers))
            .thread_keep_alive(threads.keep_alive)
            .thread_name(THREAD_NAME)
            .on_thread_start(move || {
                at_start.1.on_thread_start();
                at_start.0.enter(START_TIMEOUT);
            })
            .on_thread_park(Watchdog::on_thread_park)
            .on_thread_unpark(move || {
                at_wake.1.on_thread_unpark();
                at_wake.0.enter(Duration::ZERO);
            })
            .on_thread_stop(|| drop(ENTERED.take()));
        if let Some(bytes) = threads.stack_size {
            builder.thread_stack_size(bytes);
        }
        let tokio = Some(builder.build()?);
        Ok(Self {
            tokio,
            slot,
            watchdog,
            watchdog_thread: OnceLock::new(),
        })
    }

    /// What the scheduler calls on each thread that enters it.
    pub(super) fn enter_hook(&self) -> Option<EnterHook> {
        let handle = Arc::new(self.tokio.as_ref()?.handle().clone());
        Some(Arc::new(move || enter(&handle)))
    }

    pub(super) fn pair_with(&self, scheduler: &Scheduler, reporter: Reporter) {
        self.slot.set(Some(scheduler.clone()));
        let Some(tokio) = &self.tokio else { return };
        let handle = tokio.handle().clone();
        // It would have nobody to tell, and no other worker to wake.
        if reporter.is_silent() && handle.metrics().num_workers() == 1 {
            return;
        }
        let watchdog = self.watchdog.clone();
        let thread = thread::Builder::new().name("tokio-watchdog".into());
        match thread.spawn(move || watchdog.run(&handle, &reporter)) {
            Ok(thread) => _ = self.watchdog_thread.set(thread),
            Err(error) => notice(format_args!(
                "stalls of the Tokio companion runtime go unreported, for lack of a thread: {error}"
            )),
        }
    }

    /// Begins to shut down, beside a scheduler that has been closed or could not be started.
    pub(super) fn close(mut self, scheduler: Option<&Scheduler>) -> Closing {
        // A worker that has shut down looks like one that is held.
        self.watchdog.stop();
        drop(self.watchdog_thread.take().map(thread::JoinHandle::join));
        let (running, ended) = mpsc::channel();
        let scheduler = scheduler.cloned();
        // If the OS refuses the thread, `self` is dropped here, which stops Tokio without waiting.
        let thread = thread::Builder::new()
            .name(THREAD_NAME.into())
            .spawn(move || {
                let _running = running;
                match scheduler {
                    Some(scheduler) => _ = scheduler.wait(Some(Instant::now() + POLL_GRACE)),
                    None => self.slot.set(None),
                }
                drop(self.tokio.take());
                drop(self);
            });
        Closing {
            thread: thread.ok(),
            ended,
        }
    }
}

impl Drop for Companion {
    fn drop(&mut self) {
        self.watchdog.stop();
        self.slot.set(None);
        if let Some(tokio) = self.tokio.take() {
            tokio.shutdown_background();
        }
    }
}

impl fmt::Debug for Companion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Companion").finish_non_exhaustive()
    }
}

/// Whether this is a thread of the companion of `scheduler`, which must not wait for itself.
pub(super) fn is_own_thread(scheduler: &Scheduler) -> bool {
    ENTERED
        .try_with(|entered| matches!(&*entered.borrow(), Some((_, own)) if own == scheduler))
        .unwrap_or(false)
}

/// Gives a value that keeps this thread in Tokio's context.
fn enter(handle: &Arc<tokio::runtime::Handle>) -> Box<dyn Any> {
    // A runtime in a thread-local may be dropped after Tokio's own, when entering would panic.
    if tokio::runtime::Handle::try_current().is_err_and(|it| it.is_thread_local_destroyed()) {
        return Box::new(());
    }
    // SAFETY: the reference goes only to the guard. The handle does not move, and the tuple keeps
    // it alive until after the guard, as fields are dropped in order.
    let lasting: &'static tokio::runtime::Handle = unsafe { &*Arc::as_ptr(handle) };
    Box::new((lasting.enter(), handle.clone()))
}

/// A companion that is shutting down. Dropping this leaves it to finish in the background.
pub(super) struct Closing {
    thread: Option<thread::JoinHandle<()>>,
    /// Disconnects when the thread is done.
    ended: Receiver<()>,
}

impl Closing {
    /// Waits until Tokio's tasks, jobs and threads are gone, or until `deadline`.
    pub(super) fn wait(self, deadline: Option<Instant>) {
        let left = || deadline.map_or(Duration::MAX, |at| at.duration_since(Instant::now()));
        let mut notice = ShutdownNotice::new();
        let ended = loop {
            let next = notice.check(|| "a blocking job or a poll on Tokio's side".into());
            let ended = self.ended.recv_timeout(next.min(left())) != Err(RecvTimeoutError::Timeout);
            if ended || left().is_zero() {
                break ended;
            }
        };
        if ended {
            drop(self.thread.map(thread::JoinHandle::join));
        }
    }
}
