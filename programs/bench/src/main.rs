//! Runs the benchmark, and takes the samples of the drop-in. Try `scripts/bench-drop-in --help`.
//!
//! One program cannot hold both crates called `tokio`. So when this one is started for a sample of
//! any other contender, it replaces itself with `on-tokio`, the same source built without the patch.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let arguments = Vec::from_iter(env::args().skip(1));
    let mut words = arguments.iter().flat_map(|it| it.splitn(2, '='));
    let contender = words.find(|&word| word == "--only").and(words.next());
    let is_one_sample = arguments.iter().any(|it| it == "--once");
    if is_one_sample && contender.is_some_and(|it| !it.eq_ignore_ascii_case("tendu")) {
        let other = env::current_exe().unwrap().with_file_name("on-tokio");
        let error = Command::new(&other).args(arguments).exec();
        let other = other.display();
        eprintln!("cannot run {other}, which scripts/bench-drop-in builds: {error}");
        return ExitCode::FAILURE;
    }
    tendu_programs_bench::main()
}
