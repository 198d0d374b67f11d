//! `File` and `OpenOptions` when nothing goes wrong.

use std::io::{ErrorKind, IoSlice, Read, Seek, SeekFrom};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::try_join_all;
use tendu::fs::{self, File, FileTimes, OpenOptions};
use tendu::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::common;
use crate::support::{Scratch, code, open_both_ways, run};

#[test]
fn reads_writes_and_seeks_at_the_cursor() {
    run(async |scratch| {
        let mut file = scratch.file("");
        file.write_all(b"0123456789").await.unwrap();
        assert_eq!(file.seek(SeekFrom::End(-3)).await.unwrap(), 7);
        assert_eq!(file.seek(SeekFrom::Current(-2)).await.unwrap(), 5);
        let slices = [IoSlice::new(b"a"), IoSlice::new(b""), IoSlice::new(b"bc")];
        assert_eq!(file.write_vectored(&slices).await.unwrap(), 3);
        let mut rest = String::new();
        file.read_to_string(&mut rest).await.unwrap();
        assert_eq!(rest, "89");
        assert_eq!(scratch.text(), "01234abc89");
        assert_eq!(
            code(file.seek(SeekFrom::Current(-11)).await),
            Some(libc::EINVAL)
        );
        assert_eq!(file.stream_position().await.unwrap(), 10);
    });
}

#[test]
fn a_write_is_in_the_file_when_it_resolves() {
    run(async |scratch| {
        let mut file = File::create(scratch.path("file")).await.unwrap();
        for length in 1..=200 {
            file.write_all(b"x").await.unwrap();
            assert_eq!(scratch.text().len(), length);
        }
        drop(file);
        assert_eq!(scratch.text().len(), 200);
    });
}

#[test]
fn a_read_takes_no_more_than_it_was_asked_for() {
    run(async |scratch| {
        let mut twin = open_both_ways(&scratch.put("file", "0123456789"));
        let mut file = File::from_std(twin.try_clone().unwrap());
        file.read_exact(&mut [0; 4]).await.unwrap();
        assert_eq!(twin.stream_position().unwrap(), 4);
        assert_eq!(file.stream_position().await.unwrap(), 4);

        let mut twin = open_both_ways(&scratch.fifo());
        let mut file = File::from_std(twin.try_clone().unwrap());
        for length in [8, 2] {
            let mut bytes = vec![0; length];
            let feed = async { std::io::Write::write_all(&mut twin, b"0123456789") };
            futures::try_join!(file.read_exact(&mut bytes), feed).unwrap();
            assert_eq!(twin.read(&mut [0; 16]).unwrap(), 10 - length);
        }
    });
}

#[test]
fn a_clone_sees_earlier_writes_and_shares_the_cursor() {
    run(async |scratch| {
        let mut file = scratch.file("");
        file.set_max_buf_size(64);
        file.write_all(b"abcdef").await.unwrap();
        let mut clone = file.try_clone().await.unwrap();
        assert_ne!(clone.as_raw_fd(), file.as_raw_fd());
        assert_eq!(clone.max_buf_size(), 64);
        file.seek(SeekFrom::Start(2)).await.unwrap();
        drop(file);
        let mut text = String::new();
        clone.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "cdef");
    });
}

#[test]
fn many_tasks_use_offsets_of_one_file_at_once() {
    const BLOCK: usize = 3000;
    common::run(4, async {
        let scratch = Scratch::new();
        let file = Arc::new(scratch.file(""));
        let tasks = (0..64_u8).map(|index| {
            let file = Arc::clone(&file);
            tendu::spawn(async move {
                let offset = u64::from(index) * BLOCK as u64;
                file.write_all_at(&[index; BLOCK], offset).await.unwrap();
                let mut block = [0xff; BLOCK];
                file.read_exact_at(&mut block, offset).await.unwrap();
                assert_eq!(block, [index; BLOCK]);
            })
        });
        try_join_all(tasks).await.unwrap();
        let expected: Vec<u8> = (0..64).flat_map(|index| [index; BLOCK]).collect();
        assert_eq!(scratch.text().as_bytes(), expected);
        assert_eq!(
            Arc::into_inner(file)
                .unwrap()
                .stream_position()
                .await
                .unwrap(),
            0
        );
    });
}

