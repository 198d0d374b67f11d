//! `on_thread_park` and `on_thread_unpark`.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, RwLock, mpsc};
use std::thread;

use tendu::runtime::{Builder, worker_index};
use tendu::sync::Notify;
use tendu::time::{Duration, sleep};

use crate::common::{eventually, watchdog};
use crate::support::*;

fn on_each_builder(test: fn(Builder)) {
    watchdog(move || test(Builder::new_current_thread()));
    watchdog(move || test(pool(1)));
    watchdog(move || test(pool(4)));
}

/// A hook that runs `f` at its first call only.
fn once(f: impl Fn() + Send + Sync + 'static) -> impl Fn() + Send + Sync + 'static {
    let done = AtomicBool::new(false);
    move || {
        if !done.swap(true, SeqCst) {
            f();
        }
    }
}

#[test]
fn they_alternate_on_each_worker_and_no_task_runs_between_them() {
    on_each_builder(|mut builder| {
        let logs = Arc::new(Mutex::new(HashMap::<_, String>::new()));
        let note = |event| {
            let logs = logs.clone();
            move || {
                let key = (thread::current().id(), worker_index().unwrap());
                logs.lock().unwrap().entry(key).or_default().push(event);
            }
        };
        builder
            .on_thread_park(note('('))
            .on_thread_unpark(note(')'));
        let (runtime, ran) = (builder.build().unwrap(), note('t'));
        let has_parked = {
            let logs = logs.clone();
            move || logs.lock().unwrap().values().any(|log| log.contains(')'))
        };
        let task = runtime.spawn(async move {
            while !has_parked() {
                sleep(Duration::from_millis(1)).await;
                ran();
            }
        });
        runtime.block_on(task).unwrap();
        drop(runtime);
        for log in logs.lock().unwrap().values() {
            assert_eq!(log.replace("()", "").replace('t', ""), "", "{log}");
        }
    });
}

#[test]
fn what_the_park_hook_spawns_or_wakes_runs_without_another_event() {
    fn check(mut builder: Builder, act: fn(Arc<Notify>)) {
        let notify = Arc::new(Notify::new());
        let shared = notify.clone();
        builder.on_thread_park(once(move || act(shared.clone())));
        builder.build().unwrap().block_on(notify.notified());
    }
    on_each_builder(|builder| check(builder, |notify| notify.notify_one()));
    on_each_builder(|builder| {
        check(builder, |notify| {
            drop(tendu::spawn(async move { notify.notify_one() }))
        });
    });
}

#[test]
fn a_hook_that_panics_ends_no_worker() {
    watchdog(|| {
        let has_panicked = Arc::new(AtomicBool::new(false));
        let flag = has_panicked.clone();
        let runtime = pool(1)
            .on_thread_park(move || {
                flag.store(true, SeqCst);
                fail("park")
            })
            .on_thread_unpark(|| fail("unpark"))
            .build()
            .unwrap();
        eventually("the worker parks", || has_panicked.load(SeqCst));
        block(runtime.spawn(sleep(Duration::from_millis(2)))).unwrap();
    });
}

#[test]
fn on_one_thread_a_hooks_panic_leaves_block_on_and_no_task_is_lost() {
    watchdog(|| {
        let runtime = Builder::new_current_thread()
            .start_paused(true)
            .on_thread_park(once(|| fail("park")))
            .on_thread_unpark(once(|| fail("unpark")))
            .build()
            .unwrap();
        let mut task = runtime.spawn(async { sleep(Duration::from_secs(1)).await });
        for hook in ["park", "unpark"] {
            let panic = catch_unwind(AssertUnwindSafe(|| runtime.block_on(&mut task)));
            assert_eq!(panic.unwrap_err().downcast_ref(), Some(&hook));
        }
        runtime.block_on(task).unwrap();
    });
}

#[test]
fn one_that_blocks_holds_up_no_task_and_no_timer() {
    for is_park in [true, false] {
        watchdog(move || {
            let (entered, has_entered) = mpsc::channel();
            let gate = Arc::new(Barrier::new(2));
            let hook = once({
                let gate = gate.clone();
                move || {
                    entered.send(()).unwrap();
                    gate.wait();
                }
            });
            let mut builder = pool(1);
            match is_park {
                true => builder.on_thread_park(hook),
                false => builder.on_thread_unpark(hook),
            };
            let runtime = builder.build().unwrap();
            let task = runtime.spawn(async move {
                while has_entered.try_recv().is_err() {
                    sleep(MOMENT).await;
                }
                sleep(MOMENT).await;
            });
            runtime.block_on(task).unwrap();
            gate.wait();
        });
    }
}

#[test]
fn one_that_always_blocks_costs_an_idle_worker_one_hand_over() {
    watchdog(|| {
        let (gate, mut builder) = (Arc::new(RwLock::new(())), pool(2));
        let (closed, own) = (gate.write().unwrap(), gate.clone());
        let runtime = builder
            .on_thread_park(move || drop(own.read()))
            .build()
            .unwrap();
        // Only a holder that skips the hook gets to sleep.
        eventually("both workers asleep", || {
            runtime.metrics().park_count() >= 2
        });
        drop(closed);
    });
}
