//! A sandbox refuses the calls that only help the scheduler guess, or kills the process for them.

use std::thread;

use tendu::runtime::StallKind::Blocked;
use tendu::task::yield_now;

use crate::common::{kill_on, refuse};
use crate::support::{Gate, MOMENT, block, join_all, pool};

/// Has the runtime hand seats over, use the slow lane, and let its spares go.
fn stall_and_recover() {
    let runtime = pool(2).thread_keep_alive(MOMENT).build().unwrap();
    let gate = Gate::new();
    let stalled = gate.stall_on(&runtime, Blocked, 10);
    gate.arrivals.reach(10);
    block(join_all((0..10).map(|_| {
        runtime.spawn(async {
            for _ in 0..10 {
                thread::sleep(MOMENT);
                yield_now().await;
            }
        })
    })));
    drop(gate);
    block(join_all(stalled));
    assert!(runtime.metrics().slow_lane_poll_count() > 0);
    crate::common::eventually("the spares leave", || {
        runtime.metrics().num_spare_threads() == 0
    });
}

alone! {
    fn no_call_that_systemd_counts_among_resources_is_made() {
        use libc::*;
        let calls = [SYS_sched_setattr, SYS_sched_setscheduler, SYS_sched_setparam, SYS_sched_setaffinity, SYS_setpriority];
        calls.into_iter().for_each(kill_on);
        stall_and_recover();
    }
}

alone! {
    fn optional_calls_may_fail() {
        for errno in [libc::ENOSYS, libc::EPERM] {
            for call in [libc::SYS_getrusage, libc::SYS_waitid, libc::SYS_sched_yield] {
                refuse(call, None, errno);
            }
            stall_and_recover();
        }
    }
}
