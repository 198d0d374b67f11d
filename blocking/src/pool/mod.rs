//! Named pools: bounded, with a resource for each thread.
//!
//! Each module uses only those below it.
//!
//! | Module | Owns |
//! |---|---|
//! | `builder` | The settings |
//! | `handle` | What users hold |
//! | `lease` | One thread kept for one caller |
//! | `service` | What the threads do |
//! | `admission` | The bound, the order and the closing |
//! | `job`, `resource` | A closure and its result; making and dropping a thread's resource |
//! | `error` | Why a job gave no result |

mod admission;
mod builder;
mod error;
mod handle;
mod job;
mod lease;
mod resource;
mod service;

pub use builder::Builder;
pub use error::PoolError;
pub use handle::{Closed, Pool};
pub use job::Job;
pub use lease::Lease;
