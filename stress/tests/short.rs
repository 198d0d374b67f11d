//! Runs the program for a few seconds.

use std::process::{Command, Output};

fn stress(arguments: &[&str]) -> Output {
    let program = env!("CARGO_BIN_EXE_tendu-stress");
    Command::new(program).args(arguments).output().unwrap()
}

#[test]
fn every_check_holds_on_each_number_of_workers() {
    for (seed, workers) in ["0", "1", "2", "8", "64"].into_iter().enumerate() {
        let seed = seed.to_string();
        let output = stress(&["--seed", &seed, "--seconds", "1", "--workers", workers]);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{}\n{stderr}", output.status);
        assert!(String::from_utf8_lossy(&output.stdout).contains("\nok: "));
    }
}

#[test]
fn a_bad_option_is_named() {
    for arguments in [&["--sed", "1"][..], &["--seed"], &["--workers", "-1"]] {
        let output = stress(arguments);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2));
        assert!(stderr.lines().next().unwrap().contains(arguments[0]));
    }
}
