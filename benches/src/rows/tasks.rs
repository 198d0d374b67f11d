//! Spawning, joining and yielding.

use crate::prelude::*;

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("tasks");
    group.add("spawn-batch", 5.0, || in_task(spawn_batch(5000)));
    group.add("spawn-outside", 4.0, || in_main(spawn_batch(5000)));
    group.add("spawn-await", 4.0, || in_task(spawn_and_await()));
    group.add("spawn-tree", 4.0, || in_task(spawn_tree(10, 5)));
    group.add("yield", 2.0, || in_task(yielding(200)));
}

pub async fn spawn_batch(tasks: usize) -> Sample {
    let batches = 1000_usize.div_ceil(tasks);
    let mut laps = Laps::of(batches * tasks);
    while laps.again() {
        for _ in 0..batches {
            assert_eq!(
                fan_out(tasks, |index| async move { index }).await,
                sum_below(tasks)
            );
        }
    }
    laps.sample()
}

pub async fn spawn_and_await() -> Sample {
    const TASKS: usize = 1000;
    let mut laps = Laps::of(TASKS);
    while laps.again() {
        for index in 0..TASKS {
            assert_eq!(rt::spawn(async move { index }).await.unwrap(), index);
        }
    }
    laps.sample()
}

pub async fn spawn_tree(width: usize, depth: u32) -> Sample {
    let tasks = (0..=depth).map(|level| width.pow(level)).sum();
    let mut laps = Laps::of(tasks);
    while laps.again() {
        assert_eq!(rt::spawn(node(width, depth)).await.unwrap(), tasks);
    }
    laps.sample()
}

#[expect(
    clippy::manual_async_fn,
    reason = "`Send` cannot be inferred through the recursion"
)]
fn node(width: usize, depth: u32) -> impl Future<Output = usize> + Send + 'static {
    async move {
        match depth {
            0 => 1,
            _ => 1 + fan_out(width, move |_| node(width, depth - 1)).await,
        }
    }
}

pub async fn yielding(tasks: usize) -> Sample {
    let each = (100_000 / tasks).max(10);
    fan_out_laps(tasks, each, || async move {
        for _ in 0..each {
            rt::task::yield_now().await;
        }
        each
    })
    .await
}
