//! Reads of a file that the OS can answer from memory, and so need no trip to the pool.

use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;

/// How much of a read the cache could serve. That many bytes of the buffer are initialised.
#[cfg_attr(
    not(all(target_os = "linux", not(tendu_portable))),
    allow(dead_code, reason = "only Linux serves a read")
)]
pub(super) enum Cached {
    /// The buffer is full, or the file has ended.
    All(usize),
    /// Only a blocking read can tell what follows these bytes.
    Part(usize),
}

cfg_select! {
    all(target_os = "linux", not(tendu_portable)) => {
        pub(super) use linux::PageCache;
    }
    _ => {
        /// This system has no read that is sure not to wait.
        pub(super) struct PageCache;

        impl PageCache {
            pub(super) fn new(_: BorrowedFd<'_>) -> Self {
                Self
            }

            pub(super) fn read(
                &self,
                _: BorrowedFd<'_>,
                _: &mut [MaybeUninit<u8>],
                _: Option<u64>,
            ) -> Cached {
                Cached::Part(0)
            }
        }
    }
}

#[cfg(all(target_os = "linux", not(tendu_portable)))]
mod linux {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use rustix::fs::{FileType, OFlags, fcntl_get_seals, fcntl_getfl};

    use super::{BorrowedFd, Cached, MaybeUninit};
    use crate::io::sys::{self, os::read_nowait};

    pub(in crate::fs::file) struct PageCache {
        /// tmpfs refuses `RWF_NOWAIT` and needs none: its files wait no more than the heap does.
        in_memory: bool,
        /// Cleared when the file system, the kernel or a sandbox refuses the flag.
        nowait: AtomicBool,
    }

    impl PageCache {
        pub(in crate::fs::file) fn new(fd: BorrowedFd<'_>) -> Self {
            // With `O_DIRECT` the flag only avoids locks; the call still waits for the device.
            let buffered = fcntl_getfl(fd).is_ok_and(|flags| !flags.contains(OFlags::DIRECT));
            Self {
                // Only files in memory have seals. Asking `statfs` could wait on a server.
                in_memory: buffered && fcntl_get_seals(fd).is_ok(),
                nowait: AtomicBool::new(buffered),
            }
        }

        /// Reads at `offset`, or else at the cursor. An error is left for the blocking read to meet.
        #[inline]
        pub(in crate::fs::file) fn read(
            &self,
            fd: BorrowedFd<'_>,
            buf: &mut [MaybeUninit<u8>],
            offset: Option<u64>,
        ) -> Cached {
            if self.in_memory {
                let count = match offset {
                    Some(offset) => rustix::io::pread(fd, buf, offset).map(|it| it.0.len()),
                    None => sys::read(fd, buf),
                };
                return count.map_or(Cached::Part(0), Cached::All);
            }
            if !self.nowait.load(Relaxed) {
                return Cached::Part(0);
            }
            match read_nowait(fd, buf, offset) {
                Some(Ok(count)) if count == buf.len() => Cached::All(count),
                Some(Ok(count)) if is_end(fd, offset.map(|at| at + count as u64)) => {
                    Cached::All(count)
                }
                Some(count) => Cached::Part(count.unwrap_or(0)),
                None => {
                    self.nowait.store(false, Relaxed);
                    Cached::Part(0)
                }
            }
        }
    }

    /// Whether the file ends at `offset`, or else at the cursor. A short count does not show that:
    /// it also comes where the cached part ends, and on Linux 5.9 and 5.10 it can be 0 there.
    fn is_end(fd: BorrowedFd<'_>, offset: Option<u64>) -> bool {
        (offset.or_else(|| rustix::fs::tell(fd).ok()))
            .is_some_and(|offset| sys::type_and_size(fd) == Some((FileType::RegularFile, offset)))
    }
}
