//! Spawning, joining and aborting.

use std::collections::HashSet;
use std::future::{pending, poll_fn};
use std::sync::{Arc, Barrier};
use std::task::{Context, Poll};
use std::{hint, io, thread};

use futures::channel::oneshot;
use futures::future::{BoxFuture, FutureExt};
use futures::task::{Spawn, SpawnExt};
use tendu::runtime::StallKind::Blocked;
use tendu::task::{self, yield_now};

use crate::common::{eventually, run, watchdog};
use crate::heap;
use crate::support::*;

#[test]
fn a_tree_of_tasks_adds_up() {
    fn leaves(depth: u32) -> BoxFuture<'static, usize> {
        Box::pin(async move {
            if depth == 0 {
                yield_now().await;
                return 1;
            }
            let children = [(); 4].map(|()| tendu::spawn(leaves(depth - 1)));
            join_all(children).await.iter().sum()
        })
    }
    on_each_runtime(|runtime| assert_eq!(runtime.block_on(leaves(6)), 4096));
}

#[test]
fn tasks_come_from_any_thread() {
    on_each_pool(|runtime, _| {
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let tasks = (0..500).map(|n| runtime.spawn(async move { n }));
                    assert_eq!(block(join_all(tasks)), Vec::from_iter(0..500));
                });
            }
        });
    });
}

#[test]
fn a_spawn_finds_a_worker_at_any_point_of_its_way_to_sleep() {
    on_each_pool(|runtime, _| {
        for round in 0..500 {
            assert_eq!(block(runtime.spawn(async move { round })).unwrap(), round);
            (0..round * 4).for_each(|_| hint::spin_loop());
        }
    });
}

#[test]
fn the_work_of_one_task_reaches_every_worker_without_spares() {
    for workers in [2, 8, 64] {
        watchdog(move || {
            let runtime = pool(workers).max_spare_threads(0).build().unwrap();
            let everyone = Arc::new(Barrier::new(workers));
            let parent = runtime.spawn(join_all((0..workers).map(move |_| {
                let everyone = everyone.clone();
                tendu::spawn(async move { everyone.wait().is_leader() })
            })));
            let leaders = block(parent).unwrap().into_iter().filter(|&it| it);
            assert_eq!(leaders.count(), 1);
        });
    }
}

#[test]
fn a_task_takes_one_allocation() {
    on_one_thread(|runtime| {
        let count = runtime.spawn(async {
            let round = || async { tendu::spawn(yield_now()).await.unwrap() };
            round().await;
            let before = heap::allocations();
            for _ in 0..1000 {
                round().await;
            }
            heap::allocations() - before
        });
        assert_eq!(runtime.block_on(count).unwrap(), 1000);
    });
}

#[test]
fn a_large_future_runs_on_default_stacks() {
    async fn large() -> u8 {
        let bytes = [7; 400 << 10];
        yield_now().await;
        hint::black_box(&bytes)[300 << 10]
    }
    fn spawn_large() -> task::JoinHandle<u8> {
        tendu::spawn(large())
    }
    on_one_thread(|runtime| {
        assert_eq!(runtime.block_on(large()), 7);
        let from_a_task = runtime.spawn(async { spawn_large().await.unwrap() });
        assert_eq!(runtime.block_on(from_a_task).unwrap(), 7);
    });
    on_one_thread(|runtime| {
        assert_eq!(runtime.block_on(runtime.spawn(large())).unwrap(), 7);
    });
    watchdog(|| assert_eq!(tendu::block_on(large()), 7));
}

#[test]
fn a_detached_task_runs_on_and_its_output_is_dropped() {
    on_each_runtime(|runtime| {
        let (go, gone) = oneshot::channel();
        let (output, dropped) = oneshot::channel::<()>();
        drop(start(&runtime, gone.map(|sent| sent.map(|()| output))));
        go.send(()).unwrap();
        assert!(runtime.block_on(dropped).is_err());
    });
}

