//! A call of Tendu's own on the blocking pool, as a future.

use std::io;

use crate::task::{JoinError, JoinHandle, spawn_abandonable};

/// Runs a call that shutdown need not wait for. If it is cancelled before it begins, it is not made.
pub(crate) async fn on_pool<R: Send + 'static>(
    call: impl FnOnce() -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    struct AbortOnDrop<R>(JoinHandle<R>);
    impl<R> Drop for AbortOnDrop<R> {
        fn drop(&mut self) {
            self.0.abort();
        }
    }

    let mut job = AbortOnDrop(spawn_abandonable(call));
    (&mut job.0).await.map_err(job_error)?
}

/// Why the pool did not run a job. Nothing but a shutdown cancels a job that is being waited for.
pub(crate) fn job_error(error: JoinError) -> io::Error {
    if !error.is_cancelled() {
        return error.into();
    }
    tendu_reactor::shut_down_error("do I/O")
}
