//! Signals belong to the whole process, so each test that sends one runs alone, in a child.

use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures::FutureExt;
use futures::future::join;
use tendu::runtime::Builder;
use tendu::signal::ctrl_c;
use tendu::signal::unix::{SignalKind, signal};

use crate::common::{descriptor_count, isolated, run, runtime};
use crate::{cancel, raise};

const INTERRUPT: SignalKind = SignalKind::interrupt();
const USER: SignalKind = SignalKind::user_defined1();

/// A test whose body is a future that runs alone in a process.
macro_rules! alone {
    ($name:ident, $body:expr) => {
        #[test]
        fn $name() {
            isolated(concat!("signals::", stringify!($name)), || run(2, $body));
        }
    };
}

alone!(every_listener_of_that_signal_wakes_and_no_other, async {
    let mut other = signal(SignalKind::user_defined2()).unwrap();
    let mut tasks = Vec::new();
    for _ in 0..20 {
        let (mut listener, (waiting, started)) =
            (signal(USER).unwrap(), tendu::sync::channel::bounded(1));
        tasks.push(tendu::spawn(async move {
            join(listener.recv(), waiting.send(())).await.0
        }));
        started.recv().await.unwrap();
    }
    raise(USER);
    for task in tasks {
        assert_eq!(task.await.unwrap(), Some(()));
    }
    cancel(other.recv());
});

alone!(dropping_one_listener_does_not_rob_another, async {
    let (mut dropped, mut kept) = (signal(USER).unwrap(), signal(USER).unwrap());
    cancel(dropped.recv());
    drop(dropped);
    raise(USER);
    assert_eq!(kept.recv().await, Some(()));
});

alone!(
    a_burst_counts_as_one_and_a_cancelled_wait_takes_none,
    async {
        let mut listener = signal(INTERRUPT).unwrap();
        let mut woken = Box::pin(listener.recv());
        cancel(&mut woken);
        // More than a pipe holds.
        (0..70_000).for_each(|_| raise(INTERRUPT));
        drop(woken);
        assert_eq!(listener.recv().await, Some(()));
        cancel(listener.recv());
        assert_eq!(
            join(listener.recv(), async { raise(INTERRUPT) }).await.0,
            Some(())
        );
    }
);

alone!(ctrl_c_listens_from_the_call, async {
    let interrupted = ctrl_c();
    raise(INTERRUPT);
    interrupted.await.unwrap();
    cancel(ctrl_c());
});

alone!(a_signal_between_two_rounds_goes_to_the_next, async {
    for _ in 0..3 {
        cancel(ctrl_c());
        raise(INTERRUPT);
        ctrl_c().await.unwrap();

        let unfinished = ctrl_c();
        raise(INTERRUPT);
        drop(unfinished);
        ctrl_c().await.unwrap();
    }
});

alone!(other_signals_are_kept_and_never_end_the_process, async {
    drop(signal(SignalKind::terminate()).unwrap());
    (0..3).for_each(|_| raise(SignalKind::terminate()));
    assert_eq!(
        signal(SignalKind::terminate()).unwrap().recv().await,
        Some(())
    );
    cancel(signal(SignalKind::terminate()).unwrap().recv());
});

#[test]
fn no_wake_is_lost_between_runtimes() {
    const ROUNDS: usize = 1000;
    isolated("signals::no_wake_is_lost_between_runtimes", || {
        // A runtime that has waited for the signal, and that nobody runs any more.
        let idle = Builder::new_current_thread().build().unwrap();
        let runtimes = [runtime(1), runtime(2)];
        let (answer, answers) = std::sync::mpsc::channel();
        for runtime in &runtimes {
            let (mut listener, answer) = (signal(USER).unwrap(), answer.clone());
            runtime.spawn(async move {
                while listener.recv().await.is_some() && answer.send(()).is_ok() {}
            });
        }
        for _ in 0..ROUNDS {
            idle.block_on(async { cancel(signal(USER).unwrap().recv()) });
            raise(USER);
            assert_eq!(answers.iter().take(2).count(), 2);
        }
    });
}

#[test]
fn a_listener_outlives_its_runtimes_and_descriptors_stay_flat() {
    isolated(
        "signals::a_listener_outlives_its_runtimes_and_descriptors_stay_flat",
        || {
            let mut listener = signal(USER).unwrap();
            let mut on_a_new_runtime = || {
                let both = join(listener.recv(), async { raise(USER) });
                assert_eq!(runtime(1).block_on(both).0, Some(()));
            };
            on_a_new_runtime();
            let before = descriptor_count();
            (0..50).for_each(|_| on_a_new_runtime());
            assert_eq!(descriptor_count(), before);

            let handle = runtime(1).handle().clone();
            let _dead = handle.enter();
            assert_eq!(futures::executor::block_on(listener.recv()), None);
        },
    );
}

