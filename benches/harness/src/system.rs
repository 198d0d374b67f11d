//! What the operating system says about this process, and what a row may ask of it.

use std::mem::MaybeUninit;
use std::num::NonZero;
use std::time::Duration;

use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

/// CPU time of all threads so far.
pub fn process_cpu() -> Duration {
    read(ClockId::ProcessCPUTime)
}

/// CPU time of the calling thread so far.
pub fn thread_cpu() -> Duration {
    read(ClockId::ThreadCPUTime)
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock)
        .try_into()
        .expect("CPU time is not negative")
}

/// Resident memory in bytes.
pub fn resident_bytes() -> usize {
    memory_stats::memory_stats()
        .expect("the system reports memory use")
        .physical_mem
}

/// How many times a thread of this process has gone to sleep.
pub fn sleeps() -> u64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the pointer is valid for one `rusage`, whose fields are all integers, so it is
    // initialised whether or not the call writes them.
    let usage = unsafe {
        assert_eq!(libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr()), 0);
        usage.assume_init()
    };
    usage.ru_nvcsw as u64
}

/// How many threads this process has, or 0 where the system does not say.
pub fn threads() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let count = status
        .lines()
        .find_map(|line| line.strip_prefix("Threads:"));
    count.and_then(|it| it.trim().parse().ok()).unwrap_or(0)
}

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// Raises the limit on open descriptors to `count`; false if the system will not.
pub fn allow_descriptors(count: usize) -> bool {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.current.map(|current| current.max(count as u64));
    setrlimit(Resource::Nofile, limit).is_ok()
}

/// Confines the calling thread, and whatever it starts later, to the `index`th of the cores that
/// it may use now. False if there is no such core, or no way to ask.
pub(crate) fn pin(index: usize) -> bool {
    cfg_select! {
        target_os = "linux" => {
            use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
            let Ok(allowed) = sched_getaffinity(None) else { return false };
            let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
            cores.nth(index).is_some_and(|core| {
                let mut only = CpuSet::new();
                only.set(core);
                sched_setaffinity(None, &only).is_ok()
            })
        }
        _ => {
            let _ = index;
            false
        }
    }
}
