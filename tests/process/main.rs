//! Child processes and signals.

#[path = "../common/mod.rs"]
mod common;

mod children;
mod fork;
mod never_yielding;
#[cfg(all(target_os = "linux", not(tendu_portable)))]
mod parent_death;
#[cfg(target_os = "linux")]
mod sandbox;
mod signals;

use futures::FutureExt;
use rustix::io::Errno;
use rustix::process::{Pid, WaitId, WaitIdOptions};
use tendu::process::Child;
use tendu::signal::unix::SignalKind;

use crate::common::eventually;

/// Polls `future` once, checks that it has to wait, and drops it.
#[track_caller]
fn cancel(future: impl Future) {
    let future = tendu::task::coop::unconstrained(future);
    assert!(future.now_or_never().is_none(), "it did not wait");
}

fn pid(child: &Child) -> Pid {
    Pid::from_raw(child.id().unwrap().cast_signed()).unwrap()
}

/// Returns once `pid` is not a child of this process, not even a zombie. It reaps nothing.
fn until_reaped(pid: Pid) {
    let look = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG;
    let gone = || {
        matches!(
            rustix::process::waitid(WaitId::Pid(pid), look),
            Err(Errno::CHILD)
        )
    };
    eventually("the child is reaped", gone);
}

/// Returns after the handler has run.
fn raise(kind: SignalKind) {
    // SAFETY: `raise` has no preconditions.
    assert_eq!(unsafe { libc::raise(kind.into()) }, 0);
}

#[test]
fn types_can_cross_threads() {
    use tendu::process::{ChildStderr, ChildStdin, ChildStdout, Command};
    use tendu::signal::unix::Signal;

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
