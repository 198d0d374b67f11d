//! The line in a stall report, short blockers, and the variables.

use std::sync::{Arc, RwLock, mpsc};
use std::thread;
use std::time::Duration;

use tendu::runtime::{Builder, Handle};
use tendu::task::{JoinSet, yield_now};

use crate::common::{eventually, isolated, isolated_with, runtime, watchdog};
use crate::{READS_STACKS, marked, messages, stderr};

fn load_user(gate: &RwLock<()>) {
    query(gate);
}

fn query(gate: &RwLock<()>) {
    drop(gate.read()); // @query
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_hook_gets_the_line_the_stack_and_the_thread() {
    watchdog(|| {
        let (sender, reports) = mpsc::channel();
        let mut builder = Builder::new_multi_thread();
        builder.on_stall(move |stall| _ = sender.send(stall.clone()));
        let (runtime, gate) = (builder.build().unwrap(), Arc::new(RwLock::new(())));
        let (closed, inside) = (gate.write().unwrap(), gate.clone());
        let task = runtime.spawn(async move {
            load_user(&inside);
            // SAFETY: the call has no arguments.
            unsafe { libc::syscall(libc::SYS_gettid) as u64 }
        });
        let report = reports.recv().unwrap();
        drop(closed);

        assert_eq!(report.thread_id(), runtime.block_on(task).unwrap());
        let site = report.call_site().unwrap().to_string();
        assert!(site.contains(&marked("query")), "{report:#}");
        assert_eq!(report.to_string().lines().count(), 1);
        let from_site = (report.backtrace().iter()).skip_while(|it| it.to_string() != site);
        let ours: Vec<_> = from_site.map(|it| it.file().unwrap()).collect();
        assert_eq!(ours.len(), 3, "{report:#?}");
        assert!(ours.iter().all(|file| file.ends_with(file!())));
    });
}

#[test]
fn two_hundred_stalls_under_as_many_names_give_one_report_and_a_count() {
    let name = "reports::two_hundred_stalls_under_as_many_names_give_one_report_and_a_count";
    let output = isolated(name, || {
        let (runtime, gate) = (runtime(2), Arc::new(RwLock::new(())));
        let closed = gate.write().unwrap();
        for request in 0..200 {
            let (gate, name) = (gate.clone(), format!("request {request}"));
            let named = tendu::task::Builder::new().name(&name);
            named.spawn_on(async move { load_user(&gate) }, runtime.handle());
        }
        eventually("200 stalls", || runtime.metrics().stall_count() == 200);
        thread::sleep(Duration::from_millis(300));
        drop(closed);
    });
    let Some(output) = output else { return };
    let text = stderr(&output);
    let [report, end, count] = &messages(&text)[..] else {
        panic!("{text}");
    };
    assert_eq!(report.contains(&marked("query")), READS_STACKS, "{text}");
    let length = end.split_once("ended after ").unwrap().1;
    assert!(length.trim_end_matches(" ms").parse::<u32>().unwrap() >= 400);
    assert!(count.starts_with("tendu: 199 more stall(s)"), "{text}");
}

#[test]
fn short_blockers_get_a_line_for_each_call_site() {
    async fn handle(is_write: bool) {
        for _ in 0..100 {
            match is_write {
                true => thread::sleep(Duration::from_millis(6)), // @write
                false => thread::sleep(Duration::from_millis(1)), // @read
            }
            yield_now().await;
        }
    }
    let name = "reports::short_blockers_get_a_line_for_each_call_site";
    let output = isolated(name, || {
        runtime(2).block_on(async {
            let tasks = (0..8).map(|task| handle(task < 2));
            tasks.collect::<JoinSet<_>>().join_all().await;
        });
    });
    let Some(output) = output else { return };
    let text = stderr(&output);
    let short = || {
        messages(&text)
            .into_iter()
            .filter(|it| it.contains("poll(s) blocked"))
    };
    let count = |line: &str| line.split(' ').nth(2).unwrap().parse::<u32>().unwrap();
    assert!(
        (400..=802).contains(&short().map(count).sum::<u32>()),
        "{text}"
    );
    for site in [marked("write"), marked("read")] {
        let first = short().filter(|it| it.contains(&site) && it.contains("`spawn_blocking`"));
        assert_eq!(first.count(), usize::from(READS_STACKS), "{text}");
    }
}

#[test]
fn the_environment_can_fail_a_program_or_silence_it() {
    let name = "reports::the_environment_can_fail_a_program_or_silence_it";
    for on_stall in [" Fail", "ignore"] {
        let variables = [("TENDU_ON_STALL", on_stall), ("TENDU_STALL_MS", "20 ")];
        let output = isolated_with(name, &variables, || {
            let (runtime, gate) = (runtime(1), Arc::new(RwLock::new(())));
            let (_closed, inside) = (gate.write().unwrap(), gate.clone());
            let task = runtime.spawn(async move { load_user(&inside) });
            if std::env::var("TENDU_ON_STALL").unwrap() == "ignore" {
                return eventually("a stall", || runtime.metrics().stall_count() == 1);
            }
            let wait = std::panic::AssertUnwindSafe(|| runtime.block_on(task));
            let panic = std::panic::catch_unwind(wait).unwrap_err();
            let report = panic.downcast_ref::<String>().unwrap();
            assert!(report.contains("has been blocked for"), "{report}");
            assert_eq!(report.contains(&marked("query")), READS_STACKS, "{report}");
        });
        let Some(output) = output else { return };
        assert_eq!(stderr(&output).is_empty(), on_stall == "ignore");
    }
}

#[test]
fn a_builders_settings_win_over_the_environment() {
    let name = "reports::a_builders_settings_win_over_the_environment";
    let variables = [("TENDU_ON_STALL", "ignore"), ("TENDU_STALL_MS", "9999999")];
    isolated_with(name, &variables, || {
        let (sender, reports) = mpsc::channel();
        let runtime = Builder::new_current_thread()
            .report_stalls_after(Duration::from_millis(20))
            .on_stall(move |_| _ = sender.send(Handle::current().metrics().stall_count()))
            .build()
            .unwrap();
        let task = runtime.spawn(async move { reports.recv().unwrap() });
        assert_eq!(runtime.block_on(task).unwrap(), 1);
    });
}

#[test]
fn a_bad_variable_is_an_error_that_names_it() {
    for variable in [
        ("TENDU_STALL_MS", "soon"),
        ("TENDU_STALL_MS", "0"),
        ("TENDU_STALL_MS", "-1"),
        ("TENDU_ON_STALL", "panic"),
        ("TENDU_STALL_STACKS", "yes"),
        ("TENDU_SEED", "1.5"),
        ("TENDU_DUMP_ON", "SIGKILL"),
    ] {
        let name = "reports::a_bad_variable_is_an_error_that_names_it";
        let output = isolated_with(name, &[variable], || {
            eprintln!("{}", Builder::new_current_thread().build().unwrap_err());
        });
        let Some(output) = output else { return };
        let expected = format!("{} is {:?}; set it to ", variable.0, variable.1);
        assert!(stderr(&output).starts_with(&expected), "{output:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandbox_that_kills_for_debugging_calls_still_gets_the_line() {
    let name = "reports::a_sandbox_that_kills_for_debugging_calls_still_gets_the_line";
    let output = isolated(name, || {
        let calls = [
            libc::SYS_process_vm_readv,
            libc::SYS_ptrace,
            libc::SYS_tgkill,
        ];
        calls.into_iter().for_each(crate::common::kill_on);
        let (runtime, gate) = (runtime(1), Arc::new(RwLock::new(())));
        let (_closed, inside) = (gate.write().unwrap(), gate.clone());
        runtime.spawn(async move { load_user(&inside) });
        eventually("a stall", || runtime.metrics().stall_count() == 1);
        // This answers only after it has read the same stack, and has waited for the symbols.
        runtime.block_on(runtime.handle().trace());
    });
    let Some(output) = output else { return };
    assert_eq!(
        stderr(&output).contains(&marked("query")),
        READS_STACKS,
        "{output:?}"
    );
}
