//! The list of live tasks.

use std::future::pending;
use std::thread;

use tendu::runtime::{StallKind::Blocked, TaskState};
use tendu::task::{self, yield_now};

use crate::common::{eventually, watchdog};
use crate::support::*;

#[test]
fn it_answers_while_every_worker_is_stuck() {
    for workers in [1, 2, 8, 64] {
        watchdog(move || {
            let runtime = pool(workers).max_spare_threads(0).build().unwrap();
            let (gate, named) = (Gate::new(), task::Builder::new().name("waits"));
            let (waits, line) = (named.spawn_on(pending::<()>(), runtime.handle()), line!());
            eventually("a first poll", || runtime.metrics().poll_count() == 1);
            let stuck = gate.stall_on(&runtime, Blocked, workers);
            gate.arrivals.reach(workers);
            gate.stall_on(&runtime, Blocked, 3);
            thread::sleep(10 * MOMENT);

            let dump = runtime.handle().dump();
            assert_eq!(
                (dump.tasks().len(), dump.not_yet_polled()),
                (workers + 1, 3)
            );
            let (last, running) = dump.tasks().split_last().unwrap();
            assert_eq!((last.id(), last.name()), (waits.id(), Some("waits")));
            assert_eq!(
                (last.location().line(), last.state()),
                (line, TaskState::Suspended)
            );
            for task in running {
                assert!(stuck.iter().any(|stuck| stuck.id() == task.id()));
                assert!(matches!(task.state(), TaskState::Running(time) if time >= 10 * MOMENT));
            }
            assert_eq!(dump.to_string().matches("running for").count(), workers);
        });
    }
}

#[test]
fn a_task_sees_itself_once_and_not_those_that_have_ended() {
    on_one_thread(|runtime| {
        let handle = runtime.handle().clone();
        let task = task::Builder::new().name("me").spawn_on(
            async move {
                tendu::spawn(yield_now()).await.unwrap();
                handle.dump()
            },
            runtime.handle(),
        );
        let dump = runtime.block_on(task).unwrap();
        let [me] = dump.tasks() else { panic!("{dump}") };
        assert!(me.name() == Some("me") && me.state() != TaskState::Suspended);
        // A task wakes its joiner from inside its last poll, so it may still be in that.
        eventually("an empty dump", || {
            runtime.handle().dump().to_string() == "0 task(s) started, 0 not yet polled"
        });
    });
}

#[test]
fn a_leak_comes_first_and_fits_on_a_screen() {
    let runtime = one_thread();
    let line = runtime.block_on(async {
        task::Builder::new().name("two\nlines").spawn(keep(()));
        let (leak, line) = (|_| _ = tendu::spawn(keep(())), line!());
        (0..20_000).for_each(leak);
        tendu::spawn(async {}).await.unwrap();
        line
    });
    let dump = runtime.handle().dump();
    let text = dump.to_string();
    let lines = Vec::from_iter(text.lines());
    assert_eq!(lines[0], "20001 task(s) started, 0 not yet polled");
    assert!(lines[1].starts_with(&format!("20000 spawned at {}:{line}:", file!())));
    assert!(lines.len() < 15 && text.contains(r#""two\nlines": suspended"#));
    assert_eq!(format!("{dump:#}").lines().count(), 20_004);
}

#[test]
fn it_can_be_taken_while_tasks_come_and_go() {
    on_each_pool(|runtime, _| {
        let churn = runtime.spawn(async {
            for _ in 0..100 {
                let named = || task::Builder::new().name("child");
                join_all((0..20).map(|_| named().spawn(yield_now()))).await;
            }
        });
        while !churn.is_finished() {
            for task in runtime.handle().dump().tasks() {
                assert_eq!(task.location().file(), file!());
                assert!(task.id() != churn.id() || task.name().is_none());
            }
            thread::yield_now();
        }
    });
}
