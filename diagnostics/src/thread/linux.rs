//! Linux shows a thread's state under `/proc`.

use std::io::Read;

use super::OsThread;

impl OsThread {
    /// Whether it is waiting in the kernel. `None` without `/proc` or a free descriptor.
    pub fn is_asleep(self) -> Option<bool> {
        // The line starts `id (name) state`. The name may hold anything, but only in 15 bytes, and
        // numbers follow the state.
        let line = self.start_of("stat")?;
        let name_end = line.iter().rposition(|&byte| byte == b')')?;
        Some(matches!(line.get(name_end + 2)?, b'S' | b'D'))
    }

    /// The address of the futex that it waits for, if it waits for one.
    pub fn futex(self) -> Option<u64> {
        // The line starts with the number of the system call and its first argument.
        let line = self.start_of("syscall")?;
        let mut words = str::from_utf8(&line).ok()?.split(' ');
        (words.next()?.parse() == Ok(libc::SYS_futex)).then_some(())?;
        u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok()
    }

    fn start_of(self, file: &str) -> Option<[u8; 64]> {
        let mut start = [0; 64];
        self.open(file)?.read(&mut start).ok().map(|_| start)
    }

    /// How often the calling thread has gone to sleep, if the OS counts that.
    pub fn own_sleeps() -> Option<u64> {
        // SAFETY: all zeroes is a valid `rusage`, and the call only writes to it.
        unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage.ru_nvcsw as u64)
        }
    }
}
