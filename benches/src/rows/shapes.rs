//! Rows from the other files again: on one thread, at other sizes, and on other numbers of workers.

use super::{echo, guards, messages, offload, tasks, timers};
use crate::prelude::*;

pub fn add(rows: &mut Rows) {
    #[cfg(not(on_smol))]
    current_thread(rows.group("current-thread"));
    sizes(rows.group("sizes"));
    workers(rows.group("workers"));
}

#[cfg(not(on_smol))]
fn current_thread(mut group: Group) {
    let mut add = |name, body: fn() -> Sample| {
        group
            .add(format!("{name}-current-thread"), 1.5, body)
            .current_thread();
    };
    add("spawn-batch", || in_task(tasks::spawn_batch(5000)));
    add("spawn-outside", || in_main(tasks::spawn_batch(5000)));
    add("spawn-await", || in_task(tasks::spawn_and_await()));
    add("spawn-tree", || in_task(tasks::spawn_tree(10, 5)));
    add("yield", || in_task(tasks::yielding(200)));
    add("timeouts", || in_task(timers::timeouts(64)));
    add("sleepers", || in_task(timers::sleepers(30_000)));
}

fn sizes(mut group: Group) {
    let mut add = |name, sizes: [usize; 2], body: fn(usize) -> Sample| {
        for size in sizes {
            group.add(format!("{name}-of-{size}"), LEVEL, move || body(size));
        }
    };
    add("spawn-batch", [10, 100_000], |size| {
        in_task(tasks::spawn_batch(size))
    });
    add("yield", [1, 20_000], |size| in_task(tasks::yielding(size)));
    add("timeouts", [1, 20_000], |size| {
        in_task(timers::timeouts(size))
    });
    add("ping-pong", [4, 5000], |size| {
        in_task(messages::ping_pong(size))
    });
    add("offload", [4, 200], |size| in_task(offload::offload(size)));
    add("echo", [8, 2000], |size| in_task(echo::echo(size)));
    group.add("spawn-tree-binary", LEVEL, || {
        in_task(tasks::spawn_tree(2, 15))
    });
}

fn workers(mut group: Group) {
    let mut add = |name, body: fn() -> Sample| {
        for workers in [1, 4, 16] {
            group
                .add(format!("{name}-on-{workers}"), LEVEL, body)
                .workers(workers);
        }
    };
    add("spawn-batch", || in_task(tasks::spawn_batch(5000)));
    add("yield", || in_task(tasks::yielding(200)));
    add("timeouts", || in_task(timers::timeouts(64)));
    add("ping-pong-many", || in_task(messages::ping_pong(200)));
    add("request-reply", || {
        in_task(messages::request_and_reply(100))
    });
    add("echo-many", || in_task(echo::echo(200)));
    add("fork-join-64x40us", || {
        in_task(guards::fork_and_join(64, micros(40)))
    });
}
