//! One task, from its allocation to its result.
//!
//! `async-task` owns the allocation and the wake-up state. It would abort the process on a panic in
//! a destructor, and drop futures wherever their last waker goes, so Tendu never lets it drop one:
//! **every task ends by being polled**. Cancelling sets a flag, and the next poll drops the future.
//!
//! A task knows its scheduler only as an [`Owner`].

mod error;
mod harness;
mod job;
mod join;
mod meta;
mod raw;
mod registry;
mod spawn;

pub use error::JoinError;
pub use job::{Job, job};
pub use join::{AbortHandle, JoinHandle};
pub use spawn::is_large;

pub(crate) use harness::{cancel, clean_up, leak};
pub(crate) use job::{forward_wake, wake_or_defer};
pub(crate) use meta::{
    Flags, Meta, Origin, Owner, OwnerRef, PolledWaker, Request, Runnable, SITES,
};
pub(crate) use raw::TaskRef;
pub(crate) use registry::Registry;
pub(crate) use spawn::{allocate, allocate_unchecked};
