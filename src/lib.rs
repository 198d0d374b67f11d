//! An async runtime in which a task that blocks its thread delays no other task.

pub mod actor;
pub mod blocking;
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
