//! The default number of workers.

use std::num::NonZeroUsize;
use std::{env, io, thread};

use tendu_executor::Scheduler;

const VARIABLE: &str = "TENDU_WORKERS";

/// What `TENDU_WORKERS` says, or else the number of cores that the process may use.
pub(super) fn default_count() -> io::Result<usize> {
    let available = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let value = env::var_os(VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    match value.trim() {
        "" => Ok(available()),
        // A container or an affinity mask may allow fewer cores than the machine has.
        word if word.eq_ignore_ascii_case("physical") => {
            Ok(num_cpus::get_physical().min(available()))
        }
        number => {
            let count = number
                .parse()
                .ok()
                .filter(|count| (1..=Scheduler::MAX_SEATS).contains(count));
            count.ok_or_else(|| {
                let message = format!(
                    "{VARIABLE} is {value:?}; set it to a number from 1 to {}, or to \"physical\"",
                    Scheduler::MAX_SEATS,
                );
                io::Error::new(io::ErrorKind::InvalidInput, message)
            })
        }
    }
}
