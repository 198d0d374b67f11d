//! Files, folders and standard output, in a temporary folder with everything cached.

use std::io::SeekFrom;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::prelude::*;
use crate::rt::fs::{self, File};
use crate::rt::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

const BLOCK: usize = 4096;
const LARGE: usize = 256 << 20;

/// Times `$call`, an expression that awaits, in a task that has a folder and a small file in it.
macro_rules! calls {
    (|$folder:pat_param, $path:pat_param| $({ $($setup:tt)* } =>)? ($($call:tt)*)) => {
        || in_folder(async |folder| {
            const EACH: usize = 20;
            let path = folder.join("small");
            std::fs::write(&path, [7; BLOCK]).unwrap();
            let ($folder, $path) = (&folder, &path);
            $($($setup)*)?
            let mut laps = Laps::of(EACH);
            while laps.again() {
                for _ in 0..EACH {
                    $($call)*
                }
            }
            laps.sample()
        })
    };
}

pub fn add(rows: &mut Rows) {
    let mut group = rows.group("files");
    group.add("cached-file-read", 20.0, || in_folder(cached_read));
    group.add(
        "fs-read",
        2.0,
        calls!(|_, path| (
            assert_eq!(fs::read(path).await.unwrap().len(), BLOCK);
        )),
    );
    group.add(
        "fs-write",
        2.0,
        calls!(|_, path| (fs::write(path, [8; BLOCK]).await.unwrap();)),
    );
    group.add(
        "fs-write-new",
        2.0,
        calls!(|folder, _| { let mut names = 0..; } => (
            let path = folder.join(names.next().unwrap().to_string());
            fs::write(path, [8; BLOCK]).await.unwrap();
        )),
    );
    group.add(
        "metadata",
        2.0,
        calls!(|_, path| (
            assert_eq!(fs::metadata(path).await.unwrap().len(), BLOCK as u64);
        )),
    );
    let long = Duration::from_secs(30);
    group.add("walk", 2.0, || in_folder(walk)).cut_after(long);
    for (name, chunk) in [("8k", 8 << 10), ("64k", 64 << 10), ("1m", 1 << 20)] {
        let read = move || in_folder(move |folder| stream_in(folder, chunk));
        let write = move || in_folder(move |folder| stream_out(folder, chunk));
        group
            .add(format!("stream-in-{name}"), 1.0, read)
            .cut_after(long);
        group
            .add(format!("stream-out-{name}"), 1.0, write)
            .cut_after(long);
    }
    add_path_calls(&mut rows.group("file-calls"));
    add_handle_calls(&mut rows.group("file-calls"));
}

/// Calls that undo each other share a row.
fn add_path_calls(group: &mut Group<'_>) {
    group.add(
        "fs-read-to-string",
        LEVEL,
        calls!(|_, path| (
            assert_eq!(fs::read_to_string(path).await.unwrap().len(), BLOCK);
        )),
    );
    group.add(
        "fs-copy-remove",
        LEVEL,
        calls!(|folder, path| (
            assert_eq!(fs::copy(path, folder.join("copy")).await.unwrap(), BLOCK as u64);
            fs::remove_file(folder.join("copy")).await.unwrap();
        )),
    );
    group.add(
        "fs-rename",
        LEVEL,
        calls!(|folder, path| (
            fs::rename(path, folder.join("moved")).await.unwrap();
            fs::rename(folder.join("moved"), path).await.unwrap();
        )),
    );
    group.add(
        "fs-links",
        LEVEL,
        calls!(|folder, path| {
            #[cfg(not(on_smol))]
            use fs::symlink;
            #[cfg(on_smol)]
            use fs::unix::symlink;
            let (hard, soft) = (&folder.join("hard"), &folder.join("soft"));
        } => (
            fs::hard_link(path, hard).await.unwrap();
            symlink(path, soft).await.unwrap();
            assert_eq!(&fs::read_link(soft).await.unwrap(), path);
            assert!(fs::symlink_metadata(soft).await.unwrap().is_symlink());
            fs::remove_file(hard).await.unwrap();
            fs::remove_file(soft).await.unwrap();
        )),
    );
    group.add(
        "fs-folders",
        LEVEL,
        calls!(|folder, _| (
            fs::create_dir_all(folder.join("a/b")).await.unwrap();
            fs::create_dir(folder.join("a/c")).await.unwrap();
            fs::remove_dir(folder.join("a/c")).await.unwrap();
            fs::remove_dir_all(folder.join("a")).await.unwrap();
        )),
    );
    group.add(
        "fs-canonicalize",
        LEVEL,
        calls!(|_, path| (
            assert!(fs::canonicalize(path).await.unwrap().ends_with("small"));
        )),
    );
    group.add(
        "fs-set-permissions",
        LEVEL,
        calls!(|_, path| (
            fs::set_permissions(path, PermissionsExt::from_mode(0o600)).await.unwrap();
        )),
    );
    #[cfg(not(on_smol))]
    group.add(
        "fs-try-exists",
        LEVEL,
        calls!(|_, path| (
            assert!(fs::try_exists(path).await.unwrap());
        )),
    );
    group.add(
        "read-dir-small",
        LEVEL,
        calls!(|folder, _| (
            assert_eq!(list(folder, &mut Vec::new()).await, 1);
        )),
    );
    group.add(
        "read-dir-large",
        LEVEL,
        calls!(|folder, _| { fill(folder, 1000); } => (
            assert_eq!(list(folder, &mut Vec::new()).await, 1001);
        )),
    );
    group.add(
        "fs-read-large",
        LEVEL,
        calls!(|_, path| {
            std::fs::write(path, vec![7; 4 << 20]).unwrap();
        } => (
            assert_eq!(fs::read(path).await.unwrap().len(), 4 << 20);
        )),
    );
    group.add(
        "fs-write-large",
        LEVEL,
        calls!(|folder, _| (
            fs::write(folder.join("large"), vec![7; 4 << 20]).await.unwrap();
            fs::remove_file(folder.join("large")).await.unwrap();
        )),
    );
    group.add("metadata-many-callers", LEVEL, || {
        in_folder(|folder| {
            fan_out_laps(48, 20, move || {
                let folder = folder.clone();
                async move {
                    let mut folders = 0;
                    for _ in 0..20 {
                        folders += usize::from(fs::metadata(&folder).await.unwrap().is_dir());
                    }
                    folders
                }
            })
        })
    });
}

