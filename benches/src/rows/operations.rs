//! The remaining operations on runtimes, tasks and timers.

use std::future::{pending, poll_fn};
use std::hint::black_box;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::thread;

use futures::FutureExt;
use tokio::sync::mpsc;

use crate::prelude::*;

const LAP: usize = 1000;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("operations");
    // smol's reactor is global, and never stops.
    #[cfg(not(on_smol))]
    group.add("start-stop", LEVEL, start_and_stop);
    group.add("block-on-ready", LEVEL, block_on_ready);
    group.add("block-on-task", LEVEL, block_on_task);
    group.add("abort", LEVEL, || in_task(abort()));
    #[cfg(not(on_smol))]
    group.add("block-in-place", LEVEL, || in_task(block_in_place()));
    group.add("intervals", LEVEL, || in_task(intervals()));
    group.add("timer-reset", LEVEL, || in_task(timer_resets()));
    group.add("large-future-4k", LEVEL, || {
        in_task(large_futures::<{ 4 << 10 }>())
    });
    group.add("large-future-64k", LEVEL, || {
        in_task(large_futures::<{ 64 << 10 }>())
    });
    group.add("foreign-wake-one", LEVEL, || foreign_wakes(1));
    group.add("foreign-wake-many", LEVEL, || foreign_wakes(500));
}

/// A task for each worker runs in between, so a runtime gains nothing by starting lazily.
#[cfg(not(on_smol))]
fn start_and_stop() -> Sample {
    let (mut laps, tasks) = (Laps::of(1), setup().workers);
    while laps.again() {
        assert_eq!(in_main(fan_out(tasks, |_| async { 1 })), tasks);
    }
    laps.sample()
}

fn block_on_ready() -> Sample {
    let runtime = rt::start();
    let mut laps = Laps::of(LAP);
    while laps.again() {
        for index in 0..LAP {
            assert_eq!(runtime.block_on(async { black_box(index) }), index);
        }
    }
    laps.sample()
}

fn block_on_task() -> Sample {
    const TASKS: usize = 100;
    let runtime = rt::start();
    let mut laps = Laps::of(TASKS);
    while laps.again() {
        for index in 0..TASKS {
            assert_eq!(
                runtime
                    .block_on(runtime.spawn(async move { index }))
                    .unwrap(),
                index
            );
        }
    }
    laps.sample()
}

/// Per task: its spawn, its first poll, then its abort and join.
async fn abort() -> Sample {
    let (started, mut starts) = mpsc::unbounded_channel();
    let mut laps = Laps::of(LAP);
    while laps.again() {
        let spawn = |_| {
            let started = started.clone();
            rt::spawn(async move {
                started.send(()).unwrap();
                pending::<()>().await;
            })
        };
        let tasks: Vec<_> = (0..LAP).map(spawn).collect();
        for _ in 0..LAP {
            starts.recv().await.unwrap();
        }
        for task in tasks {
            rt::cancel(task).await;
        }
        assert_eq!(started.strong_count(), 1, "every future has been dropped");
    }
    laps.sample()
}

/// The task yields between calls, so each one starts on a worker and has something to hand over.
#[cfg(not(on_smol))]
async fn block_in_place() -> Sample {
    const EACH: usize = 100;
    fan_out_laps(1, EACH, || async {
        let mut count = 0;
        for _ in 0..EACH {
            count = rt::task::block_in_place(|| black_box(count + 1));
            rt::task::yield_now().await;
        }
        count
    })
    .await
}

/// The period sets the wall time, so the figure is the CPU time of a tick.
async fn intervals() -> Sample {
    const TICKS: usize = 10;
    const PERIOD: Duration = millis(5);
    let ticking = fan_out_laps(2000, TICKS, || async {
        let (start, mut ticks) = (Instant::now(), rt::time::interval(PERIOD));
        for _ in 0..TICKS {
            ticks.tick().await;
        }
        assert!(start.elapsed() >= PERIOD * (TICKS as u32 - 1));
        TICKS
    });
    ticking.await.by_cpu()
}

/// An idle timeout that each message pushes back: reset, then poll.
async fn timer_resets() -> Sample {
    fan_out_laps(16, LAP, || async {
        let mut sleep = pin!(rt::time::sleep(NEVER));
        for _ in 0..LAP {
            let deadline = rt::time::Instant::now() + Duration::from_secs(30);
            #[cfg(not(on_smol))]
            sleep.as_mut().reset(deadline);
            #[cfg(on_smol)]
            sleep.set_at(deadline);
            assert!(
                poll_fn(|cx| Poll::Ready(sleep.poll_unpin(cx)))
                    .await
                    .is_pending()
            );
        }
        LAP
    })
    .await
}

async fn large_futures<const BYTES: usize>() -> Sample {
    fan_out_laps(100, 1, || {
        let state = black_box([1_u8; BYTES]);
        async move {
            rt::task::yield_now().await;
            usize::from(black_box(&state)[BYTES - 1])
        }
    })
    .await
}

/// A plain thread wakes each of `tasks`, then sleeps until all have answered.
fn foreign_wakes(tasks: usize) -> Sample {
    let runtime = rt::start();
    let (waiter, answers) = (thread::current(), Arc::new(AtomicUsize::new(0)));
    let listen = |_| {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        let (waiter, answers) = (waiter.clone(), answers.clone());
        runtime.spawn(async move {
            while let Some(()) = receiver.recv().await {
                if answers.fetch_add(1, Relaxed) + 1 == tasks {
                    waiter.unpark();
                }
            }
        });
        sender
    };
    let senders: Vec<_> = (0..tasks).map(listen).collect();
    let mut laps = Laps::of(tasks);
    while laps.again() {
        senders.iter().for_each(|sender| sender.send(()).unwrap());
        while answers
            .compare_exchange(tasks, 0, Relaxed, Relaxed)
            .is_err()
        {
            thread::park();
        }
    }
    laps.sample()
}
