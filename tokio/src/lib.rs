//! Tendu's drop-in replacement for Tokio. It is not the Tokio project's work.
//!
//! With this crate patched in for `tokio`, a program and all its dependencies run on [`tendu`],
//! where a call that blocks stalls only its own task.
//!
//! ```
//! use tokio::io::{AsyncReadExt, AsyncWriteExt};
//!
//! #[tokio::main]
//! async fn main() -> std::io::Result<()> {
//!     let (mut near, mut far) = tokio::io::duplex(64);
//!     let task: tendu::task::JoinHandle<_> = tokio::spawn(async move { far.read_u32().await });
//!     near.write_u32(42).await?;
//!     assert_eq!(task.await??, 42);
//!     Ok(())
//! }
//! ```
//!
//! Most items are Tendu's own, so one program can use both names for them. This crate adds
//! [Tokio's I/O traits and helpers](io), and wraps the parts of [`runtime`], [`signal`] and
//! [`time`] where Tendu's behaviour is not Tokio's. It accepts all of Tokio's cargo features, and
//! needs none.

#[cfg(tokio_unstable)]
compile_error!(
    "Tendu's drop-in for Tokio has only Tokio's stable API. Remove `--cfg tokio_unstable` from \
     RUSTFLAGS or `.cargo/config.toml`, or remove the `[patch]` for `tokio`"
);

mod deprecated;
pub mod io;
pub mod runtime;
pub mod signal;
pub mod time;

#[doc(inline)]
pub use tendu::__private::{tokio_main as main, tokio_test as test};
pub use tendu::{fs, net, process, spawn};
pub use tendu::{join, pin, select, task_local, try_join};

/// Tasks, task groups and task-local values.
pub mod task {
    pub use tendu::task::*;

    #[doc(hidden)]
    pub use tendu::task::coop::{Unconstrained, consume_budget, unconstrained};
}

/// Channels and locks.
pub mod sync {
    pub use tendu::sync::*;

    /// A channel with many senders and one receiver.
    pub mod mpsc {
        pub use tendu::sync::mpsc::*;

        /// The errors of this channel.
        pub mod error {
            pub use tendu::sync::mpsc::error::*;

            #[doc(hidden)]
            #[allow(deprecated)]
            pub use crate::deprecated::RecvError;
        }
    }
}

/// Tokio hides this module, but editors find the standard library's items in it and import them.
#[doc(hidden)]
pub mod macros {
    pub mod support {
        pub use std::future::{Future, IntoFuture, poll_fn};
        pub use std::pin::Pin;
        pub use std::result::Result;
        pub use std::task::{Context, Poll, ready};
    }
}

/// Empty, as in Tokio. Streams are in the crates `futures` and `tokio-stream`.
pub mod stream {}

/// Has the doc tests compile and run the snippets of the guide.
#[cfg(doctest)]
#[doc = include_str!("../../docs/drop-in.md")]
struct Guide;
