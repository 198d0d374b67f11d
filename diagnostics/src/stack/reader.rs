//! Copying the stack of another thread of this process, on Linux.
//!
//! A signal would interrupt the call that blocks: `poll` and reads with a timeout fail with `EINTR`
//! whatever the handler's flags. So the thread is not touched. `/proc/self/task/ID/syscall` gives
//! the stack pointer and the program counter of a thread that waits in the kernel.
//!
//! The thread may wake or exit at any time. Its stack is therefore read through `/proc/self/mem`,
//! where a bad address is an error, and the copy counts only if the thread's CPU clock stood still
//! from before the registers were read until after the copy. All of this takes only `open`, `pread`
//! and `clock_gettime`, which no usable seccomp filter forbids.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::Duration;

use super::unwind::{Registers, StackCopy, Unwinder};
use super::{Addresses, interrupt};
use crate::OsThread;

/// The bytes of stack to copy at each attempt. A thread that keeps waking from tiny sleeps stands
/// still only for a short copy, which holds the innermost frames.
const COPY_SIZES: [usize; 4] = [1 << 20, 1 << 20, 64 << 10, 16 << 10];

/// How often, and how far apart, a thread is tried that is not standing still.
const ATTEMPTS: usize = 48;
const RETRY_AFTER: Duration = Duration::from_micros(20);

#[derive(Default)]
pub(crate) struct StackReader {
    unwinder: Unwinder,
    buffer: Vec<u8>,
}

impl StackReader {
    /// Whether this process may read its threads' stacks.
    pub(crate) fn is_available() -> bool {
        OsThread::current().open("syscall").is_some() && File::open("/proc/self/mem").is_ok()
    }

    /// The stack of `thread` at a moment when it waits in the kernel and `is_wanted` holds. Unless
    /// `in_any_wait`, it has to be in a system call, and not stopped or waiting for a page.
    pub(crate) fn blocked(
        &mut self,
        thread: OsThread,
        in_any_wait: bool,
        is_wanted: &dyn Fn() -> bool,
    ) -> Option<Addresses> {
        let state = thread.open("syscall")?;
        let memory = File::open("/proc/self/mem").ok()?;
        for &size in COPY_SIZES.iter().cycle().take(ATTEMPTS) {
            let clock = thread.cpu_time()?;
            if !is_wanted() {
                break;
            }
            if let Some((registers, is_call)) = waiting_at(&state)
 && (is_call || in_any_wait)
                && let Some(copy) = copy_stack(&memory, thread, registers, size, &mut self.buffer)
                && thread.cpu_time()? == clock
                // On some machines the clock is too coarse to show a short run.
                && waiting_at(&state) == Some((registers, is_call))
                && is_wanted()
            {
                return Some(self.unwinder.walk(registers, &copy, &memory));
            }
            thread::sleep(RETRY_AFTER);
        }
        None
    }

    /// Whether `thread` is known to be on a core, or waiting for one.
    pub(crate) fn is_running(&self, thread: OsThread) -> bool {
        thread.open("syscall").is_some_and(|state| waiting_at(&state).is_none())
    }

    /// The stack of `thread` wherever it is, which takes a signal.
    pub(crate) fn running(
        &mut self,
        thread: OsThread,
        is_wanted: &dyn Fn() -> bool,
    ) -> Option<Addresses> {
        let memory = File::open("/proc/self/mem").ok()?;
        let (registers, copy) = interrupt::while_paused(thread, is_wanted, |registers| {
            let copy = copy_stack(&memory, thread, registers, COPY_SIZES[0], &mut self.buffer)?;
            is_wanted().then_some((registers, copy))
        })??;
        Some(self.unwinder.walk(registers, &copy, &memory))
    }
}

/// The registers of a thread that waits in the kernel, and whether that is in a system call. The
/// line starts with the call's number or with -1, and ends with the registers. Or it says `running`.
fn waiting_at(state: &File) -> Option<(Registers, bool)> {
    let mut line = [0; 256];
    let length = state.read_at(&mut line, 0).ok()?;
    let mut words = str::from_utf8(&line[..length]).ok()?.split_whitespace();
    let mut last = || usize::from_str_radix(words.next_back()?.strip_prefix("0x")?, 16).ok();
    let (pc, sp) = (last()?, last()?);
    Some((Registers { pc, sp, fp: None }, line[0] != b'-'))
}

fn copy_stack<'a>(
    memory: &File,
    thread: OsThread,
    Registers { sp, .. }: Registers,
    most: usize,
    buffer: &'a mut Vec<u8>,
) -> Option<StackCopy<'a>> {
    // SAFETY: the call takes and returns plain numbers. These bytes are above the first thread's stack.
    let first_top = unsafe { libc::getauxval(libc::AT_RANDOM) } as usize;
    let tops = [thread.descriptor, first_top];
    let used = tops.iter().filter_map(|top| top.checked_sub(sp)).min()?;
    let wanted = used.min(most);
    if buffer.len() < wanted {
        *buffer = vec![0; wanted];
    }
    let length = memory.read_at(&mut buffer[..wanted], sp as u64).ok()?;
    Some(StackCopy {
        start: sp,
        bytes: &buffer[..length],
        is_whole: length == used,
    })
}
