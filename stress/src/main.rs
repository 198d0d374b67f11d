//! Runs rounds until the time is up, and checks after each that the process has given everything
//! back.

mod usage;

use std::process::{self, ExitCode};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, panic, thread};

use tendu_stress::Round;

use crate::usage::Usage;

const HELP: &str = "\
usage: tendu-stress [--seed N] [--seconds N] [--workers N]

  --seed N      the seed of the first round (default: a random one)
  --seconds N   start no round after this long; 0 runs one round (default: 10)
  --workers N   for every round, where 0 is the current-thread flavour
                (default: each round takes 0, 1, 2, 8 or 64)";

/// The seed of the round that is being run.
static SEED: AtomicU64 = AtomicU64::new(0);

fn main() -> ExitCode {
    if env::args_os().any(|argument| argument == "--help" || argument == "-h") {
        println!("{HELP}");
        return ExitCode::SUCCESS;
    }
    match options() {
        Ok((first, time)) => {
            run(first, time);
            ExitCode::SUCCESS
        }
        Err(fault) => {
            eprintln!("tendu-stress: {fault}\n\n{HELP}");
            ExitCode::from(2)
        }
    }
}

fn options() -> Result<(Round, Duration), String> {
    let (mut seed, mut seconds, mut workers) = (fastrand::u64(..), 10, None);
    let mut arguments = env::args_os().skip(1);
    while let Some(option) = arguments.next() {
        let number = arguments.next().and_then(|it| it.to_str()?.parse().ok());
        let number = number.ok_or_else(|| format!("{option:?} needs a whole number"));
        match option.to_str() {
            Some("--seed") => seed = number?,
            Some("--seconds") => seconds = number?,
            Some("--workers") => workers = Some(number? as usize),
            _ => return Err(format!("there is no option {option:?}")),
        }
    }
    Ok((Round { seed, workers }, Duration::from_secs(seconds)))
}

fn run(first: Round, time: Duration) {
    // The runtime would contain the panic of a failed check, so the hook ends the process.
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        usual(info);
        let workers = first.workers.map(|count| format!(" --workers {count}"));
        let (seed, workers) = (SEED.load(Relaxed), workers.unwrap_or_default());
        eprintln!("FAILED. To run this round again: --seed {seed} --seconds 0{workers}");
        process::exit(1);
    }));
    // ThreadSanitizer starts a thread of its own along with the program's first.
    let starter = thread::spawn(|| ());
    println!("seed {}", first.seed);
    starter.join().expect("it does nothing");
    // With `tokio-compat`, Tokio opens a signal pipe for good along with its first runtime.
    drop(tendu::runtime::Builder::new_current_thread().build());

    let (start, usage) = (Instant::now(), Usage::now());
    let (mut round, mut rounds, mut values) = (first, 0, 0);
    while rounds == 0 || start.elapsed() < time {
        SEED.store(round.seed, Relaxed);
        values += round.run();
        usage.await_return();
        (round, rounds) = (round.next(), rounds + 1);
    }
    let elapsed = start.elapsed();
    println!("ok: {rounds} rounds in {elapsed:.1?}, {values} values each dropped once, no leak");
}
