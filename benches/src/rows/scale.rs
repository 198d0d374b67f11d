//! Very large jobs beside a tenth of themselves: the time and memory per item should be alike.

use std::future::{pending, poll_fn};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use super::{echo, timers};
use crate::prelude::*;

/// The small job may fit in caches that the large one does not. Quadratic growth would give 0.1.
const TIME_TARGET: f64 = 0.5;
/// A table that has just doubled is half empty.
const MEMORY_TARGET: f64 = 0.75;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("scale").on_request();
    let mut add = |name, full: usize, body: fn(usize) -> Sample| {
        for (contender, count) in [(rt::NAME, full), ("a tenth", full / 10)] {
            let row = group
                .add(name, TIME_TARGET, move || body(count))
                .contender(contender);
            row.also("memory", MEMORY_TARGET)
                .cut_after(Duration::from_secs(60));
        }
    };
    add("10m-tasks", 10_000_000, |count| in_task(tasks(count)));
    add("10m-timeouts", 10_000_000, |count| {
        in_task(armed_timeouts(count))
    });
    add("1m-sleeping-tasks", 1_000_000, |count| {
        let (sample, bytes) = in_task(timers::sleeping_tasks(count));
        sample.also(bytes, Unit::Bytes)
    });
    add("1m-blocking-jobs", 1_000_000, |count| {
        in_task(queued_jobs(count))
    });
    add("9000-connections", 9000, |count| {
        in_task(connections(count))
    });
}

/// Joins tasks that each return their index.
async fn join_all(tasks: Vec<rt::task::JoinHandle<usize>>) {
    for (index, task) in tasks.into_iter().enumerate() {
        assert_eq!(task.await.unwrap(), index);
    }
}

async fn tasks(count: usize) -> Sample {
    let (before, meter) = (system::resident_bytes(), Meter::start());
    let tasks = (0..count)
        .map(|index| rt::spawn(async move { index }))
        .collect();
    let bytes = bytes_each(before, count);
    join_all(tasks).await;
    meter.per(count).also(bytes, Unit::Bytes)
}

/// All are armed at once, with deadlines scattered over an hour, and then cancelled.
async fn armed_timeouts(count: usize) -> Sample {
    let (before, meter) = (system::resident_bytes(), Meter::start());
    let mut armed = Vec::with_capacity(count);
    for index in 0..count {
        let length = NEVER + millis(index as u64 * 7919 % 3_600_000);
        let mut timeout = Box::pin(rt::time::timeout(length, pending::<()>()));
        assert!(
            poll_fn(|cx| Poll::Ready(timeout.as_mut().poll(cx)))
                .await
                .is_pending()
        );
        if index % 1000 == 0 {
            rt::task::yield_now().await;
        }
        armed.push(timeout);
    }
    let bytes = bytes_each(before, count);
    drop(armed);
    meter.per(count).also(bytes, Unit::Bytes)
}

/// The pool's threads are all started and held first, so that only the queue is measured.
async fn queued_jobs(count: usize) -> Sample {
    const MORE_THAN_THE_POOL: usize = 1000;
    let gate = Arc::new(OnceLock::new());
    for _ in 0..MORE_THAN_THE_POOL {
        let gate = gate.clone();
        rt::task::spawn_blocking(move || *gate.wait());
    }
    rt::time::sleep(millis(200)).await;
    let (before, meter) = (system::resident_bytes(), Meter::start());
    let jobs = (0..count)
        .map(|index| rt::task::spawn_blocking(move || index))
        .collect();
    let bytes = bytes_each(before, count);
    gate.set(()).unwrap();
    join_all(jobs).await;
    meter.per(count).also(bytes, Unit::Bytes)
}

/// Both ends are in this process, and each connection has carried a message.
async fn connections(count: usize) -> Sample {
    if !system::allow_descriptors(2 * count + 100) {
        return Sample::skipped("the limit on open files is too low");
    }
    let address = echo::serve(echo::echo_back).await;
    let mut open = vec![echo::connect(address).await];
    let (before, meter) = (system::resident_bytes(), Meter::start());
    for _ in 0..count {
        open.push(echo::connect(address).await);
    }
    meter
        .per(count)
        .also(bytes_each(before, count), Unit::Bytes)
}
