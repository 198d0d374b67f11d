//! `#[tendu::main]` and `#[tendu::test]` on the runtime. Their compile errors are tested in the
//! macros' own crate.

use std::error::Error;
use std::future::pending;
use std::process::Command;
use std::sync::Arc;
use std::{env, thread};

use tendu as renamed;
use tendu::runtime::Handle;
use tendu::time::{Duration, Instant, sleep};

use crate::{panic_message, settle};

async fn tasks_run_on_this_thread() -> bool {
    let task = tendu::spawn(async { thread::current().id() });
    task.await.unwrap() == thread::current().id()
}

#[tendu::test]
async fn a_test_runs_on_one_thread_by_default() {
    assert!(tasks_run_on_this_thread().await);
}

#[tendu::main]
#[test]
async fn main_runs_on_workers_by_default() {
    assert!(!tasks_run_on_this_thread().await);
}

#[tendu::test(flavor = "multi_thread", worker_threads = 3, crate = "renamed")]
async fn the_options_reach_the_builder() {
    assert_eq!(Handle::current().metrics().num_workers(), 3);
}

#[tendu::test(start_paused = true)]
async fn a_paused_test_takes_no_time() {
    let (start, day) = (Instant::now(), Duration::from_secs(86_400));
    sleep(day).await;
    assert_eq!(start.elapsed(), day);
}

#[test]
fn arguments_go_in_and_the_result_comes_out_after_shutdown() {
    #[tendu::main(flavor = "current_thread")]
    async fn parse(text: &str, held: Arc<()>) -> Result<u8, Box<dyn Error>> {
        tendu::spawn(async move {
            let _held = held;
            pending::<()>().await;
        });
        settle().await;
        Ok(text.parse()?)
    }
    let held = Arc::new(());
    assert_eq!(parse("7", held.clone()).unwrap(), 7);
    assert!(parse("x", held.clone()).is_err());
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn a_panic_leaves_a_function_that_never_returns() {
    #[tendu::main(worker_threads = 1)]
    async fn serve() -> ! {
        panic!("stopped")
    }
    assert_eq!(panic_message(|| serve()), "stopped");
}

#[test]
fn a_failed_build_prints_the_cause() {
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "attributes::main_runs_on_workers_by_default"])
        .arg("--nocapture")
        .env("TENDU_WORKERS", "abc")
        .output()
        .unwrap();
    let stderr = String::from_utf8(child.stderr).unwrap();
    assert!(!child.status.success());
    let (place, cause) = stderr
        .split_once("cannot start the Tendu runtime: ")
        .unwrap();
    assert!(place.contains(file!()), "{stderr}");
    assert!(cause.contains("TENDU_WORKERS"), "{stderr}");
    assert!(!cause.contains("kind:"), "not the Debug form: {stderr}");
}
