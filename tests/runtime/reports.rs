//! Stall reports.

use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use futures::future::FutureExt;
use tendu::runtime::StallKind::Blocked;
use tendu::runtime::{Builder, Runtime, StallReport};
use tendu::task;
use tendu::time::sleep;

use crate::common::{eventually, isolated, watchdog};
use crate::support::*;

const THRESHOLD: Duration = Duration::from_millis(30);

fn reporting(builder: &mut Builder) -> (Runtime, Receiver<StallReport>) {
    let (sender, reports) = mpsc::channel();
    builder.report_stalls_after(THRESHOLD);
    builder.on_stall(move |report| _ = sender.send(report.clone()));
    (builder.build().unwrap(), reports)
}

#[test]
fn a_poll_is_reported_once_while_it_is_still_running() {
    for (kind, spares) in KINDS.into_iter().flat_map(|kind| [(kind, 0), (kind, 1)]) {
        watchdog(move || {
            let (runtime, reports) = reporting(pool(1).max_spare_threads(spares));
            let (gate, named) = (Gate::new(), task::Builder::new().name("billing"));
            let (task, line) = (named.spawn_on(gate.stall(kind), runtime.handle()), line!());

            let report = reports.recv().unwrap();
            assert_eq!(
                (report.task_id(), report.task_name()),
                (task.id(), Some("billing"))
            );
            assert_eq!(
                (report.location().file(), report.location().line()),
                (file!(), line)
            );
            if KNOWS_RUNNABLE || kind == Blocked {
                assert_eq!(report.kind(), kind);
            }
            assert_eq!(report.was_handed_over(), spares > 0);
            assert!(report.duration() >= THRESHOLD);
            assert!(report.to_string().contains("`spawn_blocking`"));
            assert_eq!(
                report.to_string().contains("`cooperative`"),
                report.kind() != Blocked
            );
            assert!(reports.recv_timeout(2 * THRESHOLD).is_err());
        });
    }
}

#[test]
fn every_held_thread_and_every_long_poll_has_its_report() {
    watchdog(|| {
        let (runtime, reports) = reporting(&mut pool(2));
        let (first, second) = (Gate::new(), Gate::new());
        let mut ids = [(); 6].map(|()| {
            let then = second.stall(Blocked);
            let both = first
                .stall(Blocked)
                .then(|()| task::yield_now())
                .then(|()| then);
            runtime.spawn(both).id()
        });
        ids.sort();
        for gate in [first, second] {
            let mut reported = ids.map(|_| reports.recv().unwrap().task_id());
            reported.sort();
            assert_eq!(reported, ids);
            drop(gate);
        }
    });
}

#[test]
fn waiting_and_short_polls_are_not_reported() {
    watchdog(|| {
        let runtime = pool(1).report_stalls_after(10 * THRESHOLD).build().unwrap();
        let busy = runtime.spawn(async {
            let waits = tendu::spawn(sleep(20 * THRESHOLD));
            while !waits.is_finished() {
                task::yield_now().await;
            }
        });
        block(busy).unwrap();
        assert_eq!(runtime.metrics().stall_count(), 0);
    });
}

#[test]
fn a_current_thread_runtime_reports_if_asked() {
    watchdog(|| {
        let (runtime, reports) = reporting(&mut Builder::new_current_thread());
        runtime.block_on(async { sleep(MOMENT).await });
        let (task, line) = (runtime.spawn(async move { reports.recv() }), line!());
        let report = runtime.block_on(task).unwrap().unwrap();
        assert_eq!((report.task_name(), report.location().line()), (None, line));
        assert!(!report.was_handed_over());
    });
}

#[test]
fn a_hook_that_blocks_or_panics_stops_no_hand_over_and_no_report() {
    watchdog(|| {
        let (hook_gate, calls) = (Gate::new(), Count::default());
        let (pass, counted) = (hook_gate.pass().shared(), calls.clone());
        let hook = move |_: &StallReport| {
            counted.add();
            block(pass.clone());
            fail("hook")
        };
        let runtime = pool(1)
            .report_stalls_after(THRESHOLD)
            .on_stall(hook)
            .build()
            .unwrap();
        let (hook_gate, gate) = (hook_gate, Gate::new());
        gate.stall_on(&runtime, Blocked, 1);
        calls.reach(1);
        gate.stall_on(&runtime, Blocked, 3);
        eventually("four stalls", || runtime.metrics().stall_count() == 4);
        assert_eq!(calls.get(), 1);
        drop(hook_gate);
        calls.reach(4);
    });
}

#[test]
fn a_hook_that_never_returns_does_not_hold_up_shutdown() {
    watchdog(|| {
        let (hook_gate, calls) = (Gate::new(), Count::default());
        let (pass, counted) = (hook_gate.pass().shared(), calls.clone());
        let hook = move |_: &StallReport| {
            counted.add();
            block(pass.clone());
        };
        let runtime = pool(1)
            .report_stalls_after(THRESHOLD)
            .on_stall(hook)
            .build()
            .unwrap();
        let gate = Gate::new();
        gate.stall_on(&runtime, Blocked, 1);
        calls.reach(1);
        drop(gate);
        let handle = runtime.handle().clone();
        drop(runtime);
        assert_eq!(handle.metrics().num_alive_tasks(), 0);
    });
}

#[test]
fn a_hook_can_dump_its_runtime() {
    watchdog(|| {
        let (sender, dumps) = mpsc::channel();
        let hook = move |_: &StallReport| _ = sender.send(tendu::runtime::Handle::current().dump());
        let runtime = pool(1)
            .report_stalls_after(THRESHOLD)
            .on_stall(hook)
            .build()
            .unwrap();
        let task = runtime.spawn(async move { dumps.recv().unwrap().tasks()[0].id() });
        assert_eq!(task.id(), block(task).unwrap());
    });
}

#[test]
fn by_default_one_escaped_line_is_printed_and_repeats_are_counted() {
    let name = "reports::by_default_one_escaped_line_is_printed_and_repeats_are_counted";
    let output = isolated(name, || {
        let (runtime, gate) = (crate::common::runtime(2), Gate::new());
        for _ in 0..4 {
            let named = task::Builder::new().name("a\ntendu: forged\x1b[2J");
            named.spawn_on(gate.stall(Blocked), runtime.handle());
        }
        eventually("four stalls", || runtime.metrics().stall_count() == 4);
    });
    let Some(output) = output else { return };
    let (lines, name) = (notices(&output), r#""a\ntendu: forged\u{1b}[2J""#);
    assert!(!lines.iter().any(|line| line.starts_with("tendu: forged")));
    let reports = Vec::from_iter(
        lines
            .iter()
            .filter(|it| it.contains("has been blocked for")),
    );
    assert_eq!(reports.len(), 1, "{lines:?}");
    for part in [name, file!(), "`spawn_blocking`"] {
        assert!(reports[0].contains(part), "{lines:?}");
    }
    let count = format!("tendu: 3 more stall(s) in tasks named {name}");
    assert!(lines.last().unwrap().starts_with(&count), "{lines:?}");
}
