//! Request latency under a steady arrival rate.
//!
//! A request is a task that the main thread spawns on a fixed schedule, whether or not the earlier
//! ones have ended. So a runtime that falls behind is charged for the whole queue.

use std::thread;

use crate::prelude::*;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("latency");
    for percent in [50, 90] {
        let name = format!("p99-at-{percent}-percent");
        group
            .add(name, LEVEL, move || under_load(percent))
            .also("median", LEVEL);
    }
    group.add("requests-in-a-stall", LEVEL, in_a_stall);
}

/// Each request's latency. `before` is given each one's number.
fn requests(
    count: u32,
    gap: Duration,
    work: Duration,
    mut before: impl FnMut(&rt::Runtime, u32),
) -> (Sample, Vec<Duration>) {
    let runtime = rt::start();
    runtime.block_on(fan_out(setup().workers, |_| async {
        rt::time::sleep(millis(5)).await;
        1
    }));
    let (start, meter) = (Instant::now(), Meter::start());
    let request = |index| {
        thread::sleep((gap * index).saturating_sub(start.elapsed()));
        before(&runtime, index);
        let arrival = Instant::now();
        runtime.spawn(async move {
            compute(work);
            arrival.elapsed()
        })
    };
    let tasks: Vec<_> = (0..count).map(request).collect();
    let times = tasks
        .into_iter()
        .map(|task| runtime.block_on(task).unwrap())
        .collect();
    (meter.per(count as usize), times)
}

/// Capacity is what the workers' cores could compute with no overhead at all.
fn under_load(percent: u32) -> Sample {
    const WORK: Duration = micros(300);
    let cores = setup().workers.min(system::cores()) as u32;
    let gap = WORK * 100 / (percent * cores);
    let count = (3 * setup().time).div_duration_f64(gap) as u32;
    let (sample, mut latencies) = requests(count, gap, WORK, |_, _| {});
    let [tail, median] = [99, 50].map(|percent| percentile(&mut latencies, percent));
    sample.figure(tail, Unit::Nanos).also(median, Unit::Nanos)
}

/// The worst latency, at a request a millisecond, while a task for each worker sleeps its thread.
fn in_a_stall() -> Sample {
    const BLOCK: Duration = millis(150);
    const BLOCK_AT: u32 = 100;
    let blockers = setup().workers;
    let (sample, times) = requests(350, millis(1), micros(20), |runtime, index| {
        if index == BLOCK_AT {
            for _ in 0..blockers {
                runtime.spawn(async { thread::sleep(BLOCK) });
            }
        }
    });
    let worst = times.iter().max().unwrap().as_nanos();
    sample.figure(worst as f64, Unit::Nanos)
}
