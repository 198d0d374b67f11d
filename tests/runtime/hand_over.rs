//! A poll that does not return holds up only its own task.
//!
//! Most of these tasks hold their thread until the very work that they hold up has been done, so
//! they can end only if the promise is kept.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::FutureExt;
use rustix::time::{ClockId, clock_gettime};
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::runtime::StallKind::{self, Blocked, Computing};
use tendu::runtime::{Runtime, RuntimeMetrics};
use tendu::task::{block_in_place, yield_now};
use tendu::time::sleep;

use crate::common::{eventually, isolated, watchdog};
use crate::support::*;

/// Holds the thread until a task in its own queue, a timer and a socket of its own seat are served.
async fn need_own_seat(kind: StallKind, everyone: impl Future) {
    let (mut near, mut far) = connection().await;
    let (sender, woken) = oneshot::channel();
    let sleeper = tendu::spawn(woken);
    yield_now().await;

    let mut byte = [0];
    let mut read = near.read(&mut byte);
    assert!((&mut read).now_or_never().is_none());
    let child = tendu::spawn(async move {
        sleep(MOMENT).await;
        far.write_all(b"!").await
    });
    sender.send(()).unwrap();
    hold(kind, async {
        let (_, read, ()) = tendu::join!(everyone, read, sleep(MOMENT));
        assert_eq!(read.unwrap(), 1);
        child.await.unwrap().unwrap();
        sleeper.await.unwrap().unwrap();
    });
}

/// Holds `tasks` threads at once, each of which needs its seat to be served.
fn hold_at_once(runtime: &Runtime, kind: StallKind, tasks: usize) {
    let everyone = Arc::new(tendu::sync::Barrier::new(tasks));
    block(join_all((0..tasks).map(|_| {
        let everyone = everyone.clone();
        runtime.spawn(async move { need_own_seat(kind, everyone.wait()).await })
    })));
}

#[track_caller]
fn wait_for(runtime: &Runtime, what: &str, holds: impl Fn(RuntimeMetrics) -> bool) {
    eventually(what, || holds(runtime.metrics()));
}

#[test]
fn every_worker_is_blocked_twice_over() {
    on_each_pool(|runtime, workers| hold_at_once(&runtime, Blocked, 2 * workers + 1));
}

#[test]
fn every_worker_is_computing() {
    for workers in [1, 2, 8] {
        watchdog(move || hold_at_once(&pool(workers).build().unwrap(), Computing, workers + 1));
    }
}

#[test]
fn a_task_wakes_on_an_idle_runtime_and_holds_its_thread() {
    for kind in KINDS {
        on_each_pool(move |runtime, _| {
            let by_timer = runtime.spawn(async move {
                sleep(10 * MOMENT).await;
                hold(kind, tendu::spawn(sleep(MOMENT))).unwrap();
            });
            block(by_timer).unwrap();

            let (mut near, far) = runtime.block_on(connection());
            let by_socket = start(&runtime, async move {
                near.read_exact(&mut [0]).await.unwrap();
                hold(kind, tendu::spawn(sleep(MOMENT))).unwrap();
            });
            thread::sleep(10 * MOMENT);
            far.into_std().unwrap().write_all(b"!").unwrap();
            block(by_socket).unwrap();
        });
    }
}

#[test]
fn a_stall_is_noticed_at_any_point_of_the_monitors_way_to_sleep() {
    watchdog(|| {
        let runtime = pool(1).build().unwrap();
        for round in 0..150 {
            block(runtime.spawn(async { block(tendu::spawn(async {})).unwrap() })).unwrap();
            thread::sleep(Duration::from_micros(10 * round));
        }
    });
}

#[test]
fn a_stall_is_noticed_among_short_polls() {
    for kind in KINDS {
        watchdog(move || {
            let runtime = pool(2).build().unwrap();
            for _ in 0..20 {
                runtime.spawn(async {
                    loop {
                        yield_now().await;
                    }
                });
            }
            hold_at_once(&runtime, kind, 3);
        });
    }
}

#[test]
fn a_destructor_that_blocks_is_a_stall_too() {
    watchdog(|| {
        let runtime = pool(1).build().unwrap();
        let blocks = on_drop(|| block(tendu::spawn(sleep(MOMENT))).unwrap());
        let task = start(&runtime, keep(blocks));
        task.abort();
        assert!(block(task).unwrap_err().is_cancelled());
    });
}

#[test]
fn a_task_that_has_lost_its_seat_can_spawn_wake_and_go_on() {
    watchdog(|| {
        let runtime = pool(1).build().unwrap();
        let task = runtime.spawn(async {
            for _ in 0..5 {
                block(tendu::spawn(async {})).unwrap();
                block(need_own_seat(Computing, async {}));
                sleep(MOMENT).await;
            }
        });
        block(task).unwrap();
    });
}

