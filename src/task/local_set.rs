//! A group of tasks that need not be `Send`, on any runtime.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use tendu_executor::LocalTasks;

use super::{JoinHandle, LocalEnterGuard, boxed_if_large};
use crate::runtime::{Id, Runtime};

/// Tasks that need not be `Send`, which all run on the thread that made the set.
///
/// They run only while the set is driven: by [`run_until`](Self::run_until), by
/// [`block_on`](Self::block_on), or by awaiting the set, which ends when they all have. Meanwhile
/// [`spawn_local`](super::spawn_local) adds to the set. Dropping the set cancels its tasks.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
/// use tendu::task::{LocalSet, spawn_local};
///
/// # #[tendu::main]
/// # async fn main() {
/// let count = Rc::new(Cell::new(0));
/// let set = LocalSet::new();
/// for _ in 0..3 {
///     let count = count.clone();
///     set.spawn_local(async move {
///         spawn_local(async move { count.set(count.get() + 1) });
///     });
/// }
/// set.await;
/// assert_eq!(count.get(), 3);
/// # }
/// ```
///
/// The tasks cannot move to another thread, so there is no hand-over among them: one that blocks
/// holds up the whole set. The runtime's metrics and dump leave them out. A current-thread runtime
/// needs no set, as `spawn_local` works there as it is.
#[derive(Debug)]
pub struct LocalSet {
    tasks: LocalTasks,
    id: Id,
}

impl LocalSet {
    /// An empty set. It needs no runtime until its tasks do.
    pub fn new() -> Self {
        Self {
            tasks: LocalTasks::default(),
            id: Id::next(),
        }
    }

    /// Makes [`spawn_local`](super::spawn_local) on this thread add to this set, until the guard is
    /// dropped. That does not run the tasks.
    pub fn enter(&self) -> LocalEnterGuard {
        self.tasks.enter()
    }

    /// Adds a task, which starts when the set is next driven.
    #[track_caller]
    pub fn spawn_local<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + 'static,
        F::Output: 'static,
    {
        let location = Location::caller();
        boxed_if_large!(Box::pin, F, |future| self.tasks.spawn(future, location))
    }

    /// Runs [`run_until`](Self::run_until) in the runtime's [`block_on`](Runtime::block_on).
    ///
    /// # Panics
    ///
    /// In async code, where it would hold up the caller's task.
    #[track_caller]
    pub fn block_on<F: Future>(&self, rt: &Runtime, future: F) -> F::Output {
        boxed_if_large!(Box::pin, F, |future| rt.block_on(self.run_until(future)))
    }

    /// Runs `future` and the set's tasks until `future` is ready. The tasks that have not finished
    /// stay in the set, and go on when it is next driven.
    ///
    /// # Cancel safety
    ///
    /// As safe as `future` is.
    pub async fn run_until<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|cx| {
            self.tasks.driving(|| {
                let poll = future.as_mut().poll(cx);
                if poll.is_pending() {
                    self.tasks.run(cx);
                }
                poll
            })
        })
        .await
    }

    /// An id that no other set and no runtime has.
    pub fn id(&self) -> Id {
        self.id
    }
}

impl Default for LocalSet {
    fn default() -> Self {
        Self::new()
    }
}

impl Future for LocalSet {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.tasks.driving(|| self.tasks.run(cx));
        if self.tasks.is_empty() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}
