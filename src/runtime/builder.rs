//! A runtime's settings, and putting its parts together.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use tendu_blocking::Offload;
use tendu_diagnostics::Reporter;
use tendu_executor::{Config, Flavor, Scheduler, ThreadConfig};
use tendu_reactor::{Clock, Reactor};

#[cfg(feature = "tokio-compat")]
use super::companion::Companion;
use super::{
    Handle, Id, LocalOptions, LocalRuntime, Runtime, RuntimeFlavor, StallReport, diagnostics,
    workers,
};

const MAX_BLOCKING_THREADS: usize = 512;
const MAX_SPARE_THREADS: usize = 256;

/// Builds a [`Runtime`].
///
/// ```
/// use std::time::Duration;
///
/// let runtime = tendu::runtime::Builder::new_multi_thread()
///     .worker_threads(4)
///     .report_stalls_after(Duration::from_millis(50))
///     .on_stall(|stall| eprintln!("{stall}"))
///     .build()?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Builder {
    flavor: RuntimeFlavor,
    name: Option<String>,
    workers: Option<usize>,
    max_blocking_threads: usize,
    max_spare_threads: usize,
    diagnostics: diagnostics::Settings,
    threads: ThreadConfig,
    start_paused: bool,
    is_drop_in: bool,
}

impl Builder {
    /// For a runtime with a pool of workers, which hands over from a task that holds its thread.
    pub fn new_multi_thread() -> Self {
        Self::new(RuntimeFlavor::MultiThread)
    }

    /// For a runtime that runs its tasks on the thread that calls `block_on`.
    ///
    /// It has no hand-over: a task that blocks stops all the others. It reports stalls only if
    /// [`on_stall`](Self::on_stall) or [`report_stalls_after`](Self::report_stalls_after) is set,
    /// since that takes a thread.
    pub fn new_current_thread() -> Self {
        Self::new(RuntimeFlavor::CurrentThread)
    }

    fn new(flavor: RuntimeFlavor) -> Self {
        Self {
            flavor,
            name: None,
            workers: None,
            max_blocking_threads: MAX_BLOCKING_THREADS,
            max_spare_threads: MAX_SPARE_THREADS,
            diagnostics: diagnostics::Settings::default(),
            threads: ThreadConfig::default(),
            start_paused: false,
            is_drop_in: false,
        }
    }

    /// Names the runtime, for [`Handle::name`]. Its threads are named by
    /// [`thread_name`](Self::thread_name).
    ///
    /// # Panics
    ///
    /// If `val` is empty or only white space.
    #[track_caller]
    pub fn name(&mut self, val: impl Into<String>) -> &mut Self {
        let name = val.into();
        assert!(
            !name.trim().is_empty(),
            "the runtime's `name` is blank; leave the call out for a runtime without one"
        );
        self.name = Some(name);
        self
    }

    /// Sets the number of workers of a multi-thread runtime.
    ///
    /// The default is one for each core that the process may use. The environment variable
    /// `TENDU_WORKERS`, a number or `physical`, replaces that default.
    ///
    /// # Panics
    ///
    /// If `val` is 0 or above 32,768.
    #[track_caller]
    pub fn worker_threads(&mut self, val: usize) -> &mut Self {
        let most = Scheduler::MAX_SEATS;
        assert!(
            (1..=most).contains(&val),
            "`worker_threads` is {val}; it must be from 1 to {most}"
        );
        self.workers = Some(val);
        self
    }

    /// Follows Tokio, for the drop-in crate: `TOKIO_WORKER_THREADS` is read if `TENDU_WORKERS` is
    /// not set, and a socket or pipe cannot wait once the runtime that made it has shut down.
    #[doc(hidden)]
    pub fn for_drop_in(mut self) -> Self {
        self.is_drop_in = true;
        self
    }

    /// Sets how many threads `spawn_blocking` may use; further jobs queue. The default is 512.
    ///
    /// # Panics
    ///
    /// If `val` is 0.
    #[track_caller]
    pub fn max_blocking_threads(&mut self, val: usize) -> &mut Self {
        assert!(
            val > 0,
            "`max_blocking_threads` is 0, so no job could run; it must be at least 1"
        );
        self.max_blocking_threads = val;
        self
    }

    /// Sets how many threads tasks may hold at once, beyond the workers. The default is 256, and 0
    /// turns hand-over and the slow lane off. `block_in_place` is exempt.
    pub fn max_spare_threads(&mut self, val: usize) -> &mut Self {
        self.max_spare_threads = val;
        self
    }

