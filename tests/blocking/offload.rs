//! `spawn_blocking`: growing, queueing, shrinking.

use std::collections::HashSet;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use tendu::runtime::{Builder, Handle, Runtime};
use tendu::task::spawn_blocking;

use crate::common::{eventually, run, watchdog};
use crate::support::{Brake, Log, PanicOnDrop};

fn runtime(max_threads: usize, keep_alive: Duration) -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(1)
        .max_blocking_threads(max_threads)
        .thread_keep_alive(keep_alive)
        .build()
        .unwrap()
}

fn threads(runtime: &Runtime) -> usize {
    runtime.metrics().blocking().num_threads()
}

/// Runs jobs that can only end if all of them run at once.
fn meet(runtime: &Runtime, jobs: usize) {
    let barrier = Arc::new(Barrier::new(jobs));
    let jobs: Vec<_> = (0..jobs)
        .map(|_| barrier.clone())
        .map(|barrier| runtime.spawn_blocking(move || barrier.wait().is_leader()))
        .collect();
    let leaders = jobs.into_iter().map(|job| block_on(job).unwrap());
    assert_eq!(leaders.filter(|&leader| leader).count(), 1);
}

#[test]
fn no_job_waits_behind_a_blocked_one_below_the_cap() {
    watchdog(|| {
        let runtime = runtime(24, Duration::MAX);
        assert_eq!(threads(&runtime), 0);
        // From no threads, from too few, and from threads that sleep or are about to.
        for jobs in [8, 24].into_iter().chain((2..=24).cycle().take(100)) {
            meet(&runtime, jobs);
        }
        assert_eq!(threads(&runtime), 24);
    });
}

#[test]
fn jobs_beyond_the_cap_queue_in_order() {
    watchdog(|| {
        let (runtime, log) = (runtime(1, Duration::MAX), Log::new());
        let (brake, hold) = Brake::new();
        runtime.spawn_blocking(hold);
        brake.wait_for_start();
        let jobs: Vec<_> = (0..1000)
            .map(|index| log.job(index))
            .map(|job| runtime.spawn_blocking(move || job(&mut ())))
            .collect();
        let held = runtime.metrics().blocking().clone();
        assert_eq!((held.num_threads(), held.queue_depth()), (1, 1000));
        assert_eq!(held.num_idle_threads(), 0);
        drop(brake);
        jobs.into_iter().for_each(|job| block_on(job).unwrap());
        assert_eq!(log.events(), Vec::from_iter(0..1000));
        let after = runtime.metrics().blocking().clone();
        assert_eq!((after.jobs_done(), after.queue_depth()), (1001, 0));
        assert!(after.total_wait_time() > held.total_wait_time());
    });
}

#[test]
fn the_latest_idle_thread_is_used_again() {
    watchdog(|| {
        let runtime = runtime(4, Duration::MAX);
        meet(&runtime, 4);
        let used: HashSet<_> = (0..20)
            .map(|_| {
                eventually("the threads are idle", || {
                    runtime.metrics().blocking().num_idle_threads() == 4
                });
                block_on(runtime.spawn_blocking(|| thread::current().id())).unwrap()
            })
            .collect();
        assert_eq!(used.len(), 1);
    });
}

#[test]
fn threads_exit_after_a_burst() {
    watchdog(|| {
        let (stopped, stops) = mpsc::channel();
        let runtime = Builder::new_current_thread()
            .thread_keep_alive(Duration::from_millis(5))
            .on_thread_stop(move || _ = stopped.send(()))
            .build()
            .unwrap();
        for _ in 0..2 {
            meet(&runtime, 8);
            assert_eq!(stops.iter().take(8).count(), 8);
            eventually("the threads leave", || threads(&runtime) == 0);
        }
    });
}

#[test]
fn after_churn_with_a_tiny_keep_alive_two_jobs_still_meet() {
    watchdog(|| {
        for keep_alive in [Duration::ZERO, Duration::from_micros(20)] {
            let runtime = runtime(2, keep_alive);
            for round in 0..300 {
                let job = runtime.spawn_blocking(move || round);
                assert_eq!(block_on(job).unwrap(), round);
                if round % 10 == 0 {
                    meet(&runtime, 2);
                }
            }
        }
    });
}

#[test]
fn a_panic_reaches_the_joiner_and_the_one_thread_goes_on() {
    watchdog(|| {
        let runtime = runtime(1, Duration::MAX);
        let error = block_on(runtime.spawn_blocking(|| panic!("boom"))).unwrap_err();
        assert_eq!(error.into_panic().downcast_ref(), Some(&"boom"));

        let (brake, hold) = Brake::new();
        drop(runtime.spawn_blocking(|| (hold(), PanicOnDrop)));
        drop(brake);
        assert_eq!(block_on(runtime.spawn_blocking(|| 7)).unwrap(), 7);
    });
}

#[test]
fn abort_skips_a_queued_job_and_leaves_a_running_one() {
    watchdog(|| {
        let runtime = runtime(1, Duration::MAX);
        let (brake, hold) = Brake::new();
        let running = runtime.spawn_blocking(hold);
        let queued = runtime.spawn_blocking(|| unreachable!());
        brake.wait_for_start();
        running.abort();
        queued.abort();
        drop(brake);
        block_on(running).unwrap();
        assert!(block_on(queued).unwrap_err().is_cancelled());
        let metrics = runtime.metrics().blocking().clone();
        assert_eq!((metrics.jobs_done(), metrics.jobs_skipped()), (1, 1));
    });
}

#[test]
fn a_job_can_use_its_runtime() {
    run(1, async {
        let outer = Handle::current();
        let job = spawn_blocking(|| {
            Handle::current().block_on(async {
                tendu::time::sleep(Duration::from_millis(1)).await;
                let nested = spawn_blocking(|| 20).await.unwrap();
                nested + tendu::spawn(async { 22 }).await.unwrap()
            })
        });
        assert_eq!(job.await.unwrap(), 42);
        assert_eq!(outer.metrics().blocking().jobs_done(), 2);
    });
}

#[test]
fn thread_hooks_run_inside_the_runtime() {
    watchdog(|| {
        let log = Log::new();
        let record = log.clone();
        let hook = move || record.push(Handle::try_current().is_ok());
        let runtime = Builder::new_current_thread()
            .on_thread_start(hook.clone())
            .on_thread_stop(hook)
            .build()
            .unwrap();
        meet(&runtime, 2);
        drop(runtime);
        assert_eq!(log.events(), [true; 4]);
    });
}

#[test]
fn many_callers_each_get_their_own_results() {
    run(4, async {
        let callers: Vec<_> = (0..32)
            .map(|caller| {
                tendu::spawn(async move {
                    for round in 0..200 {
                        let job = spawn_blocking(move || (caller, round));
                        assert_eq!(job.await.unwrap(), (caller, round));
                    }
                })
            })
            .collect();
        for caller in callers {
            caller.await.unwrap();
        }
    });
}

#[test]
fn outside_any_runtime_the_default_one_serves() {
    watchdog(|| assert_eq!(block_on(spawn_blocking(|| 7)).unwrap(), 7));
}
