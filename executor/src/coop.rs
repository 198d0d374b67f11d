//! The budget that makes an always-ready task yield.
//!
//! Each poll of a task may complete a fixed number of operations. After that they wake the task
//! and return `Pending`, which sends it to the back of the queue.
//!
//! A poll can ignore that. Another executor's `block_on` polls again at once, and so does a
//! `select!` loop whose other branch is always ready. Such a poll shows itself by going on for long
//! after operations have told it to wait. It then gets a new budget and, if no other thread can do
//! that, has the driver polled for it. So it still sees its timers, sockets and signals.

use std::cell::Cell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use pin_project_lite::pin_project;

use crate::context::{self, Budget};
use crate::policy::TICK;

/// The clock is read once in this many waits of one poll. Most polls have fewer.
const WAITS_PER_CHECK: u32 = 8;

/// A poll that has been refused this often is not going to yield: no `select!` has more branches.
const MAX_REFUSALS: i32 = 4 * Budget::FULL.left;

/// Runs `f` with no limit on its operations.
#[inline]
pub(crate) fn without_budget<R>(f: impl FnOnce() -> R) -> R {
    context::with(|context| context::scoped(&context.budget, Budget::UNLIMITED, f))
}

/// Whether the running task may complete another operation before it has to yield.
#[inline]
pub fn has_budget_remaining() -> bool {
    context::with(|context| context.budget.get().left > 0)
}

/// Yields if the task's budget is spent. Otherwise runs `poll`, and spends a unit if it is ready.
#[inline]
pub fn poll_budgeted<T>(
    cx: &mut Context<'_>,
    poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
) -> Poll<T> {
    let permit = std::task::ready!(poll_proceed(cx));
    let result = poll(cx);
    if result.is_ready() {
        permit.made_progress();
    }
    result
}

/// Lets a hand-written `poll` take part in the budget. It is `Pending`, and the task is woken, if
/// the budget is spent.
///
/// Call [`made_progress`](RestoreOnPending::made_progress) on the result if the operation then
/// completes. One that has to wait costs nothing.
#[inline]
pub fn poll_proceed(cx: &mut Context<'_>) -> Poll<RestoreOnPending> {
    let budget = context::with(|context| context.budget.get());
    if (budget.left <= 0 || is_check_due(budget)) && !review_budget(cx) {
        return Poll::Pending;
    }
    Poll::Ready(RestoreOnPending {
        spent: Cell::new(false),
        on_this_thread: PhantomData,
    })
}

/// Permission from [`poll_proceed`] to make one operation.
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
            update_budget(|budget| budget.left -= i32::from((1..i32::MAX).contains(&budget.left)));
        }
    }
}

impl Drop for RestoreOnPending {
    #[inline]
    fn drop(&mut self) {
        if !self.spent.get() {
            update_budget(|budget| budget.waits = budget.waits.wrapping_add(1));
        }
    }
}

#[inline(always)]
fn update_budget(change: impl FnOnce(&mut Budget)) {
    context::with(|context| {
        let mut budget = context.budget.get();
        change(&mut budget);
        context.budget.set(budget);
    });
}

#[inline(always)]
fn is_check_due(budget: Budget) -> bool {
    budget.waits % WAITS_PER_CHECK == WAITS_PER_CHECK - 1
}

/// Deals with a spent budget, and with a poll that does not yield. Says whether to proceed.
#[cold]
fn review_budget(cx: &Context<'_>) -> bool {
    let (left, poll_driver) = context::with(|context| {
        let (mut budget, since) = (context.budget.get(), &context.waiting_since);
        let mut never_yields = budget.left <= -MAX_REFUSALS;
        if budget.left == 0 || budget.waits == WAITS_PER_CHECK - 1 && budget.left > 0 {
            since.set(Some(Instant::now()));
        } else if is_check_due(budget) {
            let patience = Duration::from_nanos(2 * TICK);
            never_yields |= since.get().is_some_and(|since| since.elapsed() > patience);
        }
        if never_yields {
            since.set(Some(Instant::now()));
        }
        if budget.left <= 0 {
            let refused = budget.left - 1;
            budget.left = if never_yields {
                Budget::FULL.left
            } else {
                refused
            };
        }
        budget.waits = budget.waits.wrapping_add(1);
        context.budget.set(budget);
        (
            budget.left,
            context.poll_driver.get().filter(|_| never_yields),
        )
    });
    poll_driver.inspect(|poll_driver| poll_driver());
    if left <= 0 {
        cx.waker().wake_by_ref();
    }
    left > 0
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
