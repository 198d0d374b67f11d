//! Whose code a frame is: judged by its file, or without line tables by its function's name.

use std::env;
use std::path::Path;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    /// Rust's standard library, or code in another language.
    System,
    Runtime,
    /// The runtime's call of a task. The frames outside it are not the task's.
    TaskBoundary,
    Dependency,
    /// A crate that may be the user's or a dependency. Only a file would tell.
    Unknown,
    User,
}

/// The folders of Tendu's crates in its repository, beside `src`.
const PARTS: [&str; 7] = [
    "blocking",
    "diagnostics",
    "executor",
    "macros",
    "reactor",
    "sync",
    "tokio",
];

/// Parts of the paths of the standard library's files, and of those that Cargo has fetched.
const STANDARD: [&str; 3] = ["/rustc/", "/rust/deps/", "/lib/rustlib/src/"];
const FETCHED: [&str; 3] = ["/registry/src/", "/git/checkouts/", "/vendor/"];

pub(super) fn of(function: Option<&str>, file: Option<&str>) -> Origin {
    // The folder that holds this crate. The second form follows `--remap-path-prefix`.
    let roots = [
        Path::new(env!("CARGO_MANIFEST_DIR")).parent(),
        Path::new(file!()).ancestors().nth(4),
    ];
    static PROGRAM: LazyLock<String> = LazyLock::new(|| {
        let program = env::current_exe().unwrap_or_default();
        crate_of_program(&program.file_name().unwrap_or_default().to_string_lossy())
    });
    judge(function, file, roots.into_iter().flatten(), &PROGRAM)
}

fn judge<'a>(
    function: Option<&str>,
    file: Option<&str>,
    mut roots: impl Iterator<Item = &'a Path>,
    program: &str,
) -> Origin {
    let owner = function.and_then(crate_of_function);
    if owner == Some("async_task") || file.is_some_and(|file| file.contains("/async-task")) {
        let is_run = |name: &str| name.contains("::run") || name.starts_with("run");
        return match function.is_some_and(is_run) {
            true => Origin::TaskBoundary,
            false => Origin::Runtime,
        };
    }
    if owner == Some("backtrace") || file.is_some_and(|file| file.contains("/src/backtrace/")) {
        return Origin::Runtime;
    }
    let Some(file) = file else {
        let is_part = |name: &str| PARTS.contains(&name.trim_start_matches("tendu_"));
        return match owner {
            None | Some("std" | "core" | "alloc" | "test" | "__rustc") => Origin::System,
            Some(name) if name == program => Origin::User,
            Some("tendu" | "tokio") => Origin::Runtime,
            Some(name) if name.starts_with("tendu_") && is_part(name) => Origin::Runtime,
            Some(_) => Origin::Unknown,
        };
    };
    if !file.ends_with(".rs") || STANDARD.iter().any(|part| file.contains(part)) {
        Origin::System
    } else if roots.any(|root| Path::new(file).strip_prefix(root).is_ok_and(is_runtime)) {
        Origin::Runtime
    } else if FETCHED.iter().any(|part| file.contains(part)) && owner != Some(program) {
        Origin::Dependency
    } else {
        Origin::User
    }
}

/// Whether a file, given from the folder that holds this crate, is in one of Tendu's libraries. In
/// a registry, their folders have the names of their packages.
fn is_runtime(file: &Path) -> bool {
    let mut parts = file.iter().filter_map(|part| part.to_str());
    match (parts.next(), parts.next()) {
        (Some("src"), _) => true,
        (Some(folder), Some("src")) => {
            PARTS.contains(&folder) || folder.split('-').next() == Some("tendu")
        }
        _ => false,
    }
}

/// The first crate that a function's name mentions: `a` in `a::f` and in `<&a::T as b::Trait>::f`.
fn crate_of_function(function: &str) -> Option<&str> {
    let (before, _) = function.split_once("::")?;
    (before.rsplit(|it: char| !it.is_alphanumeric() && it != '_')).next()
}

/// The crate that Cargo would have built a program of this name from. A test's name ends in a hash.
fn crate_of_program(name: &str) -> String {
    let is_hash = |end: &str| end.len() == 16 && end.bytes().all(|it| it.is_ascii_hexdigit());
    let test = name.rsplit_once('-').filter(|(_, end)| is_hash(end));
    test.map_or(name, |(name, _)| name).replace('-', "_")
}

#[cfg(test)]
mod tests {
    use super::Origin::*;
    use super::*;

    const REGISTRY: &str = "/home/me/.cargo/registry/src/index-1";

    #[test]
    fn a_file_says_whose_a_frame_is() {
        let check = |root: &str, file: &str, origin| {
            let (file, roots) = (file.replace('~', root), [Path::new(root)].into_iter());
            assert_eq!(
                judge(Some("f"), Some(&file), roots, "app"),
                origin,
                "{file}"
            );
        };
        for root in ["/code/tendu", "/home/me/.cargo/git/checkouts/tendu-1/abc"] {
            check(root, "~/src/time/sleep.rs", Runtime);
            check(root, "~/tokio/src/io/mod.rs", Runtime);
            check(root, "/code/app/src/main.rs", User);
            check(root, "/code/tendu-app/sync/src/lib.rs", User);
            check(root, "/rustc/598/library/std/src/thread/mod.rs", System);
            check(root, "/code/app/sqlite3.c", System);
        }
        check("/code/tendu", "~/examples/hello.rs", User);
        check("/code/tendu", "~/executor/tests/main.rs", User);
        check(REGISTRY, "~/tendu-executor-0.1.0/src/lib.rs", Runtime);
        check(REGISTRY, "~/rusqlite-0.40.0/src/lib.rs", Dependency);
    }

    #[test]
    fn a_program_that_was_installed_from_a_registry_is_still_the_users() {
        let file = format!("{REGISTRY}/app-1.0.0/src/main.rs");
        let origin = judge(Some("app::main"), Some(&file), [].into_iter(), "app");
        assert_eq!(origin, User);
    }

    #[test]
    fn without_a_file_the_name_says_it() {
        let program = crate_of_program("my-app-0123456789abcdef");
        for (function, origin) in [
            ("my_app::load::{{closure}}", User),
            ("<&mut my_app::Db as core::ops::Drop>::drop", User),
            ("<F as core::future::Future>::poll", System),
            ("clock_nanosleep", System),
            ("tendu_executor::coop::refuse", Runtime),
            ("blocking::unblock", Unknown),
            ("async_task::raw::RawTask<F,T,S,M>::wake", Runtime),
            ("async_task::raw::RawTask<F,T,S,M>::run", TaskBoundary),
        ] {
            let judged = judge(Some(function), None, [].into_iter(), &program);
            assert_eq!(judged, origin, "{function}");
        }
    }
}
