//! One task, from its allocation to its result.
//!
//! `async-task` owns the allocation and the wake-up state. It would abort the process on a panic in
//! a destructor, and drop futures wherever their last waker goes, so Tendu never lets it drop one:
//! **every task ends by being polled**. Cancelling sets a flag, and the next poll drops the future.

mod error;
mod harness;
mod id;
mod job;
mod join;
mod meta;
#[cfg(all(test, tendu_loom))]
mod models;
mod raw;
mod registry;

pub use error::JoinError;
pub use harness::is_large;
pub use id::{Id, id, try_id};
pub use job::{Job, job};
pub use join::{AbortHandle, JoinHandle};

pub(crate) use harness::{allocate, allocate_unchecked, cancel, leak};
pub(crate) use meta::{Meta, Traits};
pub(crate) use registry::Registry;

/// The right to poll a task once.
pub(crate) type Runnable = async_task::Runnable<Meta>;
