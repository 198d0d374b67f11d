//! What a runtime takes from the process. Each test has a process to itself.

use std::process::Command;
use std::time::Duration;
use std::{fs, process, thread};

use tendu::io::AsyncReadExt;
use tendu::runtime::StallKind::{Blocked, Computing};
use tendu::runtime::{Builder, Runtime};
use tendu::task::{self, yield_now};
use tendu::time::sleep;

use crate::common::{descriptor_count, eventually, isolated, thread_count};
use crate::heap;
use crate::support::*;

/// How often the threads that Tendu started have gone to sleep or been preempted.
fn context_switches() -> u64 {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    let statuses = threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("status")).ok());
    let switches = |status: String| -> u64 {
        let lines = status
            .lines()
            .filter_map(|it| it.split_once("ctxt_switches:"));
        lines
            .map(|(_, count)| count.trim().parse::<u64>().unwrap())
            .sum()
    };
    statuses
        .filter(|it| it.starts_with("Name:\ttendu"))
        .map(switches)
        .sum()
}

/// Waits for a long stretch in which no thread of a runtime wakes.
#[track_caller]
fn falls_silent() {
    eventually("a time without a wake-up", || {
        let before = context_switches();
        thread::sleep(Duration::from_millis(500));
        before > 0 && context_switches() == before
    });
}

fn park_tasks(runtime: &Runtime) {
    let (mut near, far) = runtime.block_on(connection());
    start(runtime, async { sleep(HOUR).await });
    start(runtime, async move { (near.read(&mut [0]).await, far) });
}

#[test]
fn an_idle_runtime_never_wakes() {
    isolated("resources::an_idle_runtime_never_wakes", || {
        let build = |workers| pool(workers).thread_keep_alive(HOUR).build().unwrap();
        let (runtimes, gate) = ([1, 2, 8, 64].map(build), Gate::new());
        for runtime in &runtimes {
            park_tasks(runtime);
            block(runtime.spawn(async { block(tendu::spawn(yield_now())) }))
                .unwrap()
                .unwrap();
            // Nor does a stall that has been reported keep the monitor up.
            gate.stall_on(runtime, Blocked, 1);
        }
        falls_silent();
    });
}

#[test]
fn a_watched_current_thread_runtime_never_wakes_outside_block_on() {
    let name = "resources::a_watched_current_thread_runtime_never_wakes_outside_block_on";
    isolated(name, || {
        let runtimes = [(); 4].map(|()| Builder::new_current_thread().on_stall(|_| {}).build());
        for runtime in runtimes.iter().flatten() {
            runtime.block_on(yield_now());
            runtime.spawn(async {});
        }
        falls_silent();
    });
}

#[test]
#[cfg(not(feature = "tokio-compat"))] // Tokio needs one.
fn a_current_thread_runtime_starts_no_thread() {
    isolated(
        "resources::a_current_thread_runtime_starts_no_thread",
        || {
            let (before, runtime) = (thread_count(), one_thread());
            park_tasks(&runtime);
            assert_eq!(thread_count(), before);
        },
    );
}

#[test]
fn a_thousand_runtimes_leave_nothing_behind() {
    isolated(
        "resources::a_thousand_runtimes_leave_nothing_behind",
        || {
            let cycle = |round: usize| {
                let runtime = match round % 3 {
                    0 => one_thread(),
                    workers => pool(workers).build().unwrap(),
                };
                park_tasks(&runtime);
                task::Builder::new()
                    .name("named")
                    .spawn_on(keep(()), runtime.handle());
                block(runtime.spawn_blocking(|| {})).unwrap();
            };
            let (threads, descriptors) = (thread_count(), descriptor_count());
            (0..30).for_each(cycle);
            let bytes = heap::live_bytes();
            (0..1000).for_each(cycle);
            assert_eq!(descriptor_count(), descriptors);
            eventually("no thread is left", || thread_count() == threads);
            // The queues free their buffers in batches. This is less than one task for each runtime.
            let grown = heap::live_bytes().saturating_sub(bytes);
            assert!(grown < 64_000, "{grown} bytes");
        },
    );
}

