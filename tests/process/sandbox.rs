//! Older kernels and sandboxes refuse the calls that make waiting for a child cheap.

use std::process::Stdio;

use futures::future::{join, join_all};
use libc::{ENOSYS, EPERM, SYS_pidfd_open, SYS_rt_sigaction};
use tendu::process::Command;
use tendu::runtime::Builder;

use crate::common::{isolated, refuse};
use crate::{pid, until_reaped};

/// Waits for children that are still running when the wait begins, and abandons another.
fn children_are_waited_for_and_reaped() {
    let start = |code| {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("cat; exit {code}")]);
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let stdin = child.stdin.take();
        (child, stdin)
    };
    let runtime = Builder::new_current_thread().build().unwrap();
    let (mut children, stdins): (Vec<_>, Vec<_>) = (0..5).map(start).unzip();
    let waits = join_all(children.iter_mut().map(|child| child.wait()));
    let (statuses, ()) = runtime.block_on(join(waits, async { drop(stdins) }));
    let codes = statuses.into_iter().map(|it| it.unwrap().code().unwrap());
    assert_eq!(Vec::from_iter(codes), [0, 1, 2, 3, 4]);

    let orphan = start(0);
    let pid = pid(&orphan.0);
    drop(orphan);
    until_reaped(pid);
}

#[test]
fn without_pidfd_open() {
    isolated("sandbox::without_pidfd_open", || {
        refuse(SYS_pidfd_open, None, ENOSYS);
        children_are_waited_for_and_reaped();
    });
}

#[test]
fn with_pidfd_open_forbidden() {
    isolated("sandbox::with_pidfd_open_forbidden", || {
        refuse(SYS_pidfd_open, None, EPERM);
        children_are_waited_for_and_reaped();
    });
}

#[test]
fn with_sigchld_forbidden_too() {
    isolated("sandbox::with_sigchld_forbidden_too", || {
        refuse(SYS_pidfd_open, None, EPERM);
        refuse(SYS_rt_sigaction, Some(libc::SIGCHLD as u32), EPERM);
        children_are_waited_for_and_reaped();
    });
}

/// A supervisor that takes its own signals from a `signalfd` leaves them blocked in what it starts.
#[test]
fn without_pidfd_open_and_with_sigchld_blocked() {
    let name = "sandbox::without_pidfd_open_and_with_sigchld_blocked";
    let mut launcher = std::process::Command::new(std::env::current_exe().unwrap());
    // SAFETY: the closure makes only async-signal-safe calls, on a set that it initialises.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut launcher, || {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, libc::SIGCHLD);
            libc::sigprocmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
            Ok(())
        });
    }
    crate::common::isolated_under(name, launcher, || {
        refuse(SYS_pidfd_open, None, ENOSYS);
        children_are_waited_for_and_reaped();
    });
}

/// As at the limit `fs.epoll.max_user_watches`. `None` from `recv` would pass for a signal.
#[test]
#[cfg(not(tendu_portable))]
fn with_no_room_in_the_poller() {
    use tendu::signal::unix::{SignalKind, signal};

    isolated("sandbox::with_no_room_in_the_poller", || {
        let runtime = Builder::new_current_thread().build().unwrap();
        runtime.block_on(async {
            tendu::time::sleep(std::time::Duration::from_millis(1)).await;
            refuse(libc::SYS_epoll_ctl, None, libc::ENOSPC);

            let mut listener = signal(SignalKind::terminate()).unwrap();
            crate::cancel(listener.recv());
            let send = async { crate::raise(SignalKind::terminate()) };
            assert_eq!(join(listener.recv(), send).await.0, Some(()));

            let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
            let stdin = child.stdin.take();
            let (status, ()) = join(child.wait(), async { drop(stdin) }).await;
            assert!(status.unwrap().success());
        });
    });
}
