//! Times the drop-in's I/O helpers beside Tokio's, on streams in memory.
//!
//! `cargo bench --bench io_helpers [-- NAME]` prints a table. Both sides are compiled from
//! `rows.rs`, and each runs on its own current-thread runtime. They take turns, and the median of
//! the turns' ratios counts.

#![allow(clippy::duplicate_mod, reason = "one source is built on both crates")]

use std::time::Instant;

#[path = "."]
mod drop_in {
    use tokio as subject;
    pub mod rows;
}

#[path = "."]
mod real {
    use real_tokio as subject;
    pub mod rows;
}

const TURNS: usize = 41;

/// A row's name, and a function that does its work and returns the number of operations.
type Row = (&'static str, Box<dyn Fn() -> usize>);

fn nanoseconds_each(work: &dyn Fn() -> usize) -> f64 {
    let start = Instant::now();
    let operations = work();
    start.elapsed().as_secs_f64() * 1e9 / operations as f64
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let only = std::env::args().skip(1).find(|it| !it.starts_with('-'));
    println!("| Helper | Tokio, ns | Drop-in, ns | Ratio |\n|---|---|---|---|");
    for ((name, real), (_, ours)) in real::rows::all().iter().zip(drop_in::rows::all()) {
        if only.as_ref().is_some_and(|only| !name.contains(only)) {
            continue;
        }
        let turns = [(); TURNS].map(|()| (nanoseconds_each(real), nanoseconds_each(&ours)));
        println!(
            "| {name} | {:.1} | {:.1} | {:.2} |",
            median(turns.iter().map(|turn| turn.0)),
            median(turns.iter().map(|turn| turn.1)),
            median(turns.iter().map(|(real, ours)| real / ours)),
        );
    }
}
