//! macOS gives a thread's CPU time and state in one call.

use super::OsThread;

impl OsThread {
    /// Its CPU time in nanoseconds, or `None` if it has exited.
    pub fn cpu_time(self) -> Option<u64> {
        let nanos = |time: libc::time_value_t| {
            time.seconds as u64 * 1_000_000_000 + time.microseconds as u64 * 1_000
        };
        let info = self.info()?;
        Some(nanos(info.user_time) + nanos(info.system_time))
    }

    /// Whether it is waiting in the kernel, or `None` if it has exited.
    pub fn is_asleep(self) -> Option<bool> {
        let state = self.info()?.run_state;
        Some(state == libc::TH_STATE_WAITING || state == libc::TH_STATE_UNINTERRUPTIBLE)
    }

    /// This system has no futexes.
    pub fn futex(self) -> Option<u64> {
        None
    }

    /// This system does not count a thread's sleeps.
    pub fn own_sleeps() -> Option<u64> {
        None
    }

    fn info(self) -> Option<libc::thread_basic_info> {
        let (port, mut count) = (self.handle as _, libc::THREAD_BASIC_INFO_COUNT);
        // SAFETY: all zeroes is a valid `thread_basic_info`, and `count` is its size in words.
        unsafe {
            let mut info: libc::thread_basic_info = std::mem::zeroed();
            let flavor = libc::THREAD_BASIC_INFO as libc::thread_flavor_t;
            let code = libc::thread_info(port, flavor, (&raw mut info).cast(), &mut count);
            (code == libc::KERN_SUCCESS).then_some(info)
        }
    }
}
