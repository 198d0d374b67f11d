//! The budget that makes an always-ready task yield.
//!
//! Each poll of a task may complete a fixed number of operations. After that they wake the task
//! and return `Pending`, which sends it to the back of the queue.

use std::cell::Cell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use crate::context;

/// Operations per poll: enough to make a yield's cost vanish, few enough to last microseconds.
const OPERATIONS: i32 = 128;

/// Another executor's `block_on` inside a task polls again instead of yielding, and would wait for
/// ever for a new budget. So it gets one after this many refusals, which is more than the branches
/// of any `select!`.
const FOREIGN_REFUSALS: i32 = 512;

/// Operations left if positive, and otherwise the refusals of foreign wakers so far.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Budget(i32);

impl Budget {
    pub(crate) const FULL: Self = Self(OPERATIONS);
    pub(crate) const UNLIMITED: Self = Self(i32::MAX);
}

/// Runs `f` with no limit on its operations.
#[inline]
pub(crate) fn without_budget<R>(f: impl FnOnce() -> R) -> R {
    context::with(|context| context::scoped(&context.budget, Budget::UNLIMITED, f))
}

/// Whether the running task may complete another operation before it has to yield.
#[inline]
pub fn has_budget_remaining() -> bool {
    context::with(|context| context.budget.get().0 > 0)
}

/// Yields if the task's budget is spent. Otherwise runs `poll`, and spends a unit if it is ready.
#[inline]
pub fn poll_budgeted<T>(
    cx: &mut Context<'_>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    if !has_budget_remaining() {
        refuse(cx);
        return Poll::Pending;
    }
    let result = poll(cx);
    if result.is_ready() {
        spend();
    }
    result
}

#[inline(always)]
fn spend() {
    context::with(|context| {
        let budget = context.budget.get();
        if budget != Budget::UNLIMITED {
            context.budget.set(Budget(budget.0 - 1));
        }
    });
}

/// Lets a hand-written `poll` take part in the budget. It is `Pending`, and the task is woken, if
/// the budget is spent.
///
/// Call [`made_progress`](RestoreOnPending::made_progress) on the result if the operation then
/// completes. One that has to wait costs nothing.
#[inline]
pub fn poll_proceed(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {
    if !has_budget_remaining() {
        refuse(cx);
        return Poll::Pending;
    }
    Poll::Ready(RestoreOnPending {
        spent: Cell::new(false),
        on_this_thread: PhantomData,
    })
}

/// Leave from [`poll_proceed`] to make one operation.
#[derive(Debug)]
#[must_use = "the budget is spent only by `made_progress`"]
pub struct RestoreOnPending {
    spent: Cell<bool>,
    on_this_thread: PhantomData<*const ()>,
}

impl RestoreOnPending {
    /// Spends one unit of the budget, however often it is called.
    #[inline]
    pub fn made_progress(&self) {
        if !self.spent.replace(true) {
            spend();
        }
    }
}

#[cold]
fn refuse(cx: &Context<'_>) {
    if !context::is_own_waker(cx.waker()) {
        context::with(|context| {
            context.budget.update(|Budget(left)| {
                if left <= -FOREIGN_REFUSALS {
                    Budget::FULL
                } else {
                    Budget(left - 1)
                }
            });
        });
    }
    cx.waker().wake_by_ref();
}

/// Spends one unit of the task's budget, and yields if none is left.
///
/// Call it in a long computation, to yield now and then without paying for a yield each round.
pub async fn consume_budget() {
    poll_fn(|cx| poll_budgeted(cx, |_| Poll::Ready(()))).await;
}

/// Sends the task to the back of its queue, so that the other ready tasks run first.
pub fn yield_now() -> impl Future<Output = ()> + Send + Sync + 'static {
    let mut yielded = false;
    poll_fn(move |cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Makes `future` spend the task's budget, as Tendu's own I/O, timers and joins do.
///
/// Channels and locks from other crates spend none, so a loop on a channel that is never empty
/// needs this to let timeouts and `abort` through.
pub fn cooperative<F: Future>(future: F) -> Coop<F> {
    Coop { future }
}

/// Exempts `future` from the budget, so that it is never made to yield.
pub fn unconstrained<F>(future: F) -> Unconstrained<F> {
    Unconstrained { future }
}

pin_project! {
    /// The future of [`cooperative`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct Coop<F> { #[pin] future: F }
}

impl<F: Future> Future for Coop<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        poll_budgeted(cx, |cx| self.project().future.poll(cx))
    }
}

pin_project! {
    /// The future of [`unconstrained`].
    #[derive(Debug)]
    #[must_use = "futures do nothing unless polled"]
    pub struct Unconstrained<F> { #[pin] future: F }
}

impl<F: Future> Future for Unconstrained<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        without_budget(|| self.project().future.poll(cx))
    }
}
