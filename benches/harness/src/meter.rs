//! Stopwatches for the body of a row.

use std::time::{Duration, Instant};

use crate::sample::Figure;
use crate::{Sample, Unit, setup, system};

/// The warm-up lasts this fraction of the measured time, and at least one lap.
const WARM_UP_DIVISOR: u32 = 5;

/// Times one stretch of work, by the wall clock and in CPU time of the whole process.
#[derive(Debug)]
pub struct Meter {
    wall: Instant,
    cpu: Duration,
    /// The wall time taken and the CPU clock's reading, once stopped.
    end: Option<(Duration, Duration)>,
}

impl Meter {
    /// Starts both clocks.
    pub fn start() -> Meter {
        Meter {
            cpu: system::process_cpu(),
            wall: Instant::now(),
            end: None,
        }
    }

    /// Stops both clocks, for work whose operations can be counted only later.
    pub fn stop(&mut self) {
        self.end = Some(self.read());
    }

    fn read(&self) -> (Duration, Duration) {
        (self.end).unwrap_or_else(|| (self.wall.elapsed(), system::process_cpu()))
    }

    /// Leaves out CPU time that a thread outside the runtime used to make the load.
    pub fn discount(&mut self, cpu: Duration) {
        self.cpu += cpu;
    }

    /// The times so far, divided among `operations`. The figure is the wall time.
    pub fn per(&self, operations: usize) -> Sample {
        assert!(operations > 0, "nothing was measured");
        let each = |time: Duration| time.as_nanos() as f64 / operations as f64;
        let (wall, cpu) = self.read();
        let (wall, cpu) = (each(wall), each(cpu.saturating_sub(self.cpu)));
        let figures = vec![Figure {
            value: wall,
            unit: Unit::Nanos,
        }];
        Sample {
            figures,
            wall,
            cpu,
            ..Sample::default()
        }
    }
}

/// Repeats a fixed piece of work, first to warm up and then for the time of a sample.
///
/// A lap reads the clock once, so it should take 10 µs or more; and at most about 50 ms, or the
/// sample grows long.
///
/// ```text
/// let mut laps = Laps::of(1000);
/// while laps.again() { /* 1000 operations */ }
/// laps.sample()
/// ```
#[derive(Debug)]
pub struct Laps {
    operations: usize,
    meter: Meter,
    laps: usize,
    warm: bool,
}

impl Laps {
    /// Laps of `operations` each.
    pub fn of(operations: usize) -> Laps {
        Laps {
            operations,
            meter: Meter::start(),
            laps: 0,
            warm: false,
        }
    }

    /// Whether to run another lap.
    pub fn again(&mut self) -> bool {
        let time = setup().time / if self.warm { 1 } else { WARM_UP_DIVISOR };
        if self.laps > 0 && self.meter.wall.elapsed() >= time {
            if self.warm {
                return false;
            }
            *self = Laps {
                warm: true,
                ..Laps::of(self.operations)
            };
        }
        self.laps += 1;
        true
    }

    /// The time per operation. Call it straight after the last lap.
    pub fn sample(self) -> Sample {
        self.meter.per(self.laps * self.operations)
    }
}

/// The time, in nanoseconds, that `percent` of `times` do not exceed.
///
/// # Panics
///
/// If there are none.
pub fn percentile(times: &mut [Duration], percent: usize) -> f64 {
    let rank = (times.len() * percent).div_ceil(100).max(1);
    times.select_nth_unstable(rank - 1).1.as_nanos() as f64
}
