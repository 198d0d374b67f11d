//! A reference to a runtime.

use std::marker::PhantomData;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::pin::{Pin, pin};
use std::{error, fmt};

use futures_task::{FutureObj, Spawn, SpawnError};
use tendu_blocking::Offload;
use tendu_executor::{HoldSeat, Scheduler};

use super::{Dump, Id, RuntimeMetrics};
use crate::task::{JoinHandle, boxed_if_large};

/// A cheap reference to a runtime, for use from any thread.
///
/// It does not keep the runtime running. Whatever is spawned through it after shutdown is
/// cancelled, which the `JoinHandle` reports.
#[derive(Clone, Debug)]
pub struct Handle(pub(super) Offload);

impl Handle {
    /// The runtime that is current on this thread.
    ///
    /// # Panics
    ///
    /// Outside any runtime.
    #[track_caller]
    pub fn current() -> Self {
        match Self::try_current() {
            Ok(handle) => handle,
            Err(error) => panic!("{error}"),
        }
    }

    /// The runtime that is current on this thread.
    ///
    /// # Errors
    ///
    /// Outside any runtime.
    pub fn try_current() -> Result<Self, TryCurrentError> {
        Offload::current().map(Self).ok_or(TryCurrentError(()))
    }

    /// Makes this runtime the one that `spawn`, timers and sockets on this thread use, until the
    /// guard is dropped.
    pub fn enter(&self) -> EnterGuard<'_> {
        EnterGuard {
            _guard: self.scheduler().enter(),
            _handle: PhantomData,
        }
    }

    /// Starts a task on this runtime. See [`spawn`](crate::spawn).
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        boxed_if_large!(Box::pin, F, |future| self.scheduler().spawn(
            future,
            None,
            Location::caller()
        ))
    }

    /// Runs a blocking function on this runtime's pool. See
    /// [`spawn_blocking`](crate::task::spawn_blocking).
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, func: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        boxed_if_large!(Box::new, F, |func| {
            self.0.spawn(func, Location::caller())
        })
    }

    /// Runs a future on this thread until it is ready, with this runtime current.
    ///
    /// The future is not a task and has no worker: if it blocks, it holds only this thread. On a
    /// current-thread runtime the tasks run on this thread too, while the future waits.
    ///
    /// # Panics
    ///
    /// In async code, where it would hold up the caller's task: `.await` instead. Also on a
    /// current-thread runtime whose [`spawn_local`](crate::task::spawn_local) tasks live on another
    /// thread.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        boxed_if_large!(Box::pin, F, |future| {
            self.block_on_pinned(pin!(future), HoldSeat::Always)
        })
    }

    /// The drop-in's `Handle::block_on`. As on Tokio, the future is never polled as a worker.
    #[doc(hidden)]
    #[track_caller]
    pub fn block_on_outside_worker<F: Future>(&self, future: F) -> F::Output {
        boxed_if_large!(Box::pin, F, |future| {
            self.block_on_pinned(pin!(future), HoldSeat::WhileWaiting)
        })
    }

    #[inline]
    #[track_caller]
    fn block_on_pinned<F: Future>(&self, future: Pin<&mut F>, hold: HoldSeat) -> F::Output {
        let Some(roots) = self.scheduler().instruments().roots.get() else {
            return self.scheduler().block_on(future, hold);
        };
        let mut output = None;
        self.block_on_supervised(roots, pin!(async { output = Some(future.await) }), hold);
        output.expect("the future has ended")
    }

    /// An id that no other runtime has.
    pub fn id(&self) -> Id {
        Id(self.scheduler().identity().0)
    }

    /// The runtime's name, if [`Builder::name`](super::Builder::name) gave it one.
    pub fn name(&self) -> Option<&str> {
        self.scheduler().identity().1.as_deref()
    }

    /// Which threads run this runtime's tasks.
    pub fn runtime_flavor(&self) -> RuntimeFlavor {
        if self.scheduler().is_current_thread() {
            RuntimeFlavor::CurrentThread
        } else {
            RuntimeFlavor::MultiThread
        }
    }

    /// A snapshot of this runtime's counters.
    pub fn metrics(&self) -> RuntimeMetrics {
        RuntimeMetrics {
            scheduler: self.scheduler().metrics(),
            blocking: self.offload().metrics(),
            named_pools: tendu_blocking::named_pool_metrics(),
        }
    }

    /// Lists every live task. It answers from any thread, also while every worker is stuck.
    ///
    /// ```
    /// let runtime = tendu::runtime::Runtime::new()?;
    /// println!("{}", runtime.handle().dump());
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn dump(&self) -> Dump {
        self.scheduler().dump()
    }

    /// Public for the drop-in, whose metrics read one counter at a time.
    #[doc(hidden)]
    pub fn scheduler(&self) -> &Scheduler {
        self.0.scheduler()
    }

    pub(super) fn offload(&self) -> &Offload {
        &self.0
    }
}

impl Spawn for Handle {
    #[track_caller]
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), SpawnError> {
        self.status()?;
        drop(self.spawn(future));
        Ok(())
    }

    fn status(&self) -> Result<(), SpawnError> {
        if self.scheduler().is_closed() {
            Err(SpawnError::shutdown())
        } else {
            Ok(())
        }
    }
}

impl UnwindSafe for Handle {}
impl RefUnwindSafe for Handle {}

/// Keeps a runtime current on this thread. Guards must be dropped in the reverse of their order.
#[derive(Debug)]
#[must_use = "the runtime is left when the guard is dropped"]
pub struct EnterGuard<'a> {
    _guard: tendu_executor::EnterGuard,
    _handle: PhantomData<&'a Handle>,
}

/// Which threads run a runtime's tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuntimeFlavor {
    /// The thread that calls `block_on`.
    CurrentThread,
    /// A pool of workers.
    MultiThread,
}

/// No runtime is current on this thread.
#[derive(Debug)]
pub struct TryCurrentError(());

impl TryCurrentError {
    /// Whether the thread is outside any runtime, which is the only cause.
    pub fn is_missing_context(&self) -> bool {
        true
    }

    /// Always false: the current runtime can be read even while a thread is exiting.
    pub fn is_thread_local_destroyed(&self) -> bool {
        false
    }
}

impl fmt::Display for TryCurrentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Programs that are written for Tokio search for the first words.
        f.write_str(
            "there is no reactor running: no Tendu runtime is current on this thread. Call this \
             from a task or `block_on`, or pass a `Handle` to the thread",
        )
    }
}

impl error::Error for TryCurrentError {}
