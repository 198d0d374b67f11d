//! What a runtime carries for its diagnostics.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use crate::{PollSampler, Roots};

/// The state that one runtime's executor and its `block_on` share with the diagnostics.
#[derive(Debug, Default)]
pub struct Instruments {
    /// Times a sample of wakes and polls.
    pub polls: PollSampler,
    /// How many tasks have panicked.
    pub panics: AtomicU64,
    /// Set if `block_on` has more to do than run its future: in a test, with a seed, or when a
    /// stall or a signal asks for it.
    pub roots: OnceLock<Roots>,
    /// Set if ready tasks run in random order. It holds the seed for the next `block_on`.
    pub seed: OnceLock<AtomicU64>,
}
