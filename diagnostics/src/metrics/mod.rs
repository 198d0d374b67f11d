//! A scheduler's metrics, histograms, and the text format that Prometheus reads.

mod histogram;
mod prometheus;
mod sampler;
mod snapshot;

pub use histogram::Histogram;
pub use prometheus::{Exposition, Family, MetricType};
pub use sampler::PollSampler;
pub use snapshot::{Readings, SchedulerMetrics};
