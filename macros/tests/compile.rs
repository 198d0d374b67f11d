//! Gives each file in `cases/` to the compiler and compares what it reports with the file's
//! `//~ text` comments. Each such line must get an error or warning that contains the text, and
//! no other line may get one.
//!
//! The compiler is run directly on the macro library that Cargo built for this test, so a case
//! costs a fraction of a second and nothing is built twice.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The newest build of the macros in the folder that holds this test.
fn macro_library() -> PathBuf {
    let test = env::current_exe().unwrap();
    let prefix = format!("{DLL_PREFIX}tendu_macros-");
    fs::read_dir(test.parent().unwrap())
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            name.starts_with(&prefix) && name.ends_with(DLL_SUFFIX)
        })
        .max_by_key(|entry| entry.metadata().unwrap().modified().unwrap())
        .expect("the macro library is beside the test")
        .path()
}

fn check(case: &str) {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let output = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .current_dir(&cases)
        .args([case, "--test", "--edition=2024", "--emit=metadata"])
        .args(["--error-format=short", "--allow=dead_code"])
        .args(["--out-dir", env!("CARGO_TARGET_TMPDIR")])
        .arg(format!(
            "--extern=tendu_macros={}",
            macro_library().display()
        ))
        .output()
        .unwrap();
    let report = String::from_utf8(output.stderr).unwrap();
    let mut unexpected: Vec<_> = report
        .lines()
        .filter(|line| line.contains(".rs:"))
        .collect();

    let source = fs::read_to_string(cases.join(case)).unwrap();
    let expected = (1..).zip(source.lines()).flat_map(|(number, line)| {
        let texts = line.split("//~ ").skip(1);
        texts.map(move |text| (number, text.trim_end()))
    });
    for (number, text) in expected {
        let place = format!("{case}:{number}:");
        let found = unexpected
            .iter()
            .position(|line| line.starts_with(&place) && line.contains(text))
            .unwrap_or_else(|| panic!("{place} should report {text:?}, in:\n{report}"));
        unexpected.remove(found);
    }
    assert!(unexpected.is_empty(), "unexpected: {unexpected:#?}");
    assert_eq!(output.status.success(), !source.contains("//~"), "{report}");
}

#[test]
fn a_bad_option_is_named_once_at_its_line() {
    check("options.rs");
}

#[test]
fn a_bad_item_is_named_once_at_its_line() {
    check("items.rs");
}

#[test]
fn a_syntax_error_is_reported_once_at_its_line() {
    check("syntax.rs");
}

#[test]
fn a_type_error_points_at_the_expression() {
    check("types.rs");
}

#[test]
fn what_an_async_fn_accepts_compiles_without_a_warning() {
    check("accepted.rs");
}

#[test]
fn the_drop_ins_attributes_name_only_the_drop_in() {
    check("drop_in.rs");
}

#[test]
fn a_syntax_error_in_select_is_named_once_at_its_line() {
    check("select_syntax.rs");
}

#[test]
fn a_type_error_in_select_points_at_its_branch() {
    check("select_types.rs");
}
