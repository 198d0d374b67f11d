//! Starting tasks and blocking jobs on the current runtime.

use std::panic::Location;
use std::sync::Arc;

use tendu_executor::Scheduler;

use super::JoinHandle;
use crate::runtime::{Handle, default_scheduler, offload};

/// Evaluates the body with `$value` as it is, or boxed if its type is large.
///
/// Every public function that takes a future does this first, since each call that the future
/// passes through could copy it on the stack.
macro_rules! boxed_if_large {
    ($boxing:path, $type:ty, |$value:ident| $body:expr) => {
        if const { tendu_executor::is_large::<$type>() } {
            let $value = $boxing($value);
            $body
        } else {
            $body
        }
    };
}
pub(crate) use boxed_if_large;

/// Starts a task, on the current runtime or else on the [default one](crate::block_on).
///
/// The task runs whether or not its handle is awaited or kept. A panic in it ends only that task,
/// and goes to the handle.
///
/// ```
/// # #[tendu::main]
/// # async fn main() {
/// let task = tendu::spawn(async { 6 * 7 });
/// assert_eq!(task.await.unwrap(), 42);
/// # }
/// ```
#[track_caller]
#[inline]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    boxed_if_large!(Box::pin, F, |future| Builder::new().spawn(future))
}

/// Starts a task whose future need not be `Send`. It can be woken from any thread, and is polled
/// and dropped only on this one.
///
/// The task goes to the [`LocalSet`](super::LocalSet) that this thread drives or has entered, and
/// otherwise to the current-thread runtime that it runs. While a runtime has such tasks it is bound
/// to this thread: `block_on` elsewhere panics, and dropping the runtime elsewhere leaks them, with
/// a message.
///
/// ```
/// # #[tendu::main(flavor = "current_thread")]
/// # async fn main() {
/// let shared = std::rc::Rc::new(42);
/// let task = tendu::task::spawn_local(async move { *shared });
/// assert_eq!(task.await.unwrap(), 42);
/// # }
/// ```
///
/// # Panics
///
/// Outside a `LocalSet`, a [`LocalRuntime`](crate::runtime::LocalRuntime), and the `block_on` of a
/// current-thread runtime.
#[track_caller]
#[inline]
pub fn spawn_local<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + 'static,
    F::Output: 'static,
{
    boxed_if_large!(Box::pin, F, |future| Builder::new().spawn_local(future))
}

/// Runs a blocking function on the runtime's blocking pool, off the workers.
///
/// The pool grows to `max_blocking_threads`, and queues jobs beyond that. A job can use the runtime,
/// through [`spawn`] or [`Handle::block_on`]. Once it has started it cannot be aborted, and shutdown
/// waits for it. For a driver with connections, see [`Pool`](crate::blocking::Pool).
///
/// ```
/// # #[tendu::main]
/// # async fn main() {
/// let job = tendu::task::spawn_blocking(|| std::fs::exists("/"));
/// assert!(job.await.unwrap().unwrap());
/// # }
/// ```
#[track_caller]
pub fn spawn_blocking<F, R>(f: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let location = Location::caller();
    boxed_if_large!(Box::new, F, |f| offload().spawn(f, location))
}

/// As [`spawn_blocking`], for a call of Tendu's own that shutdown must not wait for.
pub(crate) fn spawn_abandonable<F, R>(f: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    offload().spawn_abandonable(f)
}

/// Starts a task with a name, which stall reports and the dump show.
///
/// ```
/// # #[tendu::main]
/// # async fn main() {
/// let task = tendu::task::Builder::new().name("billing").spawn(async { 42 });
/// assert_eq!(task.await.unwrap(), 42);
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a builder does nothing until it spawns"]
pub struct Builder {
    name: Option<Arc<str>>,
}

impl Builder {
    /// For a task without a name.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the task.
    pub fn name(self, name: impl AsRef<str>) -> Self {
        Self {
            name: Some(name.as_ref().into()),
        }
    }

    /// As [`spawn`].
    #[track_caller]
    #[inline]
    pub fn spawn<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        boxed_if_large!(Box::pin, F, |future| {
            Scheduler::spawn_on_current(future, self.name, Location::caller(), default_scheduler)
        })
    }

    /// As [`Handle::spawn`].
    #[track_caller]
    pub fn spawn_on<F>(self, future: F, handle: &Handle) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        boxed_if_large!(Box::pin, F, |future| {
            handle
                .scheduler()
                .spawn(future, self.name, Location::caller())
        })
    }

    /// As [`spawn_local`].
    ///
    /// # Panics
    ///
    /// Where [`spawn_local`] does.
    #[track_caller]
    #[inline]
    pub fn spawn_local<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        boxed_if_large!(Box::pin, F, |future| Scheduler::spawn_local(
            future, self.name
        ))
    }
}
