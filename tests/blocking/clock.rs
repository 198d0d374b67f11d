//! The paused clock stands still for a blocking job, and only for one that is getting somewhere.

use std::thread;
use std::time::Duration;

use tendu::runtime::Builder;
use tendu::task::spawn_blocking;
use tendu::time::{Instant, sleep, timeout};

use crate::common::watchdog;
use crate::support::{one_conn, single};

const HOUR: Duration = Duration::from_secs(3600);

fn paused(test: impl Future<Output = ()> + Send + 'static) {
    watchdog(|| {
        let mut builder = Builder::new_current_thread();
        builder.start_paused(true).build().unwrap().block_on(test);
    });
}

/// Long enough for the runtime to find nothing else to do.
fn dawdle() {
    thread::sleep(Duration::from_millis(3));
}

#[test]
fn no_timeout_fires_while_a_job_is_out_in_any_pool() {
    paused(async {
        let (pool, start) = (single(0), Instant::now());
        let all = async {
            spawn_blocking(dawdle).await.unwrap();
            let (first, waiting) = (pool.run(|_| dawdle()), pool.run(|_| dawdle()));
            futures::try_join!(first, waiting).unwrap();
            let mut lease = pool.lease().await.unwrap();
            lease.run(|_| dawdle()).await.unwrap();
            drop(lease);
            pool.run(|_| dawdle()).await.unwrap();
            pool.close().await;
        };
        timeout(HOUR, all).await.unwrap();
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

#[test]
fn the_clock_moves_again_when_a_detached_job_ends() {
    paused(async {
        let pool = single(0);
        spawn_blocking(dawdle);
        sleep(HOUR).await;
        pool.try_run(|_| dawdle()).unwrap().detach();
        sleep(HOUR).await;
        assert_eq!(pool.metrics().jobs_done(), 1);
    });
}

#[test]
fn a_lease_held_across_a_sleep_freezes_nothing_even_with_jobs_behind_it() {
    paused(async {
        let ((pool, _), start) = (one_conn(), Instant::now());
        let holder = || async {
            let lease = pool.lease().await.unwrap();
            sleep(HOUR).await;
            lease.release();
        };
        let behind = async {
            let job = timeout(HOUR * 3, pool.run(|_| dawdle()));
            job.await.unwrap().unwrap();
            start.elapsed()
        };
        let ((), (), waited) = futures::join!(holder(), holder(), behind);
        assert_eq!(waited, HOUR * 2);
    });
}

#[test]
fn a_lease_on_a_closed_pool_freezes_nothing() {
    paused(async {
        let pool = single(0);
        let lease = pool.lease().await.unwrap();
        assert!(timeout(HOUR, pool.close()).await.is_err());
        lease.release();
        assert!(timeout(HOUR, pool.close()).await.is_ok());
    });
}
