//! Spawns, joins, aborts and panics.

use std::future::pending;

use futures::future::BoxFuture;
use tendu::sync::channel;
use tendu::task::{self, JoinSet};

use crate::ledger::Token;
use crate::stage::{Stage, explode};

pub(super) async fn tree(mut stage: Stage) {
    let leaves = stage.size(1..=400);
    assert_eq!(count_leaves(stage, leaves).await, leaves);
}

fn count_leaves(mut stage: Stage, leaves: usize) -> BoxFuture<'static, usize> {
    Box::pin(async move {
        if leaves == 1 {
            stage.dawdle().await;
            return 1;
        }
        let (mut left, mut branches) = (leaves, Vec::new());
        while left > 0 {
            let share = stage.size(1..=left.min(leaves - 1));
            branches.push(stage.spawn(|stage| count_leaves(stage, share)));
            left -= share;
        }
        stage.join_all(branches).await.into_iter().sum()
    })
}

/// Aborts tasks from others, at any point of their lives.
pub(super) async fn aborts(mut stage: Stage) {
    let mut victims = Vec::new();
    for number in 0..stage.size(1..=60) {
        let (token, ends) = (stage.token(), stage.rng.bool());
        let stub = token.stub();
        let victim = stage.spawn(|mut stage| async move {
            let _token = token;
            for _ in 0..stage.size(0..=8) {
                stage.dawdle().await;
            }
            if ends { number } else { pending().await }
        });
        let abort = victim.abort_handle();
        stage.spawn(|mut stage| async move {
            stage.dawdle().await;
            abort.abort();
        });
        victims.push((victim, stub));
    }
    for (number, (victim, stub)) in victims.into_iter().enumerate() {
        match victim.await {
            Ok(output) => assert_eq!(output, number),
            Err(error) => assert!(error.is_cancelled(), "{error}"),
        }
        assert!(stub.is_dropped(), "a join ended before its task's drop");
    }
}

struct Bomb(Option<Token>);

impl Drop for Bomb {
    fn drop(&mut self) {
        explode(self.0.take());
    }
}

/// Panics in a poll, in the destructor of an aborted task, and in that of an output.
pub(super) async fn panics(mut stage: Stage) {
    for _ in 0..stage.size(1..=10) {
        let task = match stage.rng.u8(..3) {
            0 => stage.spawn(|mut stage| async move {
                stage.dawdle().await;
                explode(stage.token())
            }),
            1 => {
                let bomb = Bomb(Some(stage.token()));
                let task = task::spawn(async move {
                    let _bomb = bomb;
                    pending::<()>().await;
                });
                let abort = task.abort_handle();
                stage.dawdle().await;
                abort.abort();
                task
            }
            _ => {
                // The task waits for the drop of its handle, so the output is the runtime's to drop.
                let (detaching, detached) = channel::bounded::<()>(1);
                drop(stage.spawn(|stage| async move {
                    let _ = detached.recv().await;
                    Bomb(Some(stage.token()))
                }));
                drop(detaching);
                continue;
            }
        };
        let error = task.await.expect_err("the task never returns");
        stage.ok(error.try_into_panic()).await;
    }
}

/// Joins some of a set, and drops the rest.
pub(super) async fn set(mut stage: Stage) {
    let (mut set, count) = (JoinSet::new(), stage.size(1..=100));
    for number in 0..count {
        let mut stage = stage.fork();
        set.spawn(async move {
            let token = stage.token();
            stage.dawdle().await;
            (number, token)
        });
    }
    let wanted = stage.rng.usize(..=2 * count).min(count);
    let mut joined = vec![false; count];
    while count - set.len() < wanted {
        if let Some(next) = stage.attempt(set.join_next()).await {
            let (number, _) = stage.ok(next.expect("the set has tasks")).await;
            assert!(!std::mem::replace(&mut joined[number], true));
        }
    }
    assert_eq!(joined.iter().filter(|&&joined| joined).count(), wanted);
}

/// Many senders and receivers wake each other over a narrow channel.
pub(super) async fn channel(mut stage: Stage) {
    let (sender, receiver) = channel::bounded(stage.size(1..=8));
    let (mut senders, mut receivers) = (Vec::new(), Vec::new());
    for _ in 0..stage.size(1..=6) {
        let (sender, receiver) = (sender.clone(), receiver.clone());
        senders.push(stage.spawn(|mut stage| async move {
            let mut sum = 0;
            for _ in 0..stage.size(1..=300) {
                let number = stage.rng.u64(1..1 << 32);
                stage.ok(sender.send(number).await).await;
                sum += number;
            }
            sum
        }));
        receivers.push(stage.spawn(|_| async move {
            let mut sum = 0;
            while let Ok(number) = receiver.recv().await {
                sum += number;
            }
            sum
        }));
    }
    drop((sender, receiver));
    let sent: u64 = stage.join_all(senders).await.iter().sum();
    assert_eq!(sent, stage.join_all(receivers).await.iter().sum());
}

/// Leaves tasks for the shutdown, whose destructors wake and spawn others.
pub(super) async fn left_behind(mut stage: Stage) {
    struct Parting(Stage);
    impl Drop for Parting {
        fn drop(&mut self) {
            self.0.spawn(|_| async {});
        }
    }

    let (mut held, _) = channel::bounded::<()>(1);
    for _ in 0..stage.size(1..=30) {
        let (next, earlier) = channel::bounded(1);
        let held = std::mem::replace(&mut held, next);
        stage.spawn(|stage| async move {
            let _held = (held, Parting(stage));
            let _ = earlier.recv().await;
        });
    }
    stage.spawn(|_| async move {
        let _held = held;
        pending::<()>().await;
    });
}
