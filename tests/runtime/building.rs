//! The builder's settings.

use std::sync::mpsc;
use std::time::Duration;
use std::{hint, thread};

use tendu::runtime::{Builder, Runtime, StallKind::Blocked};
use tendu::time::sleep;

use crate::common::{isolated_with, watchdog};
use crate::support::*;

#[test]
fn workers_spares_and_blocking_threads_share_the_settings() {
    watchdog(|| {
        let (starts, stops) = (Count::default(), Count::default());
        let (started, stopped) = (starts.clone(), stops.clone());
        let runtime = pool(1)
            .thread_name("mine")
            .thread_stack_size(16 << 20)
            .on_thread_start(move || _ = started.add())
            .on_thread_stop(move || _ = stopped.add())
            .enable_all()
            .build()
            .unwrap();
        fn check() {
            hint::black_box(&mut [0_u8; 4 << 20]);
            assert_eq!(thread::current().name(), Some("mine"));
        }
        block(runtime.spawn(async { check() })).unwrap();
        let gate = Gate::new();
        gate.stall_on(&runtime, Blocked, 1);
        gate.arrivals.reach(1);
        block(runtime.spawn(async { check() })).unwrap();
        block(runtime.spawn_blocking(check)).unwrap();
        drop((gate, runtime));
        assert!(starts.get() >= 3);
        assert_eq!(starts.get(), stops.get());
    });
}

#[test]
fn hooks_that_panic_cost_no_thread() {
    watchdog(|| {
        let runtime = pool(2)
            .thread_name_fn(|| fail("name"))
            .on_thread_start(|| fail("start"))
            .on_thread_stop(|| fail("stop"))
            .build()
            .unwrap();
        assert_eq!(block(runtime.spawn(async { 7 })).unwrap(), 7);
    });
}

#[test]
fn the_hooks_of_a_worker_run_inside_its_runtime() {
    watchdog(|| {
        let (sender, seen) = mpsc::channel();
        let hook = move || _ = sender.send(tendu::runtime::Handle::try_current().is_ok());
        drop(
            pool(1)
                .on_thread_start(hook.clone())
                .on_thread_stop(hook)
                .build(),
        );
        assert_eq!(Vec::from_iter(seen), [true, true]);
    });
}

#[test]
fn durations_of_zero_and_for_ever_are_accepted() {
    for duration in [Duration::ZERO, Duration::MAX] {
        watchdog(move || {
            let runtime = pool(1)
                .thread_keep_alive(duration)
                .report_stalls_after(duration)
                .max_spare_threads(usize::MAX)
                .build()
                .unwrap();
            for _ in 0..3 {
                block(runtime.spawn(async { block(tendu::spawn(sleep(MOMENT))).unwrap() }))
                    .unwrap();
            }
            runtime.shutdown_timeout(duration);
        });
    }
}

#[test]
fn tendu_workers_is_read_as_people_type_it() {
    let cores = thread::available_parallelism().unwrap().get();
    let physical = num_cpus::get_physical().min(cores);
    for (value, workers) in [
        ("3", 3),
        (" 5 ", 5),
        ("7\r\n", 7),
        ("+3", 3),
        ("03", 3),
        ("", cores),
        ("physical", physical),
        ("Physical ", physical),
    ] {
        let name = "building::tendu_workers_is_read_as_people_type_it";
        let variables = [("TENDU_WORKERS", value)];
        let Some(output) = isolated_with(name, &variables, || {
            println!("<{}>", Runtime::new().unwrap().metrics().num_workers());
            let chosen = Builder::new_multi_thread().worker_threads(4).build();
            assert_eq!(chosen.unwrap().metrics().num_workers(), 4);
        }) else {
            return;
        };
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(
            printed.contains(&format!("<{workers}>")),
            "{value:?}: {printed}"
        );
    }
}
