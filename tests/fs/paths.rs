//! The calls that take a path.

use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use futures::StreamExt;
use tendu::fs::{self, DirBuilder, File};

use crate::support::{StuckPool, code, run};

#[test]
fn writes_reads_copies_and_renames() {
    run(async |scratch| {
        let [a, b, c] = ["a", "b", "c"].map(|name| scratch.path(name));
        fs::write(&a, String::from("a longer text")).await.unwrap();
        assert_eq!(fs::read_to_string(&a).await.unwrap(), "a longer text");
        fs::write(&a, b"short").await.unwrap();
        fs::set_permissions(&a, PermissionsExt::from_mode(0o640))
            .await
            .unwrap();
        assert_eq!(fs::copy(&a, &b).await.unwrap(), 5);
        fs::rename(&b, &c).await.unwrap();
        assert_eq!(fs::read(&c).await.unwrap(), b"short");
        assert_eq!(fs::metadata(&c).await.unwrap().mode() & 0o777, 0o640);
        assert_eq!(code(fs::read(&b).await), Some(libc::ENOENT));

        fs::write(&a, vec![0xff]).await.unwrap();
        assert_eq!(
            fs::read_to_string(&a).await.unwrap_err().kind(),
            ErrorKind::InvalidData
        );
        assert_eq!(
            code(fs::write(scratch.root(), "").await),
            Some(libc::EISDIR)
        );
        assert_eq!(
            fs::metadata("a\0b").await.unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
    });
}

#[test]
fn makes_and_follows_links() {
    run(async |scratch| {
        let (file, hard, soft) = (
            scratch.put("file", ""),
            scratch.path("h"),
            scratch.path("s"),
        );
        fs::hard_link(&file, &hard).await.unwrap();
        fs::symlink("file", &soft).await.unwrap();
        assert_eq!(fs::metadata(&soft).await.unwrap().nlink(), 2);
        assert!(fs::symlink_metadata(&soft).await.unwrap().is_symlink());
        assert_eq!(fs::read_link(&soft).await.unwrap().as_os_str(), "file");
        assert_eq!(
            fs::canonicalize(&soft).await.unwrap(),
            file.canonicalize().unwrap()
        );
        assert!(fs::try_exists(&soft).await.unwrap());
        fs::remove_file(&file).await.unwrap();
        assert!(!fs::try_exists(&soft).await.unwrap());
        assert_eq!(
            code(fs::try_exists(hard.join("under")).await),
            Some(libc::ENOTDIR)
        );
    });
}

#[test]
fn makes_and_removes_folders() {
    run(async |scratch| {
        let (top, deep) = (scratch.path("a"), scratch.path("a/b/c"));
        assert_eq!(code(fs::create_dir(&deep).await), Some(libc::ENOENT));
        assert_eq!(
            code(DirBuilder::new().create(&deep).await),
            Some(libc::ENOENT)
        );
        fs::create_dir_all(&deep).await.unwrap();
        fs::remove_dir(&deep).await.unwrap();
        fs::create_dir(&deep).await.unwrap();
        assert_eq!(code(fs::remove_dir(&top).await), Some(libc::ENOTEMPTY));
        fs::remove_dir_all(&top).await.unwrap();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&deep)
            .await
            .unwrap();
        assert_eq!(top.metadata().unwrap().mode() & 0o777, 0o700);
    });
}

#[test]
fn no_call_runs_on_the_thread_that_polls_it() {
    run(async |scratch| {
        let (path, new, pool) = (
            scratch.put("file", ""),
            scratch.path("new"),
            StuckPool::new(),
        );
        let mut entries = fs::read_dir(scratch.root()).await.unwrap();
        let entry = entries.next_entry().await.unwrap().unwrap();
        let file = scratch.file("kept");
        macro_rules! cancel {
            ($($call:expr),* $(,)?) => { $(pool.cancel($call);)* };
        }
        cancel! {
            fs::read(&path), fs::read_to_string(&path), fs::metadata(&path), fs::try_exists(&path),
            fs::symlink_metadata(&path), fs::canonicalize(&path), fs::read_link(&path),
            fs::write(&path, ""), fs::copy(&path, &new), fs::rename(&path, &new),
            fs::hard_link(&path, &new), fs::symlink(&path, &new), fs::remove_file(&path),
            fs::create_dir(&new), fs::create_dir_all(&new), DirBuilder::new().create(&new),
            fs::remove_dir(&new), fs::remove_dir_all(&new),
            fs::set_permissions(&path, PermissionsExt::from_mode(0o600)),
            fs::read_dir(&path), fs::walk_dir(&path).next(), fs::glob(&path).next(),
            File::open(&path), File::create(&path), File::create_new(&new),
            entry.metadata(), file.metadata(), file.sync_data(),
            file.set_modified(std::time::UNIX_EPOCH),
        }
        assert_eq!(scratch.text(), "kept");
        assert!(!new.exists());
    });
}
