//! The current-thread flavour and local tasks.

use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::sync::mpsc;
use std::task::{Context, Poll};
use std::thread::{self, ThreadId};

use futures::channel::oneshot;
use futures::future::FutureExt;
use tendu::runtime::Runtime;
use tendu::task::{JoinHandle, spawn_local, yield_now};
use tendu::time::sleep;

use crate::common::{isolated, watchdog};
use crate::support::*;

/// Starts a local task that never ends, and tells on which thread it is dropped.
fn local_task(runtime: &Runtime) -> (JoinHandle<()>, mpsc::Receiver<ThreadId>) {
    let (sender, dropped_on) = mpsc::channel();
    runtime.block_on(async {
        let guard = on_drop(move || sender.send(thread::current().id()).unwrap());
        let task = spawn_local(keep(Rc::new(guard)));
        yield_now().await;
        (task, dropped_on)
    })
}

#[test]
fn tasks_run_only_inside_block_on_and_on_its_thread() {
    watchdog(|| {
        let runtime = one_thread();
        let whereabouts =
            || runtime.spawn(async { sleep(MOMENT).map(|()| thread::current()).await });
        let check = |task: JoinHandle<thread::Thread>| {
            assert!(!task.is_finished());
            assert_eq!(runtime.block_on(task).unwrap().id(), thread::current().id());
        };
        check(whereabouts());
        elsewhere(|| check(whereabouts()));
        assert_eq!(runtime.metrics().num_workers(), 1);
    });
}

#[test]
fn local_tasks_share_what_is_not_send_and_outlast_a_block_on() {
    watchdog(|| {
        let (runtime, sum) = (one_thread(), Rc::new(Cell::new(0)));
        let tasks = runtime.block_on(async {
            [1, 2, 3].map(|n| {
                let sum = sum.clone();
                spawn_local(async move {
                    sleep(MOMENT).await;
                    spawn_local(async move { (sum.update(|sum| sum + n), sum).1 }).await
                })
            })
        });
        let outputs = runtime.block_on(join_all(tasks));
        assert_eq!((sum.get(), Rc::strong_count(&sum)), (6, 1 + outputs.len()));
    });
}

#[test]
fn a_local_task_is_woken_from_any_thread_and_polled_on_its_own() {
    watchdog(|| {
        let (home, mut polls) = (thread::current().id(), 0);
        let (sender, wakers) = mpsc::channel::<std::task::Waker>();
        thread::spawn(|| wakers.into_iter().for_each(|waker| waker.wake()));
        let task = poll_fn(move |cx| {
            assert_eq!(thread::current().id(), home);
            polls += 1;
            if polls == 1000 {
                return Poll::Ready(());
            }
            sender.send(cx.waker().clone()).unwrap();
            Poll::Pending
        });
        one_thread()
            .block_on(async { spawn_local(task).await })
            .unwrap();
    });
}

#[test]
fn a_local_task_is_dropped_on_its_own_thread() {
    watchdog(|| {
        let (runtime, home) = (one_thread(), thread::current().id());
        let (aborted, dropped_on) = local_task(&runtime);
        elsewhere(|| aborted.abort());
        assert!(dropped_on.try_recv().is_err());
        assert!(runtime.block_on(aborted).unwrap_err().is_cancelled());
        assert_eq!(dropped_on.recv(), Ok(home));

        let (detached, dropped_on) = local_task(&runtime);
        elsewhere(|| drop(detached));
        drop(runtime);
        assert_eq!(dropped_on.recv(), Ok(home));
    });
}

#[test]
fn block_on_elsewhere_panics_only_while_local_tasks_live() {
    watchdog(|| {
        let runtime = one_thread();
        let (task, _dropped_on) = local_task(&runtime);
        elsewhere(|| panics_here("`spawn_local`", || runtime.block_on(async {})));
        task.abort();
        assert!(runtime.block_on(task).is_err());
        let (_task, dropped_on) = elsewhere(|| {
            let local = local_task(&runtime);
            drop(runtime);
            local
        });
        assert_ne!(dropped_on.recv().unwrap(), thread::current().id());
    });
}

#[test]
fn a_drop_elsewhere_leaks_local_tasks_and_says_so() {
    let output = isolated(
        "current_thread::a_drop_elsewhere_leaks_local_tasks_and_says_so",
        || {
            let (runtime, drops) = (one_thread(), Count::default());
            let (mut task, dropped_on) = local_task(&runtime);
            let (waker, wakes) = listening_waker();
            assert!(
                task.poll_unpin(&mut Context::from_waker(&waker))
                    .is_pending()
            );
            start(&runtime, keep(drops.guard()));
            elsewhere(|| drop(runtime));

            assert_eq!((wakes.try_recv(), drops.get()), (Ok(()), 1));
            assert!(task.is_finished() && task.abort_handle().is_finished());
            task.abort();
            assert!(block(task).unwrap_err().is_cancelled());
            assert_eq!(dropped_on.try_recv(), Err(mpsc::TryRecvError::Empty));
        },
    );
    if let Some(output) = output {
        assert!(notices(&output)[0].contains("leaked 1 `spawn_local` task"));
    }
}

#[test]
fn a_drop_elsewhere_during_block_on_leaks_nothing() {
    watchdog(|| {
        for _ in 0..100 {
            let runtime = one_thread();
            let (handle, (task, dropped_on)) = (runtime.handle().clone(), local_task(&runtime));
            let (inside, is_inside) = oneshot::channel::<()>();
            let dropper = thread::spawn(|| drop((block(is_inside), runtime)));
            handle.block_on(async {
                drop(inside);
                while !task.is_finished() {
                    yield_now().await;
                }
            });
            dropper.join().unwrap();
            assert_eq!(dropped_on.try_recv(), Ok(thread::current().id()));
        }
    });
}

#[test]
fn a_destructor_may_spawn_a_local_task_at_shutdown() {
    watchdog(|| {
        let (runtime, (sender, spawned)) = (one_thread(), mpsc::channel());
        let spawns = on_drop(move || sender.send(spawn_local(async {})).unwrap());
        start(&runtime, keep(spawns));
        drop(runtime);
        assert!(block(spawned.recv().unwrap()).unwrap_err().is_cancelled());
    });
}

#[test]
fn a_second_thread_takes_over_the_tasks_when_the_first_is_done() {
    watchdog(|| {
        let (runtime, gate) = (one_thread(), Gate::new());
        thread::scope(|scope| {
            let pass = gate.pass();
            let first = scope.spawn(|| runtime.block_on(pass));
            gate.arrivals.reach(1);
            runtime.block_on(async {
                tendu::spawn(async {}).await.unwrap();
                drop(gate);
                first.join().unwrap();
                tendu::spawn(sleep(MOMENT)).await.unwrap();
            });
        });
    });
}
