//! Futures on the caller's thread, the current runtime, and the default one.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Barrier, mpsc};
use std::{hint, thread};

use futures::channel::oneshot;
use futures::future::FutureExt;
use tendu::runtime::{Handle, RuntimeFlavor, StallKind};
use tendu::task::{spawn_blocking, yield_now};
use tendu::time::sleep;

use crate::common::{run, watchdog};
use crate::support::*;

fn thread_name() -> String {
    thread::current().name().unwrap().to_owned()
}

#[test]
fn the_future_may_borrow_and_need_not_be_send() {
    on_one_thread(|runtime| {
        let (value, caller) = (Rc::new(7), thread::current().id());
        let seen = runtime.block_on(yield_now().map(|()| (*value, thread::current().id())));
        assert_eq!(seen, (7, caller));
    });
}

#[test]
fn no_wake_from_another_thread_is_lost() {
    on_one_thread(|runtime| {
        let (requests, served) = mpsc::channel::<oneshot::Sender<()>>();
        thread::spawn(|| served.into_iter().for_each(|reply| reply.send(()).unwrap()));
        for _ in 0..1000 {
            let (reply, replied) = oneshot::channel();
            requests.send(reply).unwrap();
            runtime.block_on(replied).unwrap();
        }
    });
}

#[test]
fn one_thread_enters_block_on_as_another_leaves() {
    on_one_thread(|runtime| {
        // In rounds, so that a thread which misses its turn is not rescued by the next call.
        let (step, entering) = (Barrier::new(2), Count::default());
        thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..400 {
                    step.wait();
                    entering.add();
                    runtime.block_on(async { tendu::spawn(yield_now()).await.unwrap() });
                    step.wait();
                }
            });
            for round in 0..400 {
                runtime.block_on(async {
                    step.wait();
                    while entering.get() == round {
                        thread::yield_now();
                    }
                    (0..round / 2).for_each(|_| hint::spin_loop());
                });
                step.wait();
            }
        });
    });
}

#[test]
fn another_executor_runs_a_thousand_times_inside_main() {
    run(2, async {
        for n in 0..1000 {
            assert_eq!(block(tendu::spawn(async move { n })).unwrap(), n);
        }
    });
}

#[test]
fn a_blocking_job_can_block_on() {
    on_one_thread(|runtime| {
        let job = || Handle::current().block_on(tendu::spawn(sleep(MOMENT)));
        let result = runtime.block_on(async { spawn_blocking(job).await });
        result.unwrap().unwrap();
    });
}

#[test]
fn entering_nests() {
    let (outer, inner) = (pool(1).build().unwrap(), one_thread());
    let flavor = || Handle::current().runtime_flavor();
    let entered = outer.enter();
    {
        let _entered = inner.enter();
        assert_eq!(flavor(), RuntimeFlavor::CurrentThread);
        assert_eq!(
            outer.block_on(async { flavor() }),
            RuntimeFlavor::MultiThread
        );
        assert_eq!(flavor(), RuntimeFlavor::CurrentThread);
    }
    assert_eq!(flavor(), RuntimeFlavor::MultiThread);
    drop(entered);
    assert!(Handle::try_current().is_err_and(|error| error.is_missing_context()));
}

#[test]
fn runtimes_are_independent() {
    watchdog(|| {
        let build = |name| pool(1).max_spare_threads(0).thread_name(name).build();
        let (a, b) = (build("a").unwrap(), build("b").unwrap());
        let other = b.handle().clone();
        let across = a.spawn(async move {
            let there = other.spawn(sleep(MOMENT).map(|()| thread_name())).await;
            let entered = {
                let _entered = other.enter();
                tendu::spawn(async { thread_name() })
            };
            [there.unwrap(), entered.await.unwrap(), thread_name()]
        });
        assert_eq!(block(across).unwrap(), ["b", "b", "a"]);

        let gate = Gate::new();
        gate.stall_on(&a, StallKind::Blocked, 1);
        gate.arrivals.reach(1);
        b.block_on(async { tendu::spawn(sleep(MOMENT)).await })
            .unwrap();
        drop((gate, a));
        b.block_on(async { tendu::spawn(sleep(MOMENT)).await })
            .unwrap();
    });
}

#[test]
fn outside_any_runtime_the_default_one_serves() {
    watchdog(|| {
        let name = block(tendu::spawn(sleep(MOMENT).map(|()| thread_name())));
        assert_eq!(name.unwrap(), "tendu-worker");
        assert_eq!(block(spawn_blocking(|| 7)).unwrap(), 7);
        assert!(Handle::try_current().is_err());
        assert!(tendu::block_on(async { Handle::try_current().is_ok() }));
    });
}

#[test]
fn a_runtime_can_be_used_and_dropped_while_its_thread_exits() {
    thread_local!(static KEPT: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) });
    on_one_thread(|runtime| {
        let (sender, result) = mpsc::channel();
        thread::spawn(|| {
            let handle = runtime.handle().clone();
            KEPT.set(Some(Box::new(on_drop(move || {
                let task = runtime.block_on(async { tendu::spawn(sleep(MOMENT)).await });
                drop(runtime);
                sender.send(task).unwrap();
            }))));
            handle.block_on(yield_now());
        });
        result.recv().unwrap().unwrap();
    });
}
