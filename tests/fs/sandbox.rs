//! Older kernels and sandboxes refuse the system calls that only make files quicker.

use std::io::SeekFrom;

use futures::StreamExt;
use libc::{ENOSYS, EPERM, SYS_copy_file_range, SYS_preadv2, SYS_pwritev2, SYS_statx};
use tendu::fs;
use tendu::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::common::{isolated, refuse};
use crate::streams::{cancel_a_read_of_each_kind_of_stream, fill_each_kind_of_stream};
use crate::support::{Scratch, pipe_ends, redirected, run};

async fn use_files(scratch: Scratch) {
    let mut file = scratch.file("0123");
    file.write_all(b"ab").await.unwrap();
    file.write_all_at(b"z", 4).await.unwrap();
    assert_eq!(file.seek(SeekFrom::Current(-1)).await.unwrap(), 1);
    let mut bytes = [0; 8];
    assert_eq!(file.read(&mut bytes).await.unwrap(), 4);
    assert_eq!(file.read_at(&mut bytes[4..], 3).await.unwrap(), 2);
    assert_eq!(&bytes[..6], b"b23z3z");
    assert_eq!(file.read(&mut bytes).await.unwrap(), 0);
    assert_eq!(file.metadata().await.unwrap().len(), 5);

    let copy = scratch.path("copy");
    assert_eq!(fs::copy(scratch.path("file"), &copy).await.unwrap(), 5);
    assert_eq!(fs::read(&copy).await.unwrap(), b"ab23z");
    let walk = fs::walk_dir(scratch.root());
    assert_eq!(walk.map(Result::unwrap).count().await, 3);

    fill_each_kind_of_stream().await;
    cancel_a_read_of_each_kind_of_stream().await;
}

/// The filter is there before the process starts, as a sandbox's is.
fn without_optional_calls(name: &'static str, errno: i32) {
    let launcher = std::thread::spawn(move || {
        for call in [SYS_preadv2, SYS_pwritev2, SYS_statx, SYS_copy_file_range] {
            refuse(call, None, errno);
        }
        isolated(name, || run(use_files));
    });
    launcher.join().unwrap();
}

#[test]
fn on_a_kernel_without_them() {
    without_optional_calls("sandbox::on_a_kernel_without_them", ENOSYS);
}

#[test]
fn where_they_are_forbidden() {
    without_optional_calls("sandbox::where_they_are_forbidden", EPERM);
}

/// With no way to open it again, as without `/proc`, a pipe is written in pieces that fit.
#[test]
fn a_full_stdout_that_cannot_be_opened_again() {
    isolated("sandbox::a_full_stdout_that_cannot_be_opened_again", || {
        let (reader, writer) = pipe_ends();
        let (start, started) = std::sync::mpsc::channel();
        let read = move || started.recv().map(|()| std::io::read_to_string(reader));
        let collector = std::thread::spawn(read);
        let text: String = (0..100_000).map(|line| format!("{line}\n")).collect();
        let sent = text.clone();
        redirected(writer, || {
            crate::common::run(1, async move {
                refuse(SYS_pwritev2, None, ENOSYS);
                refuse(libc::SYS_openat, None, EPERM);
                #[cfg(target_arch = "x86_64")]
                refuse(libc::SYS_open, None, EPERM);
                let mut out = tendu::io::stdout();
                let mut writing = out.write_all(sent.as_bytes());
                assert!(futures::poll!(&mut writing).is_pending());
                start.send(()).unwrap();
                writing.await.unwrap();
            });
        });
        assert!(collector.join().unwrap().unwrap().unwrap() == text);
    });
}
