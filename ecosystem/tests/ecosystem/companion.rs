//! The Tokio runtime that `tokio-compat` provides: where it is, its size, and its end.

use std::cell::RefCell;
use std::convert::Infallible;
use std::future::pending;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use tendu::blocking::Pool;
use tendu::runtime::{Builder, Handle, Runtime, StallReport};
use tendu::task::spawn_blocking;

use crate::common::{self, runtime, watchdog};
use crate::support::{Flag, OnDrop};

fn tokio_id() -> tokio::runtime::Id {
    tokio::runtime::Handle::current().id()
}

fn flavors() -> [Runtime; 2] {
    [runtime(2), Builder::new_current_thread().build().unwrap()]
}

#[test]
fn every_thread_that_works_for_a_runtime_has_its_context() {
    watchdog(|| {
        for runtime in flavors() {
            let own = runtime.block_on(async {
                let own = tokio_id();
                assert_eq!(tendu::spawn(async { tokio_id() }).await.unwrap(), own);
                assert_eq!(spawn_blocking(tokio_id).await.unwrap(), own);
                let pool = Pool::builder().build_with(|| Ok::<_, Infallible>(tokio_id()));
                let ids = pool.run(|made_in| [*made_in, tokio_id()]).await;
                assert_eq!(ids.unwrap(), [own; 2]);
                tokio::time::sleep(Duration::from_millis(1)).await;
                own
            });
            assert!(tokio::runtime::Handle::try_current().is_err());
            let _entered = runtime.enter();
            assert_eq!(tokio_id(), own);
        }
    });
}

#[test]
fn a_spare_thread_has_the_context() {
    common::run(1, async {
        let (sender, receiver) = mpsc::channel();
        let blocked = tendu::spawn(async move {
            tendu::spawn(async move { sender.send(tokio_id()) });
            receiver.recv().unwrap()
        });
        assert_eq!(blocked.await.unwrap(), tokio_id());
    });
}

#[test]
fn the_default_runtime_has_the_context() {
    watchdog(|| {
        let task = futures::executor::block_on(tendu::spawn(async { tokio_id() }));
        assert_eq!(task.unwrap(), tendu::block_on(async { tokio_id() }));
    });
}

#[test]
fn tokios_threads_are_in_the_tendu_runtime() {
    common::run(5, async {
        let workers = || Handle::current().metrics().num_workers();
        assert_eq!(tokio::spawn(async move { workers() }).await.unwrap(), 5);
        assert_eq!(tokio::task::spawn_blocking(workers).await.unwrap(), 5);
    });
}

#[test]
fn it_is_sized_from_tendus_settings() {
    watchdog(|| {
        let workers = async || tokio::runtime::Handle::current().metrics().num_workers();
        assert_eq!(flavors().map(|it| it.block_on(workers())), [2, 1]);

        let with_cap = |cap| {
            Builder::new_current_thread()
                .max_blocking_threads(cap)
                .build()
        };
        with_cap(usize::MAX).unwrap();
        with_cap(1).unwrap().block_on(async {
            let both_queued = Flag::default();
            let jobs = [both_queued.clone(), both_queued.clone()].map(|both_queued| {
                tokio::task::spawn_blocking(move || {
                    both_queued.block_until_raised();
                    thread::current().id()
                })
            });
            both_queued.raise();
            let threads = futures::future::try_join_all(jobs).await.unwrap();
            assert_eq!(threads[0], threads[1]);
        });
    });
}

#[test]
fn tendus_tasks_are_dropped_while_tokio_still_runs() {
    watchdog(|| {
        for runtime in flavors() {
            let ran = Flag::default();
            let flag = ran.clone();
            let value = OnDrop(Some(move || {
                futures::executor::block_on(tokio::spawn(async move { flag.raise() })).unwrap();
            }));
            runtime.spawn(async move {
                let _value = value;
                pending::<()>().await;
            });
            drop(runtime);
            assert!(ran.is_raised());
        }
    });
}

