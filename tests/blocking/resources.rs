//! A named pool's resources: making, checking, rebuilding.

use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};
use std::{io, thread};

use futures::executor::block_on;
use tendu::blocking::Pool;

use crate::common::{eventually, watchdog};
use crate::support::{Brake, Conn, Log, PanicOnDrop, conns, one_conn};

/// A pool whose factory fails on the attempts for which `fails` holds, and the time of each.
fn flaky(fails: impl Fn(usize) -> bool + Send + Sync + 'static) -> (Pool<usize>, Log<Instant>) {
    let attempts = Log::new();
    let log = attempts.clone();
    let pool = Pool::builder().threads(1).build_with(move || {
        let attempt = log.events().len();
        log.push(Instant::now());
        match fails(attempt) {
            true => Err(io::Error::new(io::ErrorKind::ConnectionRefused, "no db")),
            false => Ok(attempt),
        }
    });
    (pool, attempts)
}

#[test]
fn each_thread_makes_one_when_first_needed_and_drops_it_itself() {
    watchdog(|| {
        let (pool, dropped) = conns(Pool::builder().threads(3));
        assert_eq!(pool.metrics().num_threads(), 0);
        block_on(pool.warm_up()).unwrap();
        assert_eq!(pool.metrics().num_resources(), 1);

        let barrier = Arc::new(Barrier::new(3));
        for _ in 0..20 {
            let jobs = [(); 3].map(|()| barrier.clone()).map(|barrier| {
                let job = pool.try_run(move |conn| {
                    barrier.wait();
                    assert_eq!(conn.home, thread::current().id());
                    conn.id
                });
                job.unwrap()
            });
            let mut ids = jobs.map(|job| block_on(job).unwrap());
            ids.sort();
            assert_eq!(ids, [0, 1, 2]);
        }
        block_on(pool.close());
        assert_eq!(dropped.events().len(), 3);
    });
}

#[test]
fn a_failed_factory_fails_that_job_and_the_next_tries_again() {
    watchdog(|| {
        let (pool, _) = flaky(|attempt| attempt < 2);
        let error = block_on(pool.warm_up()).unwrap_err();
        assert!(error.is_resource() && error.to_string().ends_with("no db"));
        let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
        assert_eq!(source.kind(), io::ErrorKind::ConnectionRefused);
        let kind = io::Error::from(error).kind();
        assert_eq!(kind, io::ErrorKind::ConnectionRefused);

        let [second, third] = [(); 2].map(|()| pool.try_run(|attempt| *attempt).unwrap());
        assert!(block_on(second).unwrap_err().is_resource());
        assert_eq!(block_on(third).unwrap(), 2);
        assert_eq!(pool.metrics().jobs_failed(), 2);
    });
}

#[test]
fn attempts_back_off_and_a_long_outage_drains_the_queue() {
    watchdog(|| {
        let down = Arc::new(AtomicBool::new(true));
        let (is_down, queued) = (down.clone(), Arc::new(Barrier::new(2)));
        let all_queued = queued.clone();
        let (pool, attempts) = flaky(move |attempt| {
            if attempt == 0 {
                all_queued.wait();
            }
            is_down.load(SeqCst)
        });
        let jobs: Vec<_> = (0..200).map(|_| pool.try_run(|_| ()).unwrap()).collect();
        queued.wait();
        for job in jobs {
            assert!(block_on(job).unwrap_err().is_resource());
        }
        down.store(false, SeqCst);
        assert_eq!(block_on(pool.run(|attempt| *attempt)).unwrap(), 7);

        let times = attempts.events();
        for (pair, millis) in times.windows(2).zip([10, 20, 40, 80, 160, 320, 500]) {
            assert!(pair[1] - pair[0] >= Duration::from_millis(millis));
        }
    });
}

#[test]
fn a_panicking_factory_is_a_failed_one() {
    watchdog(|| {
        let (pool, _) = flaky(|attempt| attempt == 0 && panic!("bad address"));
        let error = block_on(pool.warm_up()).unwrap_err();
        assert!(error.is_resource() && error.to_string().contains("bad address"));
        assert_eq!(block_on(pool.run(|attempt| *attempt)).unwrap(), 1);
    });
}

#[test]
fn a_job_cancelled_while_its_resource_is_made_is_skipped() {
    watchdog(|| {
        let barrier = Arc::new(Barrier::new(2));
        let factory = barrier.clone();
        let (pool, attempts) = flaky(move |_| (factory.wait(), factory.wait(), false).2);
        let job = pool.try_run(|attempt| *attempt = 99);
        barrier.wait();
        drop(job);
        barrier.wait();
        assert_eq!(block_on(pool.run(|attempt| *attempt)).unwrap(), 0);
        assert_eq!(attempts.events().len(), 1);
    });
}

