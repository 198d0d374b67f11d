//! Saying what is stuck: names for stall reports, metrics, the dump and the trace.
//!
//! All of it but the trace is read from what workers publish as they go, so it needs no worker.

mod dump;
mod label;
mod metrics;
mod testing;

use tendu_diagnostics::{Instruments, Reporter};

use crate::current::Scheduler;

pub(crate) use dump::awaited_polls;
pub use label::labelled;
pub(crate) use label::name_of_running;

impl Scheduler {
    /// What takes this scheduler's stalls.
    #[inline]
    pub fn reporter(&self) -> &Reporter {
        &self.shared().reporter
    }

    /// What it carries for its other diagnostics.
    #[inline]
    pub fn instruments(&self) -> &Instruments {
        &self.shared().instruments
    }
}
