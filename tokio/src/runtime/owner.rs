//! The types that own a runtime, and shut it down when they are dropped.

use std::io;
use std::time::Duration;

use super::{Builder, Handle, RuntimeMetrics, impl_wrapper, shared_methods};

macro_rules! owner {
    ($(#[$docs:meta])* $name:ident) => {
        $(#[$docs])*
        pub struct $name {
            /// First, so that the drop of `inner` can release all that the runtime holds.
            handle: Handle,
            inner: tendu::runtime::$name,
        }

        impl_wrapper!($name);

        impl From<tendu::runtime::$name> for $name {
            fn from(inner: tendu::runtime::$name) -> Self {
                let handle = inner.handle().clone().into();
                Self { handle, inner }
            }
        }

        impl $name {
            /// A handle, which can be cloned and sent to other threads.
            pub fn handle(&self) -> &Handle {
                &self.handle
            }

            shared_methods!(block_on by block_on);

            /// A live view of the runtime's counters.
            pub fn metrics(&self) -> RuntimeMetrics {
                self.handle.metrics()
            }

            /// Shuts down, and waits for that for at most `duration`.
            pub fn shutdown_timeout(self, duration: Duration) {
                self.inner.shutdown_timeout(duration);
            }

            /// Shuts down without waiting.
            pub fn shutdown_background(self) {
                self.inner.shutdown_background();
            }
        }
    };
}

owner! {
    /// Workers, a reactor and a blocking pool. See [`tendu::runtime::Runtime`].
    Runtime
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

    shared_methods!(spawn);
}

owner! {
    /// A current-thread runtime that is not `Send`. See [`tendu::runtime::LocalRuntime`].
    LocalRuntime
}

impl LocalRuntime {
    /// Builds one with the default settings.
    ///
    /// # Errors
    ///
    /// As [`Builder::build`].
    pub fn new() -> io::Result<Self> {
        tendu::runtime::LocalRuntime::new().map(Self::from)
    }

    /// Adds a task that need not be `Send`.
    #[inline(always)]
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> crate::task::JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        self.inner.spawn_local(future)
    }
}
