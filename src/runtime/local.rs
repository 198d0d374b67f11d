//! A current-thread runtime that never leaves its thread.

use std::io;
use std::marker::PhantomData;
use std::panic::{Location, RefUnwindSafe, UnwindSafe};
use std::time::Duration;

use super::{Builder, EnterGuard, Handle, Runtime, RuntimeMetrics};
use crate::task::{JoinHandle, boxed_if_large};

/// The settings of [`Builder::build_local`]. There are none yet.
#[derive(Debug, Default)]
pub struct LocalOptions {
    _on_this_thread: PhantomData<*const ()>,
}

/// A current-thread runtime that is not `Send`, and so can take tasks that are not `Send` at any
/// time, also outside [`block_on`](Self::block_on).
///
/// Only the thread that built it runs its tasks. [`Handle::block_on`] on another thread runs only
/// the future that it is given. It shuts down as a [`Runtime`] does.
///
/// ```
/// let runtime = tendu::runtime::LocalRuntime::new()?;
/// let shared = std::rc::Rc::new(42);
/// let task = runtime.spawn_local(async move { *shared });
/// assert_eq!(runtime.block_on(task)?, 42);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct LocalRuntime {
    runtime: Runtime,
    _on_this_thread: PhantomData<*const ()>,
}

impl LocalRuntime {
    /// Builds one with the default settings.
    ///
    /// # Errors
    ///
    /// As [`Builder::build`].
    pub fn new() -> io::Result<Self> {
        Builder::new_current_thread().build_local(LocalOptions::default())
    }

    /// Takes a current-thread runtime that has not run yet.
    pub(super) fn bind(runtime: Runtime) -> Self {
        runtime.handle().scheduler().bind_to_this_thread();
        Self {
            runtime,
            _on_this_thread: PhantomData,
        }
    }

    /// A handle, which can be cloned and sent to other threads, and spawns tasks that are `Send`.
    pub fn handle(&self) -> &Handle {
        self.runtime.handle()
    }

    /// Adds a task that need not be `Send`. It runs during [`block_on`](Self::block_on).
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        let (scheduler, location) = (self.handle().scheduler(), Location::caller());
        boxed_if_large!(Box::pin, F, |future| {
            scheduler.spawn_bound(future, location)
        })
    }

    /// As [`Runtime::spawn_blocking`].
    #[track_caller]
    pub fn spawn_blocking<F, R>(&self, func: F) -> JoinHandle<R>
    where
        F: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        boxed_if_large!(Box::new, F, |func| self.runtime.spawn_blocking(func))
    }

    /// Runs a future, and the runtime's tasks, on this thread until the future is ready.
    ///
    /// # Panics
    ///
    /// In async code, where it would hold up the caller's task.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        boxed_if_large!(Box::pin, F, |future| self.runtime.block_on(future))
    }

    /// As [`Handle::enter`]. [`spawn_local`](crate::task::spawn_local) works under the guard too.
    pub fn enter(&self) -> EnterGuard<'_> {
        self.runtime.enter()
    }

    /// As [`Runtime::metrics`].
    pub fn metrics(&self) -> RuntimeMetrics {
        self.runtime.metrics()
    }

    /// As [`Runtime::shutdown_timeout`].
    pub fn shutdown_timeout(self, duration: Duration) {
        self.runtime.shutdown_timeout(duration);
    }

    /// As [`Runtime::shutdown_background`].
    pub fn shutdown_background(self) {
        self.runtime.shutdown_background();
    }
}

impl UnwindSafe for LocalRuntime {}
impl RefUnwindSafe for LocalRuntime {}