#[test]
fn a_runtime_that_waited_for_a_signal_is_freed_at_shutdown() {
    const NAME: &str = "signals::a_runtime_that_waited_for_a_signal_is_freed_at_shutdown";
    isolated(NAME, || {
        for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
            let captured = Arc::new(());
            let held = Arc::clone(&captured);
            builder.on_thread_start(move || _ = Arc::strong_count(&held));
            let runtime = builder.build().unwrap();
            runtime.block_on(async { cancel(signal(USER).unwrap().recv()) });
            drop((builder, runtime));
            assert_eq!(Arc::strong_count(&captured), 1);
        }
    });
}

#[test]
fn shutdown_ends_a_wait_from_outside() {
    isolated("signals::shutdown_ends_a_wait_from_outside", || {
        let (runtime, mut listener) = (runtime(1), signal(USER).unwrap());
        let handle = runtime.handle().clone();
        let _entered = handle.enter();
        let mut wait = tokio_test::task::spawn(listener.recv());
        assert!(wait.poll().is_pending());
        drop(runtime);
        assert!(wait.is_woken());
        assert_eq!(wait.poll(), std::task::Poll::Ready(None));
    });
}

#[test]
fn a_signal_that_cannot_be_caught_is_an_error() {
    for number in [libc::SIGKILL, libc::SIGSTOP, libc::SIGSEGV, 0, -1, 1000] {
        let error = signal(SignalKind::from_raw(number)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "signal {number}");
    }
}

#[test]
fn the_second_ctrl_c_that_nobody_takes_ends_the_process() {
    const NAME: &str = "signals::the_second_ctrl_c_that_nobody_takes_ends_the_process";
    const PRESSES: &str = "TENDU_TEST_PRESSES";
    if let Ok(presses) = std::env::var(PRESSES) {
        return run(1, async move {
            // Finished but not dropped, as one that is pinned outside a loop is.
            let mut first = Box::pin(ctrl_c());
            raise(INTERRUPT);
            first.as_mut().await.unwrap();
            (0..presses.parse().unwrap()).for_each(|_: u8| raise(INTERRUPT));
        });
    }
    let after = |presses: &str| -> ExitStatus {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--exact", NAME])
            .env(PRESSES, presses)
            .output()
            .unwrap()
            .status
    };
    assert!(after("1").success());
    assert_eq!(after("2").signal(), Some(libc::SIGINT));
}

/// How often another library's handler has run.
static OTHERS: AtomicUsize = AtomicUsize::new(0);

/// Listens as `signal-hook` and Tokio do.
fn listen_through_the_registry() {
    // SAFETY: the action only adds to an atomic.
    unsafe { signal_hook_registry::register(libc::SIGINT, || _ = OTHERS.fetch_add(1, Relaxed)) }
        .unwrap();
}

fn both_libraries_get_three_presses() {
    (0..3).for_each(|_| raise(INTERRUPT));
    assert_eq!(OTHERS.load(Relaxed), 3);
    assert!(ctrl_c().now_or_never().unwrap().is_ok());
}

alone!(ctrl_c_is_left_to_a_library_that_listened_first, async {
    listen_through_the_registry();
    cancel(ctrl_c());
    both_libraries_get_three_presses();
});

alone!(ctrl_c_is_left_to_a_library_that_listened_later, async {
    cancel(ctrl_c());
    listen_through_the_registry();
    both_libraries_get_three_presses();
});

alone!(ctrl_c_is_left_to_a_handler_in_c, async {
    extern "C" fn count(_: libc::c_int) {
        OTHERS.fetch_add(1, Relaxed);
    }
    // SAFETY: the handler only adds to an atomic.
    unsafe { libc::signal(libc::SIGINT, count as *const () as usize) };
    cancel(ctrl_c());
    both_libraries_get_three_presses();
});

alone!(
    with_tokios_rules_no_signal_is_kept_and_none_is_fatal,
    async {
        let listen = || tendu::signal::unix::signal_from_now(INTERRUPT).unwrap();
        drop(listen());
        (0..3).for_each(|_| raise(INTERRUPT));
        let mut listener = listen();
        cancel(listener.recv());
        raise(INTERRUPT);
        assert_eq!(listener.recv().await, Some(()));
    }
);
