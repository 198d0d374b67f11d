//! The settings of the one sample that this process takes.

use std::sync::OnceLock;
use std::time::Duration;

/// How the running row must build its runtime, and for how long it measures.
#[derive(Debug)]
pub struct Setup {
    /// Worker threads of a multi-thread runtime.
    pub workers: usize,
    /// Whether the row runs on a current-thread runtime instead.
    pub current_thread: bool,
    /// The measured time of an ordinary sample.
    pub time: Duration,
    /// How long a call holds its thread, if the command line overrides the row's own length.
    pub hold: Option<Duration>,
    /// How many callers there are, if the command line overrides the row's own number.
    pub crowd: Option<usize>,
    pub(crate) steps_per_micro: f64,
}

pub(crate) static SETUP: OnceLock<Setup> = OnceLock::new();

/// The settings of the running row.
///
/// # Panics
///
/// Outside the body of a row.
pub fn setup() -> &'static Setup {
    SETUP.get().expect("`setup` is for the body of a row")
}
