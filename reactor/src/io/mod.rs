//! Readiness, the tasks that wait for it, and the seat that watches a descriptor.
//!
//! Locks are taken in this order: a source's placement, a seat's registry, a source's waiters.

mod interest;
mod placement;
mod readiness;
mod ready;
mod registry;
mod source;

pub use interest::{Direction, Interest};
pub use ready::Ready;
pub(crate) use registry::Registry;
pub use source::Source;
