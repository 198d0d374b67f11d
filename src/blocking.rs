//! Named, bounded thread pools for blocking drivers.
//!
//! [`spawn_blocking`](crate::task::spawn_blocking) shares one pool with files and name lookups, and
//! its queue has no bound. A [`Pool`] has threads and a queue of its own, so a slow database delays
//! nothing else, and each of its threads owns a resource such as a connection.
//!
//! ```
//! use rusqlite::Connection;
//! use tendu::blocking::Pool;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> { tendu::block_on(async {
//! let db = Pool::builder()
//!     .name("db")
//!     .threads(4)
//!     .queue_capacity(256)
//!     .build_with(Connection::open_in_memory);
//! db.warm_up().await?;
//!
//! let answer: i64 = db
//!     .run(|conn| conn.query_row("SELECT 6 * 7", [], |row| row.get(0)))
//!     .await??;
//! assert_eq!(answer, 42);
//! # Ok(()) }) }
//! ```

pub use tendu_blocking::{Builder, Closed, Job, Lease, Pool, PoolError, PoolMetrics};
