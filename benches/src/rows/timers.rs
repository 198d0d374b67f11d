//! Timers in bulk, and the memory of a sleeping task.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::prelude::*;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("tasks");
    group.add("timeouts", 5.0, || in_task(timeouts(64)));
    group.add("sleepers", 2.5, || in_task(sleepers(30_000)));
    group.add("memory", 1.4, || {
        let (sample, bytes) = in_task(sleeping_tasks(100_000));
        sample.figure(bytes, Unit::Bytes)
    });
}

/// The inner future is pending once, so every timeout is really armed.
pub async fn timeouts(tasks: usize) -> Sample {
    let each = (32_000 / tasks).max(4);
    fan_out_laps(tasks, each, || async move {
        let mut in_time = 0;
        for _ in 0..each {
            let result = rt::time::timeout(Duration::from_secs(30), rt::task::yield_now()).await;
            in_time += usize::from(result.is_ok());
        }
        in_time
    })
    .await
}

pub async fn sleepers(tasks: usize) -> Sample {
    const SLEEPS: usize = 3;
    const LENGTH: Duration = millis(1);
    fan_out_laps(tasks, SLEEPS, || async {
        for _ in 0..SLEEPS {
            rt::time::sleep(LENGTH).await;
        }
        SLEEPS
    })
    .await
}

/// The time to put a detached task to sleep, and the resident bytes that it then holds.
pub async fn sleeping_tasks(tasks: usize) -> (Sample, f64) {
    static ASLEEP: AtomicUsize = AtomicUsize::new(0);
    // The timer's own start-up is not the tasks' memory.
    rt::time::sleep(millis(1)).await;
    let (before, meter) = (system::resident_bytes(), Meter::start());
    for _ in 0..tasks {
        rt::spawn(async {
            ASLEEP.fetch_add(1, Relaxed);
            rt::time::sleep(NEVER).await;
            ASLEEP.fetch_sub(1, Relaxed);
        });
    }
    while ASLEEP.load(Relaxed) < tasks {
        rt::time::sleep(millis(1)).await;
    }
    (meter.per(tasks), bytes_each(before, tasks))
}
