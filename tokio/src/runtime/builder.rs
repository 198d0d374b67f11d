//! A runtime's settings.

use std::io;
use std::ops::DerefMut;
use std::time::Duration;

use super::{LocalOptions, LocalRuntime, Runtime, impl_wrapper};

/// Builds a [`Runtime`]. See [`tendu::runtime::Builder`], whose further settings it has too.
///
/// The number of workers comes from the first of these that is set:
/// [`worker_threads`](Self::worker_threads), `TENDU_WORKERS`, `TOKIO_WORKER_THREADS`. Otherwise
/// there is one for each core.
pub struct Builder {
    inner: tendu::runtime::Builder,
}

impl_wrapper!(Builder);

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.inner
    }
}

/// Forwards settings to Tendu's builder. `Deref` would not do, as a chain of calls must end in
/// this builder's `build`.
macro_rules! settings {
    ($($name:ident $(<$param:ident: Fn() $(-> $output:ty)?>)? ($($value:ident: $type:ty)?);)*) => {$(
        #[doc = concat!("See [`tendu::runtime::Builder::", stringify!($name), "`].")]
        #[track_caller]
        pub fn $name $(<$param>)? (&mut self $(, $value: $type)?) -> &mut Self
        $(where $param: Fn() $(-> $output)? + Send + Sync + 'static)?
        {
            self.inner.$name($($value)?);
            self
        }
    )*};
}

impl Builder {
    /// For a runtime with a pool of workers, which hands over from a task that holds its thread.
    pub fn new_multi_thread() -> Self {
        Self {
            inner: tendu::runtime::Builder::new_multi_thread().for_drop_in(),
        }
    }

    /// For a runtime that runs its tasks on the thread that calls `block_on`.
    pub fn new_current_thread() -> Self {
        Self {
            inner: tendu::runtime::Builder::new_current_thread().for_drop_in(),
        }
    }

    settings! {
        enable_all();
        enable_io();
        enable_time();
        worker_threads(val: usize);
        max_blocking_threads(val: usize);
        thread_keep_alive(duration: Duration);
        thread_name(val: impl Into<String>);
        thread_name_fn<F: Fn() -> String>(f: F);
        thread_stack_size(val: usize);
        on_thread_start<F: Fn()>(f: F);
        on_thread_stop<F: Fn()>(f: F);
        start_paused(start_paused: bool);
        name(val: impl Into<String>);
        on_thread_park<F: Fn()>(f: F);
        on_thread_unpark<F: Fn()>(f: F);
        event_interval(val: u32);
        global_queue_interval(val: u32);
        max_io_events_per_tick(capacity: usize);
        max_io_events_per_busy_tick(capacity: usize);
    }

    /// Builds the runtime and starts its threads.
    ///
    /// # Errors
    ///
    /// As [`tendu::runtime::Builder::build`], and if `TOKIO_WORKER_THREADS` decides the number of
    /// workers and has a bad value.
    pub fn build(&mut self) -> io::Result<Runtime> {
        self.inner.build().map(Runtime::from)
    }

    /// Builds a runtime that stays on this thread.
    ///
    /// # Errors
    ///
    /// As [`tendu::runtime::Builder::build`].
    ///
    /// # Panics
    ///
    /// If this builder is for a multi-thread runtime.
    #[track_caller]
    pub fn build_local(&mut self, options: LocalOptions) -> io::Result<LocalRuntime> {
        self.inner.build_local(options).map(LocalRuntime::from)
    }
}
