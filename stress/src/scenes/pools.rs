//! `spawn_blocking`, and a named pool that all of a round's scenes share.

use std::sync::Arc;
use std::{io, thread};

use fastrand::Rng;
use tendu::blocking::Pool;
use tendu::task::spawn_blocking;

use crate::ledger::{Ledger, Token};
use crate::round::{keep_alive, pick};
use crate::stage::{Stage, explode};

/// The pool's resource. Only the holder of a lease may find it in a transaction.
pub(crate) struct Account {
    transaction: Option<u64>,
    _token: Token,
}

pub(super) fn build(rng: &mut Rng, ledger: Arc<Ledger>) -> Pool<Account> {
    Pool::builder()
        .threads(pick(rng, [1, 2, 8]))
        .queue_capacity(pick(rng, [0, 2, 256]))
        .thread_keep_alive(keep_alive(rng))
        .build_with(move || {
            io::Result::Ok(Account {
                transaction: None,
                _token: ledger.token(),
            })
        })
}

/// Jobs that are joined, aborted or detached, and some that panic.
pub(super) async fn offloaded(mut stage: Stage) {
    let mut jobs = Vec::new();
    for number in 0..stage.size(1..=40) {
        let (token, time, panics) = (stage.token(), stage.time(200), stage.one_in(10));
        if stage.one_in(5) {
            let props = stage.props.clone();
            spawn_blocking(move || {
                thread::sleep(time);
                props.owe(-1);
                token
            });
            // Later than this, it may have been refused.
            stage.props.owe((!stage.is_closing()).into());
            continue;
        }
        let job = spawn_blocking(move || {
            if panics {
                explode(token);
            }
            (number, token)
        });
        stage.dawdle().await;
        let aborted = stage.one_in(5);
        if aborted {
            job.abort();
        }
        jobs.push((job, number, panics, aborted));
    }
    for (job, number, panics, aborted) in jobs {
        match job.await {
            Err(error) if panics && error.is_panic() || aborted && error.is_cancelled() => {}
            result => assert_eq!(stage.ok(result).await.0, number),
        }
    }
}

pub(super) async fn named(mut stage: Stage) {
    let pool = stage.props.pool.clone();
    for number in 0..stage.size(1..=30) {
        let (token, panics) = (stage.token(), stage.one_in(10));
        let job = move |account: &mut Account| {
            assert_eq!(account.transaction, None, "a transaction was inherited");
            if panics {
                account.transaction = Some(0);
                explode(token);
            }
            (number, token)
        };
        let result = match stage.rng.u8(..4) {
            0 => match pool.try_run(job) {
                Ok(job) => Some(job.await),
                Err(error) => (!error.is_full()).then_some(Err(error)),
            },
            1 => {
                let props = stage.props.clone();
                if let Ok(job) = pool.try_run(move |_| props.owe(-1)) {
                    job.detach();
                    stage.props.owe(1);
                }
                None
            }
            _ => stage.attempt(pool.run(job)).await,
        };
        match result {
            Some(Err(error)) if panics && error.is_panic() => {}
            Some(result) => assert_eq!(stage.ok(result).await.0, number),
            None => {}
        }
    }
}

/// Transactions that are committed, or given up at any step.
pub(super) async fn leased(mut stage: Stage) {
    let pool = stage.props.pool.clone();
    'transactions: for _ in 0..stage.size(1..=6) {
        let Some(lease) = stage.attempt(pool.lease()).await else {
            continue;
        };
        let (mut lease, own) = (stage.ok(lease).await, Some(stage.rng.u64(..)));
        for (before, after) in [(None, own), (own, own), (own, None)] {
            let step = lease.run(move |it| std::mem::replace(&mut it.transaction, after));
            let Some(found) = stage.attempt(step).await else {
                continue 'transactions;
            };
            assert_eq!(stage.ok(found).await, before, "a lease was shared");
            stage.dawdle().await;
        }
        lease.release();
    }
}
