//! The report, in Markdown.

use crate::options::Options;
use crate::outcome::{Line, Outcome, Problem, Series};
use crate::{SUBJECT, Sample, Target, Unit, system};

/// Contenders with a column of their own. Any others share one.
const RUNTIMES: [&str; 3] = [SUBJECT, "Tokio", "smol"];

/// How much of a failed sample's standard error is shown.
const OUTPUT_LINES: usize = 12;

pub(crate) fn render(outcomes: &[Outcome], options: &Options) -> String {
    let has_others = outcomes
        .iter()
        .any(|outcome| others(outcome).next().is_some());
    let mut head = vec!["Row"];
    head.extend(RUNTIMES);
    head.extend(has_others.then_some("Others"));
    head.extend(["Ratio", "Target", "Met", "Wall", "CPU"]);
    let mut rows = vec![head.into_iter().map(String::from).collect::<Vec<_>>()];
    for group in outcomes.chunk_by(|a, b| a.row.group == b.row.group) {
        rows.push(vec![format!("**{}**", group[0].row.group)]);
        for outcome in group {
            rows.extend(
                outcome
                    .lines()
                    .map(|line| cells(outcome, &line, has_others)),
            );
        }
    }
    let verdicts: Vec<_> = outcomes
        .iter()
        .flat_map(Outcome::lines)
        .flat_map(|it| it.met)
        .collect();
    format!(
        "{}\nTargets met: {} of {}. Cores: {}. Workers: {}, unless the row fixes its own. \
         Samples behind each median: {}.\n\
         Less is better; the ratio is the best other figure divided by Tendu's, unless the \
         target names a contender. Wall and CPU time are per operation, in the order of the columns.\n{}",
        align(&rows),
        verdicts.iter().filter(|&&met| met).count(),
        verdicts.len(),
        system::cores(),
        options.workers,
        options.rounds,
        outcomes.iter().flat_map(notes).collect::<String>(),
    )
}

fn others<'a>(outcome: &'a Outcome) -> impl Iterator<Item = &'a Series> {
    outcome
        .series
        .iter()
        .filter(|series| !RUNTIMES.contains(&series.contender))
}

fn cells(outcome: &Outcome, line: &Line, has_others: bool) -> Vec<String> {
    let runtimes = RUNTIMES.map(|name| outcome.of(name));
    let mut cells = vec![line.name.clone()];
    cells.extend(runtimes.map(|series| series.map(|it| it.show(line.index)).unwrap_or_default()));
    if has_others {
        let named = others(outcome).map(|it| format!("{}: {}", it.contender, it.show(line.index)));
        cells.push(named.collect::<Vec<_>>().join("; "));
    }
    cells.push(
        line.ratio
            .map(|ratio| format!("{ratio:.2}"))
            .unwrap_or_default(),
    );
    cells.push(match line.target {
        Target::Ratio(ratio) => match outcome.row.peer {
            Some(peer) => format!("{ratio} against {peer}"),
            None => ratio.to_string(),
        },
        Target::None => String::new(),
        Target::AtMost(most) => {
            let figure = outcome
                .series
                .iter()
                .find_map(|series| series.figure(line.index));
            figure
                .map(|figure| format!("≤ {}", figure.unit.show(most)))
                .unwrap_or_default()
        }
    });
    cells.push(
        line.met
            .map_or("", |met| if met { "yes" } else { "**no**" })
            .into(),
    );
    if line.index == 0 {
        let clocks: [fn(&Sample) -> f64; 2] = [|sample| sample.wall, |sample| sample.cpu];
        cells.extend(clocks.map(|clock| {
            let times = runtimes
                .into_iter()
                .flatten()
                .chain(others(outcome))
                .map(|series| {
                    series
                        .median_by(clock)
                        .map_or("none".into(), |it| Unit::Nanos.show(clock(it)))
                });
            times.collect::<Vec<_>>().join(", ")
        }));
    }
    cells
}

/// Pads the cells, so that the table also reads well in a terminal.
pub(crate) fn align(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let rule: Vec<_> = widths.iter().map(|&width| "-".repeat(width)).collect();
    let mut text = String::new();
    for row in [&rows[0], &rule].into_iter().chain(&rows[1..]) {
        for (column, width) in widths.iter().enumerate() {
            text += &format!("| {:<width$} ", row.get(column).map_or("", String::as_str));
        }
        text += "|\n";
    }
    text
}

fn notes(outcome: &Outcome) -> impl Iterator<Item = String> {
    outcome.series.iter().filter_map(|series| {
        let (what, output) = match series.problem.as_ref()? {
            Problem::Skipped(reason) => (format!("was skipped: {reason}"), ""),
            Problem::Hung { limit, output } => (format!("was cut after {limit:?}"), &**output),
            Problem::Failed { status, output } => (format!("ended with {status}"), &**output),
        };
        let lines = output.trim().lines().take(OUTPUT_LINES);
        let output: String = lines.map(|line| format!("\n    {line}")).collect();
        let end = if output.is_empty() { "" } else { "\n" };
        Some(format!(
            "\n{} on {} {what}.\n{output}{end}",
            outcome.row.name, series.contender
        ))
    })
}
