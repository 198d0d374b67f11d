//! A forked child starts afresh: it shares no signal, thread or runtime with its parent.

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Stdio;

use futures::future::join;
use rustix::process::{Pid, WaitOptions, kill_process, waitpid};
use tendu::process::Command;
use tendu::runtime::{Builder, Runtime};
use tendu::signal::unix::{SignalKind, signal};

use crate::common::{PATIENCE, eventually, isolated};
use crate::{cancel, pid, raise, until_reaped};

const TERMINATE: SignalKind = SignalKind::terminate();

fn one_thread() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

/// Runs `body` in a forked child, which an alarm ends if it hangs.
fn fork(body: impl FnOnce()) -> Pid {
    // SAFETY: the other threads of an isolated test are waiting, and hold no lock.
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(PATIENCE.as_secs() as u32 / 3);
                libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into())
            }
            child => Pid::from_raw(child).unwrap(),
        }
    }
}

#[track_caller]
fn succeeds(child: Pid) {
    let (_, status) = waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap();
    assert_eq!(status.exit_status(), Some(0), "{status:?}");
}

#[test]
fn every_forked_worker_gets_its_own_signals() {
    isolated("fork::every_forked_worker_gets_its_own_signals", || {
        const ROUNDS: usize = 20;
        let mut inherited = signal(TERMINATE).unwrap();
        one_thread().block_on(async { cancel(inherited.recv()) });
        let (mut waiting, say_waiting) = std::io::pipe().unwrap();
        let workers = [0, 1, 2, 3, 4, 5, 6, 7].map(|number| {
            fork(|| {
                let mut own = signal(TERMINATE).unwrap();
                let listener = if number < 4 { &mut own } else { &mut inherited };
                one_thread().block_on(async {
                    for _ in 0..ROUNDS {
                        let say = async { (&say_waiting).write_all(b"w").unwrap() };
                        assert_eq!(join(listener.recv(), say).await.0, Some(()));
                    }
                });
            })
        });
        drop(say_waiting);
        for _ in 0..ROUNDS {
            waiting.read_exact(&mut [0; 8]).unwrap();
            for worker in workers {
                kill_process(worker, rustix::process::Signal::TERM).unwrap();
            }
        }
        workers.into_iter().for_each(succeeds);
    });
}

#[test]
fn a_kept_signal_stays_with_the_process_that_got_it() {
    let name = "fork::a_kept_signal_stays_with_the_process_that_got_it";
    isolated(name, || {
        drop(signal(TERMINATE).unwrap());
        raise(TERMINATE);
        let is_kept = || one_thread().block_on(signal(TERMINATE).unwrap().recv());
        succeeds(fork(|| {
            one_thread().block_on(async { cancel(signal(TERMINATE).unwrap().recv()) });
        }));
        succeeds(fork(|| {
            raise(TERMINATE);
            assert_eq!(is_kept(), Some(()));
        }));
        assert_eq!(is_kept(), Some(()));
    });
}

#[test]
fn a_child_that_resets_a_signal_can_listen_again() {
    let name = "fork::a_child_that_resets_a_signal_can_listen_again";
    isolated(name, || {
        drop(signal(TERMINATE).unwrap());
        succeeds(fork(|| {
            // SAFETY: the default action is no code of ours.
            unsafe { libc::signal(libc::SIGTERM, libc::SIG_DFL) };
            let mut listener = signal(TERMINATE).unwrap();
            raise(TERMINATE);
            assert_eq!(one_thread().block_on(listener.recv()), Some(()));
        }));
    });
}

/// Whether every other thread of this process is asleep, and so can be forked away from.
#[cfg(target_os = "linux")]
fn others_sleep() -> bool {
    let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
    let states = threads.flat_map(|it| std::fs::read_to_string(it.path().join("stat")));
    states.filter(|it| !it.contains(") S ")).count() == 1
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_has_a_default_runtime_and_a_reaper_of_its_own() {
    let name = "fork::a_child_has_a_default_runtime_and_a_reaper_of_its_own";
    isolated(name, || {
        let use_both = || {
            assert_eq!(
                tendu::block_on(async { tendu::spawn(async { 7 }).await }).unwrap(),
                7
            );
            let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
            let (pid, stdin) = (pid(&child), child.stdin.take());
            drop((child, stdin));
            until_reaped(pid);
        };
        use_both();
        eventually("the other threads sleep", others_sleep);
        succeeds(fork(use_both));
    });
}
