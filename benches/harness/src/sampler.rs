//! Takes samples: each in a fresh process, the contenders in turn.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::options::Options;
use crate::outcome::{Outcome, Problem, Series};
use crate::rows::Row;
use crate::setup::{SETUP, Setup};
use crate::{Result, Sample, Unit};

/// The longest rows measure for a few times `--time`, so the cut grows by this many.
const CUT_PER_SAMPLE_TIME: u32 = 10;

/// Runs every row, with its progress on standard error.
pub(crate) fn compare<'a>(rows: &'a [Row], options: &Options) -> Result<Vec<Outcome<'a>>> {
    let mut outcomes = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        eprint!("[{:>3}/{}] {:<32}", index + 1, rows.len(), row.name);
        let mut series: Vec<_> = row
            .contenders
            .iter()
            .map(|it| Series::new(it.name))
            .collect();
        for round in 0..options.rounds {
            // Each round starts with another contender, so that none always follows the same one.
            for turn in 0..row.contenders.len() {
                let series = &mut series[(round + turn) % row.contenders.len()];
                if series.problem.is_none() {
                    series.record(in_child(row, series.contender, options)?);
                }
            }
            eprint!(".");
        }
        let outcome = Outcome { row, series };
        eprintln!(" {}", outcome.summary());
        outcomes.push(outcome);
    }
    Ok(outcomes)
}

/// Takes one sample in this process.
pub(crate) fn once(rows: &[Row], options: &Options) -> Result<()> {
    let [row] = rows else {
        return Err(format!("--once takes one row, and {} match", rows.len()).into());
    };
    SETUP.get_or_init(|| Setup {
        workers: row.workers.unwrap_or(options.workers),
        current_thread: row.current_thread,
        time: options.time,
        hold: options.hold,
        crowd: options.crowd,
        steps_per_micro: options.steps_per_micro,
    });
    let contender = &row.contenders[0];
    let sample = (contender.body)();
    let complete = sample.skipped.is_some() || sample.figures.len() == row.targets.len();
    assert!(
        complete,
        "each `also` of the row needs an `also` of its sample"
    );
    if let Some(path) = &options.result {
        fs::write(path, serde_json::to_vec(&sample)?)?;
    } else if let Some(reason) = &sample.skipped {
        eprintln!("{} was skipped: {reason}", row.name);
    } else {
        let figures: Vec<_> = sample
            .figures
            .iter()
            .zip(&row.targets)
            .map(|(it, (label, _))| format!("{label} {}", it.unit.show(it.value)))
            .collect();
        let [wall, cpu] = [sample.wall, sample.cpu].map(|time| Unit::Nanos.show(time));
        let figures = figures.join(", ");
        eprintln!(
            "{} on {}:{figures} (wall {wall}, CPU {cpu})",
            row.name, contender.name
        );
    }
    Ok(())
}

fn in_child(
    row: &Row,
    contender: &str,
    options: &Options,
) -> Result<std::result::Result<Sample, Problem>> {
    let (result, errors) = (NamedTempFile::new()?, NamedTempFile::new()?);
    let child = Command::new(std::env::current_exe()?)
        .args(["--once", &row.name, "--only", contender])
        .args(["--workers", &options.workers.to_string()])
        .args(["--time", &options.time.as_millis().to_string()])
        .args(["--steps-per-micro", &options.steps_per_micro.to_string()])
        .args(options.hold.map(|it| format!("--hold={}", it.as_micros())))
        .args(options.crowd.map(|it| format!("--crowd={it}")))
        .arg("--result")
        .arg(result.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(errors.reopen()?)
        .spawn()?;
    let limit = row.cut_after + options.time * CUT_PER_SAMPLE_TIME;
    let status = wait_or_cut(child, limit)?;
    let output = String::from_utf8_lossy(&fs::read(errors.path())?).into_owned();
    Ok(match status {
        None => Err(Problem::Hung { limit, output }),
        Some(status) if !status.success() => Err(Problem::Failed { status, output }),
        Some(_) => {
            let mut sample: Sample = serde_json::from_slice(&fs::read(result.path())?)?;
            sample
                .skipped
                .take()
                .map_or(Ok(sample), |reason| Err(Problem::Skipped(reason)))
        }
    })
}

/// `None` if the child had to be killed. Nothing here wakes while the child measures.
fn wait_or_cut(mut child: Child, limit: Duration) -> Result<Option<ExitStatus>> {
    let pid = Pid::from_child(&child);
    let (sender, ended) = mpsc::channel();
    thread::spawn(move || sender.send(child.wait()));
    if let Ok(status) = ended.recv_timeout(limit) {
        return Ok(Some(status?));
    }
    // This fails only if the child has ended since.
    let _ = kill_process(pid, Signal::KILL);
    ended.recv()??;
    Ok(None)
}
