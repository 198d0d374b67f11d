//! Few descriptors, refused system calls, and the memory of a burst.

use std::sync::{Arc, Barrier};

use futures::future::{try_join, try_join_all};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tendu::io::{AsyncReadExt, AsyncWriteExt};
use tendu::net::UnixStream;
use tendu::runtime::Runtime;
use tendu::time::{Instant, sleep, sleep_until};

use crate::common::{isolated, runtime};
use crate::heap::live_bytes;
use crate::readiness::pipe;
use crate::{HOUR, Probe, ms};

fn limit_descriptors(count: u64) {
    let (current, usual) = (Some(count), getrlimit(Resource::Nofile));
    setrlimit(Resource::Nofile, Rlimit { current, ..usual }).unwrap();
}

/// Opens descriptors until the OS refuses.
fn take_free_descriptors() -> Vec<std::fs::File> {
    std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()).collect()
}

/// Waits for a timer and a socket from each of `threads` threads. `between` runs once the sockets
/// are open, and before the first wait.
fn wait_everywhere<R>(runtime: &Runtime, threads: usize, between: impl FnOnce() -> R) -> R {
    let (_entered, barrier) = (runtime.enter(), Arc::new(Barrier::new(threads)));
    let pairs = Vec::from_iter((0..threads).map(|_| UnixStream::pair().unwrap()));
    let result = between();
    let tasks = pairs.into_iter().map(|(mut reader, mut writer)| {
        let barrier = barrier.clone();
        runtime.spawn(async move {
            barrier.wait();
            let (deadline, mut byte) = (Instant::now() + ms(2), [0]);
            let write = async {
                sleep_until(deadline).await;
                writer.write_all(b"x").await
            };
            try_join(reader.read_exact(&mut byte), write).await.unwrap();
            assert!(byte == *b"x" && Instant::now() >= deadline);
        })
    });
    runtime.block_on(try_join_all(tasks)).unwrap();
    result
}

#[test]
fn many_busy_workers_leave_most_descriptors_to_the_program() {
    isolated(
        "limits::many_busy_workers_leave_most_descriptors_to_the_program",
        || {
            limit_descriptors(1024);
            let runtime = runtime(256);
            wait_everywhere(&runtime, 256, || ());
            assert!(take_free_descriptors().len() > 700);
        },
    );
}

#[test]
fn waits_work_when_no_further_poller_can_be_opened() {
    isolated(
        "limits::waits_work_when_no_further_poller_can_be_opened",
        || {
            limit_descriptors(256);
            wait_everywhere(&runtime(8), 8, take_free_descriptors);
        },
    );
}

#[test]
fn a_socket_that_can_get_no_poller_fails_with_the_cause_and_works_afterwards() {
    let name = "limits::a_socket_that_can_get_no_poller_fails_with_the_cause_and_works_afterwards";
    isolated(name, || {
        limit_descriptors(256);
        let (ours, mut theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        crate::current_thread().block_on(async {
            let (copy, taken) = (ours.try_clone().unwrap(), take_free_descriptors());
            let error = UnixStream::from_std(copy).unwrap_err();
            assert_eq!(error.raw_os_error(), Some(libc::EMFILE));
            sleep(ms(1)).await;

            drop(taken);
            std::io::Write::write_all(&mut theirs, b"x").unwrap();
            UnixStream::from_std(ours)
                .unwrap()
                .readable()
                .await
                .unwrap();
        });
    });
}

/// On Linux, `polling` itself needs some of these.
#[test]
#[cfg(not(tendu_portable))]
fn optional_system_calls_may_be_refused() {
    isolated("limits::optional_system_calls_may_be_refused", || {
        let calls = [
            libc::SYS_timerfd_create,
            libc::SYS_timerfd_settime,
            libc::SYS_epoll_pwait2,
            libc::SYS_prlimit64,
        ];
        for (call, errno) in calls
            .into_iter()
            .flat_map(|it| [(it, libc::ENOSYS), (it, libc::EPERM)])
        {
            // A filter lasts as long as its thread.
            let filtered = std::thread::spawn(move || {
                crate::common::refuse(call, None, errno);
                // The third task can pass the barrier only after a hand-over.
                wait_everywhere(&runtime(2), 3, || ());
                wait_everywhere(&crate::current_thread(), 1, || ());
            });
            filtered.join().unwrap();
        }
    });
}

#[test]
fn a_burst_of_waits_leaves_little_behind() {
    isolated("limits::a_burst_of_waits_leaves_little_behind", || {
        let (runtime, probe) = (runtime(2), Probe::new());
        let (_entered, (reader, _writer)) = (runtime.enter(), pipe());
        let before = live_bytes();
        let mut waits: Vec<_> = (0..200_000)
            .map(|number| (number, sleep(HOUR), Box::pin(reader.readable())))
            .collect();
        for (_, timer, readable) in &mut waits {
            assert!(probe.poll(timer).is_pending() && probe.poll(readable).is_pending());
        }
        waits.retain(|(number, ..)| number % 10_000 == 9_999);
        waits.shrink_to_fit();
        let kept = live_bytes() - before;
        assert!(kept < 256 << 10, "{kept} bytes stay for 20 survivors");
    });
}
