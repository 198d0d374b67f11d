//! A seeded stress test of the whole runtime.
//!
//! A [`Round`] builds a runtime, plays a mix of *scenes* on it, and shuts it down, either after the
//! scenes or in the middle of them. Each scene checks its own results: bytes and messages received
//! equal those sent, and no timer is early. The round checks that everything a task, job or message
//! held was dropped exactly once.
//!
//! The seed fixes the settings and the work, but not how the threads interleave, so a replay may
//! need many tries. A check that fails panics.

mod ledger;
mod round;
mod scenes;
mod stage;

pub use round::Round;
pub use scenes::rehearse;
