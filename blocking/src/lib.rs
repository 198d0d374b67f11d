//! The thread pools for blocking calls of the Tendu runtime. Programs use them through the
//! `tendu` crate, as `tendu::task::spawn_blocking` and `tendu::blocking::Pool`.
//!
//! Both kinds of pool stand on the same parts:
//!
//! - `roster` decides which thread sleeps, wakes, starts or leaves;
//! - `crew` joins a roster to a job queue and to the threads of the OS;
//! - `ledger` counts one runtime's jobs in every pool, for its shutdown and its paused clock;
//! - `context` runs a job inside the runtime that it came from.
//!
//! `offload` adds nothing but the rules of shutdown. `pool` adds a bound on the queue, a resource
//! for each thread, and leases.

#![forbid(unsafe_code)]

mod context;
mod crew;
mod ledger;
mod metrics;
mod offload;
mod pool;
mod roster;
mod sharded;
mod trace;

pub use metrics::PoolMetrics;
pub use offload::{Offload, spawn, spawn_abandonable};
pub use pool::{Builder, Closed, Job, Lease, Pool, PoolError};
