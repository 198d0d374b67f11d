//! Linux: a `timerfd` for the timer, and the care that its threads need.

use std::fs;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

use super::condvar_timer::CondvarTimer;

/// A timer that one thread waits for, and that others can move without waking that thread.
pub(crate) enum Timer {
    Fd(OwnedFd),
    /// The OS refuses a `timerfd`, as a sandbox may.
    Condvar(CondvarTimer),
}

impl Default for Timer {
    fn default() -> Self {
        let fd = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC).ok();
        let fd = fd.filter(|fd| set_timerfd(fd, None).is_ok());
        fd.map_or_else(|| Self::Condvar(CondvarTimer::default()), Self::Fd)
    }
}

impl Timer {
    /// Replaces any earlier setting. `delay` is short, and not zero.
    pub(crate) fn set(&self, delay: Option<Duration>) {
        match self {
            Self::Fd(fd) => set_timerfd(fd, delay).expect("the call worked at the start"),
            Self::Condvar(timer) => timer.set(delay),
        }
    }

    /// Waits until it expires. A signal may end the wait early.
    pub(crate) fn wait(&self) {
        match self {
            Self::Fd(fd) => _ = rustix::io::read(fd, &mut [0; 8]),
            Self::Condvar(timer) => timer.wait(),
        }
    }
}

fn set_timerfd(fd: &OwnedFd, delay: Option<Duration>) -> rustix::io::Result<()> {
    let setting = Itimerspec {
        it_interval: Timespec::default(),
        it_value: (delay.unwrap_or_default().try_into()).expect("the delay is short"),
    };
    timerfd_settime(fd, TimerfdTimerFlags::empty(), &setting).map(drop)
}

/// Whether the calling thread has started or traces a process that nobody has reaped.
pub(crate) fn thread_has_children() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WNOTHREAD | libc::__WALL;
    // SAFETY: all zeroes is a valid `siginfo_t`, and the call only writes to it.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0 }
}

/// Asks for short time slices, with which the calling thread gets a busy core sooner when it wakes.
/// Linux grants that from 6.12 on, to anyone, and ignores it before.
pub(crate) fn ask_for_prompt_wake_ups() {
    /// The shortest slice that the kernel accepts, in nanoseconds.
    const SLICE: u64 = 100_000;

    // A seccomp filter may kill the process for these calls, and there is no asking it first.
    let status = fs::read_to_string("/proc/thread-self/status");
    if !status.is_ok_and(|status| status.contains("\nSeccomp:\t0")) {
        return;
    }
    // SAFETY: all zeroes is a valid `sched_attr`, and both calls are told its size.
    unsafe {
        let mut attributes: libc::sched_attr = std::mem::zeroed();
        let size = size_of::<libc::sched_attr>() as libc::c_uint;
        let read = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0);
        if read == 0 && attributes.sched_policy == libc::SCHED_OTHER as u32 {
            attributes.sched_runtime = SLICE;
            // Threads that this one starts get the usual slice. The flag would also reset a raised
            // priority, so then the request is not made.
            attributes.sched_flags |= libc::SCHED_FLAG_RESET_ON_FORK as u64;
            if attributes.sched_nice >= 0 {
                libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
            }
        }
    }
}