fn add_handle_calls(group: &mut Group<'_>) {
    group.add(
        "file-open",
        LEVEL,
        calls!(|_, path| (drop(File::open(path).await.unwrap());)),
    );
    group.add(
        "file-read-to-end",
        LEVEL,
        calls!(|_, path| (
            let mut file = File::open(path).await.unwrap();
            assert_eq!(file.read_to_end(&mut Vec::new()).await.unwrap(), BLOCK);
        )),
    );
    group.add(
        "file-seek",
        LEVEL,
        calls!(|_, path| { let mut file = open(path).await; } => (
            assert_eq!(file.seek(SeekFrom::End(-1)).await.unwrap(), BLOCK as u64 - 1);
        )),
    );
    group.add(
        "file-write-flush",
        LEVEL,
        calls!(|_, path| { let mut file = open(path).await; } => (
            file.write_all(&[8; 100]).await.unwrap();
            file.flush().await.unwrap();
        )),
    );
    // smol's files and stdout buffer their writes, so they are not doing the same work.
    #[cfg(not(on_smol))]
    group.add(
        "file-write",
        LEVEL,
        calls!(|_, path| { let mut file = open(path).await; } => (
            file.write_all(&[8; 100]).await.unwrap();
        )),
    );
    group.add(
        "file-write-at",
        LEVEL,
        calls!(|_, path| { let file = &mut open(path).await; } => (
            #[cfg(on_tendu)]
            file.write_all_at(&[8; BLOCK], 0).await.unwrap();
            #[cfg(not(on_tendu))]
            {
                file.seek(SeekFrom::Start(0)).await.unwrap();
                file.write_all(&[8; BLOCK]).await.unwrap();
                file.flush().await.unwrap();
            }
        )),
    );
    group.add(
        "file-metadata",
        LEVEL,
        calls!(|_, path| { let file = open(path).await; } => (
            assert_eq!(file.metadata().await.unwrap().len(), BLOCK as u64);
        )),
    );
    group.add(
        "file-set-len",
        LEVEL,
        calls!(|_, path| { let file = open(path).await; } => (
            file.set_len(100).await.unwrap();
        )),
    );
    group.add(
        "file-sync",
        LEVEL,
        calls!(|_, path| { let file = open(path).await; } => (
            file.sync_data().await.unwrap();
        )),
    );
    #[cfg(not(on_smol))]
    group.add(
        "file-try-clone",
        LEVEL,
        calls!(|_, path| { let file = open(path).await; } => (
            drop(file.try_clone().await.unwrap().into_std().await);
        )),
    );
    #[cfg(not(on_smol))]
    for (name, length) in [("stdout-line", 80), ("stdout-64k", 64 << 10)] {
        group.add(name, LEVEL, move || in_task(print(length)));
    }
}

fn in_folder<F>(body: impl FnOnce(PathBuf) -> F) -> Sample
where
    F: Future<Output = Sample> + Send + 'static,
{
    let folder = tempfile::tempdir().unwrap();
    in_task(body(folder.path().to_owned()))
}

async fn open(path: &Path) -> File {
    fs::OpenOptions::new()
        .read(true)
        .write(true)
        .open(path)
        .await
        .unwrap()
}

