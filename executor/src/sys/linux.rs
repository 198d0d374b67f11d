//! Linux: a `timerfd` for the bell, and `/proc` for a thread's state.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::thread::{Pid, gettid};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

use super::CpuClock;

/// A timer that one thread waits for, and that others can move without waking that thread.
pub(crate) struct Bell(OwnedFd);

impl Bell {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self(timerfd_create(
            TimerfdClockId::Monotonic,
            TimerfdFlags::CLOEXEC,
        )?))
    }

    /// Replaces any earlier setting. `delay` is short, and not zero.
    pub(crate) fn set(&self, delay: Option<Duration>) {
        let it_value = delay
            .unwrap_or_default()
            .try_into()
            .expect("the delay is short");
        let setting = Itimerspec {
            it_interval: Timespec::default(),
            it_value,
        };
        timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &setting).expect("a valid setting");
    }

    /// Waits for the ring. A signal may end the wait early.
    pub(crate) fn wait(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }
}

/// Tells what one thread is doing, to any other.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    clock: CpuClock,
    thread: Pid,
}

impl Probe {
    pub(crate) fn of_this_thread() -> Self {
        Self {
            clock: CpuClock::of_this_thread(),
            thread: gettid(),
        }
    }

    pub(crate) fn cpu_clock(self) -> u64 {
        self.clock.read()
    }

    /// Whether the thread is waiting in the kernel. `None` without `/proc` or a free descriptor.
    pub(crate) fn is_asleep(self) -> Option<bool> {
        // The line starts `id (name) state`. The name may hold anything, but only in 15 bytes, and
        // numbers follow the state.
        let mut line = [0; 64];
        let path = format!("/proc/self/task/{}/stat", self.thread.as_raw_nonzero());
        let length = File::open(path).ok()?.read(&mut line).ok()?;
        let name_end = line[..length].iter().rposition(|&byte| byte == b')')?;
        Some(matches!(line.get(name_end + 2)?, b'S' | b'D'))
    }
}

/// Asks for short time slices, with which the calling thread gets a busy core sooner when it wakes.
/// Linux grants that from 6.12 on, to anyone, and ignores it before.
pub(crate) fn ask_for_prompt_wake_ups() {
    /// The shortest slice that the kernel accepts, in nanoseconds.
    const SLICE: u64 = 100_000;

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
