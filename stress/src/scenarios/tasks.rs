//! Spawns, joins, aborts and panics.

use std::future::pending;

use futures::future::BoxFuture;
use tendu::sync::channel;
use tendu::task::{self, JoinSet};

use crate::drops::Token;
use crate::env::{Env, panic_quietly};

pub(super) async fn tree(mut env: Env) {
    let leaves = env.size(1..=400);
    assert_eq!(count_leaves(env, leaves).await, leaves);
}

fn count_leaves(mut env: Env, leaves: usize) -> BoxFuture<'static, usize> {
    Box::pin(async move {
        if leaves == 1 {
            env.maybe_pause().await;
            return 1;
        }
        let (mut left, mut branches) = (leaves, Vec::new());
        while left > 0 {
            let share = env.size(1..=left.min(leaves - 1));
            branches.push(env.spawn(|env| count_leaves(env, share)));
            left -= share;
        }
        env.join_all(branches).await.into_iter().sum()
    })
}

/// Aborts tasks from others, at any point of their lives.
pub(super) async fn aborts(mut env: Env) {
    let mut victims = Vec::new();
    for number in 0..env.size(1..=60) {
        let (token, ends) = (env.token(), env.rng.bool());
        let flag = token.flag();
        let victim = env.spawn(|mut env| async move {
            let _token = token;
            for _ in 0..env.size(0..=8) {
                env.maybe_pause().await;
            }
            if ends { number } else { pending().await }
        });
        let abort = victim.abort_handle();
        env.spawn(|mut env| async move {
            env.maybe_pause().await;
            abort.abort();
        });
        victims.push((victim, flag));
    }
    for (number, (victim, flag)) in victims.into_iter().enumerate() {
        match victim.await {
            Ok(output) => assert_eq!(output, number),
            Err(error) => assert!(error.is_cancelled(), "{error}"),
        }
        assert!(flag.is_dropped(), "a join ended before its task's drop");
    }
}

struct Bomb(Option<Token>);

impl Drop for Bomb {
    fn drop(&mut self) {
        panic_quietly(self.0.take());
    }
}

/// Panics in a poll, in the destructor of an aborted task, and in that of an output.
pub(super) async fn panics(mut env: Env) {
    for _ in 0..env.size(1..=10) {
        let task = match env.rng.u8(..3) {
            0 => env.spawn(|mut env| async move {
                env.maybe_pause().await;
                panic_quietly(env.token())
            }),
            1 => {
                let bomb = Bomb(Some(env.token()));
                let task = task::spawn(async move {
                    let _bomb = bomb;
                    pending::<()>().await;
                });
                let abort = task.abort_handle();
                env.maybe_pause().await;
                abort.abort();
                task
            }
            _ => {
                // The task waits for the drop of its handle, so the output is the runtime's to drop.
                let (detaching, detached) = channel::bounded::<()>(1);
                drop(env.spawn(|env| async move {
                    let _ = detached.recv().await;
                    Bomb(Some(env.token()))
                }));
                drop(detaching);
                continue;
            }
        };
        let error = task.await.expect_err("the task never returns");
        env.ok(error.try_into_panic()).await;
    }
}

/// Joins some of a set, and drops the rest.
pub(super) async fn set(mut env: Env) {
    let (mut set, count) = (JoinSet::new(), env.size(1..=100));
    for number in 0..count {
        let mut env = env.fork();
        set.spawn(async move {
            let token = env.token();
            env.maybe_pause().await;
            (number, token)
        });
    }
    let wanted = env.rng.usize(..=2 * count).min(count);
    let mut joined = vec![false; count];
    while count - set.len() < wanted {
        if let Some(next) = env.attempt(set.join_next()).await {
            let (number, _) = env.ok(next.expect("the set has tasks")).await;
            assert!(!std::mem::replace(&mut joined[number], true));
        }
    }
    assert_eq!(joined.iter().filter(|&&joined| joined).count(), wanted);
}

/// Many senders and receivers wake each other over a narrow channel.
pub(super) async fn channel(mut env: Env) {
    let (sender, receiver) = channel::bounded(env.size(1..=8));
    let (mut senders, mut receivers) = (Vec::new(), Vec::new());
    for _ in 0..env.size(1..=6) {
        let (sender, receiver) = (sender.clone(), receiver.clone());
        senders.push(env.spawn(|mut env| async move {
            let mut sum = 0;
            for _ in 0..env.size(1..=300) {
                let number = env.rng.u64(1..1 << 32);
                env.ok(sender.send(number).await).await;
                sum += number;
            }
            sum
        }));
        receivers.push(env.spawn(|_| async move {
            let mut sum = 0;
            while let Ok(number) = receiver.recv().await {
                sum += number;
            }
            sum
        }));
    }
    drop((sender, receiver));
    let sent: u64 = env.join_all(senders).await.iter().sum();
    assert_eq!(sent, env.join_all(receivers).await.iter().sum());
}

/// Leaves tasks for the shutdown, whose destructors wake and spawn others.
pub(super) async fn left_behind(mut env: Env) {
    struct Parting(Env);
    impl Drop for Parting {
        fn drop(&mut self) {
            self.0.spawn(|_| async {});
        }
    }

    let (mut held, _) = channel::bounded::<()>(1);
    for _ in 0..env.size(1..=30) {
        let (next, earlier) = channel::bounded(1);
        let held = std::mem::replace(&mut held, next);
        env.spawn(|env| async move {
            let _held = (held, Parting(env));
            let _ = earlier.recv().await;
        });
    }
    env.spawn(|_| async move {
        let _held = held;
        pending::<()>().await;
    });
}
