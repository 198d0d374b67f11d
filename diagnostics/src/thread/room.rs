//! Whether the process can afford another thread.

use std::{fs, io};

/// Keeps threads out of the second half of a limit on the address space, or its last 512 MiB. Each takes
/// a stack and often 64 MiB for the allocator, and a failed allocation would abort the program.
///
/// # Errors
///
/// The one that the OS gives for a thread that it refuses. Only Linux says how much space is in use.
pub fn room_for_a_thread() -> io::Result<()> {
    let is_short = || {
        let limit = address_space_limit()?;
        let sizes = fs::read_to_string("/proc/self/statm").ok()?;
        let pages: u64 = sizes.split(' ').next()?.parse().ok()?;
        // SAFETY: the call takes and returns plain numbers.
        let free =
            limit.saturating_sub(pages * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64);
        Some(free < (limit / 2).min(512 << 20))
    };
    match is_short() {
        Some(true) => Err(io::Error::from_raw_os_error(libc::EAGAIN)),
        _ => Ok(()),
    }
}

/// `None` if there is none, or the OS will not say.
fn address_space_limit() -> Option<u64> {
    let (rlim_cur, rlim_max) = (libc::RLIM_INFINITY, libc::RLIM_INFINITY);
    let mut limit = libc::rlimit { rlim_cur, rlim_max };
    // SAFETY: the pointer is valid for one `rlimit`, which a failed call leaves as it is.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as _)
}
