//! Building, entering and stopping runtimes.
//!
//! Most programs get their runtime from [`#[tendu::main]`](crate::main). Use a [`Builder`] to
//! change a setting, or to run several independent runtimes in one process.
//!
//! ```
//! let runtime = tendu::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
//! let task = runtime.spawn(async { 6 * 7 });
//! assert_eq!(runtime.block_on(task)?, 42);
//! # Ok::<(), std::io::Error>(())
//! ```

mod builder;
#[cfg(feature = "tokio-compat")]
mod companion;
mod default;
mod diagnostics;
mod dump_on;
mod handle;
mod id;
mod ignored;
mod local;
mod metrics;
mod workers;

use std::io;
use std::time::{Duration, Instant};

pub use tendu_diagnostics::{Frame, Histogram};
pub use tendu_executor::{
    Dump, SchedulerMetrics, StallKind, StallReport, TaskInfo, TaskState, worker_index,
};
pub use tendu_reactor::is_rt_shutdown_err;

pub use self::builder::Builder;
pub use self::default::block_on;
pub(crate) use self::default::{default_scheduler, offload, with_scheduler};
#[doc(hidden)]
pub use self::diagnostics::test as __test;
pub use self::handle::{EnterGuard, Handle, RuntimeFlavor, TryCurrentError};
pub use self::id::Id;
pub use self::local::{LocalOptions, LocalRuntime};
pub use self::metrics::RuntimeMetrics;
use crate::task::{JoinHandle, boxed_if_large};

/// How long shutdown waits once `block_on` has panicked for a stall.
const PATIENCE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Workers, a reactor and a blocking pool.
///
/// # Shutdown
///
/// Dropping a runtime shuts it down, and waits for that:
///
/// 1. Every task is dropped at its next `.await`, and waits on its timers and sockets end.
/// 2. Every blocking job that it has accepted, in any pool, runs to its end. Tendu's own abandoned
///    reads, opens and lookups are not waited for.
///
/// A wait that grows long says on stderr what it is for, and
/// [`shutdown_timeout`](Self::shutdown_timeout) bounds it. A runtime that is dropped by its own
/// task or job finishes shutting down in the background.
#[derive(Debug)]
pub struct Runtime {
    handle: Handle,
    /// How long the drop waits, if not for as long as it takes.
    patience: Option<Duration>,
    /// Dropped after the shutdown, which may be what hangs.
    dump_on: Option<dump_on::DumpOnSignal>,
    /// Taken by the drop.
    #[cfg(feature = "tokio-compat")]
    companion: Option<companion::Companion>,
}

impl Runtime {
    /// Builds a multi-thread runtime with the default settings.
    ///
    /// # Errors
    ///
    /// As [`Builder::build`].
    pub fn new() -> io::Result<Self> {
        Builder::new_multi_thread().build()
    }

    /// A handle, which can be cloned and sent to other threads.
    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    /// Starts a task on this runtime. See [`spawn`](crate::spawn).
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        boxed_if_large!(Box::pin, F, |future| self.handle.spawn(future))
    }

    /// Runs a blocking function on this runtime's pool. See
    /// [`spawn_blocking`](crate::task::spawn_blocking).
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, func: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        boxed_if_large!(Box::new, F, |func| self.handle.spawn_blocking(func))
    }

    /// Runs a future on this thread until it is ready. See [`Handle::block_on`].
    ///
    /// # Panics
    ///
    /// As [`Handle::block_on`].
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        boxed_if_large!(Box::pin, F, |future| self.handle.block_on(future))
    }

    /// Makes this runtime current on this thread. See [`Handle::enter`].
    pub fn enter(&self) -> EnterGuard<'_> {
        self.handle.enter()
    }

    /// A snapshot of this runtime's counters.
    pub fn metrics(&self) -> RuntimeMetrics {
        self.handle.metrics()
    }

    /// Shuts down, and waits for that for at most `duration`. What is left goes on in the
    /// background, until it is done or the process ends.
    pub fn shutdown_timeout(mut self, duration: Duration) {
        self.patience = Some(duration);
        drop(self);
    }

    /// Shuts down without waiting.
    pub fn shutdown_background(self) {
        self.shutdown_timeout(Duration::ZERO);
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        // The poll that a runtime has failed for may never return.
        let has_failed = self.handle.scheduler().reporter().has_failed();
        let deadline = (self
            .patience
            .or(has_failed.then_some(PATIENCE_AFTER_FAILURE)))
        .and_then(|patience| Instant::now().checked_add(patience));
        let (scheduler, offload) = (self.handle.scheduler(), self.handle.offload());
        let may_wait = !scheduler.is_own_thread() && !offload.is_own_job();
        scheduler.close();
        crate::signal::listener::forget(scheduler);
        #[cfg(feature = "tokio-compat")]
        let (tokio, may_wait) = (
            self.companion.take().map(|it| it.close(Some(scheduler))),
            may_wait && !companion::is_own_thread(scheduler),
        );
        // The pool stays open while tasks are dropped, as their destructors may have jobs for it.
        if may_wait {
            scheduler.wait(deadline);
        }
        offload.close();
        if may_wait {
            offload.wait(deadline);
            #[cfg(feature = "tokio-compat")]
            if let Some(tokio) = tokio {
                tokio.wait(deadline);
            }
        }
    }
}

impl std::panic::UnwindSafe for Runtime {}
impl std::panic::RefUnwindSafe for Runtime {}
