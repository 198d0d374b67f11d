//! Tasks that hold their threads.

use std::time::Instant;
use std::{hint, thread};

use futures::executor::block_on;
use tendu::runtime::{Handle, RuntimeFlavor};
use tendu::task::block_in_place;
use tendu::time::sleep;

use crate::stage::Stage;

/// Blocks or computes for about as long as a hand-over takes, with spawns on either side.
pub(super) async fn unwrapped(mut stage: Stage) {
    let may_step_aside = Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
    for _ in 0..stage.size(1..=3) {
        let mut tasks = vec![stage.spawn(|mut stage| async move { stage.dawdle().await })];
        let time = stage.time(12_000);
        match stage.rng.u8(..4) {
            0 => {
                let start = Instant::now();
                while start.elapsed() < time / 3 {
                    hint::spin_loop();
                }
            }
            1 if may_step_aside => block_in_place(|| thread::sleep(time)),
            _ => thread::sleep(time),
        }
        tasks.push(stage.spawn(|mut stage| async move { stage.dawdle().await }));
        stage.join_all(tasks).await;
    }
}

/// Blocks until a task in its own queue has slept and ended, which only a hand-over allows.
pub(super) async fn dependent(mut stage: Stage) {
    if !stage.props.hands_over {
        return unwrapped(stage).await;
    }
    for number in 0..stage.size(1..=3) {
        let task = stage.spawn(|mut stage| async move {
            sleep(stage.time(1_000)).await;
            number
        });
        let result = if stage.rng.bool() {
            block_on(task)
        } else {
            block_in_place(|| Handle::current().block_on(task))
        };
        assert_eq!(stage.ok(result).await, number);
    }
}
