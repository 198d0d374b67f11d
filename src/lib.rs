//! An async runtime in which a task that blocks its thread delays no other task.
//!
//! ```
//! #[tendu::main]
//! async fn main() -> std::io::Result<()> {
//!     let task = tendu::spawn(async { 6 * 7 });
//!     let job = tendu::task::spawn_blocking(|| std::fs::exists("/"));
//!     println!("{} {}", task.await?, job.await??);
//!     Ok(())
//! }
//! ```
//!
//! Where Tokio has a thing, Tendu has it at the same path, with the `futures` I/O traits. It adds
//! [stall reports](runtime::StallReport), a [task dump](runtime::Handle::dump),
//! [bounded pools](blocking) for blocking drivers, and [actors](actor).
//!
//! # Features
//!
//! Only `futures-io` is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `futures-io` | The I/O traits of `futures` on sockets, files and pipes |
//! | `tokio` | Tokio's I/O traits on sockets, files and pipes |
//! | `hyper` | The module `http`, which serves axum and tower services on Tendu's workers |
//! | `tokio-compat` | A Tokio context on Tendu's threads, for reqwest, sqlx and tonic |
//! | `tracing` | Events for stalls and pool refusals; a blocking job runs in its caller's span |

pub mod actor;
pub mod blocking;
mod fork;
pub mod fs;
#[cfg(feature = "hyper")]
pub mod http;
pub mod io;
mod macros;
pub mod net;
pub mod process;
pub mod runtime;
pub mod signal;
pub mod sync;
pub mod task;
pub mod time;

#[doc(hidden)]
pub use macros::support as __private;
pub use tendu_macros::{main, test};

pub use runtime::block_on;
pub use task::spawn;

/// Has the doc tests compile and run the snippets of the README and the guides.
#[cfg(doctest)]
mod guides {
    #[doc = include_str!("../README.md")]
    struct Readme;
    #[doc = include_str!("../docs/blocking.md")]
    struct Blocking;
    #[doc = include_str!("../docs/diagnostics.md")]
    struct Diagnostics;
    #[doc = include_str!("../docs/files.md")]
    struct Files;
    #[doc = include_str!("../docs/io.md")]
    struct Io;
    #[doc = include_str!("../docs/sync.md")]
    struct Sync;
    #[doc = include_str!("../docs/tasks.md")]
    struct Tasks;
    #[doc = include_str!("../docs/testing-your-service.md")]
    struct TestingYourService;
}
