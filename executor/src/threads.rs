//! How a runtime starts its threads.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fmt, io};

use crate::context;
use crate::panics::contain;
use crate::policy::LAZY_TICK;
use crate::sync::thread;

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
    /// Runs on a worker before it waits for work.
    pub on_park: Option<ThreadHook>,
    /// Runs on a worker after each such wait.
    pub on_unpark: Option<ThreadHook>,
}

impl ThreadConfig {
    /// A builder with the user's stack size. The user's name wins over `name`.
    pub(crate) fn builder(&self, name: &str) -> io::Result<thread::Builder> {
        let name = self.chosen_name().unwrap_or_else(|| name.to_owned());
        if name.contains('\0') {
            let message = format!("the thread name {name:?} holds a NUL byte");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let builder = thread::Builder::new().name(name);
        Ok(self
            .stack_size
            .into_iter()
            .fold(builder, thread::Builder::stack_size))
    }

    fn chosen_name(&self) -> Option<String> {
        let (name, (sender, chosen)) = (self.name.clone()?, mpsc::channel());
        let choose = move || contain(|| _ = sender.send(name()));
        if context::with(|context| context.is_monitor.get()) {
            // The function is user code, so it gets a thread of its own and a deadline.
            std::thread::Builder::new().spawn(choose).ok()?;
        } else {
            choose();
        }
        chosen
            .recv_timeout(Duration::from_nanos(16 * LAZY_TICK))
            .ok()
    }

    /// Runs `body` between the start hook and the stop hook.
    pub fn with_hooks(&self, body: impl FnOnce()) {
        self.on_start.as_ref().inspect(|hook| contain(|| hook()));
        body();
        self.on_stop.as_ref().inspect(|hook| contain(|| hook()));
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
            on_park: None,
            on_unpark: None,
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
