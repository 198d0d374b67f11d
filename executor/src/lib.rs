//! Tasks, the work-stealing scheduler, the slow lane and the stall monitor of the Tendu runtime.
//!
//! Programs use this through the `tendu` crate. `docs/architecture.md` there follows a task and a
//! stall through the code, and defines *seat*, *spare*, *stall*, *hand-over* and *slow lane*.
//!
//! The modules stand in layers. Each uses only those in the rows below it.
//!
//! | Modules | Own |
//! |---|---|
//! | `scheduler` | Starting, spawning, `block_on`, and what each of the pool's threads does |
//! | `monitor` | Finding the polls that do not return, and moving the slow lane's limits |
//! | `shutdown` | Dropping every task once |
//! | `diagnostics` | Metrics and the dump |
//! | `worker`, `current` | The loop that polls tasks; which scheduler a thread is in |
//! | `local_set` | Tasks that belong to a `LocalSet`, and to no scheduler |
//! | `shared` | Seats, sleeping and waking, the slow lane's queues, the alarm |
//! | `task`, `thread_pool`, `caller` | One task; threads that come and go; a thread in `block_on` |
//! | `coop`, `threads`, `spin` | The budget; thread settings; spinning |
//! | `policy` | Every guess and tuning constant, as pure functions |
//! | The rest | Locks, queues, the parker, thread-locals and the OS |
//!
//! # Designs that were turned down
//!
//! - *Only reacting to each held poll.* A hand-over takes about 70 microseconds of one thread, which
//!   caps a runtime at 14,000 unwrapped calls a second. The slow lane learns instead.
//! - *A lock-free queue for each thread.* It saves a few nanoseconds for each task, but a hand-over
//!   then has to move the queue and races with its pushes. A seat's queue has one small lock.
//! - *Always running the woken task next.* A server would then answer its callers one by one, at
//!   up to twice the cost. A plain queue, in which a lone task wakes nobody, keeps a conversation
//!   on one core just as well.
//! - *A monitor that ticks.* It would double the CPU of a nearly idle service. Here it sleeps on an
//!   alarm, which workers set when they wake and clear when they sleep.

#![allow(
    missing_debug_implementations,
    reason = "`tendu` re-exports only types that have one"
)]

mod attachment;
mod caller;
mod context;
pub mod coop;
mod current;
mod diagnostics;
mod driver;
mod local_set;
#[cfg(all(test, tendu_loom))]
mod model;
mod monitor;
mod panics;
mod park;
mod policy;
mod queue;
mod scheduler;
mod shared;
mod shutdown;
mod spin;
pub mod spin_lock;
pub mod sync;
mod sys;
mod task;
pub mod thread_pool;
mod threads;
mod time;
mod worker;

pub use attachment::{Attachment, Slot};
pub use context::{id, try_id};
pub use coop::yield_now;
pub use current::{Attached, EnterGuard, Scheduler, with_current};
pub use diagnostics::labelled;
pub use driver::Driver;
pub use local_set::{LocalEnterGuard, LocalTasks};
pub use panics::{contain, wake_all};
pub use park::Parker;
pub use queue::Queue;
pub use scheduler::{HoldSeat, block_in_place, park_until, worker_index};
pub use shared::{Config, EnterHook, Flavor};
pub use spin::Spinner;
pub use task::{AbortHandle, Job, JoinError, JoinHandle, is_large, job};
pub use tendu_diagnostics::{
    Dump, Id, SchedulerMetrics, StallHook, StallKind, StallReport, TaskInfo, TaskState, notice,
};
pub use threads::{ThreadConfig, ThreadHook};