#[test]
fn a_pools_resource_is_dropped_in_the_context() {
    common::run(1, async {
        let (sender, receiver) = mpsc::channel();
        let pool = Pool::builder().build_with(move || {
            let sender = sender.clone();
            Ok::<_, Infallible>(OnDrop(Some(move || _ = sender.send(tokio_id()))))
        });
        pool.warm_up().await.unwrap();
        common::eventually("the thread sleeps", || {
            pool.metrics().num_idle_threads() == 1
        });
        pool.close().await;
        assert_eq!(receiver.try_recv(), Ok(tokio_id()));
    });
}

/// Starts a job on Tokio's pool that waits for `release`, and gives the flag of its end.
fn start_tokio_job(runtime: &Runtime, release: Flag) -> Flag {
    let (started, ended, _entered) = (Flag::default(), Flag::default(), runtime.enter());
    let flags = (started.clone(), ended.clone());
    tokio::task::spawn_blocking(move || {
        flags.0.raise();
        release.block_until_raised();
        thread::sleep(Duration::from_millis(20));
        flags.1.raise();
    });
    started.block_until_raised();
    ended
}

#[test]
fn shutdown_drops_tokios_tasks_and_then_waits_for_the_jobs_of_both() {
    watchdog(|| {
        for runtime in flavors() {
            let dropped = Flag::default();
            let guard = dropped.raise_on_drop();
            runtime.block_on(async {
                tokio::spawn(async move {
                    let _guard = guard;
                    pending::<()>().await;
                });
            });
            let ended = start_tokio_job(&runtime, dropped.clone());
            let job = runtime.spawn_blocking(move || dropped.block_until_raised());
            drop(runtime);
            assert!(ended.is_raised() && job.is_finished());
        }
    });
}

#[test]
fn shutdown_timeout_bounds_the_wait_for_tokios_jobs() {
    watchdog(|| {
        let (runtime, release) = (runtime(1), Flag::default());
        let ended = start_tokio_job(&runtime, release.clone());
        runtime.shutdown_timeout(Duration::from_millis(10));
        release.raise();
        ended.block_until_raised();
    });
}

#[test]
fn a_poll_that_is_blocked_on_tokio_does_not_hang_shutdown() {
    watchdog(|| {
        let (runtime, entered) = (runtime(1), Flag::default());
        let flag = entered.clone();
        let task = runtime.spawn(async move {
            flag.raise();
            futures::executor::block_on(tokio::spawn(pending::<()>()))
        });
        entered.block_until_raised();
        drop(runtime);
        assert!(task.is_finished());
    });
}

#[test]
fn the_runtime_may_be_dropped_from_either_side() {
    type Start = fn(Box<dyn FnOnce() + Send>);
    let places: [Start; 4] = [
        |last| drop(tendu::spawn(async { last() })),
        |last| drop(spawn_blocking(last)),
        |last| drop(tokio::spawn(async { last() })),
        |last| drop(tokio::task::spawn_blocking(last)),
    ];
    for start in places {
        watchdog(move || {
            let (runtime, (done, is_done)) = (runtime(1), mpsc::channel());
            let (handle, tokio_ended) = (runtime.handle().clone(), Flag::default());
            let (_entered, guard) = (handle.enter(), tokio_ended.raise_on_drop());
            tokio::spawn(async move {
                let _guard = guard;
                pending::<()>().await;
            });
            start(Box::new(move || {
                drop(runtime);
                done.send(()).unwrap();
            }));
            is_done.recv().unwrap();
            tokio_ended.block_until_raised();
        });
    }
}

