//! Closing and dropping a named pool.

use futures::executor::block_on;
use tendu::blocking::Pool;
use tokio_test::{assert_pending, assert_ready, task};

use crate::common::{eventually, run, watchdog};
use crate::support::{Brake, Log, conns, one_conn, single};

#[test]
fn close_finishes_accepted_jobs_and_turns_the_rest_away_at_once() {
    watchdog(|| {
        let (pool, dropped) = conns(Pool::builder().threads(1).queue_capacity(1));
        let brake = Brake::on(&pool);
        let accepted = pool.try_run(|conn| conn.id).unwrap();
        let mut waiting = task::spawn(pool.run(|_| unreachable!()));
        assert_pending!(waiting.poll());

        assert!(!pool.is_closed());
        let mut closed = task::spawn(pool.clone().close());
        assert!(pool.is_closed() && waiting.is_woken());
        assert!(assert_ready!(waiting.poll()).unwrap_err().is_closed());
        assert!(pool.try_run(|_| ()).unwrap_err().is_closed());
        assert!(block_on(pool.lease()).unwrap_err().is_closed());
        assert_eq!(pool.metrics().jobs_refused(), 3);
        assert_pending!(closed.poll());

        drop(brake);
        block_on(closed);
        assert_eq!(dropped.events(), [0]);
        assert_eq!(block_on(accepted).unwrap(), 0);
        assert_ready!(task::spawn(pool.close()).poll());
    });
}

#[test]
fn a_pool_that_never_ran_closes_at_once() {
    assert_ready!(task::spawn(single(0).close()).poll());
}

#[test]
fn dropping_the_pool_does_not_block_and_its_jobs_still_run() {
    run(1, async {
        let ((pool, dropped), log) = (one_conn(), Log::new());
        let brake = Brake::on(&pool);
        pool.try_run(log.job("detached")).unwrap().detach();
        let awaited = pool.try_run(log.job("awaited")).unwrap();
        drop(pool);
        drop(brake);
        awaited.await.unwrap();
        assert_eq!(log.events(), ["detached", "awaited"]);
        eventually("the resource is dropped", || dropped.events() == [0]);
    });
}

#[test]
fn a_job_may_drop_the_last_handle() {
    watchdog(|| {
        let (pool, dropped) = one_conn();
        let (brake, last) = (Brake::on(&pool), pool.clone());
        let job = pool.try_run(|_| drop(last)).unwrap();
        drop((pool, brake));
        block_on(job).unwrap();
        eventually("the resource is dropped", || dropped.events() == [0]);
    });
}

#[test]
fn a_lease_and_the_jobs_behind_it_outlive_the_close() {
    watchdog(|| {
        let (pool, _) = one_conn();
        let mut lease = block_on(pool.lease()).unwrap();
        let behind = pool.try_run(|conn| conn.id).unwrap();
        let mut closed = task::spawn(pool.close());
        drop(pool);
        assert_eq!(block_on(lease.run(|conn| conn.id)).unwrap(), 0);
        assert_pending!(closed.poll());
        lease.release();
        assert_eq!(block_on(behind).unwrap(), 0);
        block_on(closed);
    });
}

#[test]
fn no_caller_is_left_waiting_by_a_close_that_races_with_it() {
    run(4, async {
        for round in 0..100 {
            let pool = Pool::builder().threads(2).queue_capacity(1).build();
            let callers = [false, true, false, true, false].map(|leases| {
                let pool = pool.clone();
                tendu::spawn(async move {
                    loop {
                        let result = match leases {
                            true => pool.lease().await.map(|lease| lease.release()),
                            false => pool.run(|_| ()).await,
                        };
                        if let Err(error) = result {
                            return error;
                        }
                    }
                })
            });
            for _ in 0..round % 5 {
                pool.run(|_| ()).await.unwrap();
            }
            pool.close().await;
            assert_eq!(pool.metrics().num_threads(), 0);
            for caller in callers {
                assert!(caller.await.unwrap().is_closed());
            }
        }
    });
}
