//! Other systems tell nothing of a thread but its CPU time.

use super::OsThread;

impl OsThread {
    /// Whether it is waiting in the kernel, if the OS can tell.
    pub fn is_asleep(self) -> Option<bool> {
        None
    }

    /// The address of the futex that it waits for, if the OS can tell.
    pub fn futex(self) -> Option<u64> {
        None
    }

    /// How often the calling thread has gone to sleep, if the OS counts that.
    pub fn own_sleeps() -> Option<u64> {
        None
    }
}