#[test]
fn the_runtime_may_be_dropped_in_another_tokio_or_as_a_thread_ends() {
    thread_local! {
        static KEPT: RefCell<Option<Runtime>> = const { RefCell::new(None) };
    }
    watchdog(|| {
        KEPT.set(Builder::new_current_thread().build().ok());
        let other = tokio::runtime::Builder::new_current_thread().build();
        other.unwrap().block_on(async { drop(flavors()) });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn runtimes_leave_no_thread_descriptor_or_hook_behind() {
    let name = "companion::runtimes_leave_no_thread_descriptor_or_hook_behind";
    common::isolated(name, || {
        let (threads, hooked) = (common::thread_count(), Arc::new(()));
        let cycle = || {
            let hooked = hooked.clone();
            let mut builder = Builder::new_multi_thread();
            let runtime = builder.on_stall(move |_| _ = &hooked).build().unwrap();
            let job = runtime.block_on(async { tokio::task::spawn_blocking(|| ()).await });
            job.unwrap();
        };
        let descriptors = common::descriptor_count();
        (0..20).for_each(|_| cycle());
        assert_eq!(common::descriptor_count(), descriptors);
        assert_eq!(Arc::strong_count(&hooked), 1);
        common::eventually("the threads are gone", || common::thread_count() == threads);
    });
}

/// A runtime that reports stalls soon, and those of its reports that are about the companion.
fn watched(workers: usize) -> (Runtime, mpsc::Receiver<StallReport>) {
    let (reports, reported) = mpsc::channel();
    let runtime = Builder::new_multi_thread()
        .worker_threads(workers)
        .report_stalls_after(Duration::from_millis(20))
        .on_stall(move |stall| {
            if stall.task_name().is_some_and(|it| it.contains("companion")) {
                _ = reports.send(stall.clone());
            }
        })
        .build();
    (runtime.unwrap(), reported)
}

#[test]
fn a_task_that_holds_a_worker_of_tokios_is_reported() {
    for (workers, idle_first) in [(1, false), (1, true), (4, true)] {
        watchdog(move || {
            let ((runtime, reported), release) = (watched(workers), Flag::default());
            let (_entered, flag) = (runtime.enter(), release.clone());
            let holder = tokio::spawn(async move {
                if idle_first {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                flag.block_until_raised();
            });
            let report = reported.recv().unwrap().to_string();
            assert!(
                report.contains("companion runtime has not answered"),
                "{report}"
            );
            assert!(report.contains("drop-in"), "{report}");
            let names_the_call =
                report.contains("support.rs") || report.contains("block_until_raised");
            assert!(names_the_call || !cfg!(target_os = "linux"), "{report}");
            release.raise();
            runtime.block_on(holder).unwrap();
        });
    }
}

/// A task that a timer wakes runs on the worker that was polling the timers, and Tokio's other
/// workers sleep on.
#[test]
fn another_worker_of_tokios_takes_over_its_timers() {
    watchdog(|| {
        let (runtime, release) = (runtime(2), Flag::default());
        let (entered, flag) = (Flag::default(), release.clone());
        runtime.block_on(async {
            let enter = entered.clone();
            tokio::spawn(async move {
                tokio::time::sleep(Duration::from_millis(100)).await;
                enter.raise();
                flag.block_until_raised();
            });
            entered.raised().await;
            tokio::time::sleep(Duration::from_millis(1)).await;
            release.raise();
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_companion_wakes_no_thread() {
    common::isolated("companion::an_idle_companion_wakes_no_thread", || {
        let (runtime, _reported) = watched(2);
        runtime.block_on(async { tokio::spawn(async {}).await.unwrap() });
        let switches = || {
            let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
            let states = threads.flat_map(|it| std::fs::read_to_string(it.path().join("status")));
            let ours = states.filter(|it| it.starts_with("Name:\ttokio-"));
            Vec::from_iter(ours.map(|it| it[it.find("voluntary_ctxt").unwrap()..].to_owned()))
        };
        common::eventually("two workers and the watchdog run", || switches().len() == 3);
        common::eventually("they stay asleep", || {
            let before = switches();
            thread::sleep(Duration::from_millis(300));
            switches() == before
        });
    });
}
