//! Channels and locks, with the names, signatures and guarantees of Tokio's.
//!
//! | To | Use |
//! |---|---|
//! | Send messages to one task | [`mpsc`] |
//! | Answer one request | [`oneshot`] |
//! | Share messages out among several tasks | [`channel`] |
//! | Give every task every message | [`broadcast`] |
//! | Publish the latest state | [`watch`] |
//! | Hold data across an `.await` | [`Mutex`], [`RwLock`] |
//! | Limit how many tasks do something | [`Semaphore`] |
//! | Wake tasks without a message | [`Notify`], [`Barrier`] |
//! | Set a value once | [`OnceCell`], [`SetOnce`] |
//!
//! Every wait spends the task's [budget](crate::task::coop), so a loop on a busy channel can be
//! timed out or aborted. None of them needs a runtime: they work under other executors, and their
//! `blocking_` methods on plain threads.

pub use tendu_sync::*;