async fn cached_read(folder: PathBuf) -> Sample {
    const BLOCKS: usize = 251;
    let path = folder.join("blocks");
    std::fs::write(
        &path,
        Vec::from_iter((0..BLOCKS).flat_map(|i| [i as u8; BLOCK])),
    )
    .unwrap();
    let file = &mut open(&path).await;
    let (mut block, mut index) = ([0; BLOCK], 0);
    let mut laps = Laps::of(50);
    while laps.again() {
        for _ in 0..50 {
            index = (index + 97) % BLOCKS;
            let offset = (index * BLOCK) as u64;
            #[cfg(on_tendu)]
            file.read_exact_at(&mut block, offset).await.unwrap();
            #[cfg(not(on_tendu))]
            {
                file.seek(SeekFrom::Start(offset)).await.unwrap();
                file.read_exact(&mut block).await.unwrap();
            }
            assert_eq!(block[BLOCK - 1], index as u8);
        }
    }
    laps.sample()
}

/// Adds `count` files to `folder`. They are links to one, which are far quicker to make.
fn fill(folder: &Path, count: usize) {
    let name = |index| folder.join(format!("file-{index}.txt"));
    std::fs::write(name(0), "").unwrap();
    (1..count).for_each(|index| std::fs::hard_link(name(0), name(index)).unwrap());
}

/// Counts the entries of `folder`, and adds those that are folders to `folders`.
async fn list(folder: &Path, folders: &mut Vec<PathBuf>) -> usize {
    let (mut entries, mut count) = (fs::read_dir(folder).await.unwrap(), 0);
    loop {
        #[cfg(not(on_smol))]
        let entry = entries.next_entry().await;
        #[cfg(on_smol)]
        let entry = futures::TryStreamExt::try_next(&mut entries).await;
        let Some(entry) = entry.unwrap() else {
            return count;
        };
        count += 1;
        let path = std::hint::black_box(entry.path());
        if entry.file_type().await.unwrap().is_dir() {
            folders.push(path);
        }
    }
}

/// The time per entry. The peers have no walk of their own, so they recurse with `read_dir`.
async fn walk(root: PathBuf) -> Sample {
    const FOLDERS: usize = 500;
    const ENTRIES: usize = 50_000;
    for index in 0..FOLDERS {
        let folder = root.join(index.to_string());
        std::fs::create_dir(&folder).unwrap();
        fill(&folder, ENTRIES / FOLDERS - 1);
    }
    let mut laps = Laps::of(ENTRIES);
    while laps.again() {
        let mut count = 0;
        #[cfg(on_tendu)]
        {
            let mut walk = fs::walk_dir(&root);
            while let Some(entry) = futures::TryStreamExt::try_next(&mut walk).await.unwrap() {
                std::hint::black_box((entry.path(), entry.file_type()));
                count += usize::from(entry.depth() > 0);
            }
        }
        #[cfg(not(on_tendu))]
        {
            let mut folders = vec![root.clone()];
            while let Some(folder) = folders.pop() {
                count += list(&folder, &mut folders).await;
            }
        }
        assert_eq!(count, ENTRIES);
    }
    laps.sample()
}

/// The time for the whole file.
async fn stream_in(folder: PathBuf, chunk: usize) -> Sample {
    let (path, mut bytes) = (folder.join("large"), vec![7; chunk]);
    let mut file = std::fs::File::create(&path).unwrap();
    let mebibyte = vec![8; 1 << 20];
    (0..LARGE >> 20).for_each(|_| std::io::Write::write_all(&mut file, &mebibyte).unwrap());

    let meter = Meter::start();
    let (mut file, mut total) = (File::open(path).await.unwrap(), 0);
    while let count @ 1.. = file.read(&mut bytes).await.unwrap() {
        assert_eq!(bytes[count - 1], 8);
        total += count;
    }
    assert_eq!(total, LARGE);
    meter.per(1)
}

/// The time for the whole file, until the OS has it.
async fn stream_out(folder: PathBuf, chunk: usize) -> Sample {
    let (path, bytes) = (folder.join("large"), vec![7; chunk]);
    let meter = Meter::start();
    let mut file = File::create(&path).await.unwrap();
    for _ in 0..LARGE / chunk {
        file.write_all(&bytes).await.unwrap();
    }
    file.flush().await.unwrap();
    let sample = meter.per(1);
    assert_eq!(path.metadata().unwrap().len(), LARGE as u64);
    sample
}

/// Writes lines to standard output, which a sample's process has on `/dev/null`.
#[cfg(not(on_smol))]
async fn print(length: usize) -> Sample {
    let (mut out, line) = (rt::io::stdout(), "x".repeat(length - 1) + "\n");
    let mut laps = Laps::of(50);
    while laps.again() {
        for _ in 0..50 {
            out.write_all(line.as_bytes()).await.unwrap();
        }
        out.flush().await.unwrap();
    }
    laps.sample()
}
