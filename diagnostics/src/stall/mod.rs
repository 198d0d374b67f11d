//! From a poll that holds its thread to a report.
//!
//! ```text
//! executor -> sampler ---------> printer -----------> output: stderr or `tracing`
//!             copies stacks,     names frames,    \
//!             adds up short      groups by call    -> the user's hook
//!             blocking polls     site
//! ```
//!
//! The hook gets a report before its frames are named, and waits for them only if it asks.
//!
//! Each arrow is a bounded queue, and each stage has a thread only while it has work. They are
//! apart because each can be slow in a way that the one before must not be: a stack has to be
//! copied while the poll still runs, loading symbols can take a second, and a hook or stderr can
//! block for ever.

mod log;
mod printer;
mod report;
mod reporter;
mod sampler;
mod settings;
mod tally;

pub use report::{StallKind, StallReport};
pub use reporter::{ForeignStall, Reporter, Stall};
pub use sampler::{HeldPoll, PollingThread};
pub use settings::{OnStall, StallHook, StallSettings};

/// Where a task was spawned.
type SpawnSite = &'static std::panic::Location<'static>;