    /// Sets how long one poll runs before it is reported as a stall. The default is 100 ms, or
    /// what `TENDU_STALL_MS` says.
    ///
    /// Hand-over does not wait for this. Polls of under a millisecond may go unseen.
    pub fn report_stalls_after(&mut self, duration: Duration) -> &mut Self {
        self.diagnostics.stalls.threshold = Some(duration);
        self
    }

    /// Has `f` called for each stall, in place of the line on stderr.
    ///
    /// It runs on a thread of its own, so being slow or panicking delays only later reports.
    pub fn on_stall<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn(&StallReport) + Send + Sync + 'static,
    {
        self.diagnostics.stalls.hook = Some(Arc::new(f));
        self
    }

    /// Makes `block_on` panic with the report of the first stall, or of short blocking polls that
    /// add up to the threshold. It is meant for tests. The default comes from `TENDU_ON_STALL`.
    pub fn fail_on_stall(&mut self, fail: bool) -> &mut Self {
        self.diagnostics.fail_on_stall = Some(fail);
        self
    }

    /// Gives the report of a computing stall a stack, as that of a blocked one has. This sends the
    /// thread a real-time signal, which can make a system call fail with `EINTR`. It is off unless
    /// `TENDU_STALL_STACKS` is `all`.
    pub fn report_computing_stacks(&mut self, report: bool) -> &mut Self {
        self.diagnostics.stalls.computing_stacks = Some(report);
        self
    }

    /// Makes a current-thread runtime run its ready tasks, and `select!` try its branches, in a
    /// random order that depends only on `seed`. The default comes from `TENDU_SEED`.
    ///
    /// On a multi-thread runtime it fixes only the branches in the future given to `block_on`.
    pub fn seed(&mut self, seed: u64) -> &mut Self {
        self.diagnostics.seed = Some(seed);
        self
    }

    /// Sets how long an idle spare or blocking thread stays. The default is 10 seconds.
    pub fn thread_keep_alive(&mut self, duration: Duration) -> &mut Self {
        self.threads.keep_alive = duration;
        self
    }

    /// Names the worker, spare and blocking threads. By default they are `tendu-worker` and
    /// `tendu-blocking`.
    pub fn thread_name(&mut self, val: impl Into<String>) -> &mut Self {
        let name = val.into();
        self.thread_name_fn(move || name.clone())
    }

    /// Has `f` name each worker, spare and blocking thread.
    pub fn thread_name_fn<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn() -> String + Send + Sync + 'static,
    {
        self.threads.name = Some(Arc::new(f));
        self
    }

    /// Sets the stack size in bytes of the worker, spare and blocking threads. The default is the
    /// standard library's, 2 MiB.
    pub fn thread_stack_size(&mut self, val: usize) -> &mut Self {
        self.threads.stack_size = Some(val);
        self
    }

