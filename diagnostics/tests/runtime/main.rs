//! The diagnostics as a program on a real runtime sees them. These tests are in this package
//! because it is always built with line tables.
#![allow(
    unnameable_test_items,
    reason = "some tests run a test that fails or hangs"
)]
#![allow(
    unexpected_cfgs,
    reason = "the shared module knows the features of `tendu`"
)]

#[path = "../../../tests/common/mod.rs"]
mod common;

mod metrics;
mod output;
mod reports;
mod testing;
mod trace;

use std::process::Output;

/// Whether this system shows where another thread is blocked.
const READS_STACKS: bool = cfg!(all(target_os = "linux", target_arch = "x86_64"));

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// The lines of `text` that start a message of the runtime.
fn messages(text: &str) -> Vec<&str> {
    text.lines()
        .filter(|it| it.starts_with("tendu: "))
        .collect()
}

/// How a report names the line of the calling file that ends with the comment `// @mark`.
#[track_caller]
fn marked(mark: &str) -> String {
    let file = std::panic::Location::caller().file();
    let path = format!("{}/../{file}", env!("CARGO_MANIFEST_DIR"));
    let source = std::fs::read_to_string(path).unwrap();
    let index = source
        .lines()
        .position(|it| it.ends_with(&format!("// @{mark}")));
    format!("{file}:{} in ", index.unwrap() + 1)
}
