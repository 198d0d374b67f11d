//! Tasks: futures that the runtime polls for you, each on whichever worker is free.
//!
//! [`spawn()`] starts one, and [`spawn_blocking`] runs a blocking call beside them. A task that
//! blocks its thread by mistake delays no other task, and is reported.

mod join_set;
mod local_set;
mod spawn;
pub(crate) mod task_local;

pub use tendu_executor::{
    AbortHandle, Id, JoinError, JoinHandle, LocalEnterGuard, block_in_place, id, try_id, yield_now,
};

pub use self::join_set::JoinSet;
pub use self::local_set::LocalSet;
pub use self::spawn::{Builder, spawn, spawn_blocking, spawn_local};
pub(crate) use self::spawn::{boxed_if_large, spawn_abandonable};
pub use self::task_local::{AccessError, LocalKey};

/// The budget that makes a task yield, even if all that it awaits is ready.
///
/// Tendu's own I/O, timers, joins, channels and locks spend it.
pub mod coop {
    pub use tendu_executor::coop::{
        Coop, RestoreOnPending, Unconstrained, consume_budget, cooperative, has_budget_remaining,
        poll_proceed, unconstrained,
    };
}

/// The futures that this module's functions return.
pub mod futures {
    pub use super::task_local::TaskLocalFuture;
}
