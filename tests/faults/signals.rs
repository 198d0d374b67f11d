//! A storm of signals that interrupts the system calls of every thread.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, mem, process, ptr, thread};

use rustix::fs::{CWD, Mode, mkfifoat};
use tendu::io::AsyncReadExt;
use tendu::process::Command;
use tendu::runtime::StallKind::Blocked;
use tendu::signal::unix::{SignalKind, signal};

use crate::common::eventually;
use crate::stress_until;
use crate::support::{Gate, block, join_all, on_drop, pool};

/// Between two gusts. Much less would leave the threads no time for anything else.
const LULL: Duration = Duration::from_micros(200);

/// How many times every thread has been sent the signal.
static GUSTS: AtomicUsize = AtomicUsize::new(0);

/// Runs `test` while each thread of this process keeps getting `SIGUSR1`.
fn in_a_storm(test: impl FnOnce()) {
    let over = AtomicBool::new(false);
    thread::scope(|scope| {
        let _end = on_drop(|| over.store(true, Relaxed));
        scope.spawn(|| {
            while !over.load(Relaxed) {
                for thread in fs::read_dir("/proc/self/task").unwrap().flatten() {
                    let id: libc::pid_t = thread.file_name().to_str().unwrap().parse().unwrap();
                    // SAFETY: the call takes plain numbers, and reaches only this process.
                    unsafe { libc::syscall(libc::SYS_tgkill, process::id(), id, libc::SIGUSR1) };
                }
                GUSTS.fetch_add(1, Relaxed);
                thread::sleep(LULL);
            }
        });
        test();
    });
}

/// Installs a handler without `SA_RESTART`, as profilers and C libraries do.
fn interrupt_system_calls() {
    extern "C" fn handle(_: libc::c_int) {}
    // SAFETY: all zeroes is a valid `sigaction`, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        assert_eq!(libc::sigaction(libc::SIGUSR1, &action, ptr::null_mut()), 0);
    }
}

fn weather_some_gusts() {
    let enough = GUSTS.load(Relaxed) + 50;
    eventually("more gusts", || GUSTS.load(Relaxed) > enough);
}

alone! {
    fn no_byte_or_message_is_lost_and_no_timer_is_early() {
        interrupt_system_calls();
        in_a_storm(|| {
            for workers in [1, 4] {
                let enough = GUSTS.load(Relaxed) + 300;
                stress_until(&pool(workers).build().unwrap(), || GUSTS.load(Relaxed) > enough);
            }
        });
    }
}

alone! {
    fn long_waits_outlast_it() {
        interrupt_system_calls();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fifo");
        mkfifoat(CWD, &path, Mode::RWXU).unwrap();
        let runtime = pool(1).build().unwrap();
        in_a_storm(|| {
            let (gate, fifo) = (Gate::new(), path.clone());
            let stalled = gate.stall_on(&runtime, Blocked, 3);
            let reading = runtime.spawn(async move {
                let mut file = tendu::fs::File::open(fifo).await.unwrap();
                let mut text = [0; 8];
                let count = file.read(&mut text).await.unwrap();
                text[..count].to_vec()
            });
            let waiting = runtime.spawn(Command::new("sleep").arg("0.1").output());
            gate.arrivals.reach(3);
            weather_some_gusts();
            let mut writer = fs::File::options().write(true).open(&path).unwrap();
            weather_some_gusts();
            writer.write_all(b"news").unwrap();
            assert_eq!(block(reading).unwrap(), b"news");
            assert!(block(waiting).unwrap().unwrap().status.success());
            eventually("three reports", || runtime.metrics().stall_count() >= 3);
            drop(gate);
            block(join_all(stalled));
        });
    }
}

alone! {
    fn listeners_hear_it_and_another_signal_within_it() {
        let runtime = pool(2).build().unwrap();
        let _entered = runtime.enter();
        let listeners: Vec<_> = (0..8).map(|_| signal(SignalKind::user_defined1())).collect();
        let mut other = signal(SignalKind::user_defined2()).unwrap();
        in_a_storm(|| {
            let listening = listeners.into_iter().map(|listener| {
                runtime.spawn(async move {
                    let mut listener = listener.unwrap();
                    for _ in 0..100 {
                        assert_eq!(listener.recv().await, Some(()));
                    }
                })
            });
            let listening = Vec::from_iter(listening);
            for _ in 0..100 {
                // SAFETY: `raise` has no preconditions.
                unsafe { libc::raise(libc::SIGUSR2) };
                assert_eq!(block(other.recv()), Some(()));
            }
            block(join_all(listening));
        });
    }
}
