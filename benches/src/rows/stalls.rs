//! What a ticker feels while other tasks hold their threads.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;

use crate::prelude::*;

const TICK: Duration = millis(1);

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("stalls");
    group.add("stall-idle", 150.0, || {
        in_main(worst_delay(0, || thread::sleep(millis(150))))
    });
    group.add("stall-loaded", 150.0, || {
        in_main(worst_delay(32, || thread::sleep(millis(150))))
    });
    group.add("stall-computing", 15.0, || {
        in_main(worst_delay(0, || compute(millis(75))))
    });
}

/// Four tasks call `hold`, or two for each worker if that is more, beside `busy` tasks that are
/// always ready but yield every few microseconds.
async fn worst_delay(busy: usize, hold: fn()) -> Sample {
    let done = Arc::new(AtomicBool::new(false));
    let ticker = rt::spawn(tick_until(done.clone()));
    let load: Vec<_> = (0..busy)
        .map(|_| rt::spawn(work_until(done.clone())))
        .collect();
    thread::sleep(10 * TICK);

    let meter = Meter::start();
    let (started, starts) = mpsc::channel();
    let holder = |index| {
        let started = started.clone();
        let task = rt::spawn(async move {
            started.send(()).unwrap();
            hold();
        });
        // Busy workers need not steal, so a burst could stay on one and leave the others free.
        if busy > 0 && index + 1 < setup().workers {
            starts.recv().unwrap();
        }
        task
    };
    let holders: Vec<_> = (0..(2 * setup().workers).max(4)).map(holder).collect();
    for task in holders {
        task.await.unwrap();
    }
    let sample = meter.per(1);

    done.store(true, Relaxed);
    for task in load {
        assert!(task.await.unwrap() > 0);
    }
    sample.figure(ticker.await.unwrap().as_nanos() as f64, Unit::Nanos)
}

async fn tick_until(done: Arc<AtomicBool>) -> Duration {
    let mut worst = Duration::ZERO;
    let mut last = Instant::now();
    while !done.load(Relaxed) {
        rt::time::sleep(TICK).await;
        let now = Instant::now();
        worst = worst.max(
            (now - last)
                .checked_sub(TICK)
                .expect("the timer is not early"),
        );
        last = now;
    }
    worst
}

async fn work_until(done: Arc<AtomicBool>) -> usize {
    let mut turns = 0;
    while !done.load(Relaxed) {
        compute(micros(2));
        rt::task::yield_now().await;
        turns += 1;
    }
    turns
}
