//! Devices that are full or silent, and runtimes that end.

use std::task::Poll;

use rustix::process::{Resource, Rlimit, setrlimit};
use tendu::fs::{self, File};
use tendu::io::{AsyncReadExt, AsyncWriteExt, BufWriter};
use tendu::runtime::Builder;
use tendu::time::timeout;

use crate::common::{isolated, watchdog};
use crate::support::{MOMENT, Scratch, StuckPool, code, open_both_ways, poll_once, run};

#[cfg(any(target_os = "linux", target_os = "freebsd"))]
#[test]
fn a_full_device_fails_the_write_itself() {
    run(async |_| {
        let mut full = File::options().write(true).open("/dev/full").await.unwrap();
        let error = full.write(b"x").await.unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
        assert_eq!(error.raw_os_error(), Some(libc::ENOSPC));
        assert_eq!(code(full.write_at(b"x", 0).await), Some(libc::ENOSPC));
        assert_eq!(code(fs::write("/dev/full", "x").await), Some(libc::ENOSPC));

        let mut buffered = BufWriter::new(full);
        buffered.write_all(b"accepted").await.unwrap();
        assert_eq!(code(buffered.flush().await), Some(libc::ENOSPC));
        assert_eq!(code(buffered.flush().await), Some(libc::ENOSPC));
    });
}

#[test]
fn a_size_limit_accepts_only_what_was_written() {
    isolated("faults::a_size_limit_accepts_only_what_was_written", || {
        const LIMIT: usize = 1 << 20;
        // SAFETY: ignoring a signal installs no code of ours.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        let limit = Some(LIMIT as u64);
        setrlimit(
            Resource::Fsize,
            Rlimit {
                current: limit,
                maximum: limit,
            },
        )
        .unwrap();
        run(async |scratch| {
            let mut file = scratch.file("");
            let too_much = vec![b'x'; LIMIT + 1];
            assert_eq!(file.write(&too_much).await.unwrap(), LIMIT);
            assert_eq!(code(file.write(b"y").await), Some(libc::EFBIG));
            file.sync_all().await.unwrap();
            assert_eq!(scratch.text().len(), LIMIT);
            assert_eq!(
                code(file.write_all_at(&too_much, 0).await),
                Some(libc::EFBIG)
            );
            assert_eq!(
                code(fs::write(scratch.path("other"), too_much).await),
                Some(libc::EFBIG)
            );

            let mut buffered = BufWriter::new(file);
            buffered.write_all(b"accepted").await.unwrap();
            assert_eq!(code(buffered.flush().await), Some(libc::EFBIG));
            assert_eq!(code(buffered.flush().await), Some(libc::EFBIG));
        });
    });
}

#[test]
fn a_cancelled_write_to_a_full_fifo_does_not_hold_up_shutdown() {
    let scratch = Scratch::new();
    let (_reader, path) = (open_both_ways(&scratch.fifo()), scratch.path("fifo"));
    run(async |_| {
        let writing = fs::write(path, vec![1; 2 << 20]);
        timeout(MOMENT, writing).await.unwrap_err();
    });
}

#[test]
fn write_waits_for_a_fifo_to_get_a_reader() {
    run(async |scratch| {
        let (fifo, sent) = (scratch.fifo(), vec![7; 1 << 20]);
        let mut writing = Box::pin(fs::write(&fifo, &sent));
        timeout(MOMENT, &mut writing).await.unwrap_err();
        let ((), received) = futures::try_join!(writing, fs::read(&fifo)).unwrap();
        assert!(received == sent);
    });
}

#[test]
fn a_fifo_that_never_opens_does_not_keep_the_process_alive() {
    isolated(
        "faults::a_fifo_that_never_opens_does_not_keep_the_process_alive",
        || {
            run(async |_| {
                let scratches = [(); 4].map(|()| Scratch::new());
                let [open, create, read, write] = scratches.each_ref().map(Scratch::fifo);
                timeout(MOMENT, File::open(open)).await.unwrap_err();
                timeout(MOMENT, File::create(create)).await.unwrap_err();
                timeout(MOMENT, fs::read(read)).await.unwrap_err();
                timeout(MOMENT, fs::write(write, "x")).await.unwrap_err();
            });
        },
    );
}

#[test]
fn shutdown_waits_for_cancelled_changes() {
    watchdog(|| {
        let (scratch, pool) = (Scratch::new(), StuckPool::new());
        pool.cancel(scratch.file("abcdef").set_len(3));
        pool.cancel(fs::write(scratch.path("whole"), "ghi"));
        pool.shut_down();
        assert_eq!(scratch.text(), "abc");
        assert_eq!(std::fs::read(scratch.path("whole")).unwrap(), b"ghi");
    });
}

#[test]
fn a_call_that_a_dead_runtime_refused_fails_and_never_lands() {
    run(async |scratch| {
        let mut file = scratch.uncached_file("ok").await;
        let dead = Builder::new_current_thread()
            .build()
            .unwrap()
            .handle()
            .clone();
        {
            let _entered = dead.enter();
            assert!(matches!(poll_once(file.set_len(0)), Poll::Ready(Err(_))));
            assert!(matches!(
                poll_once(file.read(&mut [0])),
                Poll::Ready(Err(_))
            ));
            let Poll::Ready(Err(error)) = poll_once(fs::metadata("/")) else {
                panic!("the call was not refused");
            };
            assert!(error.to_string().contains("shut"), "{error}");
        }
        assert_eq!(file.read(&mut [0; 4]).await.unwrap(), 2);
    });
}