#[test]
fn a_detached_task_that_nothing_can_wake_lives_until_shutdown() {
    on_one_thread(|runtime| {
        let drops = Count::default();
        drop(start(&runtime, keep(drops.guard())));
        runtime.block_on(runtime.spawn(yield_now())).unwrap();
        assert_eq!(drops.get(), 0);
        drop(runtime);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn many_wakes_make_one_poll_and_a_late_one_makes_none() {
    on_one_thread(|runtime| {
        let polls = Count::default();
        let (counted, (sender, wakers)) = (polls.clone(), std::sync::mpsc::channel());
        let task = runtime.spawn(poll_fn(move |cx| {
            if counted.add() > 1 {
                return Poll::Ready(());
            }
            (0..10).for_each(|_| cx.waker().wake_by_ref());
            sender.send(cx.waker().clone()).unwrap();
            Poll::Pending
        }));
        runtime.block_on(task).unwrap();
        let waker = wakers.recv().unwrap();
        waker.wake_by_ref();
        drop(runtime);
        waker.wake();
        assert_eq!(polls.get(), 2);
    });
}

#[test]
fn abort_drops_a_waiting_task_before_its_join_ends() {
    on_each_runtime(|runtime| {
        let drops = Count::default();
        let task = start(&runtime, keep(drops.guard()));
        let (id, handle) = (task.id(), task.abort_handle());
        assert!(!task.is_finished() && !handle.is_finished());
        elsewhere(|| handle.clone().abort());
        let error = runtime.block_on(task).unwrap_err();
        assert!(error.is_cancelled() && !error.is_panic() && handle.is_finished());
        assert_eq!((error.id(), handle.id(), drops.get()), (id, id, 1));
        assert_eq!(error.to_string(), format!("task {id} was cancelled"));
        let error = io::Error::from(error.try_into_panic().unwrap_err());
        assert!(error.to_string().contains("cancelled"));
    });
}

#[test]
fn a_task_that_is_aborted_in_the_queue_is_never_polled() {
    watchdog(|| {
        one_thread().block_on(async {
            let task = tendu::spawn(async { fail("polled") });
            task.abort();
            assert!(task.await.is_err_and(|error| error.is_cancelled()));
        });
    });
}

#[test]
fn abort_during_a_poll_takes_effect_at_the_next_await_only() {
    on_each_pool(|runtime, _| {
        let gate = Gate::new();
        let waits = runtime.spawn(gate.stall(Blocked).then(|()| pending::<()>()));
        let ends = runtime.spawn(gate.stall(Blocked).map(|()| 7));
        gate.arrivals.reach(2);
        waits.abort();
        ends.abort();
        assert!(!waits.is_finished());
        drop(gate);
        assert!(block(waits).unwrap_err().is_cancelled());
        assert_eq!(block(ends).unwrap(), 7);
    });
}

#[test]
fn abort_after_the_end_keeps_the_result() {
    on_each_pool(|runtime, _| {
        let task = runtime.spawn(async { 7 });
        eventually("the task ends", || task.is_finished());
        task.abort();
        assert_eq!(block(task).unwrap(), 7);
    });
}

#[test]
fn abort_is_never_lost_to_a_racing_poll() {
    on_each_pool(|runtime, _| {
        let drops = Count::default();
        for round in 0..500 {
            let kept = keep(drops.guard());
            let task = runtime.spawn(async move {
                for _ in 0..round % 5 {
                    yield_now().await;
                }
                kept.await;
            });
            (0..round).for_each(|_| hint::spin_loop());
            task.abort();
            assert!(block(task).unwrap_err().is_cancelled());
            assert_eq!(drops.get(), round + 1);
        }
    });
}

#[test]
fn a_join_wakes_only_its_latest_waker() {
    watchdog(|| {
        let (runtime, gate) = (pool(1).build().unwrap(), Gate::new());
        let mut task = runtime.spawn(gate.pass());
        let [(old, old_wakes), (new, new_wakes)] = [listening_waker(), listening_waker()];
        assert!(task.poll_unpin(&mut Context::from_waker(&old)).is_pending());
        assert!(task.poll_unpin(&mut Context::from_waker(&new)).is_pending());
        drop(gate);
        new_wakes.recv().unwrap();
        assert!(old_wakes.try_recv().is_err());
        let mut task = tokio_test::task::spawn(task);
        tokio_test::assert_ready_ok!(task.poll());
    });
}

#[test]
fn a_task_knows_its_id_also_in_its_destructor() {
    run(2, async {
        assert_eq!(task::try_id(), None);
        let job = task::spawn_blocking(task::id);
        assert_eq!(job.id(), job.await.unwrap());

        let (sender, at_drop) = oneshot::channel();
        let task = tendu::spawn(keep(on_drop(|| sender.send(task::id()).unwrap())));
        task.abort();
        assert_eq!(at_drop.await.unwrap(), task.id());
    });
}

#[test]
fn ids_differ_across_threads_and_runtimes() {
    let ids = [(); 3].map(|()| {
        run(2, async {
            join_all((0..2500).map(|_| tendu::spawn(async { task::id() }))).await
        })
    });
    assert_eq!(HashSet::<_>::from_iter(ids.concat()).len(), 7500);
}

#[test]
fn a_handle_is_a_futures_spawner() {
    on_each_runtime(|runtime| {
        let handle = runtime.handle().clone();
        let remote = handle.spawn_with_handle(async { 7 }).unwrap();
        assert_eq!(runtime.block_on(remote), 7);
        assert!(handle.status().is_ok());
        drop(runtime);
        assert!(SpawnExt::spawn(&handle, async {}).is_err_and(|error| error.is_shutdown()));
    });
}

#[test]
fn an_output_that_nobody_takes_is_dropped_with_its_tasks_id() {
    let (runtime, (sender, seen)) = (one_thread(), std::sync::mpsc::channel());
    let [early, late] = [(); 2].map(|()| {
        let sender = sender.clone();
        runtime.spawn(async { on_drop(move || sender.send(tendu::task::try_id()).unwrap()) })
    });
    let ids = [early.id(), late.id()].map(Some);
    drop(early);
    runtime.block_on(tendu::task::yield_now());
    assert!(late.is_finished());
    drop(late);
    assert_eq!(Vec::from_iter(seen.try_iter()), ids);
}
