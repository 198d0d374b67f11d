//! How a runtime starts its threads.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, thread};

use crate::{Scheduler, contain};

/// A function that runs on each thread as it starts or stops.
pub type ThreadHook = Arc<dyn Fn() + Send + Sync>;

/// The settings that workers, spares and blocking threads share.
#[derive(Clone)]
pub struct ThreadConfig {
    /// Gives each thread's name, if the user chose one.
    pub name: Option<Arc<dyn Fn() -> String + Send + Sync>>,
    /// The stack size in bytes, if not the standard library's default.
    pub stack_size: Option<usize>,
    /// How long a spare or blocking thread waits for work before it leaves.
    pub keep_alive: Duration,
    /// Runs first on each thread.
    pub on_start: Option<ThreadHook>,
    /// Runs last on each thread.
    pub on_stop: Option<ThreadHook>,
}

impl ThreadConfig {
    /// Starts a thread that runs `body` between the hooks. The user's name wins over `name`.
    ///
    /// # Errors
    ///
    /// The OS refused the thread, or its name holds a NUL byte.
    pub fn spawn(
        &self,
        name: Option<&str>,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<thread::JoinHandle<()>> {
        self.spawn_inside(None, name, body)
    }

    /// As [`spawn`](Self::spawn), with `scheduler` current for the hooks and for `body`.
    ///
    /// # Errors
    ///
    /// Those of `spawn`.
    pub fn spawn_inside(
        &self,
        scheduler: Option<Scheduler>,
        name: Option<&str>,
        body: impl FnOnce() + Send + 'static,
    ) -> io::Result<thread::JoinHandle<()>> {
        let mut name = name.unwrap_or("tendu-blocking").to_owned();
        if let Some(chosen) = &self.name {
            contain(|| name = chosen());
        }
        if name.contains('\0') {
            let message = format!("the thread name {name:?} holds a NUL byte");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let mut builder = thread::Builder::new().name(name);
        if let Some(bytes) = self.stack_size {
            builder = builder.stack_size(bytes);
        }
        let (on_start, on_stop) = (self.on_start.clone(), self.on_stop.clone());
        builder.spawn(move || {
            let _entered = scheduler.as_ref().map(Scheduler::enter);
            on_start.inspect(|hook| contain(|| hook()));
            body();
            on_stop.inspect(|hook| contain(|| hook()));
        })
    }
}

impl Default for ThreadConfig {
    fn default() -> Self {
        Self {
            name: None,
            stack_size: None,
            keep_alive: Duration::from_secs(10),
            on_start: None,
            on_stop: None,
        }
    }
}

impl fmt::Debug for ThreadConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ThreadConfig")
            .field("stack_size", &self.stack_size)
            .field("keep_alive", &self.keep_alive)
            .finish_non_exhaustive()
    }
}
