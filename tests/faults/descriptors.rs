//! The process runs out of descriptors, and later has some again.

use std::os::fd::{AsFd, OwnedFd};
use std::{io, iter};

use futures::StreamExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tendu::fs;
use tendu::io::AsyncWriteExt;
use tendu::net::UnixStream;
use tendu::process::Command;
use tendu::runtime::StallKind::Blocked;
use tendu::signal::unix::{SignalKind, signal};
use tendu::time::sleep;

use crate::code;
use crate::common::{descriptor_count, eventually};
use crate::support::{Gate, MOMENT, block, connection, join_all, pool};

const REFUSED: Option<i32> = Some(libc::EMFILE);

/// Takes every free descriptor, also one that the monitor had open under `/proc` for a moment.
fn hoard() -> Vec<OwnedFd> {
    const LIMIT: u64 = 128;

    let (current, usual) = (Some(LIMIT), getrlimit(Resource::Nofile));
    setrlimit(Resource::Nofile, Rlimit { current, ..usual }).unwrap();
    let mut hoard = Vec::new();
    eventually("no descriptor is free", || {
        hoard.extend(iter::from_fn(|| {
            io::stdin().as_fd().try_clone_to_owned().ok()
        }));
        (0..LIMIT).all(|number| {
            let target = std::fs::read_link(format!("/proc/self/fd/{number}"));
            target.is_ok_and(|target| !target.starts_with("/proc"))
        })
    });
    hoard
}

alone! {
    fn each_call_that_needs_one_fails_with_the_cause_and_works_afterwards() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, path) = (folder.path(), &folder.path().join("kept"));
        pool(2).build().unwrap().block_on(async {
            fs::write(path, "kept").await.unwrap();
            let file = fs::File::open(path).await.unwrap();
            let (before, hoard) = (descriptor_count(), hoard());
            assert_eq!(code(fs::write(path, "lost").await), REFUSED);
            assert_eq!(code(fs::read_dir(folder).await), REFUSED);
            assert_eq!(code(file.try_clone().await), REFUSED);
            assert_eq!(code(UnixStream::pair()), REFUSED);
            assert_eq!(code(Command::new("true").output().await), REFUSED);
            assert_eq!(code(signal(SignalKind::user_defined1())), REFUSED);
            let walked: Vec<_> = fs::walk_dir(folder).collect().await;
            assert_eq!(code(walked.into_iter().collect::<io::Result<Vec<_>>>()), REFUSED);

            drop(hoard);
            eventually("none has leaked", || descriptor_count() <= before);
            assert_eq!(fs::read(path).await.unwrap(), b"kept");
            assert!(Command::new("true").status().await.unwrap().success());
            let mut listener = signal(SignalKind::user_defined1()).unwrap();
            // SAFETY: `raise` has no preconditions.
            unsafe { libc::raise(libc::SIGUSR1) };
            assert_eq!(listener.recv().await, Some(()));
        });
    }
}

alone! {
    fn what_is_open_goes_on_working_and_stalls_are_still_handed_over() {
        let runtime = pool(2).build().unwrap();
        let (mut near, mut far) = runtime.block_on(connection());
        let mut file = fs::File::from_std(tempfile::tempfile().unwrap());
        let _hoard = hoard();

        // The monitor cannot open the file that says whether a thread is blocked.
        let gate = Gate::new();
        let stalled = gate.stall_on(&runtime, Blocked, 6);
        gate.arrivals.reach(6);
        let copying = runtime.spawn(async move {
            tendu::io::copy(&mut far, &mut file).await.unwrap();
            let mut text = [0; 4];
            file.read_exact_at(&mut text, 0).await.unwrap();
            text
        });
        runtime.spawn(async move {
            sleep(MOMENT).await;
            near.write_all(b"news").await.unwrap();
        });
        assert_eq!(&block(copying).unwrap(), b"news");
        eventually("six reports", || runtime.metrics().stall_count() >= 6);
        drop(gate);
        block(join_all(stalled));
    }
}

alone! {
    fn a_child_that_has_started_gives_its_status() {
        pool(2).build().unwrap().block_on(async {
            // The child has them again, as they are closed when it starts.
            let _hoard = hoard();
            let status = Command::new("sh").args(["-c", "sleep 0.05; exit 3"]).status();
            assert_eq!(status.await.unwrap().code(), Some(3));
        });
    }
}

alone! {
    fn a_runtime_starts_and_runs_timers_with_none() {
        let _hoard = hoard();
        let runtime = pool(2).build();
        if cfg!(feature = "tokio-compat") {
            // Tokio opens its poller at once.
            return assert!(runtime.unwrap_err().to_string().contains("ulimit -n"));
        }
        runtime.unwrap().block_on(async {
            tendu::spawn(async { sleep(MOMENT).await }).await.unwrap();
        });
    }
}
