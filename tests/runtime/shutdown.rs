//! Shutdown drops every task once, and never hangs.

use std::future::poll_fn;
use std::sync::{Arc, mpsc};
use std::task::Poll;
use std::time::Duration;
use std::{fs, hint, thread};

use futures::channel::oneshot;
use futures::future::FutureExt;
use tendu::io::AsyncReadExt;
use tendu::runtime::{Handle, Runtime, StallKind::Blocked};
use tendu::task::{block_in_place, spawn_blocking, yield_now};
use tendu::time::sleep;

use crate::common::{eventually, isolated, watchdog};
use crate::support::*;

#[test]
fn tasks_in_every_state_are_dropped_once() {
    on_each_runtime(|runtime| {
        let (drops, mut tasks) = (Count::default(), Vec::new());
        for _ in 0..20 {
            let waits = [
                keep(()).boxed(),
                async { sleep(HOUR).await }.boxed(),
                async {
                    let (mut near, _far) = connection().await;
                    // The end of the runtime may end the read before the task is dropped.
                    keep(near.read(&mut [0]).await).await;
                }
                .boxed(),
                async {
                    loop {
                        yield_now().await;
                    }
                }
                .boxed(),
            ];
            for wait in waits {
                let guard = drops.guard();
                tasks.push(start(&runtime, wait.map(|()| drop(guard))));
            }
        }
        tasks.extend((0..20).map(|_| runtime.spawn(keep(drops.guard()))));
        let handle = runtime.handle().clone();
        drop(runtime);
        assert_eq!((drops.get(), handle.metrics().num_alive_tasks()), (100, 0));
        assert!(
            tasks
                .into_iter()
                .all(|task| task.now_or_never().unwrap().is_err())
        );
    });
}

#[test]
fn a_hundred_thousand_destructors_each_wake_the_next() {
    on_one_thread(|runtime| {
        let drops = Count::default();
        let (first, mut previous) = oneshot::channel::<()>();
        for _ in 0..100_000 {
            let (next, woken) = oneshot::channel();
            let kept = keep((next, drops.guard()));
            runtime.spawn(std::mem::replace(&mut previous, woken).then(|_| kept));
        }
        start(&runtime, keep(first));
        drop(runtime);
        assert_eq!(drops.get(), 100_000);
    });
}

#[test]
fn a_hundred_thousand_destructors_each_spawn_the_next() {
    fn link(drops: Count) -> Box<dyn Send> {
        Box::new(on_drop(move || {
            if drops.add() < 100_000 {
                tendu::spawn(keep(link(drops)));
            }
        }))
    }
    on_one_thread(|runtime| {
        let drops = Count::default();
        start(&runtime, keep(link(drops.clone())));
        drop(runtime);
        assert_eq!(drops.get(), 100_000);
    });
}

#[test]
fn a_destructor_that_waits_for_a_new_task_is_told_of_the_shutdown() {
    on_one_thread(|runtime| {
        let (sender, result) = mpsc::channel();
        let clean_up = on_drop(move || {
            let joined = block_in_place(|| Handle::current().block_on(tendu::spawn(async {})));
            sender.send(joined).unwrap();
        });
        start(&runtime, keep(clean_up));
        drop(runtime);
        assert!(result.recv().unwrap().unwrap_err().is_cancelled());
    });
}

#[test]
fn a_destructor_that_waits_for_a_socket_is_told_of_the_shutdown() {
    on_one_thread(|runtime| {
        let (sender, result) = mpsc::channel();
        let (mut near, _far) = runtime.block_on(connection());
        let clean_up = on_drop(move || sender.send(block(near.read(&mut [0]))).unwrap());
        start(&runtime, keep(clean_up));
        drop(runtime);
        assert!(result.recv().unwrap().is_err());
    });
}

#[test]
fn a_destructor_can_leave_a_blocking_job() {
    on_one_thread(|runtime| {
        let (runs, handle) = (Count::default(), runtime.handle().clone());
        let counted = runs.clone();
        start(
            &runtime,
            keep(on_drop(|| _ = spawn_blocking(move || counted.add()))),
        );
        drop(runtime);
        assert_eq!(
            (runs.get(), handle.metrics().blocking().num_threads()),
            (1, 0)
        );
    });
}

