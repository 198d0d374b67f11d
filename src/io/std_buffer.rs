//! Taking the bytes that `std::io::stdin()` has buffered, without waiting for more.
//!
//! `std` has no call for that: with an empty buffer, every read goes to descriptor 0 and waits. So
//! the read is made on a short-lived thread that has no descriptors at all, where it fails at once.
//! That thread must run no other code, so it blocks signals and wakes no task.

cfg_select! {
    all(target_os = "linux", not(tendu_portable)) => {
        use std::io::{self, BufRead};
        use std::sync::mpsc;
        use std::time::Duration;
        use std::{mem, ptr, thread};

        /// How long to wait for the lock of `std`'s stream, which another thread's read may hold.
        const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

        /// Up to `len` bytes of the buffer, or `None` if they cannot be had in this way.
        pub(super) fn take(len: usize) -> Option<Vec<u8>> {
            // With no capacity, a send succeeds only if the caller gets the bytes.
            let (sender, receiver) = mpsc::sync_channel(0);
            let read = move || {
                if close_own_descriptors() {
                    let mut stdin = io::stdin().lock();
                    let held = stdin.fill_buf().unwrap_or_default();
                    let count = held.len().min(len);
                    if sender.send(held[..count].to_vec()).is_ok() {
                        stdin.consume(count);
                    }
                }
            };
            thread::Builder::new().name("tendu-stdin".into()).spawn(read).ok()?;
            receiver.recv_timeout(LOCK_TIMEOUT).ok()
        }

        /// Gives this thread an empty table of descriptors. The other threads keep theirs.
        fn close_own_descriptors() -> bool {
            // SAFETY: all zeroes is a valid set. With this flag `close_range` closes nothing that
            // another thread can see, and the caller uses no descriptor afterwards but through `std`.
            unsafe {
                let mut all = mem::zeroed();
                libc::sigfillset(&mut all);
                libc::pthread_sigmask(libc::SIG_BLOCK, &all, ptr::null_mut());
                libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) == 0
            }
        }
    }
    _ => {
        /// On this system, all threads share their descriptors.
        pub(super) fn take(_len: usize) -> Option<Vec<u8>> {
            None
        }
    }
}
