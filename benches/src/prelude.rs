//! What nearly every file of rows needs.

pub use std::time::{Duration, Instant};

pub use tendu_benches_harness::*;

pub use crate::rt::{self, in_main, in_task};

pub const fn micros(count: u64) -> Duration {
    Duration::from_micros(count)
}

pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// Longer than any sample.
pub const NEVER: Duration = Duration::from_secs(3600);

/// Spawns `count` tasks, then joins them in order and adds up what they return.
pub async fn fan_out<F>(count: usize, task: impl FnMut(usize) -> F) -> usize
where
    F: Future<Output = usize> + Send + 'static,
{
    let tasks: Vec<_> = (0..count).map(task).map(rt::spawn).collect();
    let mut sum = 0;
    for task in tasks {
        sum += task.await.unwrap();
    }
    sum
}

/// Times laps of [`fan_out`], in which each task does `each` operations and returns that count.
pub async fn fan_out_laps<F>(tasks: usize, each: usize, mut task: impl FnMut() -> F) -> Sample
where
    F: Future<Output = usize> + Send + 'static,
{
    let mut laps = Laps::of(tasks * each);
    while laps.again() {
        assert_eq!(fan_out(tasks, |_| task()).await, tasks * each);
    }
    laps.sample()
}

/// The sum of `0..count`.
pub fn sum_below(count: usize) -> usize {
    count * (count - 1) / 2
}

/// The growth in resident memory since it was `before`, divided among `count` things.
pub fn bytes_each(before: usize, count: usize) -> f64 {
    system::resident_bytes().saturating_sub(before) as f64 / count as f64
}
