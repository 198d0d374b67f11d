//! `read_dir`, `walk_dir` and `glob`.

use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::sync::mpsc;
use std::task::Poll;

use futures::{StreamExt, TryStreamExt};
use tendu::fs::{self, WalkDir};

use crate::common::isolated;
use crate::support::{Scratch, code, poll_once, run};

/// An item as its path under the scratch folder, with the code if it is an error.
fn describe(scratch: &Scratch, path: &Path, code: Option<i32>) -> String {
    let path = path.strip_prefix(scratch.root()).unwrap().to_string_lossy();
    match code {
        None => path.into_owned(),
        Some(libc::ELOOP) => format!("{path}: loop"),
        Some(libc::EACCES) => format!("{path}: denied"),
        Some(libc::ENOENT) => format!("{path}: missing"),
        Some(other) => format!("{path}: {other}"),
    }
}

async fn walked(scratch: &Scratch, mut walk: WalkDir) -> Vec<String> {
    let mut items = Vec::new();
    while let Some(item) = walk.next().await {
        assert_eq!(walk.error_path().is_some(), item.is_err());
        items.push(match item {
            Ok(entry) => describe(scratch, entry.path(), None),
            Err(error) => describe(scratch, walk.error_path().unwrap(), error.raw_os_error()),
        });
    }
    items.sort();
    items
}

async fn globbed(scratch: &Scratch, pattern: &str) -> Vec<String> {
    let (mut glob, mut items) = (fs::glob(scratch.path(pattern)), Vec::new());
    while let Some(item) = glob.next().await {
        items.push(match item {
            Ok(path) => describe(scratch, &path, None),
            Err(error) => describe(scratch, glob.error_path().unwrap(), error.raw_os_error()),
        });
    }
    items
}

fn plant(scratch: &Scratch, files: &[&str]) {
    for name in files {
        scratch.put(name, name);
    }
}

#[test]
fn read_dir_describes_its_entries() {
    run(async |scratch| {
        let path = scratch.put("one/file", "abc");
        let mut entries = fs::read_dir(scratch.path("one")).await.unwrap();
        let entry = entries.next_entry().await.unwrap().unwrap();
        assert_eq!(
            (entry.path(), entry.file_name()),
            (path.clone(), "file".into())
        );
        assert_eq!(entry.ino(), path.metadata().unwrap().ino());
        assert!(entry.file_type().await.unwrap().is_file());
        assert_eq!(entry.metadata().await.unwrap().len(), 3);
        assert!(entries.next_entry().await.unwrap().is_none());
        assert!(entries.next().await.is_none());
        assert_eq!(code(fs::read_dir(path).await), Some(libc::ENOTDIR));
    });
}

#[test]
fn every_entry_comes_once_across_batches_and_cancelled_calls() {
    async fn count_cancelling<T>(mut stream: impl futures::Stream<Item = T> + Unpin) -> Vec<T> {
        let mut items = Vec::new();
        loop {
            match poll_once(stream.next()) {
                Poll::Ready(Some(item)) => items.push(item),
                Poll::Ready(None) => return items,
                Poll::Pending => items.extend(stream.next().await),
            }
        }
    }
    run(async |scratch| {
        // Exactly two full batches, so the third finds only the end.
        let mut expected: Vec<_> = (0..384)
            .map(|name| scratch.put(name.to_string(), ""))
            .collect();
        expected.sort();
        let listed = fs::read_dir(scratch.root())
            .await
            .unwrap()
            .map_ok(|entry| entry.path());
        let walked = fs::walk_dir(scratch.root())
            .skip(1)
            .map_ok(|entry| entry.into_path());
        for stream in [
            listed.boxed(),
            walked.boxed(),
            fs::glob(scratch.path("*")).boxed(),
        ] {
            let mut found = count_cancelling(stream.map(Result::unwrap)).await;
            found.sort();
            assert_eq!(found, expected);
        }
    });
}

