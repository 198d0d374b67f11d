//! What the monitor has seen of one poll that has not returned.
//!
//! A CPU clock that stands still does not prove that a thread is blocked: it may be waiting for a
//! core, or the whole process may be stopped. So the OS is asked as well, and time passes for a poll
//! only while the monitor is there to see it.

use crate::StallKind;
use crate::scheduler::MILLISECOND;
use crate::sys::Probe;

/// The most that one gap between two looks counts for. A longer one means that the monitor was not
/// running either.
const LONGEST_GAP: u64 = 20 * MILLISECOND;

/// A thread that was found waiting for a core is not asked about again for this long, as asking
/// takes ten microseconds from cores that are evidently scarce.
const ASK_EVERY: u64 = 2 * MILLISECOND;

/// Where the OS cannot be asked, a thread that gets no CPU for this long is taken to be blocked.
const STILL_MEANS_BLOCKED: u64 = 5 * MILLISECOND;

pub(super) struct Sighting {
    /// The thread's count of steps and time of chores. If either moves, it is not stalled.
    pub(super) progress: (u64, u64),
    pub(super) seen_at: u64,
    cpu_clock: u64,
    still_for: u64,
    ask_at: u64,
    /// How long the poll has been seen to run, and how much of that it spent in each way.
    pub(super) age: u64,
    pub(super) computed: u64,
    pub(super) blocked: u64,
    /// Whether it was blocked at the last look.
    pub(super) is_blocked: bool,
    pub(super) queue_len: usize,
    pub(super) reported: bool,
}

impl Sighting {
    pub(super) fn new(progress: (u64, u64), now: u64, probe: Probe, queue_len: usize) -> Self {
        Self {
            progress,
            seen_at: now,
            cpu_clock: probe.cpu_clock(),
            still_for: 0,
            ask_at: 0,
            age: 0,
            computed: 0,
            blocked: 0,
            is_blocked: false,
            queue_len,
            reported: false,
        }
    }

    /// Takes another look at the same poll.
    pub(super) fn update(&mut self, now: u64, probe: Probe) {
        let gap = (now - self.seen_at).min(LONGEST_GAP);
        let cpu_clock = probe.cpu_clock();
        let computed = cpu_clock.saturating_sub(self.cpu_clock).min(gap);
        self.still_for = if computed == 0 {
            self.still_for + gap
        } else {
            0
        };
        // A thread that was blocked, and has not run since, is blocked still or about to run.
        self.is_blocked =
            self.is_blocked && computed == 0 || 2 * computed < gap && self.ask(now, probe);
        self.age += gap;
        self.computed += computed;
        if self.is_blocked {
            self.blocked += gap - computed;
        }
        (self.seen_at, self.cpu_clock) = (now, cpu_clock);
    }

    fn ask(&mut self, now: u64, probe: Probe) -> bool {
        if now < self.ask_at {
            return false;
        }
        let asleep = probe
            .is_asleep()
            .unwrap_or(self.still_for >= STILL_MEANS_BLOCKED);
        if !asleep {
            // Sooner while the poll is young, as it may only have been on its way into a call.
            self.ask_at = now + self.age.min(ASK_EVERY);
        }
        asleep
    }

    pub(super) fn kind(&self) -> StallKind {
        if self.blocked > self.computed {
            StallKind::Blocked
        } else {
            StallKind::Computing
        }
    }

    /// Whether the poll has run for `threshold`, and mostly not for want of a core.
    pub(super) fn has_run_for(&self, threshold: u64) -> bool {
        self.age >= threshold && self.computed + self.blocked >= threshold / 2
    }
}
