//! Tasks that hold their threads all the time, in calls that nobody wrapped in `spawn_blocking`.
//!
//! A row's first figure is the 99th percentile of a ticker's lateness.

use std::sync::Mutex;
use std::thread;

use super::bystanders::{Crowd, Load, measure};
use crate::prelude::*;

/// "A few dozen": waiters on one mutex gain nothing from threads.
const THREADS_FOR_A_CONVOY: f64 = 48.0;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("unwrapped");
    let mut add = |name, size, hold, call: Call, [p99, rate, threads]: [Target; 3]| {
        group
            .add(name, p99, move || run(Crowd { size, hold }, call))
            .also("worst bystander", p99)
            .also("each call", rate)
            .also("threads", threads)
            .cut_after(Duration::from_secs(60));
    };
    let (ratio, none) = (Target::Ratio, Target::None);

    let targets = [ratio(50.0), ratio(25.0), none];
    add("block-in-a-loop", 100, micros(700), Call::Sleep, targets);
    let targets = [ratio(20.0), ratio(20.0), none];
    add(
        "block-in-fresh-tasks",
        100,
        micros(700),
        Call::SleepInTask,
        targets,
    );
    let targets = [ratio(500.0), none, none];
    add("block-past-the-cap", 800, millis(5), Call::Sleep, targets);
    let targets = [
        ratio(15.0),
        ratio(0.9),
        Target::AtMost(THREADS_FOR_A_CONVOY),
    ];
    add(
        "mutex-convoy",
        300,
        micros(200),
        Call::ComputeLocked,
        targets,
    );
    let targets = [ratio(10.0), ratio(0.95), none];
    add("compute-in-a-loop", 30, millis(6), Call::Compute, targets);
}

#[derive(Clone, Copy)]
enum Call {
    Sleep,
    /// In a new task, which is polled only once.
    SleepInTask,
    Compute,
    /// Under the one `std` mutex.
    ComputeLocked,
}

/// Makes calls until the window ends, and returns how many ended in it.
async fn caller(call: Call, hold: Duration, window: Window) -> usize {
    static LOCK: Mutex<()> = Mutex::new(());
    let mut calls = 0;
    while window.is_open() {
        match call {
            Call::Sleep => thread::sleep(hold),
            Call::SleepInTask => rt::spawn(async move { thread::sleep(hold) }).await.unwrap(),
            Call::Compute => compute(hold),
            Call::ComputeLocked => {
                let _guard = LOCK.lock().unwrap();
                compute(hold);
            }
        }
        calls += usize::from(window.contains(Instant::now()));
        if !matches!(call, Call::SleepInTask) {
            rt::task::yield_now().await;
        }
    }
    calls
}

fn run(crowd: Crowd, call: Call) -> Sample {
    let (runtime, crowd) = (&rt::start(), crowd.or_as_asked());
    let measured = measure(runtime, crowd, |window| {
        let start = |_| runtime.spawn(caller(call, crowd.hold, window));
        let callers: Vec<_> = (0..crowd.size).map(start).collect();
        move || Load {
            calls: (callers.into_iter().map(|it| runtime.block_on(it).unwrap())).sum(),
            threads: 0,
            cpu: Duration::ZERO,
        }
    });
    let each_call = measured.sample.wall();
    (measured.sample.figure(measured.timer_p99, Unit::Nanos))
        .also(measured.worst_p99, Unit::Nanos)
        .also(each_call, Unit::Nanos)
        .also(measured.threads as f64, Unit::Count)
}
