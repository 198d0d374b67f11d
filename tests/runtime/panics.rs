//! Panics in tasks, destructors and wakers stay where they are.

use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::task::{Context, Poll};

use futures::channel::oneshot;
use futures::future::FutureExt;
use tendu::runtime::Runtime;
use tendu::task::{JoinError, yield_now};
use tendu::time::sleep;

use crate::common::watchdog;
use crate::support::*;

fn bomb() -> impl Send + Sync {
    on_drop(|| fail("destructor"))
}

/// A future that gives what `poll` does, and whose own destructor panics.
fn with_bomb<T>(mut poll: impl FnMut() -> Poll<T>) -> impl Future<Output = T> {
    let bomb = bomb();
    poll_fn(move |_| {
        let _bomb = &bomb;
        poll()
    })
}

fn message<T>(result: Result<T, JoinError>) -> &'static str {
    let error = result.err().expect("the task succeeded");
    assert!(error.is_panic() && !error.is_cancelled());
    *error.into_panic().downcast().unwrap()
}

fn still_works(runtime: &Runtime) {
    let task = runtime.spawn(async { sleep(MOMENT).await });
    runtime.block_on(task).unwrap();
}

#[test]
fn a_panic_goes_to_the_joiner_and_costs_no_worker() {
    on_each_runtime(|runtime| {
        let tasks = [(); 200].map(|()| runtime.spawn(yield_now().map(|()| fail("task"))));
        for task in tasks {
            assert_eq!(message(runtime.block_on(task)), "task");
        }
        still_works(&runtime);
    });
}

#[test]
fn the_error_shows_the_message_escaped() {
    on_one_thread(|runtime| {
        let task = runtime.spawn(async { fail("two\nlines") });
        let expected = format!(r#"task {} panicked with message "two\nlines""#, task.id());
        assert_eq!(runtime.block_on(task).unwrap_err().to_string(), expected);
    });
}

#[test]
fn a_destructor_panics_on_completion_abort_or_shutdown() {
    on_each_runtime(|runtime| {
        let completed = runtime.spawn(with_bomb(|| Poll::Ready(bomb())));
        assert_eq!(message(runtime.block_on(completed)), "destructor");

        let panicked = runtime.spawn(with_bomb::<()>(|| fail("poll")));
        assert_eq!(message(runtime.block_on(panicked)), "poll");

        let aborted = start(&runtime, with_bomb::<()>(|| Poll::Pending));
        aborted.abort();
        assert_eq!(message(runtime.block_on(aborted)), "destructor");

        let drops = Count::default();
        let left = start(&runtime, with_bomb::<()>(|| Poll::Pending));
        drop(runtime.spawn(keep(drops.guard())));
        let handle = runtime.handle().clone();
        drop(runtime);
        assert_eq!((message(block(left)), drops.get()), ("destructor", 1));
        assert_eq!(message(block(handle.spawn(keep(bomb())))), "destructor");
    });
}

#[test]
fn an_output_that_nobody_takes_panics_as_it_is_dropped() {
    on_one_thread(|runtime| {
        let (drops, gate) = (Count::default(), Gate::new());
        let (early, late) = ((bomb(), drops.guard()), (bomb(), drops.guard()));
        drop(start(&runtime, gate.pass().map(|()| early)));
        drop(gate);
        let finished = runtime.spawn(async { late });
        while !finished.is_finished() || drops.get() == 0 {
            still_works(&runtime);
        }
        drop(finished);
        assert_eq!(drops.get(), 2);
    });
}

#[test]
fn a_panic_payload_that_nobody_takes_panics_as_it_is_dropped() {
    on_one_thread(|runtime| {
        let (sender, dropped) = oneshot::channel::<()>();
        let payload = Box::new((bomb(), sender));
        drop(runtime.spawn(async { panic::resume_unwind(payload) }));
        assert!(runtime.block_on(dropped).is_err());
        still_works(&runtime);
    });
}

#[test]
fn a_waker_that_panics_stops_no_other() {
    on_one_thread(|runtime| {
        runtime.block_on(async {
            let (calls, gate) = (Count::default(), Gate::new());
            let (counted, bomb) = (calls.clone(), bomb());
            let waker = waker(move || {
                let _bomb = &bomb;
                counted.add();
                fail("waker")
            });
            let cx = &mut Context::from_waker(&waker);
            let (mut task, mut timer) = (tendu::spawn(gate.pass()), Box::pin(sleep(HOUR)));
            assert!(task.poll_unpin(cx).is_pending() && timer.poll_unpin(cx).is_pending());
            drop(gate);
            let due = tendu::time::Instant::now() + 50 * MOMENT;
            let _ = panic::catch_unwind(AssertUnwindSafe(|| timer.as_mut().reset(due)));
            tendu::time::sleep_until(due).await;
            while calls.get() < 2 {
                sleep(MOMENT).await;
            }
            task.await.unwrap();
            let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(waker)));
        });
        still_works(&runtime);
    });
}

