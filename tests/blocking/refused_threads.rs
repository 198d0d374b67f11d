//! The OS refuses a thread, and later recovers.

use std::error::Error;
use std::io;

use futures::executor::block_on;
use tendu::blocking::Pool;
use tendu::runtime::{Builder, Runtime};
use tokio_test::{assert_pending, task};

use crate::common::{LARGE_STACK, allow_stacks, isolated};
use crate::support::Brake;

fn runtime() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.thread_stack_size(LARGE_STACK).build().unwrap()
}

fn with_none_running() {
    let runtime = runtime();
    let builder = Pool::builder().threads(1).queue_capacity(0);
    let pool = builder.thread_stack_size(LARGE_STACK).build();
    allow_stacks(Some(0));
    for _ in 0..3 {
        let error = block_on(runtime.spawn_blocking(|| ())).unwrap_err();
        assert!(io::Error::from(error).raw_os_error().is_some());

        let error = runtime.block_on(pool.run(|_| ())).unwrap_err();
        assert!(error.is_thread_refused() && error.source().unwrap().is::<io::Error>());
        assert!(block_on(pool.lease()).unwrap_err().is_thread_refused());
    }
    allow_stacks(None);
    assert_eq!(block_on(runtime.spawn_blocking(|| 1)).unwrap(), 1);
    assert_eq!(block_on(pool.run(|_| 2)).unwrap(), 2);
    assert_eq!(pool.metrics().jobs_failed(), 6);
}

#[test]
fn with_no_thread_the_job_fails_with_the_cause() {
    let name = "refused_threads::with_no_thread_the_job_fails_with_the_cause";
    isolated(name, with_none_running);
}

fn with_one_running() {
    let runtime = runtime();
    let (brake, hold) = Brake::new();
    runtime.spawn_blocking(hold);
    brake.wait_for_start();
    let pool = Pool::builder().thread_stack_size(LARGE_STACK).build();
    let pool_brake = Brake::on(&pool);

    allow_stacks(Some(0));
    let mut offloaded = task::spawn(runtime.spawn_blocking(|| 1));
    let mut named = task::spawn(pool.run(|_| 2));
    assert_pending!(offloaded.poll());
    assert_pending!(named.poll());
    // One pool's job runs on the thread that it has.
    drop(pool_brake);
    assert_eq!(block_on(named).unwrap(), 2);

    // The other's gets a new thread with the next job after the recovery.
    allow_stacks(None);
    assert_eq!(block_on(runtime.spawn_blocking(|| 3)).unwrap(), 3);
    assert_eq!(block_on(offloaded).unwrap(), 1);
}

#[test]
fn with_one_thread_the_job_runs() {
    let name = "refused_threads::with_one_thread_the_job_runs";
    isolated(name, with_one_running);
}
