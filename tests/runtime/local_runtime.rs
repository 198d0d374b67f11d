//! `LocalRuntime`.

use std::future::pending;
use std::rc::Rc;
use std::thread;

use tendu::runtime::{Builder, LocalOptions, LocalRuntime};
use tendu::task::{spawn_local, yield_now};
use tendu::time::{Duration, Instant, sleep};

use crate::common::watchdog;
use crate::support::*;

#[test]
fn it_takes_local_tasks_before_under_a_guard_and_during_block_on() {
    watchdog(|| {
        let runtime = LocalRuntime::new().unwrap();
        let number = |number| async move { Rc::new(number) };
        let before = runtime.spawn_local(number(1));
        let entered = runtime.handle().enter();
        let guarded = spawn_local(number(2));
        drop(entered);
        assert_eq!(runtime.metrics().num_alive_tasks(), 2);
        let outputs =
            runtime.block_on(async { tendu::try_join!(before, guarded, spawn_local(number(3))) });
        assert_eq!(outputs.unwrap(), (1.into(), 2.into(), 3.into()));
    });
}

#[test]
fn another_thread_neither_runs_its_tasks_nor_adds_local_ones() {
    watchdog(|| {
        let runtime = LocalRuntime::new().unwrap();
        let handle = runtime.handle();
        let task = elsewhere(|| {
            let task = handle.spawn(async { thread::current().id() });
            handle.block_on(yield_now());
            assert!(!task.is_finished());
            let _entered = handle.enter();
            panics_here("`LocalRuntime` was built on", || spawn_local(async {}));
            task
        });
        assert_eq!(runtime.block_on(task).unwrap(), thread::current().id());
    });
}

#[test]
fn dropping_it_cancels_its_tasks_and_later_ones() {
    watchdog(|| {
        let (runtime, held) = (LocalRuntime::new().unwrap(), Rc::new(()));
        let hold = || {
            let held = held.clone();
            async move {
                let _held = held;
                pending::<()>().await;
            }
        };
        let waiting = runtime.spawn_local(hold());
        runtime.block_on(yield_now());
        let (unpolled, handle) = (runtime.spawn_local(hold()), runtime.handle().clone());
        drop(runtime);
        let _entered = handle.enter();
        let late = spawn_local(hold());
        assert_eq!(Rc::strong_count(&held), 1);
        for task in [waiting, unpolled, late] {
            assert!(block(task).unwrap_err().is_cancelled());
        }
    });
}

#[test]
fn a_multi_thread_builder_cannot_build_one() {
    let (mut builder, options) = (Builder::new_multi_thread(), LocalOptions::default());
    panics_here("new_current_thread", || builder.build_local(options));
}

#[tendu::test(flavor = "local", start_paused = true, name = "local")]
async fn the_attributes_build_one() {
    let (start, day) = (Instant::now(), Duration::from_secs(86_400));
    let task = spawn_local(async move { sleep(*Rc::new(day)).await });
    task.await.unwrap();
    assert_eq!(start.elapsed(), day);
    assert_eq!(tendu::runtime::Handle::current().name(), Some("local"));
}
