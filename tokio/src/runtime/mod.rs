//! Building, entering and stopping runtimes.
//!
//! [`Builder`], [`Runtime`], [`LocalRuntime`] and [`Handle`] wrap Tendu's types of the same names,
//! because a few things differ:
//!
//! - [`RuntimeMetrics`] is live, where Tendu's is a snapshot.
//! - The builder reads `TOKIO_WORKER_THREADS`.
//! - A socket or pipe cannot wait once the runtime that made it has shut down.
//! - A `connect` is never ready at its first poll.
//! - The future of [`Handle::block_on`] is never polled as a worker, so if it blocks, another thread
//!   can run a current-thread runtime's tasks.
//!
//! Each wrapper dereferences to Tendu's type, which gives Tendu's additions, and lets it be passed
//! where Tendu's is expected.
//!
//! ```
//! let runtime = tokio::runtime::Runtime::new()?;
//! let metrics = runtime.metrics();
//! let _task = runtime.spawn(std::future::pending::<()>());
//! assert_eq!(metrics.num_alive_tasks(), 1);
//! println!("{}", runtime.handle().dump());
//! # Ok::<(), std::io::Error>(())
//! ```

mod builder;
mod handle;
mod metrics;
mod owner;

pub use tendu::runtime::{
    EnterGuard, Id, LocalOptions, RuntimeFlavor, TryCurrentError, is_rt_shutdown_err, worker_index,
};

#[doc(hidden)]
pub use tendu::runtime::__test;

pub use self::builder::Builder;
pub use self::handle::Handle;
pub use self::metrics::RuntimeMetrics;
pub use self::owner::{LocalRuntime, Runtime};

/// Makes `$wrapper` dereference to, and print as, the Tendu type in its field `inner`.
macro_rules! impl_wrapper {
    ($wrapper:ident) => {
        impl std::ops::Deref for $wrapper {
            type Target = tendu::runtime::$wrapper;

            fn deref(&self) -> &Self::Target {
                &self.inner
            }
        }

        impl std::fmt::Debug for $wrapper {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.inner.fmt(f)
            }
        }
    };
}
use impl_wrapper;

/// The methods that every runtime and its handle share. They are written out, and not left to
/// `Deref`, so that a path such as `Runtime::block_on` names them.
macro_rules! shared_methods {
    (block_on by $block_on:ident) => {
        /// Runs a blocking function on the runtime's pool.
        #[inline(always)]
        #[track_caller]
        pub fn spawn_blocking<F, R>(&self, func: F) -> $crate::task::JoinHandle<R>
        where
            F: FnOnce() -> R + Send + 'static,
            R: Send + 'static,
        {
            self.inner.spawn_blocking(func)
        }

        /// Runs a future on this thread until it is ready, with the runtime current.
        ///
        /// # Panics
        ///
        /// In async code, where it would hold up the caller's task.
        #[inline(always)]
        #[track_caller]
        pub fn block_on<F: Future>(&self, future: F) -> F::Output {
            self.inner.$block_on(future)
        }

        /// Makes the runtime current on this thread until the guard is dropped.
        pub fn enter(&self) -> $crate::runtime::EnterGuard<'_> {
            self.inner.enter()
        }
    };
    (spawn) => {
        /// Starts a task on the runtime.
        #[inline(always)]
        #[track_caller]
        pub fn spawn<F>(&self, future: F) -> $crate::task::JoinHandle<F::Output>
        where
            F: Future + Send + 'static,
            F::Output: Send + 'static,
        {
            self.inner.spawn(future)
        }
    };
}
use shared_methods;
