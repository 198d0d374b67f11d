//! Running a future on the caller's thread, and blocking on a worker's.

use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use super::current_thread::Turn;
use crate::caller::Caller;
use crate::current::Scheduler;
use crate::worker::{Worker, outside_async, with_worker};
use crate::{context, coop, local_set};

/// When a `block_on` holds the seat of a current-thread scheduler, and so runs its tasks.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum HoldSeat {
    /// Also while its own future is polled, which can therefore spawn local tasks.
    Always,
    /// Only while its future waits. If the future blocks, another `block_on` can run the tasks.
    WhileWaiting,
}

impl Scheduler {
    /// Runs `future` on this thread until it is ready. If the scheduler is of the current-thread
    /// flavour, its tasks run here meanwhile.
    ///
    /// # Panics
    ///
    /// Inside a task or another `block_on`, and on another thread than that of live local tasks.
    #[track_caller]
    pub fn block_on<F: Future>(&self, mut future: Pin<&mut F>, hold: HoldSeat) -> F::Output {
        // Programs that are written for Tokio search for the words before the colon.
        assert!(
            !context::with(|context| context.in_async.get()),
            "Cannot start a runtime from within a runtime: `block_on` was called from async code, \
             where it would hold up the task that it is in. Use `.await` instead, or move the call \
             into `spawn_blocking` or `block_in_place`"
        );
        let _entered = self.enter();
        let mut caller = Caller::take();
        let output = loop {
            // Before the try for the seat, since a wake can also mean that the seat is free.
            caller.reset();
            if hold == HoldSeat::Always
                && let Some(turn) = Turn::take(self, &caller)
                && let Some(output) = turn.drive(future.as_mut())
            {
                break output;
            }
            if let Poll::Ready(output) = context::set_async(true, || caller.poll(future.as_mut())) {
                break output;
            }
            if hold == HoldSeat::WhileWaiting
                && let Some(turn) = Turn::take(self, &caller)
            {
                turn.seated(|| turn.run_tasks_until_woken());
                continue;
            }
            caller.wait();
        };
        caller.keep();
        output
    }
}

/// Parks this thread until `future` is ready. It enters no runtime and starts none.
///
/// # Panics
///
/// Inside a task or a `block_on`.
#[track_caller]
#[inline]
pub fn park_until<F: Future>(future: F) -> F::Output {
    assert!(
        !context::with(|context| context.in_async.get()),
        "Cannot block the current thread from within a runtime: a `blocking_` method was called \
         from async code. Await the async method instead, or move the call into `spawn_blocking`"
    );
    let (mut future, mut caller) = (std::pin::pin!(future), Caller::take());
    let output = loop {
        caller.reset();
        match caller.poll(future.as_mut()) {
            Poll::Ready(output) => break output,
            Poll::Pending => caller.wait(),
        }
    };
    caller.keep();
    output
}

/// Runs a blocking function inside a task, after handing the worker's other work to a spare thread.
///
/// Unlike `spawn_blocking` it can borrow from the task, and unlike an unwrapped call it delays no
/// other task at all and is not reported as a stall. Futures that are joined or selected in the
/// *same* task wait until it returns. `f` may call `block_on`.
///
/// Off a worker thread it only calls `f`.
///
/// # Panics
///
/// On a current-thread runtime and in a `LocalSet`, whose tasks no other thread can take over.
#[track_caller]
pub fn block_in_place<F: FnOnce() -> R, R>(f: F) -> R {
    struct Aside<'a, 'b>(&'a Worker<'b>);
    impl Drop for Aside<'_, '_> {
        fn drop(&mut self) {
            self.0.step_back();
        }
    }

    let is_only_thread = with_worker(|it| it.is_some_and(|it| it.shared.current_thread.is_some()));
    // Tests that are written for Tokio look for the part before the comma.
    assert!(
        !is_only_thread && !local_set::is_driven(),
        "cannot call `block_in_place` from a `current_thread` runtime or from within a `LocalSet`, \
         as no other thread could run its tasks. Use `spawn_blocking` instead"
    );
    with_worker(|worker| {
        let _aside = worker.inspect(|worker| worker.step_aside()).map(Aside);
        outside_async(|| coop::without_budget(f))
    })
}

/// The index of the worker that is running the caller, from 0 to the number of workers less one.
///
/// It is `None` outside a task, except in the `block_on` that runs a current-thread runtime's
/// tasks. It can change at each `.await`. A task that blocks its thread leaves its worker to
/// others, but still gets an index, so two threads can have the same one at once.
pub fn worker_index() -> Option<usize> {
    with_worker(|worker| Some(worker?.state.seat.load(Relaxed)))
}
