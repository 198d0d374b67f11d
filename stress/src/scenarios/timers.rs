//! Timers, none of which may be early by the standard library's clock.

use std::future::pending;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tendu::time::{interval_at, sleep, sleep_until, timeout};

use crate::env::Env;

#[track_caller]
pub(super) fn assert_reached(deadline: Instant) {
    let early = deadline.saturating_duration_since(Instant::now());
    assert!(early.is_zero(), "a timer was {early:?} early");
}

pub(super) async fn sleeps(mut env: Env) {
    let tasks = (0..env.size(1..=100)).map(|_| {
        env.spawn(|mut env| async move {
            let time = env.time(8_000);
            let deadline = Instant::now() + time;
            match env.rng.u8(..4) {
                0 => sleep(time).await,
                1 => sleep_until(deadline.into()).await,
                2 => assert!(timeout(time, pending::<()>()).await.is_err()),
                _ => assert!(timeout(Duration::MAX, sleep(time)).await.is_ok()),
            }
            assert_reached(deadline);
        })
    });
    let tasks = tasks.collect();
    env.join_all(tasks).await;
}

/// One timer goes from task to task. Each resets it, perhaps just as it fires.
pub(super) async fn passed_on(mut env: Env) {
    let mut timer = Box::pin(sleep(Duration::from_secs(3600)));
    for _ in 0..env.size(1..=12) {
        let task = env.spawn(|mut env| async move {
            let _ = timer.as_mut().now_or_never();
            env.maybe_pause().await;
            let deadline = Instant::now() + env.time(1_000);
            timer.as_mut().reset(deadline.into());
            if env.attempt(timer.as_mut()).await.is_some() {
                assert_reached(deadline);
            }
            (timer,)
        });
        (timer,) = env.join(task).await;
    }
}

/// No tick is lost, whichever waits are cancelled.
pub(super) async fn ticks(mut env: Env) {
    let period = env.time(1_000) + Duration::from_micros(1);
    let mut due = Instant::now() + period;
    let mut interval = interval_at(due.into(), period);
    for _ in 0..env.size(1..=20) {
        if let Some(tick) = env.attempt(interval.tick()).await {
            assert_eq!(tick.into_std(), due);
            assert_reached(due);
            due += period;
        }
    }
}
