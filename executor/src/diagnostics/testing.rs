//! What a user's test needs to know of its scheduler.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use super::labelled;
use crate::current::Scheduler;
use crate::shared::{Shared, WorkerState};
use crate::task::Meta;
use crate::worker::{Worker, with_worker_of};

impl Scheduler {
    /// Runs the body of a test, in a `block_on` that was called at `location`, so that it is
    /// reported like a task if it holds its thread.
    pub async fn watch_test(
        &self,
        body: Pin<&mut dyn Future<Output = ()>>,
        location: &'static Location<'static>,
    ) {
        struct Counted<'a>(&'a Shared, Arc<WorkerState>);
        impl Drop for Counted<'_> {
            fn drop(&mut self) {
                self.0.counters.remove_thread(&self.1);
            }
        }

        let shared = self.shared();
        let thread = Counted(shared, shared.counters.add_thread());
        thread.1.bind_to_this_thread();
        let (task, own) = (
            Meta::new::<()>(None, location),
            Worker::without_seat(shared, &thread.1),
        );
        let mut body = std::pin::pin!(labelled("the test's body".into(), body));
        poll_fn(|cx| {
            let mut poll = |worker: &Worker<'_>| worker.poll_as(&task, || body.as_mut().poll(cx));
            with_worker_of(shared, |worker| match worker {
                Some(worker) => poll(worker),
                None => own.enter(|| poll(&own)),
            })
        })
        .await;
    }

    /// The number of polls so far, unless one is running or a timer is set.
    pub fn polls_if_idle(&self) -> Option<u64> {
        let shared = self.shared();
        let is_polling = shared.counters.is_polling();
        let has_timer =
            (0..shared.seats.len()).any(|it| shared.driver.has_timer_within(it, Duration::MAX));
        (!is_polling && !has_timer).then(|| shared.counters.totals().polls)
    }
}
