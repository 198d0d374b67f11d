//! The OS refuses a thread, and later recovers.
//!
//! A limit on processes does not bind root, so these tests ask for huge stacks and limit the
//! address space instead. Each runs in a process of its own.

use std::error::Error;
use std::{fs, io};

use futures::executor::block_on;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tendu::blocking::Pool;
use tendu::runtime::{Builder, Runtime};
use tokio_test::{assert_pending, task};

use crate::common::isolated;
use crate::support::Brake;

const STACK: usize = 512 << 20;

/// While this lives there is room for allocations, but not for a stack.
struct NoThreads(Rlimit);

impl NoThreads {
    fn new() -> Self {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let (_, size) = status.split_once("VmSize:").unwrap();
        let kib: u64 = size.split_whitespace().next().unwrap().parse().unwrap();
        let before = getrlimit(Resource::As);
        let current = Some(kib * 1024 + STACK as u64 / 2);
        setrlimit(Resource::As, Rlimit { current, ..before }).unwrap();
        Self(before)
    }
}

impl Drop for NoThreads {
    fn drop(&mut self) {
        setrlimit(Resource::As, self.0).unwrap();
    }
}

fn runtime() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder.thread_stack_size(STACK).build().unwrap()
}

fn with_none_running() {
    let runtime = runtime();
    let builder = Pool::builder().threads(1).queue_capacity(0);
    let pool = builder.thread_stack_size(STACK).build();
    let refusal = NoThreads::new();
    for _ in 0..3 {
        let error = block_on(runtime.spawn_blocking(|| ())).unwrap_err();
        assert!(io::Error::from(error).raw_os_error().is_some());

        let error = runtime.block_on(pool.run(|_| ())).unwrap_err();
        assert!(error.is_thread_refused() && error.source().unwrap().is::<io::Error>());
        assert!(block_on(pool.lease()).unwrap_err().is_thread_refused());
    }
    drop(refusal);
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
    let pool = Pool::builder().thread_stack_size(STACK).build();
    let pool_brake = Brake::on(&pool);

    let refusal = NoThreads::new();
    let mut offloaded = task::spawn(runtime.spawn_blocking(|| 1));
    let mut named = task::spawn(pool.run(|_| 2));
    assert_pending!(offloaded.poll());
    assert_pending!(named.poll());
    // One pool's job runs on the thread that it has.
    drop(pool_brake);
    assert_eq!(block_on(named).unwrap(), 2);

    // The other's gets a new thread with the next job after the recovery.
    drop(refusal);
    assert_eq!(block_on(runtime.spawn_blocking(|| 3)).unwrap(), 3);
    assert_eq!(block_on(offloaded).unwrap(), 1);
}

#[test]
fn with_one_thread_the_job_runs() {
    let name = "refused_threads::with_one_thread_the_job_runs";
    isolated(name, with_one_running);
}
