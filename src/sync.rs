//! Channels and locks.
//!
//! Tendu has none of its own. These are the `async-channel`, `async-lock` and `futures` ones,
//! which need nothing from a runtime but wakers. For the same reason `tokio::sync` works too.
//!
//! # The budget
//!
//! None of them spends the task's budget. A loop on a channel that may never be empty therefore
//! never yields: a `timeout` around it does not fire and an `abort` does not take effect. Wrap
//! the operation in [`cooperative`](crate::task::coop::cooperative).
//!
//! ```
//! use tendu::sync::channel;
//! use tendu::task::coop::cooperative;
//!
//! # #[tendu::main(flavor = "current_thread")]
//! # async fn main() {
//! let (sender, receiver) = channel::bounded(16);
//! tendu::spawn(async move {
//!     for number in 1..=100 {
//!         sender.send(number).await.unwrap();
//!     }
//! });
//!
//! let mut sum = 0;
//! while let Ok(number) = cooperative(receiver.recv()).await {
//!     sum += number;
//! }
//! assert_eq!(sum, 5050);
//! # }
//! ```

pub use ::futures::channel::oneshot;
pub use async_channel as channel;
pub use async_lock::*;
