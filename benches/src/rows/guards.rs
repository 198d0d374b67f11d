//! Real work, which a trick that wins the small rows must not keep on one core.

use tokio::sync::mpsc;

use crate::prelude::*;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("guards");
    for length in [3, 40, 300] {
        for tasks in [2, 64] {
            let name = format!("fork-join-{tasks}x{length}us");
            group.add(name, 0.97, move || {
                in_task(fork_and_join(tasks, micros(length)))
            });
        }
    }
    group.add("yield-loops-2x3us", 0.97, || {
        in_task(yield_loops(2, micros(3)))
    });
    group.add("flood", 0.97, || in_task(flood()));
    group.add("pipeline", 0.97, || in_task(pipeline(16)));
    group.add("pipeline-one-slot", 0.97, || in_task(pipeline(1)));
}

async fn job(length: Duration) -> usize {
    compute(length);
    1
}

pub async fn fork_and_join(tasks: usize, length: Duration) -> Sample {
    fan_out_laps(tasks, 1, || job(length)).await
}

/// Too few tasks, with too short polls, for any one of them to wait long.
async fn yield_loops(tasks: usize, length: Duration) -> Sample {
    let (turns, meter) = (
        setup().time.div_duration_f64(length) as usize,
        Meter::start(),
    );
    let work = move || async move {
        for _ in 0..turns {
            compute(length);
            rt::task::yield_now().await;
        }
    };
    // One at a time, so that they start on the same worker.
    let mut others = Vec::new();
    for _ in 1..tasks {
        others.push(rt::spawn(work()));
        rt::task::yield_now().await;
    }
    work().await;
    for other in others {
        other.await.unwrap();
    }
    meter.per(tasks * turns)
}

async fn flood() -> Sample {
    const TASKS: usize = 104;
    let meter = Meter::start();
    assert_eq!(fan_out(TASKS, |_| job(millis(4))).await, TASKS);
    meter.per(TASKS)
}

async fn pipeline(slots: usize) -> Sample {
    const STAGE: Duration = micros(55);
    let (sender, mut receiver) = mpsc::channel(slots);
    rt::spawn(async move {
        for message in 0_usize.. {
            compute(STAGE);
            if sender.send(message).await.is_err() {
                break;
            }
        }
    });
    let (mut laps, mut expected) = (Laps::of(1), 0);
    while laps.again() {
        assert_eq!(receiver.recv().await, Some(expected));
        compute(STAGE);
        expected += 1;
    }
    laps.sample()
}
