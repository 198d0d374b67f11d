//! The rows of the benchmark.
//!
//! This one source is compiled three times: here for Tendu, and by the packages in `peers/` for
//! Tokio and smol. Those do not depend on Tendu, so a change in it rebuilds only its own rows.
//!
//! # Adding a row
//!
//! Write it against [`rt`], which is the runtime under Tokio's names, in a file listed in
//! `rows/mod.rs`:
//!
//! ```text
//! use crate::prelude::*;
//!
//! pub fn add(rows: &mut Rows) {
//!     rows.group("files").add("metadata", 2.0, || in_task(metadata()));
//! }
//!
//! async fn metadata() -> Sample {
//!     let mut laps = Laps::of(100);
//!     while laps.again() {
//!         for _ in 0..100 {
//!             assert!(rt::fs::metadata("/").await.unwrap().is_dir());
//!         }
//!     }
//!     laps.sample()
//! }
//! ```
//!
//! - Rows of one name are compared. Where a runtime needs its own body, or lacks the thing, put
//!   `#[cfg(on_tendu)]`, `#[cfg(on_tokio)]` or `#[cfg(on_smol)]` on the item or statement.
//! - `.contender("name")` after `add` enters a further body, such as another library on Tokio.
//! - A dependency goes into the manifest of each package whose rows use it. Rows that do not
//!   concern the scheduler, and their heavy dependencies, go behind the feature `full`.
//! - The prelude has `tempfile` for scratch files, `wrk` for HTTP load and `compute` for CPU work.
//!
//! # Tuning
//!
//! ```text
//! cargo build --release -p tendu-benches --no-default-features
//! target/release/tendu-benches tasks pipeline --rounds 3
//! perf record target/release/tendu-benches --once spawn-batch --time 2000
//! ```

mod prelude;
mod rows;
pub mod rt;

pub use rows::rows;
