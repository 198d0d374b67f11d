//! What the tests of files share.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Command;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fs, io};

use tempfile::TempDir;
use tendu::fs::File;
use tendu::runtime::{Builder, Runtime};

use crate::common::watchdog;

/// A timeout for a call that can never end.
pub const MOMENT: Duration = Duration::from_millis(20);

/// Runs `test` on one thread with no hand-over, so a call that blocked that thread would hang it.
pub fn run<F: Future<Output = ()>>(test: impl FnOnce(Scratch) -> F + Send + 'static) {
    watchdog(|| {
        Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(test(Scratch::new()))
    });
}

/// A folder that is removed when the test ends.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root().join(name)
    }

    /// Makes a file, and the folders above it.
    pub fn put(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Makes the file that [`text`](Self::text) reads, open for reading and writing.
    pub fn file(&self, contents: impl AsRef<[u8]>) -> File {
        open_both_ways(&self.put("file", contents)).into()
    }

    pub fn text(&self) -> String {
        fs::read_to_string(self.path("file")).unwrap()
    }

    pub fn fifo(&self) -> PathBuf {
        let path = self.path("fifo");
        assert!(
            Command::new("mkfifo")
                .arg(&path)
                .status()
                .unwrap()
                .success()
        );
        path
    }
}

pub fn open_both_ways(path: &Path) -> fs::File {
    fs::File::options()
        .read(true)
        .write(true)
        .open(path)
        .unwrap()
}

pub fn code<T>(result: io::Result<T>) -> Option<i32> {
    result.err().expect("the call fails").raw_os_error()
}

pub fn poll_once<F: Future>(future: F) -> Poll<F::Output> {
    pin!(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// A second runtime whose pool runs nothing until it is released.
///
/// A call that is begun on it is sure to be pending, and later calls on the test's own runtime
/// reach a thread before it does.
pub struct StuckPool {
    // Dropped first, which frees the thread that the runtime's drop waits for.
    gate: mpsc::Sender<()>,
    runtime: Runtime,
}

impl StuckPool {
    pub fn new() -> Self {
        let runtime = Builder::new_current_thread()
            .max_blocking_threads(1)
            .build()
            .unwrap();
        let (gate, opened) = mpsc::channel();
        runtime.spawn_blocking(move || opened.recv());
        Self { gate, runtime }
    }

    pub fn poll_once<F: Future>(&self, call: F) -> Poll<F::Output> {
        let _entered = self.runtime.enter();
        poll_once(call)
    }

    /// Begins `call` and drops it while its job is still queued.
    #[track_caller]
    pub fn cancel(&self, call: impl Future) {
        assert!(
            self.poll_once(call).is_pending(),
            "the call did not go to the pool"
        );
    }

    /// Runs the queued jobs, and returns when they have ended.
    pub async fn release(self) {
        let last = self.runtime.spawn_blocking(|| ());
        self.gate.send(()).unwrap();
        last.await.unwrap();
    }

    /// Begins to shut the runtime down, then frees its thread, and waits for the shutdown.
    pub fn shut_down(self) {
        let Self { gate, runtime } = self;
        let on_shutdown = runtime.spawn(async move { drop(gate) });
        drop((runtime, on_shutdown));
    }
}
