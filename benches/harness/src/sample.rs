//! What one process measured.

use serde::{Deserialize, Serialize};

/// What a figure counts. Less is better in each.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Unit {
    /// Time, in nanoseconds.
    Nanos,
    /// Memory.
    Bytes,
    /// Anything else.
    Count,
}

impl Unit {
    /// About three digits, in the multiple that suits them.
    pub(crate) fn show(self, mut value: f64) -> String {
        let (step, names): (f64, &[&str]) = match self {
            Unit::Nanos => (1000.0, &["ns", "µs", "ms", "s"]),
            Unit::Bytes => (1024.0, &["B", "KiB", "MiB", "GiB"]),
            Unit::Count => return format!("{value:.0}"),
        };
        let mut multiple = 0;
        while value >= step && multiple + 1 < names.len() {
            value /= step;
            multiple += 1;
        }
        let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
        format!("{value:.decimals$} {}", names[multiple])
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub(crate) struct Figure {
    pub value: f64,
    pub unit: Unit,
}

/// The result of a row's body. [`Laps`](crate::Laps) and [`Meter`](crate::Meter) make one.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Sample {
    /// The row's figure, then one for each [`Entry::also`](crate::Entry::also).
    pub(crate) figures: Vec<Figure>,
    /// Nanoseconds per operation.
    pub(crate) wall: f64,
    /// Nanoseconds per operation, over all threads.
    pub(crate) cpu: f64,
    pub(crate) timeline: Option<Timeline>,
    pub(crate) skipped: Option<String>,
}

/// Request latency over time, in milliseconds, for the chart.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Timeline {
    pub caption: String,
    pub points: Vec<(f64, f64)>,
}

impl Sample {
    /// Says why this machine cannot run the row.
    pub fn skipped(reason: impl Into<String>) -> Sample {
        Sample {
            skipped: Some(reason.into()),
            ..Sample::default()
        }
    }

    /// Makes `value` the row's figure, in place of the wall time per operation.
    pub fn figure(mut self, value: f64, unit: Unit) -> Sample {
        self.figures[0] = Figure { value, unit };
        self
    }

    /// The wall time per operation, in nanoseconds.
    pub fn wall(&self) -> f64 {
        self.wall
    }

    /// The CPU time per operation, in nanoseconds.
    pub fn cpu(&self) -> f64 {
        self.cpu
    }

    /// Makes the CPU time per operation the row's figure.
    pub fn by_cpu(self) -> Sample {
        let cpu = self.cpu;
        self.figure(cpu, Unit::Nanos)
    }

    /// Adds the figure for the row's next [`Entry::also`](crate::Entry::also).
    pub fn also(mut self, value: f64, unit: Unit) -> Sample {
        self.figures.push(Figure { value, unit });
        self
    }

    /// Adds the chart of latency over time, from [`Waits::timeline`](crate::Waits::timeline).
    pub fn timeline(mut self, caption: String, points: Vec<(f64, f64)>) -> Sample {
        self.timeline = Some(Timeline { caption, points });
        self
    }
}
