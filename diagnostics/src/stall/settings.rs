//! What the builder and the environment say about stalls.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::StallReport;
use crate::variable;

/// A function that takes stall reports.
pub type StallHook = Arc<dyn Fn(&StallReport) + Send + Sync>;

/// What a stall leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnStall {
    /// A report.
    #[default]
    Report,
    /// Nothing but a count in the metrics.
    Ignore,
    /// A report, and `block_on` panics with it.
    Fail,
}

/// The settings for stall reports. `None` leaves one to the environment, and then to its default.
#[derive(Clone, Default)]
pub struct StallSettings {
    /// How long a poll runs before it is reported.
    pub threshold: Option<Duration>,
    /// Takes the reports in place of stderr.
    pub hook: Option<StallHook>,
    /// What a stall leads to.
    pub on_stall: Option<OnStall>,
    /// Whether a computing thread is sent a signal, to read its stack.
    pub computing_stacks: Option<bool>,
}

impl StallSettings {
    /// Fills in from the environment what is not set.
    ///
    /// # Errors
    ///
    /// A variable that is needed has a bad value.
    pub fn or_env(mut self) -> io::Result<Self> {
        if self.threshold.is_none() {
            let expected = "a number of milliseconds above 0";
            self.threshold = variable("TENDU_STALL_MS", expected, |value| {
                let millis: f64 = value.trim_end_matches("ms").trim_end().parse().ok()?;
                let threshold = Duration::try_from_secs_f64(millis / 1000.0).ok()?;
                (!threshold.is_zero()).then_some(threshold)
            })?;
        }
        if self.on_stall.is_none() && self.hook.is_none() {
            let expected = r#""report", "ignore" or "fail""#;
            self.on_stall = variable("TENDU_ON_STALL", expected, |value| match value {
                "report" => Some(OnStall::Report),
                "ignore" => Some(OnStall::Ignore),
                "fail" => Some(OnStall::Fail),
                _ => None,
            })?;
        }
        if self.computing_stacks.is_none() {
            let expected = r#""blocked" or "all""#;
            self.computing_stacks = variable("TENDU_STALL_STACKS", expected, |value| {
                matches!(value, "blocked" | "all").then_some(value == "all")
            })?;
        }
        Ok(self)
    }

    /// Whether reports were asked for. Only then does a current-thread runtime watch for stalls.
    pub fn is_requested(&self) -> bool {
        match self.on_stall {
            Some(on_stall) => on_stall != OnStall::Ignore,
            None => self.threshold.is_some() || self.hook.is_some(),
        }
    }

    pub(super) fn threshold(&self) -> Duration {
        self.threshold.unwrap_or(Duration::from_millis(100))
    }
}

impl fmt::Debug for StallSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StallSettings")
            .field("threshold", &self.threshold)
            .field("on_stall", &self.on_stall)
            .finish_non_exhaustive()
    }
}
