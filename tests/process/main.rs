//! Child processes and signals.

#[path = "../common/mod.rs"]
mod common;

mod children;
mod signals;

use futures::FutureExt;

/// Polls `future` once, checks that it has to wait, and drops it.
#[track_caller]
fn cancel(future: impl Future) {
    let future = tendu::task::coop::unconstrained(future);
    assert!(future.now_or_never().is_none(), "it did not wait");
}

#[test]
fn types_can_cross_threads() {
    use tendu::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
    use tendu::signal::unix::{Signal, SignalKind};

    fn shared<T: Send + Sync + Unpin>() {}
    shared::<(
        Command,
        Child,
        ChildStdin,
        ChildStdout,
        ChildStderr,
        Signal,
        SignalKind,
    )>();
}
