//! What an unchanged axum service prints when a handler blocks.

use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use axum::extract::Path;
use axum::{Router, routing};
use futures_util::future::join_all;

use crate::support::*;

const REQUESTS: usize = 50;

async fn reset(Path(token): Path<String>) -> String {
    find_account(&token)
}

fn find_account(token: &str) -> String {
    query(&format!(
        "select name from accounts where token = '{token}'"
    ))
}

fn query(statement: &str) -> String {
    wait_for_database();
    statement.into()
}

const GUILTY_LINE: u32 = line!() + 2;
fn wait_for_database() {
    thread::sleep(Duration::from_secs(1));
}

#[tokio::main]
async fn service() {
    let address = serve(Router::new().route("/reset/{token}", routing::get(reset))).await;
    let request = |index| get(format!("http://{address}/reset/secret{index}?key=secret"));
    bounded(join_all((0..REQUESTS).map(request))).await;
}

#[test]
#[cfg_attr(
    not(all(target_os = "linux", target_arch = "x86_64")),
    ignore = "this system does not show where a thread is blocked"
)]
fn the_line_of_a_blocking_call_is_printed_and_nothing_from_the_request() {
    const IS_SERVICE: &str = "RUN_AS_SERVICE";

    if env::var_os(IS_SERVICE).is_some() {
        return service();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", thread::current().name().unwrap()]);
    let output = child.env(IS_SERVICE, "1").output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{output:?}");

    let place = format!("{}:{GUILTY_LINE} in ", file!());
    let lines_with = |words| log.lines().filter(move |line| line.contains(words));
    let reports = Vec::from_iter(lines_with("has been blocked for"));
    assert!(reports.len() == 1 && reports[0].contains(&place), "{log}");
    let count = format!("{} more stall(s)", REQUESTS - 1);
    assert_eq!(lines_with(&count).count(), 1, "{log}");
    assert_eq!(lines_with("secret").count(), 0, "{log}");

    // The call that blocks, and the four functions of the program.
    let stack = Vec::from_iter(lines_with("    at "));
    assert_eq!(stack.len(), 5, "{log}");
    assert!(stack[1..].iter().all(|it| it.contains(file!())), "{log}");
}