#[test]
fn offsets_at_and_past_the_end() {
    run(async |scratch| {
        let file = scratch.file("abc");
        let mut bytes = [0; 8];
        assert_eq!(file.read_at(&mut bytes, 1).await.unwrap(), 2);
        assert_eq!(file.read_at(&mut bytes, 3).await.unwrap(), 0);
        assert_eq!(file.read_at(&mut [], 0).await.unwrap(), 0);
        let error = file.read_exact_at(&mut bytes, 0).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
        // `preadv2` would take this offset to mean the cursor.
        assert_eq!(
            code(file.read_at(&mut bytes, u64::MAX).await),
            Some(libc::EINVAL)
        );
        assert_eq!(
            code(file.write_all_at(b"x", u64::MAX).await),
            Some(libc::EINVAL)
        );
        file.write_all_at(b"z", 5).await.unwrap();
        assert_eq!(scratch.text(), "abc\0\0z");
    });
}

#[test]
fn one_call_moves_at_most_max_buf_size() {
    run(async |scratch| {
        let mut file = scratch.file("..........");
        file.set_max_buf_size(3);
        let slices = [
            IoSlice::new(b"ab"),
            IoSlice::new(b"cd"),
            IoSlice::new(b"ef"),
        ];
        assert_eq!(file.write_vectored(&slices).await.unwrap(), 3);
        assert_eq!(file.read(&mut [0; 8]).await.unwrap(), 3);
        assert_eq!(file.write_at(b"wxyz", 7).await.unwrap(), 3);
        assert_eq!(file.read_at(&mut [0; 8], 0).await.unwrap(), 3);
        file.write_all_at(b"01234567", 10).await.unwrap();
        let mut all = [0; 18];
        file.read_exact_at(&mut all, 0).await.unwrap();
        assert_eq!(&all, b"abc....wxy01234567");
    });
}

#[test]
#[should_panic = "`max_buf_size` must be greater than 0"]
fn a_max_buf_size_of_zero_is_refused() {
    Scratch::new().file("").set_max_buf_size(0);
}

#[test]
fn a_file_larger_than_one_transfer_goes_out_and_comes_back() {
    run(async |scratch| {
        let mut bytes = vec![0; 5 << 20];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        let mut file = scratch.file("");
        file.write_all(&bytes).await.unwrap();
        file.seek(SeekFrom::Start(0)).await.unwrap();
        let mut back = Vec::new();
        file.read_to_end(&mut back).await.unwrap();
        assert!(back == bytes);
    });
}

#[test]
fn length_permissions_times_and_sync() {
    run(async |scratch| {
        let file = scratch.file("abcdef");
        let time = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        file.set_len(2).await.unwrap();
        file.set_permissions(PermissionsExt::from_mode(0o640))
            .await
            .unwrap();
        file.set_times(FileTimes::new().set_accessed(time(1000)))
            .await
            .unwrap();
        file.set_modified(time(2000)).await.unwrap();
        file.sync_data().await.unwrap();
        file.sync_all().await.unwrap();
        let metadata = file.metadata().await.unwrap();
        assert_eq!(
            (metadata.len(), metadata.permissions().mode() & 0o777),
            (2, 0o640)
        );
        assert_eq!(metadata.accessed().unwrap(), time(1000));
        assert_eq!(metadata.modified().unwrap(), time(2000));
    });
}

