//! The runtime for code that runs outside any.

use std::sync::{Mutex, OnceLock};

use tendu_blocking::Offload;
use tendu_executor::{Scheduler, with_current};

use super::Runtime;
use crate::fork::PerProcess;
use crate::task::boxed_if_large;

#[track_caller]
fn default_runtime() -> &'static Runtime {
    static DEFAULT: PerProcess<(OnceLock<Runtime>, Mutex<()>)> = PerProcess::new();
    let (default, building) = DEFAULT.get();
    if let Some(runtime) = default.get() {
        return runtime;
    }
    // Built outside `get_or_init`, where a panic would not be at the caller's line.
    let _building = building.lock();
    match default.get().ok_or_else(Runtime::new) {
        Ok(runtime) => runtime,
        Err(Ok(built)) => default.get_or_init(|| built),
        Err(Err(error)) => panic!("cannot start the default runtime: {error}"),
    }
}

pub(crate) fn default_scheduler() -> &'static Scheduler {
    default_runtime().handle().scheduler()
}

/// The blocking pool of the current runtime, or else of the default one.
#[inline]
pub(crate) fn offload() -> Offload {
    Offload::current().unwrap_or_else(|| default_runtime().handle().offload().clone())
}

/// Gives `f` the current scheduler, or else the default one.
#[inline]
pub(crate) fn with_scheduler<R>(f: impl FnOnce(&Scheduler) -> R) -> R {
    // Building the default runtime must not happen while the current one is borrowed.
    let fallback = with_current(|current| current.is_none()).then(default_scheduler);
    with_current(|current| f(current.or(fallback).expect("one of them is there")))
}

/// Runs a future on this thread until it is ready, in the default runtime.
///
/// The default runtime starts on first use, and also serves [`spawn`](crate::spawn), timers and
/// sockets outside any runtime, such as under another executor. It is never shut down. Like a
/// detached thread it ends with the process: its tasks are not dropped, and its blocking jobs are
/// not waited for.
///
/// ```
/// let sum = tendu::block_on(async { tendu::spawn(async { 1 + 2 }).await });
/// assert_eq!(sum.unwrap(), 3);
/// ```
///
/// # Panics
///
/// In async code, and if the default runtime cannot be built.
#[track_caller]
pub fn block_on<F: Future>(future: F) -> F::Output {
    boxed_if_large!(Box::pin, F, |future| default_runtime().block_on(future))
}
