//! The command line.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use lexopt::prelude::*;

use crate::{Result, system, work};

pub(crate) const HELP: &str = "\
Usage: cargo bench -p tendu-benches [-- [OPTION]... [FILTER]...]

A filter is the name of a row or a group, or else a part of the names of rows.
With none, every group but `scale` runs.

  --list          Name the groups and rows, and run nothing
  --rounds N      Samples of each contender; the median counts [default: 5]
  --workers N     Workers, in rows that do not fix their own [default: one a core]
  --time MS       Measured time of an ordinary sample [default: 100]
  --hold US       In the group `unwrapped`: how long each call holds its thread
  --crowd N       In the group `unwrapped`: how many tasks or connections call
  --only NAME     Run one contender: tendu, tokio, smol or another in the table
  --once          Take one sample of one row in this process, for perf or strace;
                  on Tendu, unless --only names another
  --out FOLDER    Also write table.md, headline.md, ratios.svg and latency.svg
                  there; under `cargo bench`, a relative path starts in benches/
";

#[derive(Debug, PartialEq)]
pub(crate) enum Mode {
    Compare,
    Once,
    List,
    Help,
}

#[derive(Debug)]
pub(crate) struct Options {
    pub mode: Mode,
    pub filters: Vec<String>,
    pub rounds: usize,
    pub workers: usize,
    pub time: Duration,
    pub hold: Option<Duration>,
    pub crowd: Option<usize>,
    pub only: Option<String>,
    pub out: Option<PathBuf>,
    /// From parent to child: the calibration of `compute`.
    pub steps_per_micro: f64,
    /// From parent to child: the file for the sample. Standard output belongs to the row.
    pub result: Option<PathBuf>,
}

impl Options {
    pub fn parse(arguments: impl ExactSizeIterator<Item = OsString>) -> Result<Options> {
        let mut options = Options {
            // `cargo bench` passes `--bench`; `cargo test --all-targets` passes nothing.
            mode: if arguments.len() == 0 {
                Mode::Help
            } else {
                Mode::Compare
            },
            filters: Vec::new(),
            rounds: 5,
            workers: system::cores(),
            time: Duration::from_millis(100),
            hold: None,
            crowd: None,
            only: None,
            out: None,
            steps_per_micro: 0.0,
            result: None,
        };
        let mut parser = lexopt::Parser::from_args(arguments);
        while let Some(argument) = parser.next()? {
            match argument {
                Long("bench") => {}
                Long("help") | Short('h') => options.mode = Mode::Help,
                Long("list") => options.mode = Mode::List,
                Long("once") => options.mode = Mode::Once,
                Long("rounds") => options.rounds = positive(&mut parser, "--rounds")?,
                Long("workers") => options.workers = positive(&mut parser, "--workers")?,
                Long("time") => {
                    options.time = Duration::from_millis(positive(&mut parser, "--time")? as u64);
                }
                Long("hold") => {
                    let micros = positive(&mut parser, "--hold")?;
                    options.hold = Some(Duration::from_micros(micros as u64));
                }
                Long("crowd") => options.crowd = Some(positive(&mut parser, "--crowd")?),
                Long("only") => options.only = Some(parser.value()?.string()?),
                Long("out") => options.out = Some(parser.value()?.into()),
                Long("steps-per-micro") => options.steps_per_micro = parser.value()?.parse()?,
                Long("result") => options.result = Some(parser.value()?.into()),
                Value(filter) => options.filters.push(filter.string()?),
                _ => return Err(format!("{}; see --help", argument.unexpected()).into()),
            }
        }
        if options.steps_per_micro == 0.0 {
            options.steps_per_micro = work::calibrate();
        }
        Ok(options)
    }
}

fn positive(parser: &mut lexopt::Parser, option: &str) -> Result<usize> {
    let value = parser.value()?;
    let number = value.parse().map(NonZero::<u32>::get);
    Ok(number.map_err(|_| format!("{option} takes a positive number, not {value:?}"))? as usize)
}
