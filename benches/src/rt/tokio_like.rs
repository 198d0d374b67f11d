//! Tendu and Tokio, which have the same names.

#[cfg(on_tendu)]
pub use tendu::*;
#[cfg(on_tokio)]
pub use tokio::*;

pub use self::runtime::Runtime;
use tendu_benches_harness::setup;

/// The runtime's name in the table.
pub const NAME: &str = if cfg!(on_tendu) { "Tendu" } else { "Tokio" };

/// Builds the runtime that the running row asks for.
pub fn start() -> Runtime {
    start_with(setup().workers)
}

/// The same, with another number of workers.
pub fn start_with(workers: usize) -> Runtime {
    if setup().current_thread {
        runtime::Builder::new_current_thread().enable_all().build()
    } else {
        runtime::Builder::new_multi_thread()
            .worker_threads(workers)
            .enable_all()
            .build()
    }
    .expect("the runtime starts")
}

/// Cancels a task that has not finished, and waits until its future has been dropped.
pub async fn cancel<T>(task: task::JoinHandle<T>) {
    task.abort();
    assert!(task.await.is_err_and(|error| error.is_cancelled()));
}
