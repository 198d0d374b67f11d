//! Takes the benchmark's samples and reports them.
//!
//! Every sample comes from a fresh process, the contenders of a row take turns, and the median
//! counts. This crate depends on no runtime, so a change in Tendu does not rebuild it.

mod charts;
mod headline;
pub mod http;
mod meter;
mod options;
mod outcome;
mod rows;
mod sample;
mod sampler;
mod setup;
pub mod system;
mod table;
mod window;
mod work;
pub mod wrk;

use std::error::Error;
use std::fs;
use std::process::ExitCode;

pub use meter::{Laps, Meter, percentile};
pub use rows::{Entry, Group, LEVEL, Rows, Target};
pub use sample::{Sample, Unit};
pub use setup::{Setup, setup};
pub use tempfile;
pub use window::{Waits, Window};
pub use work::compute;

use options::{Mode, Options};
use rows::Row;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The contender that every ratio is about.
const SUBJECT: &str = "Tendu";

/// The contender that is Tokio with its blocking calls in `spawn_blocking`.
pub const WRAPPED: &str = "Tokio-wrapped";

/// Runs the command line over the rows that each runtime offers.
///
/// It fails if a sample hung or panicked. A missed target is a result, not a failure.
pub fn main(runtimes: impl IntoIterator<Item = Rows>) -> ExitCode {
    run(rows::merge(runtimes)).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run(rows: Vec<Row>) -> Result<ExitCode> {
    let options = Options::parse(std::env::args_os().skip(1))?;
    let rows = rows::select(rows, &options.filters, options.only.as_deref())?;
    match options.mode {
        Mode::Help => print!("{}", options::HELP),
        Mode::List => rows
            .iter()
            .for_each(|row| println!("{:<16}{}", row.group, row.name)),
        Mode::Once => sampler::once(&rows, &options)?,
        Mode::Compare => return compare(&rows, &options),
    }
    Ok(ExitCode::SUCCESS)
}

fn compare(rows: &[Row], options: &Options) -> Result<ExitCode> {
    if let Some(folder) = &options.out {
        fs::create_dir_all(folder)
            .map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
    }
    let outcomes = sampler::compare(rows, options)?;
    let table = table::render(&outcomes, options);
    print!("\n{table}");
    if let Some(folder) = &options.out {
        fs::write(folder.join("table.md"), table)?;
        fs::write(folder.join("headline.md"), headline::render(&outcomes))?;
        charts::draw(&outcomes, folder)?;
    }
    let failed = outcomes.iter().any(outcome::Outcome::has_failure);
    Ok(if failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    })
}
