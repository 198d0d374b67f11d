//! A machine that misbehaves. Each fault ends in a clear error or in recovery, with nothing lost.
//!
//! What each call does on its own is tested with its module. Here the whole runtime is at work.
#![cfg(target_os = "linux")]

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code, reason = "these tests use a part")]
#[path = "../runtime/support.rs"]
mod support;

/// A test whose body runs alone in a child process.
macro_rules! alone {
    (fn $name:ident() $body:block) => {
        #[test]
        fn $name() {
            let (_, name) = concat!(module_path!(), "::", stringify!($name))
                .split_once("::")
                .unwrap();
            crate::common::isolated(name, || $body);
        }
    };
}

mod cap;
mod descriptors;
mod full_device;
mod resets;
mod sandbox;
mod scarce_cpu;
mod signals;
mod threads;

use tendu::runtime::Runtime;

/// Runs every scenario of the stress program, with its checks, once and then until `enough`.
fn stress_until(runtime: &Runtime, mut enough: impl FnMut() -> bool) {
    for seed in 0.. {
        runtime.block_on(tendu_stress::run_all(seed));
        if enough() {
            return;
        }
    }
}

/// The number of the OS's error, wherever it is among the causes.
#[track_caller]
fn code<T>(result: std::io::Result<T>) -> Option<i32> {
    let error = result.err().expect("the call fails");
    let first: &dyn std::error::Error = &error;
    std::iter::successors(Some(first), |error| error.source())
        .find_map(|error| error.downcast_ref::<std::io::Error>()?.raw_os_error())
}
