//! The runtime that the rows are compiled for, under Tokio's names and with its default settings.

#[cfg_attr(on_smol, path = "smol.rs")]
#[cfg_attr(not(on_smol), path = "tokio_like.rs")]
mod adapter;

pub use adapter::*;

/// Runs `future` on the main thread, in the `block_on` of a new runtime.
pub fn in_main<F: Future>(future: F) -> F::Output {
    start().block_on(future)
}

/// Runs `future` as a task of a new runtime.
pub fn in_task<F: Future<Output: Send> + Send + 'static>(future: F) -> F::Output {
    let runtime = start();
    runtime.block_on(runtime.spawn(future)).unwrap()
}
