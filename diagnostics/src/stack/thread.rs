//! A thread as the OS knows it.

/// Identifies a thread to the OS, so that another thread can read its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OsThread {
    pub(crate) id: u64,
    /// The thread's `pthread_t`. On Linux, that is an address just above the stack of every thread
    /// but the first.
    #[allow(dead_code, reason = "only some systems read stacks")]
    pub(super) descriptor: usize,
}

impl OsThread {
    /// The calling thread. It takes one system call.
    pub fn current() -> Self {
        // SAFETY: the calls take no pointer but that to a local, and cannot fail for this thread.
        unsafe {
            let id = cfg_select! {
                target_os = "linux" => { libc::syscall(libc::SYS_gettid) as u64 }
                target_os = "freebsd" => { libc::pthread_getthreadid_np() as u64 }
                target_vendor = "apple" => {{
                    let mut id = 0;
                    libc::pthread_threadid_np(0, &raw mut id);
                    id
                }}
                _ => { libc::pthread_self() as u64 }
            };
            let descriptor = libc::pthread_self() as usize;
            Self { id, descriptor }
        }
    }
}