#[test]
fn a_walk_gives_each_folder_before_its_contents() {
    run(async |scratch| {
        scratch.put("a/b/file", "abc");
        let entries: Vec<_> = fs::walk_dir(scratch.path("a")).try_collect().await.unwrap();
        let seen = entries
            .iter()
            .map(|e| (e.file_name().to_str(), e.depth(), e.file_type().is_dir()));
        assert!(seen.eq([
            (Some("a"), 0, true),
            (Some("b"), 1, true),
            (Some("file"), 2, false)
        ]));
        assert_eq!(entries[2].metadata().await.unwrap().len(), 3);
        assert_eq!(
            walked(&scratch, fs::walk_dir(scratch.path("a/b/file"))).await,
            ["a/b/file"]
        );
        assert_eq!(
            walked(&scratch, fs::walk_dir(scratch.path("no"))).await,
            ["no: missing"]
        );
    });
}

#[test]
fn a_walk_can_be_pruned() {
    run(async |scratch| {
        plant(&scratch, &["a/skip/x", "a/y", "b/skip", "b/z"]);
        let walk = || fs::walk_dir(scratch.root());
        let pruned = || walk().filter_entry(|entry| entry.file_name() != "skip");
        assert_eq!(walked(&scratch, walk().max_depth(1)).await, ["", "a", "b"]);
        assert_eq!(
            walked(&scratch, pruned()).await,
            ["", "a", "a/y", "b", "b/z"]
        );
        let twice = pruned()
            .filter_entry(|entry| entry.file_name() != "b")
            .max_depth(2);
        assert_eq!(walked(&scratch, twice).await, ["", "a", "a/y"]);
        assert_eq!(walk().filter_entry(|_| false).count().await, 0);
        let items: Vec<_> = walk()
            .filter_entry(|_| panic!("a bad filter"))
            .collect()
            .await;
        assert!(matches!(items[..], [Err(_)]));
    });
}

#[test]
#[should_panic = "before its first poll"]
fn a_walk_that_has_begun_takes_no_options() {
    let mut walk = fs::walk_dir("");
    let _ = poll_once(walk.next());
    let _ = walk.max_depth(1);
}

#[test]
fn a_dropped_walk_stops() {
    run(async |scratch| {
        const FILES: usize = 500;
        for name in 0..FILES {
            scratch.put(name.to_string(), "");
        }
        let (examined, log) = mpsc::channel();
        let mut walk =
            fs::walk_dir(scratch.root()).filter_entry(move |_| examined.send(()).is_ok());
        walk.next().await.unwrap().unwrap();
        drop(walk);
        assert!(log.iter().count() < FILES);
    });
}

#[test]
fn a_link_loop_is_an_error_item_and_the_search_goes_on() {
    run(async |scratch| {
        plant(&scratch, &["t/a/x", "t/z", "outside/y"]);
        for (link, to) in [
            ("t/a/up", ".."),
            ("t/me", "me"),
            ("t/out", "../outside"),
            ("t/no", "-"),
        ] {
            symlink(to, scratch.path(link)).unwrap();
        }
        let walk = || fs::walk_dir(scratch.path("t"));
        assert_eq!(
            walked(&scratch, walk()).await,
            [
                "t",
                "t/a",
                "t/a/up: loop",
                "t/a/x",
                "t/me: loop",
                "t/no",
                "t/out",
                "t/z"
            ]
        );
        assert_eq!(
            walked(&scratch, walk().follow_links(true)).await.join(", "),
            "t, t/a, t/a/up: loop, t/a/x, t/me: loop, t/no: missing, t/out, t/out/y, t/z"
        );
        assert_eq!(
            globbed(&scratch, "t/**/[xyz]").await,
            ["t/a/up: loop", "t/a/x", "t/me: loop", "t/z"]
        );
        assert_eq!(globbed(&scratch, "t/o*/*").await, ["t/out/y"]);
        assert_eq!(
            globbed(&scratch, "t/*").await,
            ["t/a", "t/me", "t/no", "t/out", "t/z"]
        );
    });
}

