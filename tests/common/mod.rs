//! What the integration tests share.
#![allow(dead_code, reason = "each test binary uses a part")]

use std::io::{self, Write};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use tendu::runtime::{Builder, Runtime};

/// How long a test may take. It only turns a hang into a failure, so it is generous.
pub const PATIENCE: Duration = Duration::from_secs(60);

const ISOLATED: &str = "TENDU_ISOLATED_TEST";

const SKIPPED: &str = "SKIPPED ";

/// Says that a check cannot be made on this machine, and why. With `CI=true` it fails instead.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(
        !env::var("CI").is_ok_and(|it| it.trim().eq_ignore_ascii_case("true")),
        "CI may skip no test, but {reason}"
    );
    show(&format!("{SKIPPED}{}: {reason}", panic::Location::caller()));
}

/// Prints a line past the test harness's capture, so that it shows in a passing run.
fn show(line: &str) {
    let line = format!("{line}\n");
    io::stderr().write_all(line.as_bytes()).unwrap();
}

/// A multi-thread runtime.
pub fn runtime(workers: usize) -> Runtime {
    Builder::new_multi_thread()
        .worker_threads(workers)
        .build()
        .unwrap()
}

/// Runs `test` on a thread of its own, and fails if it hangs.
#[track_caller]
pub fn watchdog<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (alive, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _alive = alive;
        test()
    });
    assert_ne!(
        ended.recv_timeout(PATIENCE),
        Err(RecvTimeoutError::Timeout),
        "the test hangs"
    );
    thread
        .join()
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Runs `future` in the `block_on` of a new runtime, and shuts that down, under the watchdog.
#[track_caller]
pub fn run<F>(workers: usize, future: F) -> F::Output
where
    F: Future<Output: Send> + Send + 'static,
{
    watchdog(move || runtime(workers).block_on(future))
}

/// Waits for something that announces itself in no other way.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE / 2, "never happened: {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

/// Runs the test called `name` again, alone in a child process, where it runs `test`.
///
/// For tests that change limits, take signals, or count threads and descriptors. Gives what the
/// child printed; in the child it gives `None`.
#[track_caller]
pub fn isolated(name: &str, test: impl FnOnce() + Send + 'static) -> Option<Output> {
    isolated_with(name, &[], test)
}

/// As [`isolated`], with these environment variables set in the child.
#[track_caller]
pub fn isolated_with(
    name: &str,
    variables: &[(&str, &str)],
    test: impl FnOnce() + Send + 'static,
) -> Option<Output> {
    let mut launcher = Command::new(env::current_exe().unwrap());
    launcher.envs(variables.iter().copied());
    isolated_under(name, launcher, test)
}

/// As [`isolated`], where `launcher` starts this program and passes its further arguments on.
#[track_caller]
pub fn isolated_under(
    name: &str,
    mut launcher: Command,
    test: impl FnOnce() + Send + 'static,
) -> Option<Output> {
    if env::var_os(ISOLATED).is_some_and(|running| running == name) {
        // The first Tokio runtime may open descriptors that last as long as the process.
        #[cfg(feature = "tokio-compat")]
        drop(
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build(),
        );
        watchdog(test);
        return None;
    }
    let output = launcher
        .args([name, "--exact", "--nocapture", "--test-threads=1"])
        .env(ISOLATED, name)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(
        output.status.success(),
        "{}\n{stdout}\n{stderr}",
        output.status
    );
    assert!(
        stdout.contains("1 passed"),
        "no test is called {name}\n{stdout}"
    );
    (stderr.lines().filter(|line| line.starts_with(SKIPPED))).for_each(show);
    Some(output)
}

/// How many threads the process has.
#[cfg(target_os = "linux")]
pub fn thread_count() -> usize {
    std::fs::read_dir("/proc/self/task").unwrap().count()
}

/// The types of the process's open descriptors, but for the file that the monitor opens briefly.
fn descriptors() -> impl Iterator<Item = std::fs::FileType> {
    let paths = std::fs::read_dir("/dev/fd")
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let kind = |path: std::path::PathBuf| {
        let brief = path
            .read_link()
            .is_ok_and(|target| target.starts_with("/proc"));
        Some(path.metadata().ok().filter(|_| !brief)?.file_type())
    };
    paths.filter_map(kind)
}

/// How many descriptors the process has open.
pub fn descriptor_count() -> usize {
    descriptors().count()
}

/// How many of them are sockets. A sanitizer may open pipes of its own at any time.
pub fn socket_count() -> usize {
    descriptors()
        .filter(std::os::unix::fs::FileTypeExt::is_socket)
        .count()
}

/// A stack size for threads that [`allow_stacks`] can refuse.
pub const LARGE_STACK: usize = 1 << 30;

/// Leaves room in the address space for this many more large stacks, or for any number. It stands
/// in for a limit on threads, which does not bind root.
#[cfg(target_os = "linux")]
pub fn allow_stacks(stacks: Option<usize>) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: usize = statm.split(' ').next().unwrap().parse().unwrap();
    // SAFETY: the call takes and returns plain numbers.
    let used = pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let usual = getrlimit(Resource::As);
    let current = stacks.map(|stacks| (used + stacks * LARGE_STACK + LARGE_STACK * 3 / 4) as u64);
    let current = current.or(usual.maximum);
    setrlimit(Resource::As, Rlimit { current, ..usual }).unwrap();
}

/// Makes `call` fail with `errno` on this thread and on those that it starts. With `first`, only
/// where that is its first argument.
#[cfg(target_os = "linux")]
pub fn refuse(call: libc::c_long, first: Option<u32>, errno: i32) {
    filter(call, first, libc::SECCOMP_RET_ERRNO | errno as u32);
}

/// Has `call` kill the process, if this thread or one that it starts makes it.
#[cfg(target_os = "linux")]
pub fn kill_on(call: libc::c_long) {
    filter(call, None, libc::SECCOMP_RET_KILL_PROCESS);
}

#[cfg(target_os = "linux")]
fn filter(call: libc::c_long, first: Option<u32>, action: u32) {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};

    let step = |code: u32, k, jf| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, call as u32, 3),
        step(BPF_LD | BPF_W | BPF_ABS, 16, 0),
        match first {
            Some(first) => step(BPF_JMP | BPF_JEQ, first, 1),
            None => step(BPF_JMP | BPF_JGE, 0, 1),
        },
        step(BPF_RET, action, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog {
        len: steps.len() as u16,
        filter: steps.as_mut_ptr(),
    };
    rustix::thread::set_no_new_privs(true).unwrap();
    // SAFETY: the kernel copies the program, which outlives the call.
    let result = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) };
    assert_eq!(result, 0);
}
