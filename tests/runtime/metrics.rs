//! The counters.

use std::sync::{Arc, Barrier};
use std::thread;

use tendu::runtime::StallKind::Blocked;
use tendu::task::yield_now;

use crate::common::{eventually, watchdog};
use crate::support::*;

#[test]
fn tasks_and_polls_are_counted_exactly() {
    on_each_runtime(|runtime| {
        let parent = runtime.spawn(async { [(); 99].map(|()| tendu::spawn(yield_now())) });
        runtime.block_on(async { join_all(parent.await.unwrap()).await });
        let waiting = start(&runtime, keep(()));
        let metrics = runtime.metrics();
        assert_eq!(
            (metrics.spawned_tasks_count(), metrics.num_alive_tasks()),
            (101, 1)
        );
        assert_eq!(metrics.poll_count(), 1 + 2 * 99 + 1);
        waiting.abort();
        assert!(runtime.block_on(waiting).is_err());
        assert_eq!(runtime.metrics().num_alive_tasks(), 0);
    });
}

#[test]
fn queue_depths_show_what_waits() {
    let runtime = one_thread();
    runtime.block_on(async {
        elsewhere(|| [(); 3].map(|()| runtime.spawn(async {})));
        drop([(); 5].map(|()| tendu::spawn(async {})));
        let metrics = runtime.metrics();
        assert_eq!(metrics.global_queue_depth(), 3);
        assert_eq!(metrics.worker_queue_depths(), [5]);
        assert!(format!("{metrics:?}").contains("alive_tasks: 8"));
    });
}

#[test]
fn parks_and_busy_time_add_up() {
    on_each_pool(|runtime, workers| {
        assert_eq!(runtime.metrics().num_workers(), workers);
        eventually("all park", || {
            runtime.metrics().park_count() >= workers as u64
        });
        block(runtime.spawn(async { thread::sleep(10 * MOMENT) })).unwrap();
        eventually("busy time", || {
            runtime.metrics().total_busy_duration() >= 10 * MOMENT
        });
    });
}

#[test]
fn thefts_are_counted() {
    watchdog(|| {
        let runtime = pool(2).max_spare_threads(0).build().unwrap();
        // The monitor may move a task before a thief gets to it.
        while runtime.metrics().steal_count() == 0 {
            let both = Arc::new(Barrier::new(2));
            let children = [both.clone(), both].into_iter();
            let children = children.map(|both| tendu::spawn(async move { both.wait() }));
            block(runtime.spawn(join_all(children))).unwrap();
        }
    });
}

#[test]
fn the_counts_of_a_spare_stay_when_it_leaves() {
    watchdog(|| {
        let (runtime, gate) = (
            pool(1).thread_keep_alive(MOMENT).build().unwrap(),
            Gate::new(),
        );
        let tasks = gate.stall_on(&runtime, Blocked, 3);
        eventually("three stalls", || runtime.metrics().stall_count() == 3);
        let metrics = runtime.metrics();
        assert_eq!(
            (metrics.num_stalled_threads(), metrics.num_spare_threads()),
            (3, 3)
        );
        drop(gate);
        block(join_all(tasks));
        eventually("the spares leave", || {
            runtime.metrics().num_spare_threads() == 0
        });
        let metrics = runtime.metrics();
        assert_eq!((metrics.poll_count(), metrics.num_alive_tasks()), (3, 0));
        // The first task loses its seat, and the others from its line go to the slow lane.
        assert!(metrics.hand_over_count() >= 1);
        assert_eq!(metrics.slow_lane_poll_count(), 2);
    });
}

#[test]
fn the_blocking_pool_is_in_the_snapshot() {
    watchdog(|| {
        let (runtime, gate) = (
            pool(1).max_blocking_threads(1).build().unwrap(),
            Gate::new(),
        );
        let jobs = [gate.pass(), gate.pass()].map(|pass| runtime.spawn_blocking(|| block(pass)));
        gate.arrivals.reach(1);
        let metrics = runtime.metrics();
        assert_eq!(
            (
                metrics.blocking().num_threads(),
                metrics.blocking().queue_depth()
            ),
            (1, 1)
        );
        assert_eq!(metrics.num_alive_tasks(), 0);
        drop(gate);
        block(join_all(jobs));
        assert_eq!(runtime.metrics().blocking().jobs_done(), 2);
    });
}
