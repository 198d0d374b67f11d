//! A named pool's bound, its order, and what happens when a caller goes away.

use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use futures::executor::block_on;
use tendu::blocking::{Builder, Closed, Job, Lease, Pool, PoolError, PoolMetrics};
use tokio_test::{assert_pending, task};

use crate::common::{eventually, run, runtime, watchdog};
use crate::support::{Brake, Log, PanicOnDrop, single};

#[test]
fn the_types_cross_threads_even_if_the_resource_cannot() {
    fn shared<T: Send + Sync + Unpin>() {}
    shared::<Pool<Rc<()>>>();
    shared::<Builder<Rc<()>>>();
    shared::<Lease<Rc<()>>>();
    shared::<Job<std::cell::Cell<u8>>>();
    shared::<Closed>();
    shared::<PoolError>();
    shared::<PoolMetrics>();
}

#[test]
#[should_panic(expected = "zero threads")]
fn zero_threads_is_refused() {
    Pool::builder().threads(0).build();
}

#[test]
#[should_panic(expected = "NUL byte")]
fn a_name_that_no_thread_can_have_is_refused() {
    Pool::builder().name("a\0b").build();
}

#[test]
fn the_name_is_on_the_threads_and_escaped_in_errors() {
    watchdog(|| {
        let pool = Pool::builder().name("two\nlines").build();
        let name = pool.run(|_| thread::current().name().map(str::to_owned));
        assert_eq!(block_on(name).unwrap().as_deref(), Some(pool.name()));
        pool.close();
        let error = pool.try_run(|_| ()).unwrap_err();
        assert_eq!(error.to_string(), r#"the pool "two\nlines" is closed"#);
        assert_eq!(error.pool_name(), "two\nlines");
    });
}

#[test]
fn the_defaults_are_bounded() {
    watchdog(|| {
        let pool = Pool::builder().build();
        let _brakes: Vec<_> = (0..8).map(|_| Brake::on(&pool)).collect();
        let queued: Vec<_> = (0..1000).map_while(|_| pool.try_run(|_| ()).ok()).collect();
        assert_eq!((pool.metrics().num_threads(), queued.len()), (8, 256));
    });
}

#[test]
fn try_run_refuses_at_once_and_a_full_pool_delays_no_other() {
    run(1, async {
        let pool = single(2);
        let brake = Brake::on(&pool);
        let queued = [1, 2].map(|value| pool.try_run(move |_| value).unwrap());
        assert!(pool.try_run(|_| 3).unwrap_err().is_full());
        let full = pool.metrics();
        assert_eq!((full.queue_depth(), full.jobs_refused()), (2, 1));

        assert_eq!(single(0).run(|_| 4).await.unwrap(), 4);
        assert_eq!(tendu::task::spawn_blocking(|| 5).await.unwrap(), 5);

        drop(brake);
        for (job, value) in queued.into_iter().zip([1, 2]) {
            assert_eq!(job.await.unwrap(), value);
        }
        assert_eq!(pool.metrics().jobs_done(), 3);
        assert!(pool.metrics().total_wait_time() > full.total_wait_time());
    });
}

#[test]
fn a_place_is_free_by_the_time_its_result_is_seen() {
    watchdog(|| {
        let pool = single(0);
        for round in 0..500 {
            let job = pool.try_run(move |_| round).unwrap();
            assert_eq!(block_on(job).unwrap(), round);
            assert_eq!(pool.metrics().jobs_done(), round + 1);
        }
    });
}

#[test]
fn callers_wait_first_come_first_served_even_if_not_polled_again() {
    watchdog(|| {
        let (pool, log) = (single(1), Log::new());
        let brake = Brake::on(&pool);
        let mut callers: Vec<_> = (0..6).map(|n| task::spawn(pool.run(log.job(n)))).collect();
        for caller in &mut callers {
            assert_pending!(caller.poll());
        }
        assert_eq!(pool.metrics().num_waiting_callers(), 5);
        drop(callers.remove(3));
        assert_eq!(pool.metrics().num_waiting_callers(), 4);
        assert!(callers.iter().all(|caller| !caller.is_woken()));

        drop(brake);
        block_on(pool.run(log.job(6))).unwrap();
        assert_eq!(log.events(), [0, 1, 2, 4, 5, 6]);
        for caller in &mut callers {
            assert!(caller.is_woken() && caller.poll().is_ready());
        }
    });
}

#[test]
fn none_of_many_more_callers_than_places_is_forgotten() {
    run(4, async {
        let pool = Pool::builder().threads(3).queue_capacity(2).build();
        let callers: Vec<_> = (0..2000_u64)
            .map(|index| {
                let pool = pool.clone();
                tendu::spawn(async move {
                    match index % 4 {
                        0 => pool.try_run(move |_| index)?.await,
                        _ => pool.run(move |_| index).await,
                    }
                })
            })
            .collect();
        let mut refused = 0;
        for (index, caller) in (0..).zip(callers) {
            match caller.await.unwrap() {
                Ok(value) => assert_eq!(value, index),
                Err(error) => {
                    assert!(error.is_full() && index % 4 == 0);
                    refused += 1;
                }
            }
        }
        let metrics = pool.metrics();
        assert_eq!(metrics.jobs_refused(), refused);
        assert_eq!(metrics.jobs_done(), 2000 - refused);
        assert!(metrics.num_threads() <= 3);
    });
}

#[test]
fn a_timeout_sheds_a_queued_or_waiting_job_and_frees_what_it_held() {
    run(1, async {
        let (pool, held) = (single(1), Arc::new(()));
        let brake = Brake::on(&pool);
        for _ in 0..3 {
            let held = held.clone();
            let job = pool.run(move |_| unreachable!("{held:?}"));
            let timeout = tendu::time::timeout(Duration::from_millis(1), job);
            assert!(timeout.await.is_err());
        }
        assert_eq!(Arc::strong_count(&held), 1);
        drop(brake);
        pool.run(|_| ()).await.unwrap();
        let metrics = pool.metrics();
        assert_eq!((metrics.jobs_skipped(), metrics.jobs_done()), (3, 2));
    });
}

#[test]
fn a_started_or_detached_job_runs_to_its_end() {
    watchdog(|| {
        let (pool, log) = (single(8), Log::new());
        let ((brake, hold), end) = (Brake::new(), log.job("started"));
        let started = pool.try_run(|unit| (hold(), end(unit), PanicOnDrop));
        brake.wait_for_start();
        drop(started);
        drop(pool.try_run(log.job("dropped")));
        pool.try_run(log.job("detached")).unwrap().detach();
        drop(brake);
        block_on(pool.run(log.job("last"))).unwrap();
        assert_eq!(log.events(), ["started", "detached", "last"]);
    });
}

#[test]
fn a_waker_that_panics_does_not_stop_the_thread() {
    struct Bomb;
    impl Wake for Bomb {
        fn wake(self: Arc<Self>) {
            panic!("a waker panics");
        }
    }
    watchdog(|| {
        let pool = single(8);
        let brake = Brake::on(&pool);
        let mut job = pool.try_run(|_| 1).unwrap();
        let waker = Waker::from(Arc::new(Bomb));
        assert_pending!(std::pin::pin!(&mut job).poll(&mut Context::from_waker(&waker)));
        drop(brake);
        assert_eq!(block_on(pool.run(|_| 2)).unwrap(), 2);
        assert_eq!(block_on(job).unwrap(), 1);
    });
}

#[test]
fn a_loop_over_finished_jobs_spends_the_budget() {
    run(1, async {
        let pool = single(1000);
        let jobs: Vec<_> = (0..1000).map(|_| pool.try_run(|_| ()).unwrap()).collect();
        eventually("the threads are idle", || {
            pool.metrics().num_idle_threads() == 1 && pool.metrics().jobs_done() == 1000
        });
        let mut all = Box::pin(async {
            for job in jobs {
                job.await.unwrap();
            }
        });
        assert_pending!(futures::poll!(&mut all));
        all.await;
    });
}

#[test]
fn a_job_runs_inside_the_runtime_that_submitted_it_or_in_none() {
    watchdog(|| {
        let pool = single(0);
        let workers = |_: &mut ()| {
            let handle = tendu::runtime::Handle::try_current().ok();
            handle.map(|handle| handle.metrics().num_workers())
        };
        let (two, three) = (runtime(2), runtime(3));
        for _ in 0..3 {
            assert_eq!(two.block_on(pool.run(workers)).unwrap(), Some(2));
            assert_eq!(three.block_on(pool.run(workers)).unwrap(), Some(3));
            assert_eq!(block_on(pool.run(workers)).unwrap(), None);
        }
    });
}
