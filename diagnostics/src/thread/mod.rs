//! A thread as the OS knows it, and what the OS can tell of it to another.
//!
//! `--cfg tendu_portable` selects, on Linux, what the other systems use.

mod room;

pub use room::room_for_a_thread;

cfg_select! {
    all(target_os = "linux", not(tendu_portable)) => { mod linux; }
    target_os = "macos" => { mod macos; }
    _ => { mod portable; }
}

/// Identifies a thread to the OS, so that another thread can ask what it is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OsThread {
    pub(crate) id: u64,
    /// The thread's `pthread_t`. On Linux, that is an address just above the stack of every thread
    /// but the first.
    #[allow(dead_code, reason = "only some systems read stacks")]
    pub(crate) descriptor: usize,
    /// The clock of its CPU time, or on macOS its port. Both stay safe to use once it has exited.
    handle: i64,
}

impl OsThread {
    /// The calling thread. It takes one system call.
    pub fn current() -> Self {
        // SAFETY: the calls take no pointer but that to a local, and cannot fail for this thread.
        unsafe {
            let (descriptor, mut out) = (libc::pthread_self(), 0);
            let (id, handle) = cfg_select! {
                target_os = "macos" => {{
                    libc::pthread_threadid_np(0, &raw mut out);
                    (out, libc::pthread_mach_thread_np(descriptor))
                }}
                _ => {{
                    libc::pthread_getcpuclockid(descriptor, &raw mut out);
                    let id = cfg_select! {
                        target_os = "linux" => { libc::syscall(libc::SYS_gettid) as u64 }
                        target_os = "freebsd" => { libc::pthread_getthreadid_np() as u64 }
                        _ => { descriptor as u64 }
                    };
                    (id, out)
                }}
            };
            Self {
                id,
                descriptor: descriptor as usize,
                handle: handle.into(),
            }
        }
    }

    /// The CPU time of the calling thread, in nanoseconds.
    pub fn own_cpu_time() -> u64 {
        read_clock(libc::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0)
    }

    /// Its CPU time in nanoseconds, or `None` if it has exited.
    #[cfg(not(target_os = "macos"))]
    pub fn cpu_time(self) -> Option<u64> {
        read_clock(self.handle as libc::clockid_t)
    }

    /// Opens one of its files under `/proc`.
    #[cfg(target_os = "linux")]
    #[allow(dead_code, reason = "only some builds read any")]
    pub(crate) fn open(self, file: &str) -> Option<std::fs::File> {
        std::fs::File::open(format!("/proc/self/task/{}/{file}", self.id)).ok()
    }
}

fn read_clock(clock: libc::clockid_t) -> Option<u64> {
    // SAFETY: all zeroes is a valid `timespec`, and the call writes only to that.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        let is_read = libc::clock_gettime(clock, &raw mut time) == 0;
        is_read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
    }
}
