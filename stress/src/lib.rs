//! A seeded stress test of the whole runtime.
//!
//! A [`Round`] builds a runtime, runs a mix of scenarios on it, and shuts it down, either after
//! them or in the middle. Each scenario checks its own results: bytes and messages received equal
//! those sent, no timer is early, and no task starves beside others that keep blocking. The round
//! checks that everything a task, job or message held was dropped exactly once.
//!
//! The seed fixes the settings and the work, but not how the threads interleave, so a replay may
//! need many tries. A check that fails panics.

mod drops;
mod env;
mod round;
mod scenarios;

pub use round::Round;
pub use scenarios::run_all;
