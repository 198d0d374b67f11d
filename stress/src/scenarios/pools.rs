//! `spawn_blocking`, and a named pool that all of a round's scenarios share.

use std::sync::Arc;
use std::{io, thread};

use fastrand::Rng;
use tendu::blocking::Pool;
use tendu::task::spawn_blocking;

use crate::drops::{DropTracker, Token};
use crate::env::{Env, panic_quietly};
use crate::round::{keep_alive, pick};

/// The pool's resource. Only the holder of a lease may find it in a transaction.
pub(crate) struct Account {
    transaction: Option<u64>,
    _token: Token,
}

pub(super) fn build(rng: &mut Rng, drops: Arc<DropTracker>) -> Pool<Account> {
    Pool::builder()
        .threads(pick(rng, [1, 2, 8]))
        .queue_capacity(pick(rng, [0, 2, 256]))
        .thread_keep_alive(keep_alive(rng))
        .build_with(move || {
            io::Result::Ok(Account {
                transaction: None,
                _token: drops.token(),
            })
        })
}

/// Jobs that are joined, aborted or detached, and some that panic.
pub(super) async fn offloaded(mut env: Env) {
    let mut jobs = Vec::new();
    for number in 0..env.size(1..=40) {
        let (token, time, panics) = (env.token(), env.time(200), env.one_in(10));
        if env.one_in(5) {
            let shared = env.shared.clone();
            spawn_blocking(move || {
                thread::sleep(time);
                shared.add_pending_jobs(-1);
                token
            });
            // Later than this, it may have been refused.
            env.shared.add_pending_jobs((!env.is_closing()).into());
            continue;
        }
        let job = spawn_blocking(move || {
            if panics {
                panic_quietly(token);
            }
            (number, token)
        });
        env.maybe_pause().await;
        let aborted = env.one_in(5);
        if aborted {
            job.abort();
        }
        jobs.push((job, number, panics, aborted));
    }
    for (job, number, panics, aborted) in jobs {
        match job.await {
            Err(error) if panics && error.is_panic() || aborted && error.is_cancelled() => {}
            result => assert_eq!(env.ok(result).await.0, number),
        }
    }
}

pub(super) async fn named(mut env: Env) {
    let pool = env.shared.pool.clone();
    for number in 0..env.size(1..=30) {
        let (token, panics) = (env.token(), env.one_in(10));
        let job = move |account: &mut Account| {
            assert_eq!(account.transaction, None, "a transaction was inherited");
            if panics {
                account.transaction = Some(0);
                panic_quietly(token);
            }
            (number, token)
        };
        let result = match env.rng.u8(..4) {
            0 => match pool.try_run(job) {
                Ok(job) => Some(job.await),
                Err(error) => (!error.is_full()).then_some(Err(error)),
            },
            1 => {
                let shared = env.shared.clone();
                if let Ok(job) = pool.try_run(move |_| shared.add_pending_jobs(-1)) {
                    job.detach();
                    env.shared.add_pending_jobs(1);
                }
                None
            }
            _ => env.attempt(pool.run(job)).await,
        };
        match result {
            Some(Err(error)) if panics && error.is_panic() => {}
            Some(result) => assert_eq!(env.ok(result).await.0, number),
            None => {}
        }
    }
}

/// Transactions that are committed, or given up at any step.
pub(super) async fn leased(mut env: Env) {
    let pool = env.shared.pool.clone();
    'transactions: for _ in 0..env.size(1..=6) {
        let Some(lease) = env.attempt(pool.lease()).await else {
            continue;
        };
        let (mut lease, own) = (env.ok(lease).await, Some(env.rng.u64(..)));
        for (before, after) in [(None, own), (own, own), (own, None)] {
            let step = lease.run(move |it| std::mem::replace(&mut it.transaction, after));
            let Some(found) = env.attempt(step).await else {
                continue 'transactions;
            };
            assert_eq!(env.ok(found).await, before, "a lease was shared");
            env.maybe_pause().await;
        }
        lease.release();
    }
}
