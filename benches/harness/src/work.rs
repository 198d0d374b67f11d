//! Computation of a chosen length.
//!
//! It is a number of steps, not a wait for the clock, which would let a preempted thread make
//! progress. One calibration serves every process of a run, so all contenders do the same work.

use std::hint::black_box;
use std::time::{Duration, Instant};

/// Computes for what takes about `time` on a core of its own.
pub fn compute(time: Duration) {
    step((time.as_secs_f64() * 1e6 * crate::setup().steps_per_micro) as u64);
}

/// Steps per microsecond, by the best of several short runs: the one that nothing interrupted.
pub(crate) fn calibrate() -> f64 {
    const STEPS: u64 = 200_000;
    const RUNS: usize = 20;
    let rate = |_| {
        let start = Instant::now();
        step(STEPS);
        STEPS as f64 / (start.elapsed().as_secs_f64() * 1e6)
    };
    (0..RUNS).map(rate).fold(0.0, f64::max)
}

#[inline(never)]
fn step(steps: u64) {
    let mut state = black_box(1_u64);
    for _ in 0..steps {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
    }
    black_box(state);
}