#[test]
fn other_threads_spawn_wake_and_abort_meanwhile() {
    fn race(runtime: Runtime, delay: usize) {
        let (drops, (sender, wakers)) = (Count::default(), mpsc::channel());
        let sleepers = [(); 8].map(|()| {
            let (guard, mut sender) = (drops.guard(), Some(sender.clone()));
            let task = poll_fn(move |cx| {
                let _guard = &guard;
                sender.take().map(|sender| sender.send(cx.waker().clone()));
                Poll::<()>::Pending
            });
            start(&runtime, task).abort_handle()
        });
        let (wakers, handle) = (Vec::from_iter(wakers.try_iter()), runtime.handle().clone());
        thread::scope(|scope| {
            // It owns the last handle, so that only the wakers are left to reach the runtime.
            let spawner = scope.spawn(|| {
                let handle = handle;
                [(); 50].map(|()| handle.spawn(keep(drops.guard())))
            });
            scope.spawn(|| {
                for (waker, task) in wakers.iter().zip(&sleepers) {
                    (0..50).for_each(|_| wakers.iter().for_each(|it| it.wake_by_ref()));
                    task.abort();
                    waker.wake_by_ref();
                }
            });
            (0..delay).for_each(|_| hint::spin_loop());
            drop(runtime);
            for task in spawner.join().unwrap() {
                assert!(task.now_or_never().unwrap().unwrap_err().is_cancelled());
            }
        });
        assert_eq!(drops.get(), 58);
    }
    watchdog(|| {
        for round in 0..60 {
            race(one_thread(), round * 50);
            race(pool(1 + round % 3).build().unwrap(), round * 50);
        }
    });
}

#[test]
fn a_dead_runtime_cancels_what_it_is_given() {
    on_each_runtime(|runtime| {
        let (handle, drops) = (runtime.handle().clone(), Count::default());
        drop(runtime);
        let (_entered, guard) = (handle.enter(), drops.guard());
        let tasks = [
            handle.spawn(keep(drops.guard())),
            tendu::spawn(keep(drops.guard())),
            handle.spawn_blocking(|| drop(guard)),
        ];
        assert_eq!(drops.get(), 3);
        for task in tasks {
            assert!(handle.block_on(task).unwrap_err().is_cancelled());
        }
    });
}

#[test]
fn a_task_or_a_job_holds_the_last_reference() {
    fn check(runtime: Runtime, in_job: bool) {
        let (handle, gate) = (runtime.handle().clone(), Gate::new());
        let (other, runtime) = (start(&runtime, keep(())), Arc::new(runtime));
        let last = runtime.clone();
        let ends = gate.pass().map(|()| drop(last));
        let owner = match in_job {
            true => handle.spawn_blocking(|| block(ends)),
            false => handle.spawn(ends),
        };
        drop((runtime, gate));
        handle.block_on(owner).unwrap();
        assert!(block(other).unwrap_err().is_cancelled());
    }
    on_each_runtime(|runtime| check(runtime, false));
    on_each_runtime(|runtime| check(runtime, true));
}

#[test]
fn a_runtime_is_dropped_inside_another() {
    on_one_thread(|outer| {
        for inner in [one_thread(), pool(2).build().unwrap()] {
            let drops = Count::default();
            start(&inner, keep(drops.guard()));
            let task = outer.spawn(async move {
                drop(inner);
                tendu::spawn(async move { drops.get() }).await.unwrap()
            });
            assert_eq!(outer.block_on(task).unwrap(), 1);
        }
    });
}

#[test]
fn a_poll_that_blocks_on_the_runtime_is_let_go() {
    on_each_pool(|runtime, _| {
        let (arrivals, (mut near, _far)) = (Count::default(), runtime.block_on(connection()));
        let waits = [
            async { _ = tendu::spawn(keep(())).await }.boxed(),
            async { sleep(HOUR).await }.boxed(),
            async move { _ = near.read(&mut [0]).await }.boxed(),
        ];
        let tasks = waits.map(|wait| {
            let arrivals = arrivals.clone();
            runtime.spawn(async move { block(async { (arrivals.add(), wait.await) }) })
        });
        arrivals.reach(3);
        drop(runtime);
        assert!(tasks.iter().all(|task| task.is_finished()));
    });
}

