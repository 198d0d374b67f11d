//! Far more tasks block than there may be spare threads.

use std::io::Write;
use std::os::unix::net;
use std::thread;

use tendu::io::AsyncReadExt;
use tendu::net::UnixStream;
use tendu::runtime::StallKind::Blocked;
use tendu::time::sleep;

use crate::common::{eventually, thread_count, watchdog};
use crate::stress_until;
use crate::support::{Count, Gate, MOMENT, block, join_all, pool};

const WORKERS: usize = 2;
const CAP: usize = 4;
const TASKS: usize = 100;

#[test]
fn threads_stay_within_the_cap_and_all_other_work_gets_done() {
    watchdog(|| {
        let runtime = pool(WORKERS).max_spare_threads(CAP).build().unwrap();
        let (entered, left) = (Count::default(), Count::default());
        let tasks = Vec::from_iter((0..TASKS).map(|_| {
            let (entered, left) = (entered.clone(), left.clone());
            runtime.spawn(async move {
                let inside = entered.add().saturating_sub(left.get());
                thread::sleep(5 * MOMENT);
                left.add();
                inside
            })
        }));
        stress_until(&runtime, || left.get() == TASKS);
        let most = block(join_all(tasks)).into_iter().max().unwrap();
        assert!(most <= WORKERS + CAP, "{most} were blocked at once");
    });
}

#[test]
fn with_every_thread_held_the_timers_and_sockets_that_they_wait_for_still_fire() {
    watchdog(|| {
        let runtime = pool(WORKERS).max_spare_threads(0).build().unwrap();
        let gate = Gate::new();
        let (peers, tasks): (Vec<_>, Vec<_>) = (0..TASKS)
            .map(|_| {
                let ((peer, own), arrivals) =
                    (net::UnixStream::pair().unwrap(), gate.arrivals.clone());
                let task = runtime.spawn(async move {
                    let mut own = UnixStream::from_std(own).unwrap();
                    arrivals.add();
                    block(own.read_exact(&mut [0])).unwrap();
                    block(sleep(MOMENT));
                });
                (peer, task)
            })
            .unzip();
        gate.arrivals.reach(WORKERS);
        peers
            .iter()
            .for_each(|mut peer| peer.write_all(b"!").unwrap());
        block(join_all(tasks));
    });
}

alone! {
    fn a_shutdown_at_the_cap_drops_the_waiting_tasks_at_once_and_frees_every_thread() {
        let others = thread_count();
        let runtime = pool(WORKERS).max_spare_threads(CAP).build().unwrap();
        let (gate, dropped) = (Gate::new(), Count::default());
        for _ in 0..TASKS {
            let (stall, guard) = (gate.stall(Blocked), dropped.guard());
            runtime.spawn(async move {
                let _guard = guard;
                stall.await;
            });
        }
        gate.arrivals.reach(CAP);
        runtime.shutdown_background();
        // One more may have been lent a seat.
        dropped.reach(TASKS - CAP - 1);
        let arrivals = gate.arrivals.clone();
        drop(gate);
        eventually("every thread has left", || thread_count() == others);
        assert!(arrivals.get() <= CAP + 1 && dropped.get() == TASKS);
    }
}
