//! Saying what is stuck: names for stall reports, metrics and the task dump.
//!
//! All of it is read from what workers publish as they go, so it needs no worker to answer.

mod dump;
mod label;
mod metrics;

pub(crate) use dump::awaited_polls;
pub use label::labelled;
pub(crate) use label::name_of_running;
pub use metrics::SchedulerMetrics;