#[test]
fn open_options_reach_the_os() {
    run(async |scratch| {
        let path = scratch.path("file");
        assert_eq!(code(File::open(&path).await), Some(libc::ENOENT));
        let options = File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .clone();
        for text in [b"a", b"b"] {
            options
                .open(&path)
                .await
                .unwrap()
                .write_all(text)
                .await
                .unwrap();
        }
        assert_eq!(scratch.text(), "ab");
        assert_eq!(
            std::fs::metadata(&path).unwrap().permissions().mode() & 0o777,
            0o600
        );
        assert_eq!(code(File::create_new(&path).await), Some(libc::EEXIST));
        assert_eq!(
            code(File::open(&path).await.unwrap().write(b"x").await),
            Some(libc::EBADF)
        );

        fs::symlink(&path, scratch.path("link")).await.unwrap();
        let mut options = OpenOptions::from(std::fs::File::options().read(true).clone());
        options.open(scratch.path("link")).await.unwrap();
        options
            .custom_flags(libc::O_NOFOLLOW)
            .open(scratch.path("link"))
            .await
            .unwrap_err();

        let mut file = File::create(&path).await.unwrap();
        assert_eq!(scratch.text(), "");
        assert_eq!(code(file.read(&mut [0]).await), Some(libc::EBADF));
        let mut folder = File::open(scratch.root()).await.unwrap();
        assert_eq!(code(folder.read(&mut [0]).await), Some(libc::EISDIR));
    });
}

#[test]
fn converts_to_and_from_std_with_the_same_descriptor() {
    run(async |scratch| {
        let fd = open_both_ways(&scratch.put("file", "abc")).into_raw_fd();
        // SAFETY: `into_raw_fd` has just given up the descriptor.
        let mut file = unsafe { File::from_raw_fd(fd) };
        file.write_all(b"A").await.unwrap();
        let mut file = File::from(file.try_into_std().unwrap());
        file.read_exact(&mut [0]).await.unwrap();
        let mut file = file.into_std().await;
        assert_eq!((file.as_raw_fd(), file.stream_position().unwrap()), (fd, 2));
    });
}

#[test]
fn types_and_futures_cross_threads() {
    fn shareable<T: Send + Sync + Unpin>() {}
    fn sendable(_: impl Send) {}
    shareable::<(
        File,
        OpenOptions,
        FileTimes,
        fs::DirBuilder,
        fs::ReadDir,
        fs::DirEntry,
    )>();
    shareable::<(fs::WalkDir, fs::WalkEntry, fs::Glob)>();
    shareable::<(tendu::io::Stdin, tendu::io::Stdout, tendu::io::Stderr)>();
    let file = Scratch::new().file("");
    sendable((
        file.read_exact_at(&mut [], 0),
        file.write_all_at(&[], 0),
        file.try_clone(),
    ));
    sendable((
        file.into_std(),
        fs::write("", ""),
        fs::read_dir(""),
        File::open(""),
    ));
}

#[cfg(all(target_os = "linux", not(tendu_portable)))]
mod page_cache {
    use std::io::IoSliceMut;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    use std::task::Poll;

    use rustix::io::{Errno, ReadWriteFlags, preadv2};

    use super::*;
    use crate::support::StuckPool;

    /// A cached file, unless the temporary folder's file system has no read that never waits.
    fn cached(scratch: &Scratch, contents: &[u8]) -> Option<File> {
        let file = scratch.file(contents);
        let probe = preadv2(
            &file,
            &mut [IoSliceMut::new(&mut [0])],
            0,
            ReadWriteFlags::NOWAIT,
        );
        if probe == Err(Errno::OPNOTSUPP) {
            crate::common::skip("this file system has no RWF_NOWAIT");
            return None;
        }
        Some(file)
    }

