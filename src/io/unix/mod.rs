//! Waiting for a raw descriptor, in the form that Tokio gives it.
//!
//! [`Async`](super::Async) does the same with no `unsafe`, and is the simpler choice for new code.

mod async_fd;
mod guard;

pub use async_fd::{AsyncFd, AsyncFdRegisterError};
pub use guard::{AsyncFdReadyGuard, AsyncFdReadyMutGuard, TryIoError};