#[test]
#[cfg(not(feature = "tokio-compat"))] // A handle keeps Tokio's descriptors, as one of Tokio's does.
fn a_handle_keeps_no_thread_or_descriptor() {
    isolated("resources::a_handle_keeps_no_thread_or_descriptor", || {
        let (threads, descriptors) = (thread_count(), descriptor_count());
        let (runtime, gate) = (pool(2).build().unwrap(), Gate::new());
        let _handle = runtime.handle().clone();
        gate.stall_on(&runtime, Blocked, 4);
        eventually("a report", || runtime.metrics().stall_count() > 0);
        drop((gate, runtime));
        assert_eq!(descriptor_count(), descriptors);
        eventually("no thread is left", || thread_count() == threads);
    });
}

#[test]
fn a_runtime_that_its_own_task_drops_frees_everything() {
    isolated(
        "resources::a_runtime_that_its_own_task_drops_frees_everything",
        || {
            let before = (thread_count(), descriptor_count());
            let runtime = pool(4).build().unwrap();
            park_tasks(&runtime);
            runtime.handle().clone().spawn(async { drop(runtime) });
            eventually("all is freed", || {
                (thread_count(), descriptor_count()) == before
            });
        },
    );
}

#[test]
fn tasks_that_have_ended_hold_no_memory() {
    isolated("resources::tasks_that_have_ended_hold_no_memory", || {
        let runtime = pool(2).max_spare_threads(0).build().unwrap();
        let burst = || {
            let named = |_| task::Builder::new().name("named").spawn(yield_now());
            block(runtime.spawn(join_all((0..50).map(named)))).unwrap();
        };
        (0..100).for_each(|_| burst());
        let bytes = heap::live_bytes();
        (0..1000).for_each(|_| burst());
        assert!(heap::live_bytes() < bytes + 50_000);
    });
}

#[test]
fn the_time_that_the_process_is_stopped_makes_no_stall() {
    isolated(
        "resources::the_time_that_the_process_is_stopped_makes_no_stall",
        || {
            let runtime = pool(2)
                .report_stalls_after(Duration::from_secs(2))
                .build()
                .unwrap();
            let gate = Gate::new();
            gate.stall_on(&runtime, Blocked, 1);
            eventually("a hand-over", || runtime.metrics().hand_over_count() > 0);
            gate.stall_on(&runtime, Computing, 1);
            gate.arrivals.reach(2);
            let script = format!("kill -STOP {0}; sleep 3; kill -CONT {0}", process::id());
            assert!(
                Command::new("sh")
                    .args(["-c", &script])
                    .status()
                    .unwrap()
                    .success()
            );
            // This takes a hand-over, so the monitor has looked again.
            block(runtime.spawn(async { block(sleep(10 * MOMENT)) })).unwrap();
            let metrics = runtime.metrics();
            assert_eq!(metrics.stall_count(), 0);
            assert!(metrics.num_spare_threads() <= 5, "{metrics:?}");
        },
    );
}

#[test]
fn a_burst_of_tasks_leaves_little_behind() {
    // The tasks contend for the gate's lock, and a report of that would load symbols.
    let (name, quiet) = (
        "resources::a_burst_of_tasks_leaves_little_behind",
        ("TENDU_ON_STALL", "ignore"),
    );
    crate::common::isolated_with(name, &[quiet], || {
        for runtime in [one_thread(), crate::common::runtime(2)] {
            let (bytes, (gate, others)) = (heap::live_bytes(), (Gate::new(), Gate::new()));
            let task = |number: usize| {
                let pass = if number % 10_000 == 9999 {
                    others.pass()
                } else {
                    gate.pass()
                };
                let named = task::Builder::new().name("named");
                named.spawn_on(
                    async { tendu::time::timeout(HOUR, pass).await },
                    runtime.handle(),
                );
            };
            (0..200_000).for_each(task);
            let until = |holds: &dyn Fn() -> bool| {
                eventually("the burst moves on", || {
                    (runtime.block_on(async { sleep(MOMENT).await }), holds()).1
                });
            };
            until(&|| gate.arrivals.get() + others.arrivals.get() == 200_000);
            drop(gate);
            until(&|| runtime.metrics().num_alive_tasks() == 20);
            runtime.block_on(async { sleep(10 * MOMENT).await });
            let kept = heap::live_bytes().saturating_sub(bytes);
            assert!(kept < 2 << 20, "{kept} bytes");
        }
    });
}
