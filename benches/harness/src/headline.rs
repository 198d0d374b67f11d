//! The short table that opens the page on performance: the rows that a user would ask about.

use crate::outcome::Outcome;
use crate::{SUBJECT, WRAPPED, table};

/// The contenders and the heads of their columns.
const COLUMNS: [(&str, &str); 4] = [
    (SUBJECT, SUBJECT),
    ("Tokio", "Tokio"),
    (WRAPPED, "Tokio, call wrapped"),
    ("smol", "smol"),
];

/// A line's name in the full table, and what it measures.
#[rustfmt::skip]
const LINES: &[(&str, &str)] = &[
    ("http-block-300us", "p99 of other requests, while 64 connections call a handler that blocks for 300 µs"),
    ("http-block-300us, each call", "The time between two answers of that handler"),
    ("http-block-300us, CPU", "The CPU time for each of them"),
    ("http-block-50ms", "p99 of other requests, if the handler blocks for 50 ms"),
    ("http-block-one-in-20", "p99 of other requests, if one in 20 blocks for 2 ms"),
    ("block-in-a-loop", "p99 of a timer's lateness, while 100 tasks block in a loop"),
    ("compute-in-a-loop", "p99 of a timer's lateness, while 30 tasks compute for 6 ms at a time"),
    ("stall-idle", "The worst lateness of a timer, when every worker blocks once"),
    ("offload-one", "A `spawn_blocking` round trip"),
    ("spawn-await", "Spawning a task and awaiting it"),
    ("spawn-batch", "Spawning a task in a batch"),
    ("memory", "The memory of an idle task"),
    ("timeouts", "Arming and cancelling a timeout"),
    ("mpsc-12-senders", "A message on a bounded channel with 12 senders"),
    ("mutex", "Taking a contended `Mutex`"),
    ("axum-cpu", "The CPU time of an axum request"),
    ("axum-sqlite", "An axum request that makes one SQLite query"),
    ("echo-many", "A TCP echo, over 200 connections"),
    ("tcp-bulk", "A block of a bulk TCP transfer"),
    ("fs-read", "Reading a small file"),
    ("p99-at-90-percent", "p99 of requests at 90% load"),
    ("start-stop", "Starting and stopping a runtime"),
];

/// Leaves out the lines that the run did not measure.
pub(crate) fn render(outcomes: &[Outcome]) -> String {
    let mut head = vec!["Measure"];
    head.extend(COLUMNS.map(|(_, title)| title));
    head.extend(["Ratio", "Row"]);
    let mut rows = vec![head.into_iter().map(String::from).collect()];
    for &(name, measure) in LINES {
        for outcome in outcomes {
            if let Some(line) = outcome.lines().find(|line| line.name == name) {
                rows.push(cells(outcome, line.index, measure));
            }
        }
    }
    table::align(&rows)
}

/// The ratio is against the best figure shown, whichever contender the row's target names.
fn cells(outcome: &Outcome, index: usize, measure: &str) -> Vec<String> {
    let series = COLUMNS.map(|(contender, _)| outcome.of(contender));
    let [own, others @ ..] = series.map(|it| Some(it?.figure(index)?.value));
    let best = others.into_iter().flatten().reduce(f64::min);
    let ratio = best
        .zip(own)
        .map(|(best, own)| format!("{:.2}", best / own));

    let mut cells = vec![measure.to_owned()];
    cells.extend(series.map(|it| it.map(|it| it.show(index)).unwrap_or_default()));
    cells.extend([ratio.unwrap_or_default(), format!("`{}`", outcome.row.name)]);
    cells
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outcome::Series;
    use crate::{Rows, Sample, Unit, rows};

    #[test]
    fn a_better_contender_counts_although_the_target_names_another() {
        let mut rows = Rows::new(SUBJECT);
        let mut group = rows.group("group");
        let row = group.add("http-block-50ms", 1.0, Sample::default);
        row.against("Tokio");
        let series = |(contender, value)| {
            let mut series = Series::new(contender);
            series.record(Ok(Sample::default().also(value, Unit::Count)));
            series
        };
        let figures = [(SUBJECT, 4.0), ("Tokio", 800.0), (WRAPPED, 2.0)];
        let text = render(&[Outcome {
            row: &rows::merge([rows])[0],
            series: figures.map(series).into(),
        }]);
        let lines: Vec<_> = text.lines().skip(2).collect();
        assert_eq!(lines.len(), 1);
        let cells: Vec<_> = lines[0].split('|').map(str::trim).collect();
        assert_eq!(cells[2..7], ["4", "800", "2", "", "0.50"]);
    }
}
