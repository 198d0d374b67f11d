//! Every guess that the scheduler makes, and every constant that tunes one.
//!
//! A policy is a pure function of measured inputs. The protocols elsewhere lose no task and miss no
//! wake whatever it answers, so a wrong answer costs only time. Times are in nanoseconds.

mod backoff;
pub(crate) mod governor;
pub(crate) mod hand_over;
mod pace;
pub(crate) mod record;
pub(crate) mod sharing;

pub(crate) use backoff::Backoff;
pub(crate) use pace::Pace;

use crate::time::{MICROSECOND, MILLISECOND};

/// The time that a worker aims to leave between two maintenances. A poll that blocks for this long
/// holds its thread.
pub(crate) const MAINTENANCE_INTERVAL: u64 = 25 * MICROSECOND;

/// A busy worker polls its driver at every other maintenance, which keeps that call under one percent.
pub(crate) const DRIVER_INTERVAL: u64 = 2 * MAINTENANCE_INTERVAL;

/// The most polls between two maintenances, and the size of any other sample of polls or tasks.
pub(crate) const MAX_STRIDE: u32 = 64;

/// What it costs to wake a worker and have it take a task. A poll is *long* from this length up.
pub(crate) const THEFT_COST: u64 = 8 * MICROSECOND;

/// What a task's cache misses cost when it runs on another core than the one that made it.
const MOVE_COST: u64 = MICROSECOND;

/// The longest spin. It must outlast waking a sleeping thread, or two threads that wait for each
/// other in turn never both get to be awake.
pub(crate) const SPIN: u64 = 50 * MICROSECOND;

/// A spin gives up its core this often, in case the thread that it waits for needs that core.
pub(crate) const YIELD_EVERY: u64 = 3 * MICROSECOND;

/// A worker is *late* this long after its last maintenance. It is also the monitor's shortest sleep.
pub(crate) const LATE: u64 = 4 * MAINTENANCE_INTERVAL;

/// The monitor's period while a stall would be felt. It is most of the delay that a first blocked
/// poll causes, and each look takes 10 to 20 microseconds from some core.
pub(crate) const TICK: u64 = 700 * MICROSECOND;

/// The monitor's period otherwise. Half of it is still beyond the kernel's own tick at 250 Hz, so
/// moving the alarm does not reprogram the hardware, which would triple a quiet service's CPU.
pub(crate) const LAZY_TICK: u64 = 8 * MILLISECOND;

/// The CPU time from which a poll holds its thread. The slow lane adds about 2% to such a poll.
pub(crate) const LONG_COMPUTATION: u64 = 500 * MICROSECOND;

/// Threads that finish no poll for this long may be waiting for a task that has no thread.
pub(crate) const STUCK: u64 = 50 * MILLISECOND;

/// How long the monitor acts on what a stall has taught it.
pub(crate) const MEMORY: u64 = 5_000 * MILLISECOND;

/// The most entries for which a queue or table keeps room that it does not use.
pub(crate) const KEPT_CAPACITY: usize = 8192;

/// Whether a queue or table should give back the memory that a burst has left in it.
pub(crate) fn is_oversized(len: usize, capacity: usize) -> bool {
    capacity > KEPT_CAPACITY && len < capacity / 8
}
