//! The budget.

use std::future::{poll_fn, ready};
use std::task::Poll;

use futures::future::FutureExt;
use tendu::task::coop::{
    RestoreOnPending, consume_budget, cooperative, has_budget_remaining, poll_proceed,
    unconstrained,
};
use tendu::task::{block_in_place, spawn_blocking, yield_now};

use crate::common::run;
use crate::support::*;

/// Far more operations than one poll may complete.
const MANY: usize = 10_000;

async fn spend(operations: usize) {
    for _ in 0..operations {
        consume_budget().await;
    }
}

fn spend_it_all() {
    assert!(spend(MANY).now_or_never().is_none());
    assert!(!has_budget_remaining());
}

#[test]
fn a_loop_that_spends_budget_can_be_aborted() {
    on_one_thread(|runtime| {
        let spends = start(&runtime, spend(usize::MAX));
        let wrapped = start(&runtime, async { while cooperative(ready(true)).await {} });
        for task in [spends, wrapped] {
            task.abort();
            assert!(runtime.block_on(task).unwrap_err().is_cancelled());
        }
    });
}

#[test]
fn joins_spend_budget() {
    one_thread().block_on(async {
        let tasks = [(); 1000].map(|()| tendu::spawn(async {}));
        while !tasks.iter().all(|task| task.is_finished()) {
            yield_now().await;
        }
        assert!(join_all(tasks).now_or_never().is_none());
    });
}

#[test]
fn each_poll_has_a_new_budget() {
    let check = || async {
        assert!(spend(10).now_or_never().is_some());
        spend_it_all();
        yield_now().await;
        assert!(has_budget_remaining());
    };
    run(1, async move {
        check().await;
        tendu::spawn(check()).await.unwrap();
    });
}

#[test]
fn code_that_cannot_yield_has_no_budget() {
    let unlimited = || assert!(spend(MANY).now_or_never().is_some());
    unlimited();
    run(1, async move {
        spawn_blocking(unlimited).await.unwrap();
        let task = tendu::spawn(async move {
            spend_it_all();
            assert!(unconstrained(spend(MANY)).now_or_never().is_some());
            block_in_place(unlimited);
            assert!(!has_budget_remaining());
        });
        task.await.unwrap();
    });
}

#[test]
fn another_executor_is_not_starved_of_budget() {
    let foreign = || async {
        for n in 0..1000 {
            assert_eq!(block(cooperative(ready(n))), n);
        }
        block(spend(MANY));
    };
    run(1, async move {
        foreign().await;
        tendu::spawn(foreign()).await.unwrap();
    });
}

#[test]
fn a_hand_written_poll_pays_only_for_progress_and_only_once() {
    let allowed = |reports: usize| {
        let operations = poll_fn(move |cx| {
            let report = |leave: RestoreOnPending| (0..reports).for_each(|_| leave.made_progress());
            let proceeds = |_: &usize| poll_proceed(cx).map(report).is_ready();
            Poll::Ready((0..MANY).take_while(proceeds).count())
        });
        run(1, operations)
    };
    assert_eq!(allowed(0), MANY);
    assert!((1..MANY).contains(&allowed(1)));
    assert_eq!(allowed(3), allowed(1));
}
