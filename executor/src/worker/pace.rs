//! How long a worker's polls have been taking.
//!
//! Reading the clock costs as much as a short poll, so it is read only at the chores, and the time
//! is shared out over the polls since the last.

use std::cell::Cell;

use crate::scheduler::MICROSECOND;

/// The time that a worker aims to leave between chores.
const CHORES_EVERY: u64 = 25 * MICROSECOND;

/// The most polls between chores, which bounds the delay when short polls turn long.
const MAX_STRIDE: u32 = 64;

/// A poll from this length up outlasts what it costs to have another worker take a task.
const LONG_POLL: u64 = 8 * MICROSECOND;

pub(super) struct Pace {
    /// Nanoseconds per poll. It rises at once and falls slowly, because a long poll that is taken
    /// for a short one costs far more than the reverse.
    estimate: Cell<u64>,
    stride: Cell<u32>,
    polls: Cell<u64>,
    /// Keeps the stride fixed, so that the order of tasks does not depend on the real clock.
    repeatable: bool,
}

impl Pace {
    pub(super) fn new(repeatable: bool) -> Self {
        let (estimate, stride) = if repeatable {
            (0, MAX_STRIDE)
        } else {
            (LONG_POLL / 2, 1)
        };
        Self {
            estimate: estimate.into(),
            stride: stride.into(),
            polls: Cell::new(0),
            repeatable,
        }
    }

    /// Notes that it took `busy` nanoseconds to bring the worker's total of polls to `polls`.
    pub(super) fn record(&self, busy: u64, polls: u64) {
        if let Some(sample) = busy.checked_div(polls - self.polls.replace(polls))
            && !self.repeatable
        {
            // Capped, so that one stall is forgotten within a few dozen polls.
            let estimate = sample
                .min(16 * LONG_POLL)
                .max(self.estimate.get() * 3 / 4)
                .max(1);
            self.estimate.set(estimate);
            self.stride
                .set((CHORES_EVERY / estimate).clamp(1, MAX_STRIDE.into()) as u32);
        }
    }

    /// How many polls to run before the next chores.
    pub(super) fn stride(&self) -> u32 {
        self.stride.get()
    }

    #[inline]
    pub(super) fn polls_are_long(&self) -> bool {
        self.estimate.get() >= LONG_POLL
    }

    /// How long polling this many tasks is likely to take.
    pub(super) fn time_for(&self, tasks: usize) -> u64 {
        self.estimate.get() * tasks as u64
    }

    /// Whether polling this many tasks is likely to take as long as one long poll.
    pub(super) fn is_long_wait(&self, tasks: usize) -> bool {
        self.time_for(tasks) >= LONG_POLL
    }
}
