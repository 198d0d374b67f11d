//! Histograms, and the text format that Prometheus reads.

mod histogram;
mod prometheus;

pub use histogram::{Histogram, SharedHistogram};
pub use prometheus::{Exposition, Family, MetricType};