#[test]
fn no_task_is_lost_while_seats_change_hands() {
    on_each_pool(|runtime, _| {
        let ran = Count::default();
        block(join_all((0..16).map(|parent| {
            let ran = ran.clone();
            runtime.spawn(async move {
                let mut children = Vec::new();
                for round in 0..40 {
                    let nap = || thread::sleep(Duration::from_micros(40 * round));
                    match (parent + round) % 4 {
                        0 => block_in_place(nap),
                        1 => yield_now().await,
                        _ => nap(),
                    }
                    let counts = [(); 5].map(|()| ran.clone());
                    children.extend(counts.map(|ran| tendu::spawn(async move { ran.add() })));
                }
                join_all(children).await;
            })
        })));
        assert_eq!(ran.get(), 16 * 40 * 5);
        assert_eq!(runtime.metrics().num_alive_tasks(), 0);
    });
}

#[test]
fn the_pool_returns_to_its_size_and_keeps_its_spares_for_the_next_stall() {
    watchdog(|| {
        let starts = Count::default();
        let started = starts.clone();
        let mut builder = pool(2);
        builder.max_spare_threads(6).thread_keep_alive(HOUR);
        let runtime = builder
            .on_thread_start(move || _ = started.add())
            .build()
            .unwrap();
        for _ in 0..3 {
            let gate = Gate::new();
            let tasks = gate.stall_on(&runtime, Blocked, 6);
            gate.arrivals.reach(6);
            drop(gate);
            block(join_all(tasks));
            eventually("every seat has a thread", || starts.get() >= 8);
            wait_for(&runtime, "the stalls end", |it| {
                it.num_stalled_threads() == 0
            });
            assert_eq!(
                (starts.get(), runtime.metrics().num_spare_threads()),
                (8, 6)
            );
        }

        // Each further thread that runs tasks takes a hand-over or a poll in the slow lane.
        let (before, threads) = (runtime.metrics(), Arc::new(Mutex::new(HashSet::new())));
        block(join_all((0..2000).map(|_| {
            let threads = threads.clone();
            runtime.spawn(async move { threads.lock().unwrap().insert(thread::current().id()) })
        })));
        let moves = |it: RuntimeMetrics| it.hand_over_count() + it.slow_lane_poll_count();
        let moves = moves(runtime.metrics()) - moves(before);
        assert!(threads.lock().unwrap().len() <= 2 + moves as usize);
    });
}

#[test]
fn spares_leave_after_the_keep_alive() {
    watchdog(|| {
        let (starts, stops) = (Count::default(), Count::default());
        let (started, stopped) = (starts.clone(), stops.clone());
        let runtime = pool(2)
            .thread_keep_alive(5 * MOMENT)
            .on_thread_start(move || _ = started.add())
            .on_thread_stop(move || _ = stopped.add())
            .build()
            .unwrap();
        for round in 1..=3 {
            hold_at_once(&runtime, Blocked, 8);
            eventually("the spares leave", || starts.get() == stops.get() + 2);
            assert!(stops.get() >= 6 * round);
            wait_for(&runtime, "no spare is counted", |it| {
                it.num_spare_threads() == 0
            });
        }
    });
}

#[test]
fn at_the_cap_blockers_wait_the_seats_stay_free_and_that_is_said_once() {
    let output = isolated(
        "hand_over::at_the_cap_blockers_wait_the_seats_stay_free_and_that_is_said_once",
        || {
            let runtime = pool(1).max_spare_threads(3).build().unwrap();
            let (first, rest) = (Gate::new(), Gate::new());
            let mut tasks = first.stall_on(&runtime, Blocked, 1);
            wait_for(&runtime, "a hand-over", |it| it.num_stalled_threads() == 1);
            tasks.extend(rest.stall_on(&runtime, Blocked, 20));
            wait_for(&runtime, "three reports", |it| it.stall_count() == 3);
            assert_eq!(
                (rest.arrivals.get(), runtime.metrics().num_spare_threads()),
                (2, 3)
            );

            assert_eq!(runtime.metrics().slow_lane_queue_depth(), 18);
            block(runtime.spawn(async { sleep(MOMENT).await })).unwrap();

            // The thread that comes back makes room for one more.
            drop(first);
            wait_for(&runtime, "a fourth report", |it| it.stall_count() == 4);
            assert_eq!(
                (rest.arrivals.get(), runtime.metrics().num_spare_threads()),
                (3, 3)
            );
            drop(rest);
            block(join_all(tasks));
        },
    );
    if let Some(output) = output {
        let notices = notices(&output);
        assert_eq!(notices.len(), 1, "{notices:?}");
        assert!(notices[0].contains("all 3 spare") && notices[0].contains("max_spare_threads"));
    }
}

#[test]
fn a_seat_that_cannot_be_handed_over_is_served_by_the_others() {
    for (kind, cap) in [(Blocked, 0), (Computing, 0), (Blocked, 2)] {
        watchdog(move || {
            let runtime = pool(3).max_spare_threads(cap).build().unwrap();
            hold_at_once(&runtime, kind, cap + 2);
            assert!(runtime.metrics().num_spare_threads() <= cap);
        });
    }
}

