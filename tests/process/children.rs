//! Every child here ends by itself when its input closes, so a failing test leaves none behind.

use std::io::{ErrorKind, IoSlice};
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{join, join_all};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, WaitOptions};
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::process::{Child, ChildStdin, Command};
use tendu::task::coop::unconstrained;

use crate::common::{isolated, run, runtime, watchdog};
use crate::{cancel, pid, until_reaped};

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

/// A `cat`, and the pipe that keeps it alive.
fn cat(kill_on_drop: bool) -> (Child, ChildStdin) {
    let mut command = Command::new("cat");
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(kill_on_drop);
    let mut child = command.spawn().unwrap();
    let stdin = child.stdin.take().unwrap();
    (child, stdin)
}

#[test]
fn status_starts_the_child_at_the_call_and_reports_its_code() {
    run(1, async {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let status = shell("printf x; exit 3").stdout(writer).status();
        std::io::Read::read_exact(&mut reader, &mut [0]).unwrap();
        assert_eq!(tendu::spawn(status).await.unwrap().unwrap().code(), Some(3));
    });
}

#[test]
fn status_closes_pipes_that_nobody_can_serve() {
    run(1, async {
        let mut command = shell("cat; exec head -c 10000000 /dev/zero");
        let status = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .status()
            .await;
        assert_eq!(status.unwrap().signal(), Some(libc::SIGPIPE));
    });
}

#[test]
fn output_drains_both_pipes_at_once() {
    run(1, async {
        let script = "head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero; printf x >&2";
        let output = shell(script).output().await.unwrap();
        assert!(output.status.success());
        assert_eq!(
            (output.stdout.len(), output.stderr.len()),
            (200_000, 300_001)
        );
    });
}

#[test]
fn the_builder_reaches_the_child() {
    run(1, async {
        let mut command = shell(r#"echo "$0 $A $B ${C-unset} ${HOME-unset} $(pwd)""#);
        command
            .arg0("named")
            .env_clear()
            .env("A", "1")
            .envs([("B", "2"), ("C", "3")]);
        command.env_remove("C").current_dir("/").process_group(0);
        assert_eq!(command.as_std().get_program(), "sh");
        assert_eq!(
            command.output().await.unwrap().stdout,
            b"named 1 2 unset unset /\n"
        );
    });
}

#[test]
fn a_failure_to_start_keeps_the_code_of_the_os() {
    run(1, async {
        let folder = tempfile::tempdir().unwrap();
        let missing = Command::new(folder.path().join("missing")).output().await;
        assert_eq!(missing.unwrap_err().raw_os_error(), Some(libc::ENOENT));

        let mut command = Command::new("true");
        // SAFETY: the closure only builds a value, with no allocation.
        unsafe { command.pre_exec(|| Err(Errno::PERM.into())) };
        assert_eq!(
            command.status().await.unwrap_err().raw_os_error(),
            Some(libc::EPERM)
        );
    });
}

#[test]
fn a_closed_stdin_ends_the_input_without_being_dropped() {
    run(1, async {
        let (mut child, mut stdin) = cat(false);
        let (sent, mut echoed) = (vec![7; 1 << 20], Vec::new());
        let send = async {
            let halves = [IoSlice::new(b"ab"), IoSlice::new(b"c")];
            assert_eq!(stdin.write_vectored(&halves).await.unwrap(), 3);
            stdin.write_all(&sent).await.unwrap();
            stdin.close().await.unwrap();
        };
        join(
            child.stdout.as_mut().unwrap().read_to_end(&mut echoed),
            send,
        )
        .await
        .0
        .unwrap();
        assert!(echoed == [&b"abc"[..], &sent].concat());
        assert!(child.wait().await.unwrap().success());

        stdin.close().await.unwrap();
        assert_eq!(
            stdin.write(b"x").await.unwrap_err().kind(),
            ErrorKind::BrokenPipe
        );
        let asked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| stdin.as_raw_fd()));
        assert!(
            asked
                .unwrap_err()
                .downcast::<String>()
                .unwrap()
                .contains("has been shut down")
        );
    });
}

