//! What differs between systems: the monitor's timer, and asking about threads.
//!
//! `--cfg tendu_portable` selects, on Linux, what the other systems use.

#[cfg(not(tendu_loom))]
mod condvar_timer;
#[cfg(tendu_loom)]
mod model_timer;
#[cfg(all(target_os = "linux", not(any(tendu_portable, tendu_loom))))]
#[path = "linux.rs"]
mod os;
#[cfg(not(all(target_os = "linux", not(any(tendu_portable, tendu_loom)))))]
#[path = "portable.rs"]
mod os;

pub(crate) use os::{
    Probe, Timer, ask_for_prompt_wake_ups, room_for_a_thread, thread_has_children, thread_sleeps,
};

/// The CPU time of the calling thread, in nanoseconds.
pub(crate) fn thread_cpu_time() -> u64 {
    read_clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The clock of one thread's CPU time.
#[cfg(not(target_os = "macos"))]
#[derive(Clone, Copy)]
struct CpuClock(libc::clockid_t);

#[cfg(not(target_os = "macos"))]
impl CpuClock {
    fn of_this_thread() -> Self {
        let mut clock = 0;
        // SAFETY: the calling thread is alive, and `clock` is a valid place for the result.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
        Self(clock)
    }

    /// Nanoseconds, or 0 once the thread has exited.
    fn read(self) -> u64 {
        read_clock(self.0)
    }
}

fn read_clock(clock: libc::clockid_t) -> u64 {
    // SAFETY: all zeroes is a valid `timespec`, and the call only writes to it.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
