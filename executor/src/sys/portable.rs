//! Other systems: a condition variable for the timer, and what each can tell of a thread.

use std::io;

#[cfg(not(tendu_loom))]
pub(crate) use super::condvar_timer::CondvarTimer as Timer;
#[cfg(tendu_loom)]
pub(crate) use super::model_timer::Timer;

/// Tells what one thread is doing, to any other.
#[cfg(not(target_os = "macos"))]
#[derive(Clone, Copy)]
pub(crate) struct Probe(super::CpuClock);

#[cfg(not(target_os = "macos"))]
impl Probe {
    pub(crate) fn of_this_thread() -> Self {
        Self(super::CpuClock::of_this_thread())
    }

    pub(crate) fn cpu_clock(self) -> u64 {
        self.0.read()
    }

    pub(crate) fn is_asleep(self) -> Option<bool> {
        None
    }
}

/// Tells what one thread is doing, to any other.
#[cfg(target_os = "macos")]
#[derive(Clone, Copy)]
pub(crate) struct Probe(libc::mach_port_t);

#[cfg(target_os = "macos")]
impl Probe {
    pub(crate) fn of_this_thread() -> Self {
        // SAFETY: the calling thread is alive.
        Self(unsafe { libc::pthread_mach_thread_np(libc::pthread_self()) })
    }

    pub(crate) fn cpu_clock(self) -> u64 {
        let nanos = |time: libc::time_value_t| {
            time.seconds as u64 * 1_000_000_000 + time.microseconds as u64 * 1_000
        };
        self.info()
            .map_or(0, |info| nanos(info.user_time) + nanos(info.system_time))
    }

    pub(crate) fn is_asleep(self) -> Option<bool> {
        let state = self.info()?.run_state;
        Some(state == libc::TH_STATE_WAITING || state == libc::TH_STATE_UNINTERRUPTIBLE)
    }

    fn info(self) -> Option<libc::thread_basic_info> {
        let mut count = libc::THREAD_BASIC_INFO_COUNT;
        // SAFETY: all zeroes is a valid `thread_basic_info`, and `count` is its size in words.
        unsafe {
            let mut info: libc::thread_basic_info = std::mem::zeroed();
            let flavor = libc::THREAD_BASIC_INFO as libc::thread_flavor_t;
            let code = libc::thread_info(self.0, flavor, (&raw mut info).cast(), &mut count);
            (code == libc::KERN_SUCCESS).then_some(info)
        }
    }
}

impl Probe {
    pub(crate) fn futex(self) -> Option<u64> {
        None
    }
}

pub(crate) fn thread_sleeps() -> Option<u64> {
    None
}

/// These systems tie a child to its parent's process, and not to a thread.
pub(crate) fn thread_has_children() -> bool {
    false
}

pub(crate) fn room_for_a_thread() -> io::Result<()> {
    Ok(())
}

pub(crate) fn ask_for_prompt_wake_ups() {}
