//! What the samples of a row come to: medians, the ratio, and whether the target is met.

use std::process::ExitStatus;
use std::time::Duration;

use crate::rows::Row;
use crate::sample::Figure;
use crate::{SUBJECT, Sample, Target};

/// Why a contender has no figure.
#[derive(Debug)]
pub(crate) enum Problem {
    Skipped(String),
    Hung { limit: Duration, output: String },
    Failed { status: ExitStatus, output: String },
}

/// One contender's samples of one row. A problem in any round voids them all.
#[derive(Debug)]
pub(crate) struct Series {
    pub contender: &'static str,
    pub problem: Option<Problem>,
    samples: Vec<Sample>,
}

impl Series {
    pub fn new(contender: &'static str) -> Series {
        Series {
            contender,
            problem: None,
            samples: Vec::new(),
        }
    }

    pub fn record(&mut self, sample: Result<Sample, Problem>) {
        match sample {
            Ok(sample) => self.samples.push(sample),
            Err(problem) => {
                self.samples.clear();
                self.problem = Some(problem);
            }
        }
    }

    /// The middle sample by `key`; of two in the middle, the worse.
    pub fn median_by(&self, key: impl Fn(&Sample) -> f64) -> Option<&Sample> {
        let mut samples: Vec<_> = self.samples.iter().collect();
        samples.sort_by(|a, b| key(a).total_cmp(&key(b)));
        samples.get(samples.len() / 2).copied()
    }

    pub fn figure(&self, index: usize) -> Option<Figure> {
        Some(
            self.median_by(|sample| sample.figures[index].value)?
                .figures[index],
        )
    }

    /// The figure, or a word for why there is none.
    pub fn show(&self, index: usize) -> String {
        match (self.figure(index), &self.problem) {
            (Some(figure), _) => figure.unit.show(figure.value),
            (None, Some(Problem::Skipped(_))) => "skipped".into(),
            (None, Some(Problem::Hung { .. })) => "hung".into(),
            (None, _) => "failed".into(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Outcome<'a> {
    pub row: &'a Row,
    pub series: Vec<Series>,
}

/// The verdict on one figure of a row.
#[derive(Debug)]
pub(crate) struct Line {
    pub index: usize,
    pub name: String,
    pub target: Target,
    pub ratio: Option<f64>,
    pub met: Option<bool>,
}

impl Outcome<'_> {
    pub fn of(&self, contender: &str) -> Option<&Series> {
        self.series
            .iter()
            .find(|series| series.contender == contender)
    }

    pub fn has_failure(&self) -> bool {
        self.series
            .iter()
            .any(|it| !matches!(it.problem, None | Some(Problem::Skipped(_))))
    }

    pub fn lines(&self) -> impl Iterator<Item = Line> {
        self.row
            .targets
            .iter()
            .enumerate()
            .map(|(index, &(label, target))| {
                let value = |series: &Series| series.figure(index).map(|figure| figure.value);
                let own = self.of(SUBJECT).and_then(value);
                let others = self.series.iter().filter(|series| match self.row.peer {
                    Some(peer) => series.contender == peer,
                    None => series.contender != SUBJECT,
                });
                let best = others.filter_map(value).reduce(f64::min);
                let (ratio, met) = match target {
                    Target::Ratio(least) => {
                        let ratio = best.zip(own).map(|(best, own)| best / own);
                        (ratio, ratio.map(|ratio| ratio >= least))
                    }
                    Target::AtMost(most) => (None, own.map(|own| own <= most)),
                    Target::None => (None, None),
                };
                let separator = if label.is_empty() { "" } else { ", " };
                Line {
                    index,
                    name: format!("{}{separator}{label}", self.row.name),
                    target,
                    ratio,
                    met,
                }
            })
    }

    /// The row's first figure on one line, for the progress.
    pub fn summary(&self) -> String {
        let figures = self
            .series
            .iter()
            .map(|it| format!("{} {}", it.contender, it.show(0)));
        let ratio = self.lines().next().and_then(|line| line.ratio);
        figures
            .chain(ratio.map(|ratio| format!("ratio {ratio:.2}")))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Rows, Unit, rows};

    fn series(contender: &'static str, values: &[f64]) -> Series {
        let mut series = Series::new(contender);
        for &value in values {
            series.record(Ok(Sample::default().also(value, Unit::Nanos)));
        }
        series
    }

    fn verdict(target: impl Into<Target>, series: Vec<Series>) -> (Option<f64>, Option<bool>) {
        let mut rows = Rows::new(SUBJECT);
        rows.group("group").add("row", target, Sample::default);
        let rows = rows::merge([rows]);
        let line = Outcome {
            row: &rows[0],
            series,
        }
        .lines()
        .next()
        .unwrap();
        (line.ratio, line.met)
    }

    #[test]
    fn the_ratio_is_the_best_other_median_over_tendus() {
        let all = || {
            let own = series(SUBJECT, &[90.0, 1.0, 10.0]);
            vec![
                own,
                series("A", &[50.0, 2.0, 60.0]),
                series("B", &[30.0, 99.0, 20.0]),
            ]
        };
        assert_eq!(verdict(3.0, all()), (Some(3.0), Some(true)));
        assert_eq!(verdict(3.1, all()), (Some(3.0), Some(false)));
        assert_eq!(verdict(Target::AtMost(9.0), all()), (None, Some(false)));
    }

    #[test]
    fn a_named_peer_counts_even_if_another_is_better() {
        let mut rows = Rows::new(SUBJECT);
        let mut group = rows.group("group");
        group.add("row", 1.0, Sample::default).against("A");
        let outcome = Outcome {
            row: &rows::merge([rows])[0],
            series: vec![
                series(SUBJECT, &[2.0]),
                series("A", &[8.0]),
                series("B", &[1.0]),
            ],
        };
        assert_eq!(outcome.lines().next().unwrap().ratio, Some(4.0));
    }

    #[test]
    fn one_hang_voids_the_good_samples() {
        let mut own = series(SUBJECT, &[1.0, 1.0]);
        own.record(Err(Problem::Hung {
            limit: Duration::ZERO,
            output: String::new(),
        }));
        assert_eq!(own.show(0), "hung");
        assert_eq!(verdict(1.0, vec![own, series("A", &[5.0])]), (None, None));
    }
}
