//! Tasks that hold their threads.

use std::time::{Duration, Instant};
use std::{hint, thread};

use futures::executor::block_on;
use tendu::runtime::{Handle, RuntimeFlavor};
use tendu::task::block_in_place;
use tendu::time::sleep;

use crate::env::Env;

/// Keeps the thread running for `time`.
pub(super) fn compute(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        hint::spin_loop();
    }
}

/// Blocks or computes for about as long as a hand-over takes, with spawns on either side.
pub(super) async fn unwrapped(mut env: Env) {
    let may_block_in_place = Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
    for _ in 0..env.size(1..=3) {
        let mut tasks = vec![env.spawn(|mut env| async move { env.maybe_pause().await })];
        let time = env.time(12_000);
        match env.rng.u8(..4) {
            0 => compute(time / 3),
            1 if may_block_in_place => block_in_place(|| thread::sleep(time)),
            _ => thread::sleep(time),
        }
        tasks.push(env.spawn(|mut env| async move { env.maybe_pause().await }));
        env.join_all(tasks).await;
    }
}

/// Blocks until a task in its own queue has slept and ended, which only a hand-over allows.
pub(super) async fn dependent(mut env: Env) {
    if !env.shared.hands_over {
        return unwrapped(env).await;
    }
    for number in 0..env.size(1..=3) {
        let task = env.spawn(|mut env| async move {
            sleep(env.time(1_000)).await;
            number
        });
        let result = if env.rng.bool() {
            block_on(task)
        } else {
            block_in_place(|| Handle::current().block_on(task))
        };
        assert_eq!(env.ok(result).await, number);
    }
}
