//! The thread pools for blocking calls of the Tendu runtime. Programs use them through the
//! `tendu` crate, as `tendu::task::spawn_blocking` and `tendu::blocking::Pool`.
//!
//! The threads are those of the executor's `ThreadPool`. Each module here uses only those below it.
//!
//! | Modules | Own |
//! |---|---|
//! | `offload` | The pool behind `spawn_blocking`, and its rules for shutdown |
//! | `pool` | The named pools: a bound on the queue, a resource for each thread, and leases |
//! | `job_queue` | A queue of jobs with its threads and totals, and what happens if the OS refuses one |
//! | `context` | Running a job inside the runtime that it came from |
//! | `tracker` | Counting one runtime's jobs in every pool, for its shutdown and its paused clock |
//! | `counters`, `trace` | Totals that many threads add to; events and spans |

#![forbid(unsafe_code)]

mod context;
mod counters;
mod job_queue;
mod offload;
mod pool;
mod trace;
mod tracker;

pub use offload::Offload;
pub use pool::{Builder, Closed, Job, Lease, Pool, PoolError};
pub use tendu_diagnostics::{PoolMetrics, named_pool_metrics};
