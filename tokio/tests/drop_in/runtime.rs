//! The wrapped runtime types, and using both crates' names in one program.

use std::future::pending;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::task::Poll;
use std::time::Duration;

use tokio::net::UdpSocket;
use tokio::runtime::{Builder, Handle, Runtime, RuntimeMetrics, is_rt_shutdown_err, worker_index};

use crate::common::{isolated_with, watchdog};
use crate::support::{Wakes, once};

#[test]
fn metrics_are_live_and_tendus_stay_a_snapshot() {
    let runtime = Builder::new_current_thread().build().unwrap();
    let live = runtime.metrics();
    let snapshot = tendu::runtime::Runtime::metrics(&runtime);
    let _task = runtime.spawn(pending::<()>());
    assert_eq!((live.num_alive_tasks(), snapshot.num_alive_tasks()), (1, 0));
}

#[test]
fn each_live_counter_is_the_snapshots() {
    let runtime = Builder::new_current_thread().build().unwrap();
    runtime.block_on(async { tokio::time::sleep(Duration::from_millis(20)).await });
    let _queued = [(); 2].map(|()| runtime.spawn(async {}));
    let (live, snapshot) = (
        runtime.metrics(),
        tendu::runtime::Runtime::metrics(&runtime),
    );
    macro_rules! assert_same {
        ($($counter:ident($($worker:literal)?)),*) => {
            $(assert_eq!(live.$counter($($worker)?), snapshot.$counter($($worker)?));)*
        };
    }
    assert_same!(num_workers(), num_alive_tasks(), global_queue_depth());
    assert_same!(worker_total_busy_duration(0), worker_park_count(0));
    assert_same!(worker_park_unpark_count(0));
    assert_eq!(live.global_queue_depth(), 2);
    std::panic::catch_unwind(|| live.worker_park_count(1)).unwrap_err();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn both_names_reach_one_runtime() {
    let ours: tendu::task::JoinHandle<_> =
        tokio::spawn(async { tendu::runtime::Handle::current() });
    let handle = Handle::from(ours.await.unwrap());
    assert_eq!(handle.metrics().num_workers(), 3);

    let mut set: tokio::task::JoinSet<_> = tendu::task::JoinSet::new();
    set.spawn_on(async { 1 }, &handle);
    assert_eq!(set.join_all().await, [1]);
}

#[test]
fn a_task_is_known_by_the_callers_line() {
    let runtime = Builder::new_current_thread().build().unwrap();
    let (_task, line) = (runtime.spawn(pending::<()>()), line!());
    runtime.block_on(tokio::task::yield_now());
    let dump = runtime.handle().dump().to_string();
    assert!(dump.contains(&format!("{}:{line}:", file!())), "{dump}");
}

#[test]
fn the_wrappers_cross_threads_and_unwinding() {
    fn shared<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    shared::<(Runtime, Handle, RuntimeMetrics)>();
}

#[test]
fn a_paused_clock_advances_to_the_longest_wait() {
    #[tokio::main(flavor = "current_thread", start_paused = true)]
    async fn wait() {
        tokio::time::sleep(Duration::MAX).await;
        let never = tokio::time::timeout(Duration::MAX, pending::<()>());
        never.await.unwrap_err();
    }
    watchdog(wait);
}

/// Runs `test` in a process with these values of `TENDU_WORKERS` and `TOKIO_WORKER_THREADS`.
fn with_variables(name: &str, tendu: &str, tokio: &str, test: fn()) {
    let variables = [("TENDU_WORKERS", tendu), ("TOKIO_WORKER_THREADS", tokio)];
    isolated_with(&format!("runtime::{name}"), &variables, test);
}

#[test]
fn tokios_variable_sets_the_default_number_of_workers() {
    with_variables(
        "tokios_variable_sets_the_default_number_of_workers",
        "",
        " 7 ",
        || {
            assert_eq!(Runtime::new().unwrap().metrics().num_workers(), 7);
            let chosen = Builder::new_multi_thread().worker_threads(3).build();
            assert_eq!(chosen.unwrap().metrics().num_workers(), 3);
        },
    );
}

#[test]
fn tendus_variable_comes_first() {
    with_variables("tendus_variable_comes_first", "5", "7", || {
        assert_eq!(Runtime::new().unwrap().metrics().num_workers(), 5);
    });
}

#[test]
fn a_bad_value_is_an_error_only_where_it_is_read() {
    with_variables(
        "a_bad_value_is_an_error_only_where_it_is_read",
        "",
        "0",
        || {
            let error = Runtime::new().unwrap_err().to_string();
            assert!(
                error.starts_with("TOKIO_WORKER_THREADS is \"0\""),
                "{error}"
            );
            Builder::new_current_thread().build().unwrap();
            tendu::runtime::Runtime::new().unwrap();
        },
    );
}

#[test]
fn a_socket_ends_with_the_drop_in_runtime_that_made_it() {
    let bind = || tokio::net::TcpListener::bind("127.0.0.1:0");
    let made_by_drop_in = Runtime::new().unwrap().block_on(bind()).unwrap();
    let made_by_tendu = tendu::runtime::Runtime::new()
        .unwrap()
        .block_on(bind())
        .unwrap();

    Runtime::new().unwrap().block_on(async {
        assert!(once(made_by_tendu.accept()).is_pending());
        let outcome = once(made_by_drop_in.accept());
        assert!(
            matches!(&outcome, Poll::Ready(Err(error)) if is_rt_shutdown_err(error)),
            "{outcome:?}"
        );
    });
}

#[track_caller]
fn assert_panics(words: &str, misuse: impl FnOnce() + UnwindSafe) {
    let payload = std::panic::catch_unwind(misuse).unwrap_err();
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let text = formatted.or(payload.downcast_ref().copied()).unwrap();
    assert!(text.contains(words), "{text}");
}

#[test]
fn the_texts_that_programs_search_for_are_there() {
    const SHUT_DOWN: &str = "A Tokio 1.x context was found, but it is being shutdown.";
    let runtime = Runtime::new().unwrap();
    let panicked = runtime.block_on(runtime.spawn(async { panic!("oops") }));
    assert!(format!("{panicked:?}").starts_with("Err(JoinError::Panic("));

    let (handle, task) = (runtime.handle().clone(), runtime.spawn(pending::<()>()));
    let socket = runtime.block_on(UdpSocket::bind("127.0.0.1:0")).unwrap();
    drop(runtime);
    assert!(format!("{:?}", handle.block_on(task)).starts_with("Err(JoinError::Cancelled("));
    let errors = [
        handle.block_on(UdpSocket::bind("127.0.0.1:0")).unwrap_err(),
        tendu::block_on(socket.readable()).unwrap_err(),
    ];
    assert!(
        errors.iter().all(|it| it.to_string().contains(SHUT_DOWN)),
        "{errors:?}"
    );
    let sleep = || handle.block_on(async { tokio::time::sleep(Duration::MAX).await });
    assert_panics(SHUT_DOWN, sleep);
}

#[test]
fn misuse_panics_with_the_words_that_programs_search_for() {
    assert_panics("there is no reactor running", || drop(Handle::current()));
    assert_panics("`period` must be non-zero.", || {
        drop(tokio::time::interval(Duration::ZERO));
    });
    assert_panics("Cannot start a runtime from within a runtime", || {
        let runtime = Builder::new_current_thread().build().unwrap();
        runtime.block_on(async { runtime.block_on(async {}) });
    });
}

#[test]
fn a_handles_block_on_that_blocks_leaves_the_tasks_to_the_runtimes_thread() {
    watchdog(|| {
        let runtime = Builder::new_current_thread().build().unwrap();
        let handle = runtime.handle().clone();
        handle.block_on(async {
            tokio::task::yield_now().await;
            let task = tokio::spawn(async { 7 });
            let thread = std::thread::spawn(move || runtime.block_on(task).unwrap());
            assert_eq!(thread.join().unwrap(), 7);
        });
    });
}

#[test]
fn a_handles_block_on_is_no_worker_but_runs_tasks_and_timers_while_it_waits() {
    watchdog(|| {
        let runtime = Builder::new_current_thread().build().unwrap();
        let handle = runtime.handle();
        handle.block_on(async {
            tokio::time::sleep(Duration::from_millis(1)).await;
            assert_eq!(worker_index(), None);
            let task = tokio::spawn(async { worker_index() });
            let index = tokio::task::block_in_place(|| handle.block_on(task));
            assert_eq!(index.unwrap(), Some(0));
        });
    });
}

#[test]
fn the_end_of_its_runtime_wakes_a_wait_on_another_executor() {
    let runtime = Builder::new_current_thread().build().unwrap();
    let socket = runtime.block_on(UdpSocket::bind("127.0.0.1:0")).unwrap();
    let (wakes, mut readable) = (Wakes::new(), std::pin::pin!(socket.readable()));
    assert!(wakes.poll(&mut readable).is_pending());
    drop(runtime);
    assert_eq!(wakes.take(), 1);
    assert!(matches!(wakes.poll(readable), Poll::Ready(Err(error)) if is_rt_shutdown_err(&error)));
}
