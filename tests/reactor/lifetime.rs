//! Timers and descriptors that outlive their runtime, or leave it.

use std::io::Write;
use std::sync::mpsc;

use futures::executor::block_on;
use tendu::io::AsyncReadExt;
use tendu::time::{Instant, sleep, sleep_until};

use crate::common::{runtime, watchdog};
use crate::readiness::{byte, pipe};
use crate::{HOUR, Probe, current_thread, ms, panic_of};

#[test]
fn shutdown_wakes_waiters_and_they_carry_on_elsewhere() {
    watchdog(|| {
        let (first, probe) = (runtime(2), Probe::new());
        let entered = first.enter();
        let ((reader, mut writer), mut long) = (pipe(), sleep(HOUR));
        let mut read = Box::pin(reader.read_with(byte));
        assert!(probe.poll(&mut long).is_pending() && probe.poll(&mut read).is_pending());
        drop(entered);
        drop(first);
        assert_eq!((probe.wakes(), probe.held()), (2, 0));

        assert!(probe.poll(&mut long).is_pending() && probe.poll(&mut read).is_pending());
        let deadline = Instant::now() + ms(2);
        std::pin::Pin::new(&mut long).reset(deadline);
        block_on(long);
        assert!(Instant::now() >= deadline);
        writer.write_all(b"x").unwrap();
        assert_eq!(block_on(read).unwrap(), Some(b'x'));
    });
}

#[test]
fn waiting_in_a_dead_runtime_fails_clearly() {
    watchdog(|| {
        let runtime = runtime(1);
        let (handle, past) = (runtime.handle().clone(), Instant::now());
        let _entered = handle.enter();
        let (reader, _writer) = pipe();
        drop(runtime);

        for _ in 0..2 {
            let error = block_on(reader.read_with(byte)).unwrap_err();
            assert!(error.to_string().contains("shut down"));
        }
        assert!(panic_of(|| block_on(sleep(HOUR))).contains("shut down"));
        block_on(sleep_until(past));
    });
}

#[test]
fn a_task_that_sleeps_during_shutdown_is_cancelled_quietly() {
    watchdog(|| {
        let (runtime, (started, has_started)) = (runtime(1), mpsc::channel());
        let task = runtime.spawn(async move {
            let (reader, _writer) = pipe();
            started.send(()).unwrap();
            block_on(reader.readable()).unwrap_err();
            sleep(HOUR).await;
        });
        has_started.recv().unwrap();
        drop(runtime);
        assert!(block_on(task).unwrap_err().is_cancelled());
    });
}

#[test]
fn a_wait_that_races_with_shutdown_ends() {
    watchdog(|| {
        for _ in 0..200 {
            let runtime = runtime(1);
            let (handle, (started, has_started)) = (runtime.handle().clone(), mpsc::channel());
            let waiter = std::thread::spawn(move || {
                let _entered = handle.enter();
                let (reader, _writer) = pipe();
                started.send(()).unwrap();
                block_on(reader.readable())
            });
            has_started.recv().unwrap();
            drop(runtime);
            assert!(waiter.join().unwrap().is_err());
        }
    });
}

#[test]
fn waits_leave_a_runtime_that_nobody_runs() {
    watchdog(|| {
        let (idle, probe) = (current_thread(), Probe::new());
        let entered = idle.enter();
        let ((reader, mut writer), mut short) = (pipe(), sleep(ms(20)));
        let _ = probe.poll(&mut short);
        drop(entered);

        runtime(1).block_on(async {
            short.await;
            writer.write_all(b"x").unwrap();
            reader.readable().await.unwrap();
        });
    });
}

#[test]
fn a_descriptor_leaves_an_idle_runtime_for_another_executor() {
    watchdog(|| {
        let (idle, probe) = (current_thread(), Probe::new());
        let (reader, mut writer) = idle.block_on(async { pipe() });
        let mut read = Box::pin(reader.read_with(byte));
        assert!(probe.poll(&mut read).is_pending());
        writer.write_all(b"x").unwrap();
        assert_eq!(block_on(read).unwrap(), Some(b'x'));
    });
}

#[test]
fn a_timer_leaves_an_idle_runtime_for_another_executor() {
    watchdog(|| {
        let (idle, mut timer) = (current_thread(), sleep(HOUR));
        idle.block_on(async { assert!(Probe::new().poll(&mut timer).is_pending()) });
        std::pin::Pin::new(&mut timer).reset(Instant::now() + ms(200));
        block_on(timer);
    });
}

#[test]
fn a_cancelled_read_does_not_tie_a_descriptor_to_an_idle_runtime() {
    watchdog(|| {
        let (idle, probe) = (current_thread(), Probe::new());
        let (mut reader, mut writer) = idle.block_on(async { pipe() });
        idle.block_on(async { assert!(probe.poll(&mut reader.read(&mut [0])).is_pending()) });
        writer.write_all(b"x").unwrap();
        runtime(1).block_on(reader.readable()).unwrap();
    });
}

#[test]
fn a_descriptor_that_two_current_thread_runtimes_wait_for_needs_neither_to_run() {
    watchdog(|| {
        for runs in 0..2 {
            let (runtimes, probe) = ([current_thread(), current_thread()], Probe::new());
            let (reader, mut writer) = runtimes[0].block_on(async { pipe() });
            let mut waits = [(); 2].map(|()| Box::pin(reader.readable()));
            for (runtime, wait) in runtimes.iter().zip(&mut waits) {
                runtime.block_on(async { assert!(probe.poll(wait).is_pending()) });
            }
            writer.write_all(b"x").unwrap();
            runtimes[runs].block_on(&mut waits[runs]).unwrap();
        }
    });
}

#[test]
fn waits_do_not_move_to_a_runtime_that_is_only_entered() {
    watchdog(|| {
        let (running, idle, probe) = (runtime(1), current_thread(), Probe::new());
        let _outer = running.enter();
        let ((reader, mut writer), mut short) = (pipe(), sleep(ms(20)));
        let _ = probe.poll(&mut short);

        let _inner = idle.enter();
        let mut readable = Box::pin(reader.readable());
        assert!(probe.poll(&mut readable).is_pending());
        block_on(short);
        writer.write_all(b"x").unwrap();
        block_on(readable).unwrap();
    });
}

#[test]
#[cfg(target_os = "linux")]
#[cfg(not(feature = "tokio-compat"))] // Tokio has descriptors of its own.
fn descriptors_are_few_and_close_at_shutdown() {
    crate::common::isolated(
        "lifetime::descriptors_are_few_and_close_at_shutdown",
        || {
            let open = crate::common::descriptor_count;
            let before = open();
            let runtime = runtime(64);
            assert!(open() - before <= 1, "no poller is open yet");

            let handle = runtime.handle().clone();
            let entered = handle.enter();
            let (_pipe, mut long) = (pipe(), sleep(HOUR));
            assert!(Probe::new().poll(&mut long).is_pending());
            drop(entered);
            drop((runtime, handle));
            assert_eq!(open(), before + 2, "only the pipe is left");
        },
    );
}
