//! Leases: who gets the resource afterwards, and in what state.

use std::future::pending;

use futures::executor::block_on;
use tendu::blocking::Pool;
use tokio_test::{assert_pending, task};

use crate::common::{eventually, run, watchdog};
use crate::support::{Brake, Conn, Log, conns, one_conn};

fn id(conn: &mut Conn) -> usize {
    conn.id
}

#[test]
fn a_lease_keeps_one_resource_to_itself_across_awaits() {
    run(2, async {
        let (pool, dropped) = conns(Pool::builder().threads(2));
        let mut lease = pool.lease().await.unwrap();
        for _ in 0..50 {
            assert_eq!(lease.run(id).await.unwrap(), 0);
            assert_eq!(pool.run(id).await.unwrap(), 1);
        }
        assert_eq!(pool.metrics().num_leases(), 1);
        lease.release();
        assert_eq!(pool.metrics().num_leases(), 0);
        assert_eq!(dropped.events(), []);
    });
}

#[test]
fn a_released_resource_goes_to_those_in_line_in_order() {
    watchdog(|| {
        let (pool, _) = conns(Pool::builder().threads(1).queue_capacity(3));
        let log = Log::new();
        let first = block_on(pool.lease()).unwrap();
        pool.try_run(log.job("before")).unwrap().detach();
        let mut second = task::spawn(pool.lease());
        assert_pending!(second.poll());
        let after = pool.try_run(log.job("after")).unwrap();
        assert!(pool.try_run(id).unwrap_err().is_full());
        assert_eq!(pool.metrics().queue_depth(), 3);

        first.release();
        let mut second = block_on(second).unwrap();
        block_on(second.run(log.job("leased"))).unwrap();
        second.release();
        block_on(after).unwrap();
        assert_eq!(log.events(), ["before", "leased", "after"]);
        assert_eq!(block_on(pool.run(id)).unwrap(), 0);
    });
}

#[test]
fn the_resource_is_rebuilt_when_the_holder_is_aborted() {
    run(1, async {
        let (pool, dropped) = one_conn();
        let mut lease = pool.lease().await.unwrap();
        lease.run(id).await.unwrap();
        let holder = tendu::spawn(async move { (lease, pending::<()>().await) });
        holder.abort();
        assert_eq!(pool.run(id).await.unwrap(), 1);
        assert_eq!(dropped.events(), [0]);
    });
}

#[test]
fn a_cancelled_call_ends_the_lease_even_if_it_is_released() {
    watchdog(|| {
        let (pool, dropped) = one_conn();
        let mut lease = block_on(pool.lease()).unwrap();
        let (brake, hold) = Brake::new();
        let mut commit = task::spawn(lease.run(|_| hold()));
        assert_pending!(commit.poll());
        brake.wait_for_start();
        drop(commit);
        assert!(block_on(lease.run(id)).unwrap_err().is_lease_lost());
        lease.release();
        assert_eq!(dropped.events(), []);
        drop(brake);
        assert_eq!(block_on(pool.run(id)).unwrap(), 1);
    });
}

#[test]
fn a_call_that_was_never_polled_is_a_cancelled_one() {
    watchdog(|| {
        let (pool, _) = one_conn();
        let mut lease = block_on(pool.lease()).unwrap();
        drop(lease.run(id));
        // The lost lease no longer holds the only thread.
        assert_eq!(block_on(pool.run(id)).unwrap(), 1);
        assert!(block_on(lease.run(id)).unwrap_err().is_lease_lost());
    });
}

#[test]
fn after_a_panic_the_lease_gets_no_fresh_resource() {
    watchdog(|| {
        let (pool, dropped) = one_conn();
        let mut lease = block_on(pool.lease()).unwrap();
        assert!(block_on(lease.run(|_| panic!())).unwrap_err().is_panic());
        assert_eq!(dropped.events(), [0]);
        assert!(block_on(lease.run(id)).unwrap_err().is_lease_lost());
        lease.release();
        assert_eq!(block_on(pool.run(id)).unwrap(), 1);
    });
}

#[test]
fn a_cancelled_request_frees_its_place_and_spoils_nothing() {
    watchdog(|| {
        let (pool, _) = conns(Pool::builder().threads(1).queue_capacity(1));
        let brake = Brake::on(&pool);
        // One in the queue, one waiting for room, and then one that has been granted.
        let mut requests = [(); 2].map(|()| task::spawn(pool.lease()));
        requests.iter_mut().for_each(|r| assert_pending!(r.poll()));
        drop(requests);
        let mut granted = task::spawn(pool.lease());
        assert_pending!(granted.poll());
        drop(brake);
        eventually("the lease is granted", || granted.is_woken());
        drop(granted);
        assert_eq!(block_on(pool.run(id)).unwrap(), 0);
        assert_eq!(pool.metrics().num_leases(), 0);
    });
}

#[test]
fn a_request_gets_the_factorys_error_and_frees_its_place() {
    watchdog(|| {
        let builder = Pool::builder().threads(1).queue_capacity(0);
        let pool = builder.build_with(|| Err::<(), _>("no db"));
        for _ in 0..2 {
            assert!(block_on(pool.lease()).unwrap_err().is_resource());
        }
    });
}

#[test]
fn health_is_checked_before_a_lease_and_not_within_it() {
    watchdog(|| {
        let (pool, _) = conns(Pool::builder().threads(1).health_check(|_, _| false));
        block_on(pool.warm_up()).unwrap();
        let mut lease = block_on(pool.lease()).unwrap();
        assert_eq!([(); 3].map(|()| block_on(lease.run(id)).unwrap()), [1; 3]);
    });
}
