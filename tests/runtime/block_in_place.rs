//! Handing over on request.

use std::panic;
use std::sync::{Arc, Barrier};

use tendu::runtime::{Handle, StallKind::Blocked};
use tendu::task::{self, block_in_place, spawn_blocking};
use tendu::time::sleep;

use crate::common::{eventually, run, watchdog};
use crate::support::*;

#[test]
fn it_hands_over_whatever_the_cap() {
    for workers in [1, 2, 8, 64] {
        watchdog(move || {
            let runtime = pool(workers).max_spare_threads(0).build().unwrap();
            let everyone = Arc::new(Barrier::new(workers + 10));
            block(join_all((0..workers + 10).map(|_| {
                let everyone = everyone.clone();
                runtime.spawn(async move {
                    let queued = tendu::spawn(sleep(MOMENT));
                    block_in_place(|| (everyone.wait(), block(queued).unwrap()));
                })
            })));
        });
    }
}

#[test]
fn it_borrows_nests_and_may_block_on() {
    run(1, async {
        let task = tendu::spawn(async {
            let (mut borrowed, id) = (0, task::id());
            block_in_place(|| {
                borrowed = Handle::current().block_on(async {
                    let inner = tendu::spawn(async { 7 });
                    block_in_place(|| tendu::block_on(inner)).unwrap()
                });
            });
            sleep(MOMENT).await;
            assert_eq!((borrowed, task::id()), (7, id));
            panics_here("`.await`", || tendu::block_on(async {}));
        });
        task.await.unwrap();
    });
}

#[test]
fn off_a_worker_it_only_calls() {
    assert_eq!(block_in_place(|| 7), 7);
    run(1, async {
        assert_eq!(
            block_in_place(|| Handle::current().block_on(async { 7 })),
            7
        );
        assert_eq!(spawn_blocking(|| block_in_place(|| 7)).await.unwrap(), 7);
    });
}

#[test]
fn many_short_calls_lose_no_task_and_no_seat() {
    on_each_pool(|runtime, workers| {
        let sums = block(join_all((0..8).map(|_| {
            runtime.spawn(async {
                let mut sum = 0;
                for n in 0..100 {
                    let child = tendu::spawn(async move { n });
                    block_in_place(|| {});
                    sum += child.await.unwrap();
                }
                sum
            })
        })));
        assert_eq!(sums, [4950; 8]);
        assert_eq!(runtime.metrics().num_workers(), workers);
    });
}

#[test]
fn a_panic_inside_goes_to_the_task() {
    run(1, async {
        let caught = tendu::spawn(async {
            assert!(panic::catch_unwind(|| block_in_place(|| fail("inside"))).is_err());
            sleep(MOMENT).await;
        });
        let uncaught = tendu::spawn(async { block_in_place(|| fail("inside")) });
        assert!(uncaught.await.unwrap_err().is_panic());
        caught.await.unwrap();
    });
}

#[test]
fn it_is_no_stall_but_the_rest_of_the_poll_can_be() {
    watchdog(|| {
        let runtime = pool(1).build().unwrap();
        let (inside, after, other) = (Gate::new(), Gate::new(), Gate::new());
        let (pass, stall) = (inside.pass(), after.stall(Blocked));
        runtime.spawn(async {
            block_in_place(|| block(pass));
            stall.await;
        });
        inside.arrivals.reach(1);

        // A stall that began later has been reported, so this call would have been.
        other.stall_on(&runtime, Blocked, 1);
        eventually("a report", || runtime.metrics().stall_count() > 0);
        let metrics = runtime.metrics();
        assert_eq!(
            (metrics.stall_count(), metrics.num_stalled_threads()),
            (1, 1)
        );
        drop(inside);
        eventually("a second report", || runtime.metrics().stall_count() == 2);
    });
}