#[test]
fn wait_closes_stdin_and_repeats_its_answer() {
    run(1, async {
        let mut child = shell("cat; exit 5").stdin(Stdio::piped()).spawn().unwrap();
        assert_eq!(child.try_wait().unwrap(), None);
        assert!(child.id().is_some());
        let status = child.wait().await.unwrap();
        assert_eq!((status.code(), child.id()), (Some(5), None));
        child.kill().await.unwrap();
        assert_eq!(child.wait().await.unwrap(), status);
        assert_eq!(child.try_wait().unwrap(), Some(status));
    });
}

#[test]
fn cancelled_waits_and_reads_lose_nothing() {
    run(1, async {
        let (mut child, mut stdin) = cat(false);
        cancel(child.wait());
        let stdout = child.stdout.as_mut().unwrap();
        cancel(stdout.read(&mut [0; 8]));
        assert_eq!(stdout.read(&mut []).await.unwrap(), 0);
        stdin.write_all(b"kept").await.unwrap();
        drop(stdin);
        let output = child.wait_with_output().await.unwrap();
        assert_eq!(
            (output.status.code(), &output.stdout[..]),
            (Some(0), &b"kept"[..])
        );
    });
}

#[test]
fn a_cancelled_write_to_stdin_writes_nothing() {
    run(1, async {
        // Nobody reads the output yet, so both pipes fill up.
        let (child, mut stdin) = cat(false);
        let mut accepted = 0;
        while let Some(count) = unconstrained(stdin.write(&[7; 1 << 16])).now_or_never() {
            accepted += count.unwrap();
        }
        let finish = async move { stdin.write_all(b"end").await.unwrap() };
        let output = join(child.wait_with_output(), finish).await.0.unwrap();
        assert_eq!(&output.stdout[accepted..], b"end");
    });
}

#[test]
fn a_cancelled_kill_has_sent_its_signal() {
    run(1, async {
        let (mut child, _stdin) = cat(false);
        let _ = child.kill().now_or_never();
        assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGKILL));
    });
}

#[test]
fn kill_ends_and_reaps_the_child() {
    run(1, async {
        let (mut child, _stdin) = cat(false);
        child.kill().await.unwrap();
        assert_eq!(child.id(), None);
        assert_eq!(child.wait().await.unwrap().signal(), Some(libc::SIGKILL));
    });
}

#[test]
fn a_cancelled_output_kills_if_asked() {
    watchdog(|| {
        let (child, _stdin) = cat(true);
        let pid = pid(&child);
        runtime(1).block_on(async { cancel(child.wait_with_output()) });
        until_reaped(pid);
    });
}

#[test]
fn one_childs_output_becomes_anothers_blocking_input() {
    run(1, async {
        let (mut first, mut stdin) = cat(false);
        let between = first.stdout.take().unwrap().into_owned_fd().unwrap();
        let flags = rustix::fs::fcntl_getfl(&between).unwrap();
        assert!(!flags.contains(rustix::fs::OFlags::NONBLOCK));
        let mut second = Command::new("cat")
            .stdin(between)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let between: Stdio = second.stdout.take().unwrap().try_into().unwrap();
        let output = Command::new("tr")
            .args(["a-z", "A-Z"])
            .stdin(between)
            .output();
        stdin.write_all(b"piped").await.unwrap();
        drop(stdin);
        assert_eq!(output.await.unwrap().stdout, b"PIPED");
    });
}

#[test]
fn a_child_reaped_by_other_code_is_an_error_and_is_forgotten() {
    run(1, async {
        let mut child = Command::new("true").spawn().unwrap();
        rustix::process::waitpid(Some(pid(&child)), WaitOptions::empty()).unwrap();
        assert_eq!(
            child.wait().await.unwrap_err().raw_os_error(),
            Some(libc::ECHILD)
        );
        assert_eq!(child.id(), None);
    });
}