#[test]
fn a_panic_reaches_the_caller_after_the_resource_is_dropped() {
    watchdog(|| {
        let (pool, dropped) = one_conn();
        let error = block_on(pool.run(|_| panic!("boom"))).unwrap_err();
        assert_eq!(dropped.events(), [0]);
        assert!(error.is_panic() && error.to_string().contains("boom"));
        assert_eq!(error.into_panic().downcast_ref(), Some(&"boom"));
        assert_eq!(block_on(pool.run(|conn| conn.id)).unwrap(), 1);
    });
}

#[test]
fn a_panicking_destructor_does_not_stop_the_thread() {
    watchdog(|| {
        let builder = Pool::builder().threads(1);
        let pool = builder.build_with(|| io::Result::Ok(PanicOnDrop));
        assert!(block_on(pool.run(|_| panic!())).unwrap_err().is_panic());
        assert_eq!(block_on(pool.run(|_| 7)).unwrap(), 7);
        block_on(pool.close());
        assert_eq!(pool.metrics().num_resources(), 0);
    });
}

#[test]
fn the_health_check_retires_a_dead_resource_before_a_job_gets_it() {
    watchdog(|| {
        let checks = AtomicUsize::new(0);
        let check = move |_: &mut Conn, _| match checks.fetch_add(1, SeqCst) {
            1 => false,
            2 => panic!("the check panics"),
            _ => true,
        };
        let (pool, dropped) = conns(Pool::builder().threads(1).health_check(check));
        let ids = [(); 5].map(|()| block_on(pool.run(|conn| conn.id)).unwrap());
        assert_eq!(ids, [0, 0, 1, 2, 2]);
        assert_eq!(dropped.events(), [0, 1]);
    });
}

#[test]
fn the_health_check_retires_an_old_resource() {
    watchdog(|| {
        const LIFE: Duration = Duration::from_millis(5);
        let builder = Pool::builder().threads(1);
        let (pool, _) = conns(builder.health_check(|_, age| age < LIFE));
        let first = block_on(pool.run(|conn| (thread::sleep(LIFE), conn.id).1));
        let second = block_on(pool.run(|conn| conn.id));
        assert_eq!((first.unwrap(), second.unwrap()), (0, 1));
    });
}

#[test]
fn idle_threads_leave_with_their_resources_after_the_keep_alive() {
    watchdog(|| {
        let builder = Pool::builder().thread_keep_alive(Duration::from_millis(2));
        let (pool, dropped) = conns(builder);
        drop([(); 4].map(|()| Brake::on(&pool)));
        eventually("the threads leave", || pool.metrics().num_threads() == 0);
        assert!(dropped.events().len() >= 4);
        assert_eq!(pool.metrics().num_resources(), 0);
        assert!(block_on(pool.run(|conn| conn.id)).unwrap() >= 4);
    });
}

#[test]
fn churn_never_makes_more_resources_than_threads() {
    struct Exclusive(Arc<AtomicBool>);
    impl Drop for Exclusive {
        fn drop(&mut self) {
            thread::sleep(Duration::from_micros(200));
            self.0.store(false, SeqCst);
        }
    }
    watchdog(|| {
        let taken = Arc::new(AtomicBool::new(false));
        let builder = Pool::builder().threads(1);
        let builder = builder.thread_keep_alive(Duration::ZERO);
        let pool = builder.build_with(move || match taken.swap(true, SeqCst) {
            true => Err("there are two"),
            false => Ok(Exclusive(taken.clone())),
        });
        for round in 0..100 {
            block_on(pool.warm_up()).unwrap();
            thread::sleep(Duration::from_micros(round * 4));
        }
    });
}

#[test]
fn the_list_of_pools_has_a_pool_and_its_resources_for_as_long_as_it_lives() {
    watchdog(|| {
        let listed = || {
            let mut pools = tendu_blocking::named_pool_metrics().into_iter();
            pools.find_map(|(name, it)| (&*name == "listed").then(|| it.num_resources()))
        };
        let pool = Pool::builder().name("listed").build();
        block_on(pool.warm_up()).unwrap();
        assert_eq!(listed(), Some(1));
        drop(pool);
        eventually("the pool has left the list", || listed().is_none());
    });
}
