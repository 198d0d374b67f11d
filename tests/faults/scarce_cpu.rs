//! The process is stopped, or has to share one core. A thread that gets no CPU is not stalled.

use std::process::{self, Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{hint, thread};

use rustix::thread::{CpuSet, sched_getcpu, sched_setaffinity};
use tendu::runtime::Runtime;
use tendu::runtime::StallKind::Blocked;
use tendu::task::yield_now;

use crate::common::eventually;
use crate::stress_until;
use crate::support::{Gate, KNOWS_RUNNABLE, block, join_all, pool};

const WORKERS: usize = 8;

/// Starts a process that stops this one four times, each for longer than a reported stall.
fn stop_now_and_then() -> Child {
    let script = "for _ in 1 2 3 4; do sleep 0.05; kill -STOP $0; sleep 0.25; kill -CONT $0; done";
    let mut command = Command::new("sh");
    command.args(["-ec", script, &process::id().to_string()]);
    command.spawn().unwrap()
}

/// Keeps this thread, and all that it starts, on one core with a thread that never rests.
fn share_one_core() {
    let mut core = CpuSet::new();
    core.set(sched_getcpu());
    sched_setaffinity(None, &core).unwrap();
    thread::spawn(|| {
        loop {
            hint::spin_loop();
        }
    });
}

/// Keeps every worker in short polls during `fault`, and checks that none was taken for a stall.
fn short_polls_are_left_alone(runtime: &Runtime, fault: impl FnOnce()) {
    let over = Arc::new(AtomicBool::new(false));
    let tasks = Vec::from_iter((0..2 * WORKERS).map(|_| {
        let over = over.clone();
        runtime.spawn(async move {
            while !over.load(Relaxed) {
                let start = Instant::now();
                while start.elapsed() < Duration::from_micros(100) {}
                yield_now().await;
            }
        })
    }));
    fault();
    over.store(true, Relaxed);
    block(join_all(tasks));
    let metrics = runtime.metrics();
    if KNOWS_RUNNABLE {
        assert_eq!(metrics.stall_count(), 0);
        // A worker can really block, on a lock whose holder is waiting for a core. One such poll may
        // bring a spare for its seat, and two for each of three queues of the slow lane.
        assert!(metrics.num_spare_threads() < WORKERS, "{metrics:?}");
    }
}

fn real_stalls_are_still_found(runtime: &Runtime) {
    let gate = Gate::new();
    let stalled = gate.stall_on(runtime, Blocked, WORKERS + 1);
    eventually("a report of each", || {
        runtime.metrics().stall_count() > WORKERS as u64
    });
    drop(gate);
    block(join_all(stalled));
}

alone! {
    fn stops_bring_no_burst_of_spares_and_no_report() {
        let runtime = pool(WORKERS).build().unwrap();
        short_polls_are_left_alone(&runtime, || {
            assert!(stop_now_and_then().wait().unwrap().success());
        });
        real_stalls_are_still_found(&runtime);
    }
}

alone! {
    fn stops_lose_nothing() {
        let (runtime, mut stopper) = (pool(2).build().unwrap(), stop_now_and_then());
        stress_until(&runtime, || stopper.try_wait().unwrap().is_some());
        assert!(stopper.wait().unwrap().success());
    }
}

alone! {
    fn a_busy_neighbour_brings_no_burst_of_spares_and_no_report() {
        share_one_core();
        let runtime = pool(WORKERS).build().unwrap();
        short_polls_are_left_alone(&runtime, || thread::sleep(Duration::from_secs(1)));
        real_stalls_are_still_found(&runtime);
    }
}

alone! {
    fn beside_a_busy_neighbour_nothing_is_lost() {
        share_one_core();
        for workers in [1, WORKERS] {
            stress_until(&pool(workers).build().unwrap(), || true);
        }
    }
}
