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

/// Why the pool did not run a job.
pub(crate) fn job_error(error: JoinError) -> io::Error {
    unless_shut_down(error).unwrap_or_else(|| tendu_reactor::shut_down_error("do I/O"))
}

/// The cause of a job's failure, such as a thread that the OS refused. A job that is waited for
/// and is cancelled with no cause has met a shutdown.
pub(super) fn unless_shut_down(error: JoinError) -> Option<io::Error> {
    let error = io::Error::from(error);
    let inner = error
        .get_ref()
        .and_then(|it| it.downcast_ref::<JoinError>());
    (!inner.is_some_and(JoinError::is_cancelled)).then_some(error)
}