#[test]
fn a_waker_uses_the_runtime_when_it_is_called_and_dropped() {
    on_one_thread(|runtime| {
        let (handle, gate) = (runtime.handle().clone(), Gate::new());
        let (sender, uses) = async_channel::unbounded();
        let use_runtime = move || {
            let (_entered, sender) = (handle.enter(), sender.clone());
            let _ = (handle.dump(), handle.metrics(), sleep(HOUR).now_or_never());
            tendu::spawn(async move { sender.send(()).await });
        };
        let at_drop = on_drop(use_runtime.clone());
        let waker = waker(move || {
            let _at_drop = &at_drop;
            use_runtime();
        });
        let mut task = runtime.spawn(gate.pass());
        let poll = task.poll_unpin(&mut Context::from_waker(&waker));
        assert!(poll.is_pending());
        drop((waker, gate));
        for _ in 0..2 {
            runtime.block_on(uses.recv()).unwrap();
        }
    });
}

#[test]
fn a_waker_that_blocks_loses_its_seat() {
    watchdog(|| {
        let (runtime, gate) = (pool(1).build().unwrap(), Gate::new());
        let pass = gate.pass().shared();
        let waker = waker(move || block(pass.clone()));
        let (_entered, mut timer) = (runtime.enter(), Box::pin(sleep(HOUR)));
        let poll = timer.poll_unpin(&mut Context::from_waker(&waker));
        assert!(poll.is_pending());
        timer
            .as_mut()
            .reset(tendu::time::Instant::now() + 50 * MOMENT);
        gate.arrivals.reach(1);
        still_works(&runtime);
    });
}

#[test]
fn the_panic_of_main_unwinds_normally_while_tasks_panic() {
    on_each_runtime(|runtime| {
        let main = AssertUnwindSafe(move || {
            runtime.block_on(async {
                let task = tendu::spawn(async { fail("task") });
                tendu::spawn(keep(bomb()));
                tendu::spawn(yield_now().map(|()| fail("another")));
                assert!(task.await.is_err());
                fail("main")
            })
        });
        let payload = panic::catch_unwind(main).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&"main"));
    });
}

#[test]
fn a_runtime_works_on_after_a_panic_in_block_on() {
    on_one_thread(|runtime| {
        assert!(panic::catch_unwind(|| runtime.block_on(async { fail("main") })).is_err());
        still_works(&runtime);
    });
}

#[test]
fn a_future_that_panics_is_dropped_while_the_panic_unwinds() {
    on_each_runtime(|runtime| {
        let (sender, seen) = std::sync::mpsc::channel();
        let guard = on_drop(move || sender.send(std::thread::panicking()).unwrap());
        let task = runtime.spawn(std::future::poll_fn(move |_| -> std::task::Poll<()> {
            let _ = &guard;
            fail("in the poll")
        }));
        assert!(runtime.block_on(task).unwrap_err().is_panic());
        assert_eq!(seen.try_recv(), Ok(true));
    });
}