    /// Has `f` run first on each worker, spare and blocking thread.
    pub fn on_thread_start<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.threads.on_start = Some(Arc::new(f));
        self
    }

    /// Has `f` run last on each worker, spare and blocking thread.
    pub fn on_thread_stop<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.threads.on_stop = Some(Arc::new(f));
        self
    }

    /// Has `f` run on a worker whenever that has run out of tasks, before it waits for more.
    ///
    /// The runtime is current, and whatever `f` spawns or wakes runs at once. If it blocks, the worker's
    /// seat is handed over, and has no hooks until it has run a task. Its panic unwinds into
    /// the `block_on` of a current-thread runtime, and is otherwise printed and ignored.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    ///
    /// static IDLE_WORKERS: AtomicUsize = AtomicUsize::new(0);
    /// let runtime = tendu::runtime::Builder::new_multi_thread()
    ///     .on_thread_park(|| _ = IDLE_WORKERS.fetch_add(1, Relaxed))
    ///     .on_thread_unpark(|| _ = IDLE_WORKERS.fetch_sub(1, Relaxed))
    ///     .build()?;
    /// drop(runtime);
    /// assert_eq!(IDLE_WORKERS.load(Relaxed), 0);
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn on_thread_park<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.threads.on_park = Some(Arc::new(f));
        self
    }

    /// Has `f` run on a worker after each wait for tasks, before it runs any. The rules of
    /// [`on_thread_park`](Self::on_thread_park) hold for it too.
    pub fn on_thread_unpark<F>(&mut self, f: F) -> &mut Self
    where
        F: Fn() + Send + Sync + 'static,
    {
        self.threads.on_unpark = Some(Arc::new(f));
        self
    }

    /// Starts a current-thread runtime with its clock [paused](crate::time::pause).
    pub fn start_paused(&mut self, start_paused: bool) -> &mut Self {
        self.start_paused = start_paused;
        self
    }

    /// Builds a runtime that stays on this thread.
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build).
    ///
    /// # Panics
    ///
    /// If this builder is for a multi-thread runtime.
    #[track_caller]
    pub fn build_local(&mut self, _options: LocalOptions) -> io::Result<LocalRuntime> {
        assert!(
            self.flavor == RuntimeFlavor::CurrentThread,
            "`build_local` needs a builder from `Builder::new_current_thread`"
        );
        self.build().map(LocalRuntime::bind)
    }

    /// Builds the runtime and starts its threads.
    ///
    /// # Errors
    ///
    /// A `TENDU_` variable has a bad value, a multi-thread runtime was to start paused, or the OS
    /// refused a thread. Nothing is left running.
    pub fn build(&mut self) -> io::Result<Runtime> {
        let (offload, jobs_out) = Offload::attach(self.max_blocking_threads, self.threads.clone());
        let diagnostics = self.diagnostics.clone().complete()?;
        let (flavor, seats, clock) = match self.flavor {
            RuntimeFlavor::CurrentThread => {
                let clock = Clock::pausable(self.start_paused, jobs_out);
                (Flavor::CurrentThread, 1, clock)
            }
            RuntimeFlavor::MultiThread if self.start_paused => {
                let message = "`start_paused` needs a runtime from `Builder::new_current_thread`";
                return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
            }
            RuntimeFlavor::MultiThread => {
                let fallback = self.is_drop_in.then_some("TOKIO_WORKER_THREADS");
                let default = || workers::default_count(fallback);
                let workers = self.workers.map_or_else(default, Ok)?;
                (Flavor::MultiThread(workers), workers, Clock::real())
            }
        };
        #[cfg(feature = "tokio-compat")]
        let companion = Companion::start(seats, self.max_blocking_threads, &self.threads)
            .map_err(|cause| refused(cause, seats))?;
        let reporter = Reporter::new(diagnostics.stalls.clone());
        let reactor = Arc::new(Reactor::new(seats, clock, self.is_drop_in));
        let started = Scheduler::start(Config {
            flavor,
            driver: reactor.clone(),
            attachments: offload.into_iter().chain([reactor.attach()]).collect(),
            threads: self.threads.clone(),
            max_spares: self.max_spare_threads,
            watch_current_thread: diagnostics.stalls.is_requested(),
            reporter: reporter.clone(),
            #[cfg(feature = "tokio-compat")]
            on_enter: companion.enter_hook(),
            #[cfg(not(feature = "tokio-compat"))]
            on_enter: None,
            identity: (Id::next().0, self.name.clone()),
        });
        let scheduler = match started {
            Ok(scheduler) => scheduler,
            Err(cause) => {
                #[cfg(feature = "tokio-compat")]
                companion.close(None).wait(None);
                return Err(refused(cause, seats));
            }
        };
        #[cfg(feature = "tokio-compat")]
        companion.pair_with(&scheduler, reporter);
        let mut runtime = Runtime {
            handle: Handle(Offload::of(&scheduler).expect("it has just been attached")),
            patience: None,
            dump_on: None,
            #[cfg(feature = "tokio-compat")]
            companion: Some(companion),
        };
        runtime.dump_on = diagnostics.apply(&runtime.handle)?;
        Ok(runtime)
    }
}

/// Says what to do about a thread or descriptor that the OS refused.
fn refused(cause: io::Error, workers: usize) -> io::Error {
    let advice = match cause.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => "raise the limit on open files (`ulimit -n`)",
        Some(_) => "raise the limit on threads (`ulimit -u`), or lower `thread_stack_size`",
        None => return cause,
    };
    let message =
        format!("cannot start {workers} worker(s): {cause}; use fewer workers, or {advice}");
    io::Error::new(cause.kind(), message)
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("flavor", &self.flavor)
            .field("name", &self.name)
            .field("worker_threads", &self.workers)
            .field("max_blocking_threads", &self.max_blocking_threads)
            .field("max_spare_threads", &self.max_spare_threads)
            .field("threads", &self.threads)
            .finish_non_exhaustive()
    }
}
