//! The default number of workers.

use std::num::NonZeroUsize;
use std::{io, thread};

use tendu_diagnostics::variable;
use tendu_executor::Scheduler;

/// What `TENDU_WORKERS` says, or else the variable `fallback`, or else the number of cores that the
/// process may use.
pub(super) fn default_count(fallback: Option<&str>) -> io::Result<usize> {
    let available = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let most = Scheduler::MAX_SEATS;
    let parse = |value: &str| match value {
        // A container or an affinity mask may allow fewer cores than the machine has.
        "physical" => Some(num_cpus::get_physical().min(available())),
        number => number.parse().ok().filter(|it| (1..=most).contains(it)),
    };
    let expected = format!("a number from 1 to {most}, or to \"physical\"");
    for name in [Some("TENDU_WORKERS"), fallback].into_iter().flatten() {
        if let Some(count) = variable(name, &expected, parse)? {
            return Ok(count);
        }
    }
    Ok(available())
}
