//! What the tests of files share.

use std::io::Write;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Command;
use std::sync::mpsc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fs, io};

use rustix::stdio::{dup2_stderr, dup2_stdout};
use rustix::{pty, termios};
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

    /// As [`file`](Self::file), with every read on the pool, as on a cold disk.
    pub async fn uncached_file(&self, contents: impl AsRef<[u8]>) -> File {
        let file = self.file(contents);
        // A file that has `O_DIRECT` at its first read never asks the cache.
        #[cfg(target_os = "linux")]
        if rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::DIRECT).is_ok() {
            let _ = file.read_at(&mut [0], 0).await;
            rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::empty()).unwrap();
        } else {
            crate::common::skip("this file system has no O_DIRECT");
        }
        file
    }

    /// An empty file, opened once to read and once to write.
    pub fn file_ends(&self) -> (fs::File, OwnedFd) {
        let writer = fs::File::create(self.path("file")).unwrap();
        (fs::File::open(self.path("file")).unwrap(), writer.into())
    }

    /// The reading and the writing end of a FIFO, both in blocking mode.
    pub fn fifo_ends(&self) -> (fs::File, OwnedFd) {
        let (path, mut options) = (self.fifo(), fs::File::options());
        let reader = options
            .read(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(&path)
            .unwrap();
        rustix::io::ioctl_fionbio(&reader, false).unwrap();
        (reader, fs::File::create(path).unwrap().into())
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

pub fn pipe_ends() -> (fs::File, OwnedFd) {
    let (reader, writer) = io::pipe().unwrap();
    (OwnedFd::from(reader).into(), writer.into())
}

pub fn socket_ends() -> (fs::File, OwnedFd) {
    let (reader, writer) = UnixStream::pair().unwrap();
    (OwnedFd::from(reader).into(), writer.into())
}

/// The end of a new terminal that shows what is written, and the terminal, in raw mode.
pub fn terminal_ends() -> (fs::File, OwnedFd) {
    let screen = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&screen, rustix::io::FdFlags::CLOEXEC).unwrap();
    pty::grantpt(&screen).and(pty::unlockpt(&screen)).unwrap();
    let name = pty::ptsname(&screen, Vec::new()).unwrap();
    let mut options = fs::File::options();
    options.read(true).write(true).custom_flags(libc::O_NOCTTY);
    let terminal = options.open(name.to_str().unwrap()).unwrap();
    let mut settings = termios::tcgetattr(&terminal).unwrap();
    settings.make_raw();
    termios::tcsetattr(&terminal, termios::OptionalActions::Now, &settings).unwrap();
    (screen.into(), terminal.into())
}

/// Runs `print` with stdout and stderr both going to `target`. For a test in a process of its own.
pub fn redirected(target: impl AsFd, print: impl FnOnce()) {
    io::stdout().flush().unwrap();
    let [out, err] =
        [io::stdout().as_fd(), io::stderr().as_fd()].map(|fd| fd.try_clone_to_owned().unwrap());
    // The target may be full, and a thread may be blocked on it with the lock of `std`'s stream.
    let report = fs::File::from(err.try_clone().unwrap());
    std::panic::set_hook(Box::new(move |panic| {
        let _ = writeln!(&report, "{panic}");
        std::process::exit(1);
    }));
    dup2_stdout(&target).and(dup2_stderr(&target)).unwrap();
    print();
    dup2_stdout(out).and(dup2_stderr(err)).unwrap();
    drop(std::panic::take_hook());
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
