//! What a running poll is called.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use tendu_diagnostics::Id;

use crate::shared::{Shared, WorkerState};
use crate::worker::with_worker;

/// Runs `future` so that a stall in it is reported under `label`, in place of the task's name.
pub async fn labelled<F: Future>(label: Arc<str>, future: F) -> F::Output {
    /// Swaps the label in for one poll, and back out even after a panic.
    struct Shown<'a>(&'a mut Option<Arc<str>>);
    impl Shown<'_> {
        fn swap(&mut self) {
            with_worker(|worker| {
                worker.inspect(|worker| std::mem::swap(&mut *worker.state.label.lock(), self.0));
            });
        }
    }
    impl Drop for Shown<'_> {
        fn drop(&mut self) {
            self.swap();
        }
    }

    let (mut future, mut label) = (pin!(future), Some(label));
    poll_fn(|cx| {
        let mut shown = Shown(&mut label);
        shown.swap();
        future.as_mut().poll(cx)
    })
    .await
}

/// What to call the task `id`, which `thread` is polling.
pub(crate) fn name_of_running(shared: &Shared, thread: &WorkerState, id: Id) -> Option<Arc<str>> {
    let label = thread.label.lock().clone();
    label.or_else(|| shared.registry.name(id))
}