#[test]
fn a_wait_outlives_its_runtime() {
    watchdog(|| {
        let (mut child, stdin) = cat(false);
        runtime(1).block_on(async { cancel(child.wait()) });
        let both = join(child.wait(), async move { drop(stdin) });
        assert!(runtime(1).block_on(both).0.unwrap().success());
    });
}

#[test]
fn dropped_children_leave_no_zombie_even_after_their_runtime() {
    isolated(
        "children::dropped_children_leave_no_zombie_even_after_their_runtime",
        || {
            for kill_on_drop in [true, false] {
                let mut orphans = runtime(1).block_on(async {
                    let abandon =
                        |(mut child, stdin): (Child, _)| (pid(&child), stdin, child.stdout.take());
                    Vec::from_iter((0..100).map(|_| abandon(cat(kill_on_drop))))
                });
                let pids = Vec::from_iter(orphans.iter().map(|orphan| orphan.0));
                if !kill_on_drop {
                    let (_, stdin, stdout) = &mut orphans[0];
                    runtime(1).block_on(async {
                        stdin.write_all(b"alive").await.unwrap();
                        stdout
                            .as_mut()
                            .unwrap()
                            .read_exact(&mut [0; 5])
                            .await
                            .unwrap();
                    });
                    orphans.clear();
                }
                pids.into_iter().for_each(until_reaped);
            }
        },
    );
}

#[test]
fn a_shortage_of_descriptors_delays_the_reaping_only() {
    isolated(
        "children::a_shortage_of_descriptors_delays_the_reaping_only",
        || {
            run(1, async {
                let (mut child, stdin) = cat(false);
                let (mut other, other_stdin) = cat(false);
                let (pid, _stdout) = (pid(&child), child.stdout.take());
                let limit = rustix::process::getrlimit(Resource::Nofile);
                // The standard streams take all three. Not 0, because `poll(2)` refuses to watch
                // more descriptors than the limit.
                let none = Rlimit {
                    current: Some(3),
                    ..limit
                };
                rustix::process::setrlimit(Resource::Nofile, none).unwrap();
                cancel(child.wait());
                drop((child, other_stdin));
                assert!(other.wait().await.unwrap().success());
                std::thread::sleep(Duration::from_millis(20));
                rustix::process::setrlimit(Resource::Nofile, limit).unwrap();
                drop(stdin);
                tendu::task::spawn_blocking(move || until_reaped(pid))
                    .await
                    .unwrap();
            });
        },
    );
}

#[test]
#[cfg(target_os = "linux")]
fn waiting_takes_no_thread() {
    isolated("children::waiting_takes_no_thread", || {
        let runtime = tendu::runtime::Builder::new_current_thread()
            .build()
            .unwrap();
        runtime.block_on(async {
            let before = crate::common::thread_count();
            let (mut children, stdins): (Vec<_>, Vec<_>) = (0..30).map(|_| cat(false)).unzip();
            let mut waits = join_all(children.iter_mut().map(Child::wait));
            cancel(&mut waits);
            assert_eq!(crate::common::thread_count(), before);
            drop(stdins);
            assert!(
                waits
                    .await
                    .into_iter()
                    .all(|status| status.unwrap().success())
            );
        });
    });
}

#[test]
fn a_command_whose_result_could_not_be_had_is_not_run() {
    watchdog(|| {
        let handle = runtime(1).handle().clone();
        let _entered = handle.enter();
        // An attempt to start it would give `NotFound`.
        let mut command = Command::new("/no/such/program");
        let status = command.status().now_or_never().unwrap().map(drop);
        let output = command.output().now_or_never().unwrap().map(drop);
        for error in [status.unwrap_err(), output.unwrap_err()] {
            assert!(error.to_string().contains("shut down"), "{error}");
        }
    });
}
