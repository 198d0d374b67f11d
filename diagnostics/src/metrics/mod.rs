//! The metrics of a scheduler and of a pool, histograms, and the text format that Prometheus reads.

mod histogram;
mod pool;
mod prometheus;
mod sampler;
mod snapshot;

pub use histogram::Histogram;
pub use pool::{PoolMetrics, PoolReadings};
pub use prometheus::{Exposition, Family, MetricType};
pub use sampler::PollSampler;
pub use snapshot::{Readings, SchedulerMetrics};
