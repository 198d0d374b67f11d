//! Running a future on the caller's thread, and blocking on a worker's.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use crate::signal::Signal;
use crate::worker::Worker;
use crate::{Scheduler, Spinner, context, coop};

/// What a thread needs for a `block_on`. It is kept for the next one.
pub(crate) struct Caller {
    pub(crate) signal: Arc<Signal>,
    pub(crate) waker: Waker,
    spinner: Spinner,
}

thread_local! {
    /// Empty while it is in use, so a `block_on` inside `block_in_place` makes its own.
    static CALLER: Cell<Option<Caller>> = const { Cell::new(None) };
}

impl Caller {
    fn new() -> Self {
        let signal = Arc::new(Signal::new());
        Self {
            waker: signal.clone().into(),
            signal,
            spinner: Spinner::default(),
        }
    }

    #[inline]
    pub(crate) fn poll<F: Future>(&self, future: Pin<&mut F>) -> Poll<F::Output> {
        context::polling(None, &self.waker, || {
            future.poll(&mut Context::from_waker(&self.waker))
        })
    }

    fn wait(&mut self) {
        let signal = &self.signal;
        if signal.is_woken() || self.spinner.spin(|| signal.is_woken()) {
            return;
        }
        let start = Instant::now();
        signal.park();
        self.spinner.slept(start.elapsed());
    }
}

impl Scheduler {
    /// Runs `future` on this thread until it is ready. If the scheduler is of the current-thread
    /// flavour, its tasks run here meanwhile.
    ///
    /// # Panics
    ///
    /// Inside a task or another `block_on`, and on another thread than that of live local tasks.
    #[track_caller]
    pub fn block_on<F: Future>(&self, mut future: Pin<&mut F>) -> F::Output {
        assert!(
            !context::with(|context| context.in_async.get()),
            "`block_on` was called from async code, where it would hold up the task that it is in. \
             Use `.await` instead, or move the call into `spawn_blocking` or `block_in_place`"
        );
        let current_thread = self.shared().current_thread.as_ref();
        let _entered = self.enter();
        let mut caller = CALLER
            .try_with(Cell::take)
            .ok()
            .flatten()
            .unwrap_or_else(Caller::new);
        let output = loop {
            // Before the try for the seat, since a wake can also mean that the seat is free.
            caller.signal.reset();
            if let Some(current_thread) = current_thread
                && let Some(mut seat) = current_thread.take_seat(&caller)
                && let Some(output) = seat.drive(future.as_mut())
            {
                break output;
            }
            let poll = || caller.poll(future.as_mut());
            match context::with(|context| context::scoped(&context.in_async, true, poll)) {
                Poll::Ready(output) => break output,
                Poll::Pending => caller.wait(),
            }
        };
        let _ = CALLER.try_with(|kept| kept.set(Some(caller)));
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
        "a `blocking_` method was called from async code, where it would hold up the task that it \
         is in. Await the async method instead, or move the call into `spawn_blocking`"
    );
    let mut future = std::pin::pin!(future);
    let kept = CALLER.try_with(Cell::take).ok().flatten();
    let mut caller = kept.unwrap_or_else(Caller::new);
    let output = loop {
        caller.signal.reset();
        match caller.poll(future.as_mut()) {
            Poll::Ready(output) => break output,
            Poll::Pending => caller.wait(),
        }
    };
    let _ = CALLER.try_with(|kept| kept.set(Some(caller)));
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
/// On a current-thread runtime, which has no other thread to hand its work to.
#[track_caller]
pub fn block_in_place<F: FnOnce() -> R, R>(f: F) -> R {
    struct Aside<'a>(&'a Worker);
    impl Drop for Aside<'_> {
        fn drop(&mut self) {
            self.0.shared().crew.step_back(self.0);
        }
    }

    assert!(
        !context::with_worker(|worker| worker.is_some_and(|it| it.scheduler.is_current_thread())),
        "`block_in_place` needs the multi-thread runtime. Use `spawn_blocking` here instead"
    );
    context::with_worker(|worker| {
        let _aside = worker.map(|worker| {
            worker.shared().crew.step_aside(worker);
            Aside(worker)
        });
        context::outside_async(|| coop::without_budget(f))
    })
}
