//! `JoinSet`, task-locals and `join!`, which smol does not have.

use std::hint::black_box;

use rt::task::{JoinSet, yield_now};

use crate::prelude::*;

rt::task_local! {
    static NUMBER: usize;
}

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("groups");
    group.add("join-set-100", 2.0, || in_task(join_set(100, 100)));
    group.add("join-set-100k", 2.0, || in_task(join_set(100_000, 100_000)));
    group.add("join-set-window", 2.0, || in_task(join_set(10_000, 64)));
    group.add("task-local-get", 0.95, || in_task(NUMBER.scope(1, reads())));
    group.add("task-local-scope", 0.95, || in_task(scopes()));
    group.add("join-macro", 0.95, || in_task(joins()));
}

/// Runs `tasks` tasks through a set that holds at most `window` at once.
async fn join_set(tasks: usize, window: usize) -> Sample {
    let mut laps = Laps::of(tasks);
    while laps.again() {
        let (mut set, mut sum) = (JoinSet::new(), 0);
        for index in 0..tasks {
            if set.len() == window {
                sum += set.join_next().await.unwrap().unwrap();
            }
            set.spawn(async move { index });
        }
        while let Some(index) = set.join_next().await {
            sum += index.unwrap();
        }
        assert_eq!(sum, sum_below(tasks));
    }
    laps.sample()
}

async fn reads() -> Sample {
    const READS: usize = 100_000;
    let mut laps = Laps::of(READS);
    while laps.again() {
        let sum: usize = (0..READS).map(|_| black_box(NUMBER.get())).sum();
        assert_eq!(sum, READS);
    }
    laps.sample()
}

async fn scopes() -> Sample {
    const SCOPES: usize = 10_000;
    let mut laps = Laps::of(SCOPES);
    while laps.again() {
        let mut sum = 0;
        for index in 0..SCOPES {
            let read = async { black_box(NUMBER.get()) };
            sum += black_box(NUMBER.scope(index, read)).await;
        }
        assert_eq!(sum, sum_below(SCOPES));
    }
    laps.sample()
}

async fn joins() -> Sample {
    const JOINS: usize = 1000;
    let branch = async |number| {
        yield_now().await;
        black_box(number)
    };
    let mut laps = Laps::of(JOINS);
    while laps.again() {
        for _ in 0..JOINS {
            assert_eq!(rt::join!(branch(1), branch(2), branch(3)), (1, 2, 3));
        }
    }
    laps.sample()
}