#[test]
fn an_unreadable_folder_is_an_error_item_and_the_search_goes_on() {
    isolated(
        "folders::an_unreadable_folder_is_an_error_item_and_the_search_goes_on",
        || {
            if rustix::process::geteuid().is_root() {
                // SAFETY: the call takes no pointer. Root could read any folder.
                assert_eq!(unsafe { libc::setuid(65534) }, 0);
            }
            run(async |scratch| {
                plant(&scratch, &["a/x", "locked/x", "z/x"]);
                let set_mode = |mode| {
                    std::fs::set_permissions(
                        scratch.path("locked"),
                        PermissionsExt::from_mode(mode),
                    )
                };
                set_mode(0o100).unwrap();
                assert_eq!(
                    walked(&scratch, fs::walk_dir(scratch.root())).await,
                    ["", "a", "a/x", "locked", "locked: denied", "z", "z/x"]
                );
                assert_eq!(
                    globbed(&scratch, "**/x").await,
                    ["a/x", "locked: denied", "z/x"]
                );
                // Neither of these needs to list the folder.
                assert_eq!(globbed(&scratch, "[az]*/*").await, ["a/x", "z/x"]);
                assert_eq!(globbed(&scratch, "*/x").await, ["a/x", "locked/x", "z/x"]);
                set_mode(0o700).unwrap();
            });
        },
    );
}

// The file systems of macOS refuse such names.
#[cfg(not(target_vendor = "apple"))]
#[test]
fn names_need_not_be_utf8() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    run(async |scratch| {
        let file = scratch.put(OsStr::from_bytes(b"d\xff/caf\xe9.gz"), "");
        let folder = file.parent().unwrap();
        let mut entries = fs::read_dir(folder).await.unwrap();
        assert_eq!(entries.next_entry().await.unwrap().unwrap().path(), file);
        let entries: Vec<_> = fs::walk_dir(scratch.root()).try_collect().await.unwrap();
        assert_eq!(entries[2].path(), file);
        for pattern in [
            scratch.path("**/*.gz"),
            scratch.path("d?/caf?.gz"),
            folder.join("*"),
        ] {
            let found: Vec<_> = fs::glob(pattern).try_collect().await.unwrap();
            assert_eq!(found, std::slice::from_ref(&file));
        }
    });
}

#[test]
fn glob_patterns_mean_what_the_table_says() {
    run(async |scratch| {
        plant(
            &scratch,
            &[".h.gz", "a.gz", "b.txt", "d/d/e.gz", "d/f.gz", "s*r"],
        );
        for (pattern, expected) in [
            ("*.gz", ".h.gz a.gz"),
            ("?.*", "a.gz b.txt"),
            ("[!a.ds]*", "b.txt"),
            ("s[*]r", "s*r"),
            ("**/*.gz", ".h.gz a.gz d/d/e.gz d/f.gz"),
            ("**/d/**/**/*.gz", "d/d/e.gz d/f.gz"),
            ("d/**", "d/d d/d/e.gz d/f.gz"),
            ("**/", "d d/d"),
            ("*/f.gz", "d/f.gz"),
            ("*/../a.gz", "d/../a.gz"),
            ("d/f.gz", "d/f.gz"),
            ("a.gz/", ""),
            ("a.gz/*", ""),
            ("missing/**", ""),
        ] {
            assert_eq!(
                globbed(&scratch, pattern).await.join(" "),
                expected,
                "{pattern}"
            );
        }
        // There are several ways to match these, and each comes once.
        scratch.put("n/n/n/n/x", "");
        assert_eq!(
            globbed(&scratch, "n/**/n/**").await,
            ["n/n/n", "n/n/n/n", "n/n/n/n/x"]
        );
        // Tests run in the package's folder.
        for (pattern, expected) in [("Cargo.t*l", "Cargo.toml"), ("./Cargo.t*l", "./Cargo.toml")] {
            assert_eq!(
                fs::glob(pattern).next().await.unwrap().unwrap().as_os_str(),
                expected
            );
        }
        assert_eq!(fs::glob("").count().await, 0);
    });
}

#[test]
fn a_bad_pattern_is_one_error_that_names_the_fault() {
    run(async |_| {
        let items: Vec<_> = fs::glob("logs/a[/x").collect().await;
        let [Err(error)] = &items[..] else {
            panic!("{items:?}")
        };
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(r#""a[""#), "{error}");
    });
}
