//! Which runtime and which worker the caller is on, and whether that runtime has shut down.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::Duration;

use tendu::net::TcpListener;
use tendu::runtime::{Builder, Handle, is_rt_shutdown_err, worker_index};
use tendu::task::{LocalSet, yield_now};

use crate::common::watchdog;
use crate::support::*;

#[test]
fn a_runtime_has_an_id_of_its_own_and_the_name_that_it_was_given() {
    let mut builder = Builder::new_current_thread();
    let (first, second) = (
        builder.build().unwrap(),
        builder.name("billing").build().unwrap(),
    );
    let seen = second.block_on(second.spawn(async { Handle::current() }));
    let seen = seen.unwrap();
    assert_eq!(
        (seen.id(), seen.name()),
        (second.handle().id(), Some("billing"))
    );
    assert_eq!(first.handle().name(), None);
    let ids = [first.handle().id(), seen.id(), LocalSet::new().id()];
    assert_eq!(HashSet::from(ids.map(|id| id.to_string())).len(), 3);
    panics_here("`name` is blank", || _ = builder.name(" "));
}

#[test]
fn only_a_thread_that_runs_tasks_has_a_worker_index() {
    on_each_pool(|runtime, _| {
        assert_eq!(runtime.block_on(async { worker_index() }), None);
        assert_eq!(block(runtime.spawn_blocking(worker_index)).unwrap(), None);
    });
    assert_eq!(one_thread().block_on(async { worker_index() }), Some(0));
    assert_eq!(worker_index(), None);
}

#[test]
fn workers_that_run_at_once_have_different_indices() {
    watchdog(|| {
        let runtime = pool(3).max_spare_threads(0).build().unwrap();
        let barrier = Arc::new(Barrier::new(3));
        let tasks = [(); 3].map(|()| {
            let (barrier, (running, is_running)) = (barrier.clone(), std::sync::mpsc::channel());
            let task = runtime.spawn(async move {
                running.send(worker_index()).unwrap();
                barrier.wait();
            });
            (is_running.recv().unwrap(), task)
        });
        let mut indices = tasks.map(|(index, _)| index);
        indices.sort();
        assert_eq!(indices, [Some(0), Some(1), Some(2)]);
    });
}

#[test]
fn a_task_that_keeps_blocking_still_has_a_worker_index() {
    on_each_pool(|runtime, workers| {
        let task = runtime.spawn(async move {
            for _ in 0..10 {
                thread::sleep(Duration::from_millis(2));
                assert!(worker_index().unwrap() < workers);
                yield_now().await;
            }
        });
        block(task).unwrap();
    });
}

#[test]
fn the_errors_of_a_runtime_that_has_shut_down_are_told_from_others() {
    on_each_runtime(|runtime| {
        let handle = runtime.handle().clone();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        drop(runtime);
        let errors = handle.block_on(async {
            [
                listener.accept().await.unwrap_err(),
                TcpListener::bind("127.0.0.1:0").await.unwrap_err(),
                tendu::fs::read_dir("/").await.unwrap_err(),
            ]
        });
        for error in errors {
            assert!(is_rt_shutdown_err(&error), "{error}");
            assert!(!is_rt_shutdown_err(&io::Error::other(error.to_string())));
        }
    });
}
