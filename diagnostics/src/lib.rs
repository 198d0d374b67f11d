//! Stall reports, stacks, messages and the metrics format of the Tendu runtime.
//!
//! Programs use this through the `tendu` crate. It knows nothing of schedulers: the executor tells
//! it what it sees, by calls that never wait and run no user code.
//!
//! | Module | Owns | Stands on |
//! |---|---|---|
//! | `task` | A task's id and name | |
//! | `thread` | What the OS can tell of a thread, and whether there is room for another | |
//! | `random` | The runtime's random choices, which a seed fixes | |
//! | `background` | A queue whose thread exists only while there is work | `thread` |
//! | `stack` | Reading a thread's stack, and finding the user's line in it | `thread` |
//! | `output` | Writing to stderr or `tracing` without waiting for either | `background` |
//! | `stall` | From a held poll to a report | All of the above |
//! | `dump` | The list of tasks, and where each waits | `stack`, `stall` |
//! | `hang`, `shutdown`, `seed` | Explaining a hang or a long shutdown, and running a test under many seeds | `output` |
//! | `metrics` | Histograms and Prometheus's format | |
//! | `pools` | The list of named pools, and the messages about blocking jobs and leases | `hang`, `metrics` |
//! | `instruments` | What a runtime carries of these | `dump`, `metrics` |

mod background;
mod dump;
mod env;
mod hang;
mod instruments;
mod metrics;
mod output;
mod pools;
mod random;
mod seed;
mod shutdown;
mod stack;
mod stall;
mod task;
mod thread;

pub use dump::{Dump, Roots, TaskInfo, TaskState, TracedPoll, Tracer, describe_polls};
pub use env::variable;
pub use hang::{HANG_AFTER, HangWatch, Progress};
pub use instruments::Instruments;
pub use metrics::{
    Exposition, Family, Histogram, MetricType, PollSampler, PoolMetrics, PoolReadings, Readings,
    SchedulerMetrics,
};
pub use output::{flush, notice, print};
pub use pools::{PoolWatch, describe_jobs, named_pool_metrics};
pub use random::{random_below, seed_random};
pub use seed::{TestOutcome, seed_from_env, with_seeds};
pub use shutdown::ShutdownNotice;
pub use stack::Frame;
pub use stall::{
    ForeignStall, HeldPoll, OnStall, PollingThread, Reporter, Stall, StallHook, StallKind,
    StallReport, StallSettings,
};
pub use task::{Id, describe};
pub use thread::{OsThread, room_for_a_thread};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No invariant here spans a call that can panic, so a poisoned lock is as good as any.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs user code. The panic hook has already printed a panic, and its payload may panic again when
/// it is dropped, so that is leaked.
fn contain<T>(user_code: impl FnOnce() -> T) -> Option<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(user_code))
        .map_err(std::mem::forget)
        .ok()
}
