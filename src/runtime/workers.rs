//! The default number of workers.

use std::num::NonZeroUsize;
use std::{env, io, thread};

use tendu_executor::Scheduler;

const VARIABLE: &str = "TENDU_WORKERS";

/// What `TENDU_WORKERS` says, or else the variable `fallback`, or else the number of cores that the
/// process may use.
pub(super) fn default_count(fallback: Option<&str>) -> io::Result<usize> {
    let available = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let read = |name| Some((name, env::var_os(name)?.to_string_lossy().into_owned()));
    let mut settings = [Some(VARIABLE), fallback]
        .into_iter()
        .flatten()
        .filter_map(read);
    let Some((name, value)) = settings.find(|(_, value)| !value.trim().is_empty()) else {
        return Ok(available());
    };
    match value.trim() {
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
                    "{name} is {value:?}; set it to a number from 1 to {}, or to \"physical\"",
                    Scheduler::MAX_SEATS,
                );
                io::Error::new(io::ErrorKind::InvalidInput, message)
            })
        }
    }
}
