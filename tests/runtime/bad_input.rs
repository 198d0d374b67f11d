//! Misuse and refusals end in an error, or a panic at the caller's line, that says what to do.

use std::env;
use std::io::ErrorKind;

use tendu::runtime::{Builder, Handle, Runtime};
use tendu::task::{self, block_in_place, spawn_local};
use tendu::time::sleep;

use crate::common::{descriptor_count, isolated, isolated_with, run};
use crate::support::*;

#[test]
fn a_count_out_of_range() {
    let mut builder = Builder::new_multi_thread();
    panics_here("from 1 to", || _ = builder.worker_threads(0));
    panics_here("from 1 to", || _ = builder.worker_threads(usize::MAX));
    panics_here("at least 1", || _ = builder.max_blocking_threads(0));
}

#[test]
fn settings_that_cannot_work() {
    let error = pool(1).start_paused(true).build().unwrap_err();
    assert!(error.to_string().contains("new_current_thread"));
    let error = pool(2).thread_name("a\0b").build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains("NUL"));
}

#[test]
fn a_bad_tendu_workers() {
    for value in [
        "abc",
        "0",
        "-1",
        "2.5",
        "2 4",
        "1\nforged",
        "99999999999999999999",
    ] {
        let name = "bad_input::a_bad_tendu_workers";
        let Some(_) = isolated_with(name, &[("TENDU_WORKERS", value)], || {
            let (error, value) = (Runtime::new().unwrap_err(), env::var("TENDU_WORKERS"));
            let complaint = format!("TENDU_WORKERS is {:?}; set it to", value.unwrap());
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().starts_with(&complaint), "{error}");
            panics_here(&complaint, || tendu::block_on(async {}));
            drop((one_thread(), pool(1).build().unwrap()));
        }) else {
            return;
        };
    }
}

#[test]
fn block_on_in_async_code() {
    async fn nest() {
        let (handle, other) = (Handle::current(), one_thread());
        panics_here("`.await`", || handle.block_on(async {}));
        panics_here("`.await`", || other.block_on(async {}));
        panics_here("`.await`", || tendu::block_on(async {}));
        sleep(MOMENT).await;
    }
    on_one_thread(|runtime| {
        runtime.block_on(nest());
        runtime.block_on(runtime.spawn(nest())).unwrap();
    });
}

#[test]
fn calls_that_need_another_context() {
    panics_here("pass a `Handle`", || _ = Handle::current());
    panics_here("`task::try_id`", || _ = task::id());
    let misplace = || panics_here("current_thread", || spawn_local(async {}));
    misplace();
    run(1, async move {
        misplace();
        tendu::spawn(async move { misplace() }).await.unwrap();
    });
    one_thread().block_on(async {
        panics_here("`spawn_blocking`", || block_in_place(|| {}));
        task::spawn_blocking(misplace).await.unwrap();
    });
}

#[test]
fn into_panic_on_a_cancelled_task() {
    let task = one_thread().spawn(async {});
    let error = block(task).unwrap_err();
    panics_here("`is_panic`", || error.into_panic());
}

#[test]
fn enter_guards_dropped_out_of_order() {
    elsewhere(|| {
        let (a, b) = (one_thread(), one_thread());
        let (first, second) = (a.enter(), b.enter());
        std::mem::forget(second);
        let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(first)));
        let message: &str = *payload.unwrap_err().downcast().unwrap();
        assert!(message.contains("reverse of the order"));
    });
}

#[test]
fn the_default_runtime_starts_at_a_later_try() {
    let name = "bad_input::the_default_runtime_starts_at_a_later_try";
    isolated(name, || {
        // SAFETY: no other thread of this process reads the environment meanwhile.
        unsafe { env::set_var("TENDU_WORKERS", "many") };
        let refusal = std::panic::catch_unwind(|| tendu::block_on(async {}));
        let message = refusal.unwrap_err().downcast::<String>().unwrap();
        assert!(message.contains("TENDU_WORKERS"), "{message}");
        // SAFETY: as above.
        unsafe { env::remove_var("TENDU_WORKERS") };
        assert_eq!(tendu::block_on(tendu::spawn(async { 7 })).unwrap(), 7);
    });
}

#[cfg(target_os = "linux")]
mod refused_threads {
    use std::sync::mpsc;

    use tendu::runtime::StallKind::Blocked;

    use super::*;
    use crate::common::{LARGE_STACK, allow_stacks, eventually, thread_count};

    #[test]
    fn at_the_start() {
        isolated("bad_input::refused_threads::at_the_start", || {
            let (threads, descriptors) = (thread_count(), descriptor_count());
            for stacks in [0, 2] {
                allow_stacks(Some(stacks));
                let error = pool(4).thread_stack_size(LARGE_STACK).build().unwrap_err();
                assert!(error.to_string().contains("use fewer workers"), "{error}");
                eventually("no thread is left", || thread_count() == threads);
                assert_eq!(descriptor_count(), descriptors);
            }
        });
    }

    #[test]
    fn for_a_spare_until_the_system_recovers() {
        let name = "bad_input::refused_threads::for_a_spare_until_the_system_recovers";
        let output = isolated(name, || {
            let runtime = pool(1).thread_stack_size(LARGE_STACK).build().unwrap();
            allow_stacks(Some(0));
            // With no thread to be had, the monitor serves the timers of a vacant seat.
            block(runtime.spawn(async { block(sleep(10 * MOMENT)) })).unwrap();
            block(runtime.spawn(async { block_in_place(|| block(sleep(MOMENT))) })).unwrap();

            let (gate, hand_overs) = (Gate::new(), runtime.metrics().hand_over_count());
            gate.stall_on(&runtime, Blocked, 2);
            gate.arrivals.reach(1);
            eventually("a hand-over", || {
                runtime.metrics().hand_over_count() > hand_overs
            });
            allow_stacks(None);
            gate.arrivals.reach(2);
        });
        if let Some(output) = output {
            let notices = notices(&output);
            assert_eq!(notices.len(), 1, "{notices:?}");
            assert!(notices[0].contains("cannot start a spare thread"));
        }
    }

    #[test]
    fn for_two_seats_of_which_the_second_gets_its_thread_back() {
        let name =
            "bad_input::refused_threads::for_two_seats_of_which_the_second_gets_its_thread_back";
        isolated(name, || {
            let runtime = pool(2).thread_stack_size(LARGE_STACK).build().unwrap();
            allow_stacks(Some(0));
            let (first, second) = (Gate::new(), Gate::new());
            let pass = first.pass();
            runtime.spawn(async { block_in_place(|| block(pass)) });
            first.arrivals.reach(1);

            // This thread leaves a timer on its seat, steps aside, and comes back.
            let (pass, (sender, timers)) = (second.pass(), mpsc::channel());
            let (waker, wakes) = listening_waker();
            let task = runtime.spawn(async move {
                let mut timer = Box::pin(sleep(HOUR));
                let poll = timer
                    .as_mut()
                    .poll(&mut std::task::Context::from_waker(&waker));
                assert!(poll.is_pending());
                block_in_place(|| block(pass));
                sender.send(timer).unwrap();
            });
            second.arrivals.reach(1);
            drop(second);
            block(task).unwrap();

            let mut timer = timers.recv().unwrap();
            timer
                .as_mut()
                .reset(tendu::time::Instant::now() + 10 * MOMENT);
            wakes.recv().unwrap();
        });
    }
}
