//! Tasks, the work-stealing scheduler and the stall monitor of the Tendu runtime.
//!
//! Programs use this through the `tendu` crate.
//!
//! # Seats and threads
//!
//! A [`Scheduler`] has a fixed number of *seats*. A seat is the right to run tasks, and has timers
//! and a poller of its own behind the [`Driver`] trait. A thread that holds a seat is a *worker*.
//! When a poll does not return, the *monitor* hands the seat to a *spare* thread. The old thread
//! finishes its poll, finds the seat gone, and becomes a spare itself.
//!
//! | Module | Owns |
//! |---|---|
//! | `task` | One task: its allocation, its panics, its handles |
//! | `worker` | A thread's run queue and loop, and when work is shared |
//! | `idle` | Which seats sleep, and who wakes them |
//! | `crew` | The threads, and moving a seat between them |
//! | `monitor` | Finding the polls that do not return |
//! | `block_on`, `signal`, `current_thread` | Futures that run on the caller's thread |
//! | `shutdown` | Dropping every task once |
//! | `diagnostics` | Stall reports, metrics and the dump |
//!
//! # Designs that were turned down
//!
//! - *Always running the woken task next.* A server would then answer its callers one by one, at
//!   up to twice the cost. A plain queue, in which a lone task wakes nobody, keeps a conversation
//!   on one core just as well. Only many exchanges between pairs use the front of the queue.
//! - *Thieves that look into queues.* Each look takes a cache line from the owner, which costs as
//!   much as ten short polls. Here a worker *offers* its queue, and thieves read only the offer.
//! - *A monitor that ticks.* It would double the CPU of a nearly idle service. Here it sleeps on an
//!   alarm, which workers set when they wake and clear when they sleep.

mod block_on;
mod context;
pub mod coop;
mod crew;
mod current_thread;
mod diagnostics;
mod driver;
mod idle;
#[cfg(all(test, tendu_loom))]
mod models;
mod monitor;
mod panics;
mod random;
mod scheduler;
mod seat;
mod shutdown;
mod signal;
mod spin;
pub mod sync;
mod sys;
mod task;
mod threads;
mod watch;
mod worker;

pub use block_on::{block_in_place, park_until};
pub use context::{EnterGuard, with_current};
pub use coop::yield_now;
pub use diagnostics::{
    Dump, SchedulerMetrics, StallHook, StallKind, StallReport, TaskInfo, TaskState, labelled,
    notice,
};
pub use driver::Driver;
pub use panics::{contain, wake_all};
pub use random::{random_below, seed_random};
pub use scheduler::{Config, EnterHook, Flavor, Scheduler};
pub use spin::Spinner;
pub use task::{AbortHandle, Id, Job, JoinError, JoinHandle, id, is_large, job, try_id};
pub use threads::{ThreadConfig, ThreadHook};
