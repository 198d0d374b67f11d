//! The line that a report names, for each way of blocking. A plain thread stands in for a worker.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::hint::black_box;
use std::io::Read;
use std::os::unix::net::UnixStream;
use std::panic::Location;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use tendu_diagnostics::*;

struct Worker(OsThread);

impl PollingThread for Worker {
    fn os_thread(&self) -> OsThread {
        self.0
    }

    fn poll_number(&self) -> u64 {
        1
    }
}

/// The line that a thread is about to block on, and whether it may stop.
#[derive(Default)]
struct Call {
    line: AtomicU32,
    is_over: AtomicBool,
}

impl Call {
    /// Passes `value` through, and notes the caller's line.
    #[track_caller]
    fn here<T>(&self, value: T) -> T {
        self.line.store(Location::caller().line(), SeqCst);
        value
    }

    fn goes_on(&self) -> bool {
        !self.is_over.load(SeqCst)
    }
}

/// Has `poll` reported until a report has a stack, checks its line, and then calls `release`.
fn check(kind: StallKind, poll: impl FnOnce(&Call) + Send, release: impl FnOnce()) -> StallReport {
    let (sender, reports) = mpsc::channel();
    let reporter = Reporter::new(StallSettings {
        hook: Some(Arc::new(move |report| _ = sender.send(report.clone()))),
        computing_stacks: Some(kind == StallKind::Computing),
        ..StallSettings::default()
    });
    let (call, worker) = (Call::default(), Mutex::new(None));
    let report = thread::scope(|scope| {
        scope.spawn(|| {
            *worker.lock().unwrap() = Some(OsThread::current());
            poll(&call);
        });
        while call.line.load(SeqCst) == 0 {
            thread::yield_now();
        }
        let (thread, start) = (worker.lock().unwrap().unwrap(), Instant::now());
        // The thread may not have reached its call yet, which the monitor would have waited for.
        let report = loop {
            thread::sleep(Duration::from_millis(20));
            reporter.stall(Stall {
                poll: HeldPoll {
                    thread: Arc::new(Worker(thread)),
                    number: 1,
                    location: Location::caller(),
                },
                id: Id::next(),
                name: None,
                duration: Duration::from_millis(100),
                kind,
                handed_over: true,
            });
            let report = reports.recv().unwrap();
            if !report.backtrace().is_empty() || start.elapsed() > Duration::from_secs(30) {
                break report;
            }
        };
        call.is_over.store(true, SeqCst);
        release();
        report
    });
    reporter.stop();
    let site = report.call_site().unwrap_or_else(|| panic!("{report:#?}"));
    assert!(site.file().unwrap().ends_with(file!()), "{report:#}");
    assert_eq!(site.line(), Some(call.line.load(SeqCst)), "{report:#}");
    report
}

fn check_blocked(poll: impl FnOnce(&Call) + Send, release: impl FnOnce()) -> StallReport {
    check(StallKind::Blocked, poll, release)
}

#[test]
fn sleeps_long_and_tiny() {
    for micros in [200_000, 1] {
        let sleeps = |call: &Call| {
            while call.goes_on() {
                thread::sleep(call.here(Duration::from_micros(micros)));
            }
        };
        check_blocked(sleeps, || {});
    }
}

#[test]
fn a_lock() {
    let mutex = Mutex::new(());
    let guard = mutex.lock().unwrap();
    check_blocked(|call| drop(call.here(&mutex).lock()), || drop(guard));
}

#[test]
fn a_channel() {
    let (sender, receiver) = mpsc::channel::<()>();
    check_blocked(move |call| _ = call.here(&receiver).recv(), || drop(sender));
}

#[test]
fn a_read_with_a_timeout_is_not_interrupted() {
    let (mut socket, peer) = UnixStream::pair().unwrap();
    (socket.set_read_timeout(Some(Duration::from_secs(60)))).unwrap();
    let read = |call: &Call| assert_eq!(call.here(&mut socket).read(&mut [0]).unwrap(), 0);
    check_blocked(read, || drop(peer));
}

#[test]
fn a_child() {
    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let stdin = child.stdin.take();
    check_blocked(|call| _ = call.here(&mut child).wait(), || drop(stdin));
}

#[test]
fn a_c_library_under_a_dependency() {
    let path = std::env::temp_dir().join(format!("tendu-stacks-{}.db", std::process::id()));
    let [holder, waiter] = [(); 2].map(|()| rusqlite::Connection::open(&path).unwrap());
    holder.execute_batch("begin exclusive").unwrap();
    waiter.busy_timeout(Duration::from_secs(60)).unwrap();
    let query = move |call: &Call| waiter.execute_batch(call.here("begin exclusive")).unwrap();
    let report = check_blocked(query, || drop(holder));
    std::fs::remove_file(path).unwrap();
    let in_sqlite = |frame: &Frame| frame.function().is_some_and(|it| it.starts_with("sqlite3"));
    assert!(report.backtrace().iter().any(in_sqlite), "{report:#?}");
}

#[test]
fn return_addresses_of_earlier_calls_are_not_mistaken_for_frames() {
    #[inline(never)]
    fn litter(depth: u32) -> u32 {
        black_box(depth.checked_sub(1).map_or(0, |depth| litter(depth) + 1))
    }
    /// Sleeps below `depth` frames, which moves the sleep's unused slots over the litter.
    #[inline(never)]
    fn sleep_at(depth: u32, call: &Call) {
        if let Some(depth) = black_box(depth).checked_sub(1) {
            sleep_at(depth, call);
        }
        while call.goes_on() {
            litter(50);
            thread::sleep(call.here(Duration::from_millis(30)));
        }
    }
    for depth in 0..4 {
        let report = check_blocked(|call| sleep_at(depth, call), || {});
        let named = |name| {
            let functions = report.backtrace().iter().filter_map(Frame::function);
            functions.filter(|it| it.ends_with(name)).count()
        };
        assert_eq!(
            (named("litter"), named("sleep_at")),
            (0, depth as usize + 1)
        );
    }
}

#[test]
fn a_computing_thread_if_asked() {
    let spin = |call: &Call| {
        // The whole loop is in the standard library, so that this is the only line of ours.
        let mut flags = std::iter::repeat(&call.is_over);
        call.here(&mut flags).any(|is_over| is_over.load(SeqCst));
    };
    check(StallKind::Computing, spin, || {});
}