#[test]
fn with_no_spares_allowed_a_stall_is_only_reported() {
    watchdog(|| {
        let (runtime, gate) = (pool(1).max_spare_threads(0).build().unwrap(), Gate::new());
        let tasks = gate.stall_on(&runtime, Blocked, 2);
        wait_for(&runtime, "the report", |it| it.stall_count() == 1);
        let metrics = runtime.metrics();
        assert_eq!(
            (metrics.hand_over_count(), metrics.num_spare_threads()),
            (0, 0)
        );
        assert_eq!(gate.arrivals.get(), 1);
        drop(gate);
        block(join_all(tasks));
    });
}

#[test]
fn a_flood_of_long_tasks_is_no_flood_of_threads() {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    watchdog(move || {
        let runtime = pool(1).thread_keep_alive(HOUR).build().unwrap();
        block(join_all((0..30).map(|_| {
            runtime.spawn(async move {
                let start = cpu_time();
                while cpu_time() - start < 15 * MOMENT {}
            })
        })));
        let spares = runtime.metrics().num_spare_threads();
        assert!(spares <= 10 || !KNOWS_RUNNABLE, "{spares} spare threads");
    });
}

#[test]
fn a_waker_that_blocks_holds_up_neither_its_batch_nor_the_monitor() {
    // With no spare allowed, and its only worker held, a runtime still calls wakers.
    for (spares, holders) in [(256, 0), (0, 0), (0, 1)] {
        watchdog(move || {
            let (runtime, gate) = (
                pool(1).max_spare_threads(spares).build().unwrap(),
                Gate::new(),
            );
            gate.stall_on(&runtime, Blocked, holders);
            gate.arrivals.reach(holders);
            // Each waker blocks until all of them have been called.
            let everyone = Arc::new(std::sync::Barrier::new(4));
            let (names, named) = std::sync::mpsc::channel();
            let blocks = waker(move || {
                everyone.wait();
                names
                    .send(thread::current().name().map(str::to_owned))
                    .unwrap();
            });
            let (_entered, deadline) =
                (runtime.enter(), tendu::time::Instant::now() + 100 * MOMENT);
            let mut timers = [(); 4].map(|()| Box::pin(tendu::time::sleep_until(deadline)));
            for timer in &mut timers {
                if timer
                    .as_mut()
                    .poll(&mut std::task::Context::from_waker(&blocks))
                    .is_ready()
                {
                    let late = blocks.clone();
                    runtime.spawn_blocking(|| late.wake());
                }
            }
            assert!(
                named
                    .iter()
                    .take(4)
                    .all(|name| name.unwrap() != "tendu-monitor")
            );
        });
    }
}

#[test]
fn the_monitor_calls_no_function_that_names_threads() {
    watchdog(|| {
        let (callers, mut builder) = (Arc::new(Mutex::new(Vec::new())), pool(1));
        let called = callers.clone();
        let runtime = builder.thread_name_fn(move || {
            called
                .lock()
                .unwrap()
                .push(thread::current().name().map(str::to_owned));
            "chosen".into()
        });
        let runtime = runtime.build().unwrap();
        let name = || async { thread::current().name().map(str::to_owned) };
        let spare = block(runtime.spawn(async move { block(tendu::spawn(name())) }));
        assert_eq!(spare.unwrap().unwrap().unwrap(), "chosen");
        assert!(
            !callers
                .lock()
                .unwrap()
                .contains(&Some("tendu-monitor".into()))
        );
    });
}

#[test]
fn the_waker_that_drives_a_local_set_may_block_too() {
    watchdog(|| {
        let (runtime, set) = (pool(1).build().unwrap(), tendu::task::LocalSet::new());
        let (steps, _entered) = (Arc::new(std::sync::Barrier::new(2)), runtime.enter());
        let (own, armed) = (steps.clone(), Arc::new(std::sync::Once::new()));
        let is_armed = armed.clone();
        let blocks = waker(move || {
            if is_armed.is_completed() {
                own.wait();
                own.wait();
            }
        });
        let (mut near, far) = std::os::unix::net::UnixStream::pair().unwrap();
        let far = tendu::net::UnixStream::from_std(far).unwrap();
        set.spawn_local(async move { far.readable().await });
        let mut driver = std::pin::pin!(set);
        assert!(
            driver
                .as_mut()
                .poll(&mut std::task::Context::from_waker(&blocks))
                .is_pending()
        );
        armed.call_once(|| {});
        // A worker that wakes from its sleep cannot lose its seat until it has a task.
        wait_for(&runtime, "a sleep", |it| {
            it.worker_park_unpark_count(0) % 2 == 1
        });
        std::io::Write::write_all(&mut near, b"x").unwrap();
        steps.wait();
        block(runtime.spawn(async { sleep(MOMENT).await })).unwrap();
        steps.wait();
    });
}