    #[test]
    fn a_cached_read_needs_no_pool() {
        let (scratch, pool) = (Scratch::new(), StuckPool::new());
        let Some(mut file) = cached(&scratch, b"abcdef") else {
            return;
        };
        let mut bytes = [0; 6];
        assert!(matches!(
            pool.poll_once(file.read(&mut bytes)),
            Poll::Ready(Ok(6))
        ));
        assert!(matches!(
            pool.poll_once(file.read_at(&mut bytes, 4)),
            Poll::Ready(Ok(2))
        ));
        assert_eq!(&bytes, b"efcdef");
        assert!(matches!(
            pool.poll_once(file.read(&mut bytes)),
            Poll::Ready(Ok(0))
        ));
    }

    #[test]
    fn a_file_in_memory_is_read_at_once_but_a_fifo_beside_it_waits() {
        let (folder, pool) = (tempfile::tempdir_in("/dev/shm").unwrap(), StuckPool::new());
        let (path, fifo) = (folder.path().join("file"), folder.path().join("fifo"));
        std::fs::write(&path, "abc").unwrap();
        let file = File::from_std(open_both_ways(&path));
        assert!(matches!(
            pool.poll_once(file.read_at(&mut [0; 8], 1)),
            Poll::Ready(Ok(2))
        ));

        rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, 0o600.into()).unwrap();
        let mut other_end = open_both_ways(&fifo);
        common::watchdog(move || {
            pool.cancel(File::from_std(open_both_ways(&fifo)).read(&mut [0]));
            std::io::Write::write_all(&mut other_end, b"x").unwrap();
        });
    }

    #[test]
    fn a_direct_read_goes_to_the_pool() {
        let (scratch, pool) = (Scratch::new(), StuckPool::new());
        #[repr(align(4096))]
        struct Page([u8; 4096]);
        let Some(file) = cached(&scratch, &[0; 4096]) else {
            return;
        };
        let file = file.try_into_std().unwrap();
        file.sync_all().unwrap();
        rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::DIRECT).unwrap();
        pool.cancel(File::from_std(file).read_at(&mut Page([0; 4096]).0, 0));
    }

    #[test]
    fn reads_of_a_cold_file_are_full() {
        run(async |scratch| {
            let mut bytes = vec![0; 10_500_000];
            fastrand::Rng::with_seed(2).fill(&mut bytes);
            let mut file = scratch.file(&bytes);
            file.sync_all().await.unwrap();
            let mut buf = vec![0; 1_000_000];
            for (index, expected) in bytes.chunks(buf.len()).enumerate() {
                // Only the start of each block is cached.
                let offset = (index * buf.len()) as u64;
                let cool = |file: &File| {
                    rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
                    rustix::io::pread(file, &mut [0; 1], offset).unwrap();
                };
                cool(&file);
                let count = file.read_at(&mut buf, offset).await.unwrap();
                assert!(buf[..count] == *expected, "{count} bytes at {offset}");
                cool(&file);
                let count = file.read(&mut buf).await.unwrap();
                assert!(buf[..count] == *expected, "{count} bytes from {offset}");
            }
        });
    }

    #[test]
    fn a_loop_of_cached_reads_yields_sooner_the_larger_they_are() {
        run(async |scratch| {
            let Some(file) = cached(&scratch, &vec![0; 1 << 20]) else {
                return;
            };
            let file = Arc::new(file);
            for (size, most) in [(1, 1000), (1 << 20, 8)] {
                let file = Arc::clone(&file);
                let reads = tendu::spawn(async move {
                    let (mut bytes, other_ran) = (vec![0; size], Arc::new(AtomicBool::new(false)));
                    let flag = Arc::clone(&other_ran);
                    tendu::spawn(async move { flag.store(true, Relaxed) });
                    let mut reads = 0;
                    while !other_ran.load(Relaxed) && reads <= most {
                        file.read_at(&mut bytes, 0).await.unwrap();
                        reads += 1;
                    }
                    reads
                });
                assert!(
                    reads.await.unwrap() <= most,
                    "reads of {size} bytes kept the thread"
                );
            }
        });
    }
}
