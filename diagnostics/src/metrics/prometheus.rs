//! Prometheus's text exposition format, version 0.0.4.

use std::fmt::{self, Display, Formatter, Write};
use std::time::Duration;

use super::Histogram;

/// Whether a metric only grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricType {
    /// It only grows. Its name gets the ending `_total`.
    Counter,
    /// It goes up and down.
    Gauge,
}

/// Writes metrics. Names get the prefix `tendu_`; they and the help texts need no escaping.
pub struct Exposition<'a, 'b>(pub &'a mut Formatter<'b>);

/// Writes the samples of one metric, which have to follow each other.
pub struct Family<'a, 'b> {
    out: &'a mut Formatter<'b>,
    name: String,
}

impl<'b> Exposition<'_, 'b> {
    /// Starts a metric.
    ///
    /// # Errors
    ///
    /// Those of the formatter, as for the other methods.
    pub fn family(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
    ) -> Result<Family<'_, 'b>, fmt::Error> {
        match kind {
            MetricType::Counter => self.start(&format!("{name}_total"), "counter", help),
            MetricType::Gauge => self.start(name, "gauge", help),
        }
    }

    /// Writes a histogram. Its name gets the ending `_seconds`.
    pub fn histogram(&mut self, name: &str, help: &str, histogram: &Histogram) -> fmt::Result {
        let Family { out, name } = self.start(&format!("{name}_seconds"), "histogram", help)?;
        let mut total = 0;
        for (bound, count) in histogram.buckets() {
            total += count;
            match bound {
                Duration::MAX => writeln!(out, "{name}_bucket{{le=\"+Inf\"}} {total}"),
                _ => writeln!(
                    out,
                    "{name}_bucket{{le=\"{}\"}} {total}",
                    bound.as_secs_f64()
                ),
            }?;
        }
        writeln!(out, "{name}_sum {}", histogram.sum().as_secs_f64())?;
        writeln!(out, "{name}_count {total}")
    }

    fn start(&mut self, name: &str, kind: &str, help: &str) -> Result<Family<'_, 'b>, fmt::Error> {
        let name = format!("tendu_{name}");
        writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
        Ok(Family { out: self.0, name })
    }
}

impl Family<'_, '_> {
    /// Writes one sample. The values of its labels may be any text.
    pub fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) -> fmt::Result {
        self.out.write_str(&self.name)?;
        for (index, (label, text)) in labels.iter().enumerate() {
            write!(self.out, "{}{label}=\"", if index == 0 { '{' } else { ',' })?;
            text.chars().try_for_each(|it| match it {
                '\\' | '"' | '\n' => write!(self.out, "{}", it.escape_default()),
                _ => self.out.write_char(it),
            })?;
            (self.out).write_str(if index + 1 == labels.len() {
                "\"}"
            } else {
                "\""
            })?;
        }
        writeln!(self.out, " {value}")
    }
}

impl fmt::Debug for Exposition<'_, '_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Exposition").finish_non_exhaustive()
    }
}

impl fmt::Debug for Family<'_, '_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Family").field(&self.name).finish()
    }
}