#[test]
fn a_socket_or_timer_outlives_its_runtime() {
    on_one_thread(|runtime| {
        let (mut near, far) = runtime.block_on(connection());
        let mut timer = Box::pin(sleep(10 * MOMENT));
        runtime.block_on(async { (&mut timer).now_or_never() });
        let mut byte = [0];
        let mut read = tokio_test::task::spawn(near.read(&mut byte));
        runtime.block_on(async { tokio_test::assert_pending!(read.poll()) });
        drop(runtime);
        assert!(read.is_woken());
        drop((read, far));
        assert_eq!(block(near.read(&mut byte)).unwrap(), 0);
        block(timer);
    });
}

#[test]
fn a_detached_job_is_finished_before_main_returns() {
    on_one_thread(|runtime| {
        let directory = tempfile::tempdir().unwrap();
        let (path, written) = (directory.path().join("a"), directory.path().join("a"));
        let (closing, closed) = mpsc::channel::<()>();
        runtime.block_on(async {
            tendu::spawn(keep(closing));
            spawn_blocking(move || fs::write(path, format!("{}", closed.recv().is_err())));
        });
        drop(runtime);
        assert_eq!(fs::read_to_string(written).unwrap(), "true");
    });
}

#[test]
fn a_bounded_shutdown_leaves_a_stuck_poll_to_end_in_the_background() {
    for shut_down in [Runtime::shutdown_background, |it: Runtime| {
        it.shutdown_timeout(MOMENT)
    }] {
        on_each_pool(move |runtime, _| {
            let (gate, drops) = (Gate::new(), Count::default());
            let (other, kept) = (start(&runtime, keep(())), keep(drops.guard()));
            let stuck = runtime.spawn(gate.stall(Blocked).then(|()| kept));
            let pass = gate.pass();
            let job = runtime.spawn_blocking(|| block(pass));
            gate.arrivals.reach(2);
            shut_down(runtime);
            assert!(block(other).unwrap_err().is_cancelled());
            assert_eq!(drops.get(), 0);
            drop(gate);
            assert!(block(stuck).unwrap_err().is_cancelled() && block(job).is_ok());
            assert_eq!(drops.get(), 1);
        });
    }
}

#[test]
fn a_long_wait_says_what_it_is_for() {
    let output = isolated("shutdown::a_long_wait_says_what_it_is_for", || {
        let (runtime, gate) = (pool(1).build().unwrap(), Gate::new());
        let named = tendu::task::Builder::new().name("stuck");
        named.spawn_on(gate.stall(Blocked), runtime.handle());
        gate.arrivals.reach(1);
        let handle = runtime.handle().clone();
        runtime.shutdown_timeout(Duration::from_millis(2500));
        drop(gate);
        eventually("the task ends", || handle.metrics().num_alive_tasks() == 0);
    });
    if let Some(output) = output {
        let notice = notices(&output)[0];
        let parts = [
            "shutdown has waited",
            "\"stuck\"",
            file!(),
            "shutdown_timeout",
        ];
        assert!(parts.iter().all(|part| notice.contains(part)), "{notice}");
    }
}

#[test]
fn tasks_are_dropped_with_the_users_stack_and_hooks_and_in_parallel() {
    struct Node(#[expect(dead_code, reason = "it is only dropped")] Option<Box<Node>>);
    thread_local!(static IS_HOOKED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    watchdog(|| {
        let mut builder = pool(2);
        builder
            .thread_stack_size(64 << 20)
            .on_thread_start(|| IS_HOOKED.set(true));
        let (runtime, hooked) = (builder.build().unwrap(), Count::default());
        let everyone = Arc::new(std::sync::Barrier::new(5));
        for (everyone, hooked) in vec![(everyone, hooked.clone()); 5] {
            let list = (0..200_000).fold(Node(None), |next, _| Node(Some(Box::new(next))));
            let waits =
                on_drop(move || _ = (everyone.wait(), IS_HOOKED.get().then(|| hooked.add())));
            start(&runtime, keep((list, waits)));
        }
        drop(runtime);
        assert_eq!(hooked.get(), 5);
    });
}
