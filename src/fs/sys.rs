//! The system calls that `std` has no form of, and what differs between systems.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

pub(super) use page_cache::PageCache;

/// Runs `call` until it gives a real answer, blocking this thread meanwhile.
///
/// The descriptor may be non-blocking without our asking: the flag is shared with every process
/// that holds the same terminal or pipe.
pub(crate) fn until_answered<R>(
    fd: BorrowedFd<'_>,
    ready: PollFlags,
    mut call: impl FnMut() -> io::Result<R>,
) -> io::Result<R> {
    loop {
        match call() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                match poll(&mut [PollFd::from_borrowed_fd(fd, ready)], None) {
                    Ok(_) | Err(Errno::INTR) => {}
                    Err(errno) => return Err(errno.into()),
                }
            }
            answer => return answer,
        }
    }
}

/// One blocking `write`, which may be short.
pub(crate) fn write(fd: impl AsFd, bytes: &[u8]) -> io::Result<usize> {
    let fd = fd.as_fd();
    until_answered(fd, PollFlags::OUT, || Ok(rustix::io::write(fd, bytes)?))
}

#[cfg(all(target_os = "linux", not(tendu_portable)))]
mod page_cache {
    use std::fs::File;
    use std::io;
    use std::mem::MaybeUninit;
    use std::os::fd::AsRawFd;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use rustix::fs::{OFlags, fcntl_get_seals, fcntl_getfl};

    /// Reads of one file that never wait, by `preadv2(RWF_NOWAIT)`.
    #[derive(Debug)]
    pub(crate) struct PageCache {
        /// Cleared when the file system or the kernel turns the flag down.
        usable: AtomicBool,
        flags: libc::c_int,
    }

    impl PageCache {
        pub(crate) fn new(file: &File) -> Self {
            // With `O_DIRECT` the flag only avoids locks; the call still waits for the device.
            let usable = fcntl_getfl(file).is_ok_and(|flags| !flags.contains(OFlags::DIRECT));
            // tmpfs refuses the flag and needs none: its files are memory, and wait no more than
            // the heap does. Only such files have seals. Asking `statfs` could wait on a server.
            let in_memory = fcntl_get_seals(file).is_ok();
            Self {
                usable: AtomicBool::new(usable),
                flags: if in_memory { 0 } else { libc::RWF_NOWAIT },
            }
        }

        /// Reads at `offset`, or else at the cursor. `Some(Ok(n))` has initialised the first `n`
        /// bytes of `buf`, and `n` is not 0. `None` means that only a blocking read can tell.
        pub(crate) fn read(
            &self,
            file: &File,
            buf: &mut [MaybeUninit<u8>],
            offset: Option<u64>,
        ) -> Option<io::Result<usize>> {
            if !self.usable.load(Relaxed) {
                return None;
            }
            let offset = match offset {
                Some(offset) => libc::off_t::try_from(offset).ok()?,
                None => -1,
            };
            let slice = libc::iovec {
                iov_base: buf.as_mut_ptr().cast(),
                iov_len: buf.len(),
            };
            // SAFETY: `file` keeps the descriptor open, and the one `iovec` describes `buf`, which
            // is ours to write for the whole call.
            let count = unsafe { libc::preadv2(file.as_raw_fd(), &slice, 1, offset, self.flags) };
            if let Ok(count) = usize::try_from(count) {
                // Linux 5.9 and 5.10 can return 0 before the end of the file.
                return (count > 0).then_some(Ok(count));
            }
            let error = io::Error::last_os_error();
            match error.raw_os_error() {
                Some(libc::EAGAIN | libc::EINTR | libc::EINVAL) => None,
                // A sandbox that does not know the call answers `ENOSYS` or `EPERM`.
                Some(libc::EOPNOTSUPP | libc::ENOSYS | libc::EPERM) => {
                    self.usable.store(false, Relaxed);
                    None
                }
                _ => Some(Err(error)),
            }
        }
    }
}

#[cfg(not(all(target_os = "linux", not(tendu_portable))))]
mod page_cache {
    use std::fs::File;
    use std::io;
    use std::mem::MaybeUninit;

    /// This system has no read that is sure not to wait, so every read goes to the pool.
    #[derive(Debug)]
    pub(crate) struct PageCache;

    impl PageCache {
        pub(crate) fn new(_: &File) -> Self {
            Self
        }

        pub(crate) fn read(
            &self,
            _: &File,
            _: &mut [MaybeUninit<u8>],
            _: Option<u64>,
        ) -> Option<io::Result<usize>> {
            None
        }
    }
}
