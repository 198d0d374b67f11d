//! Judging a theft by what became of the stolen tasks, once the thief has run dry again.

use crate::scheduler::MICROSECOND;
use crate::watch::Watch;

/// A task that is polled once, for less than this, was not worth moving.
const WORTH_STEALING: u64 = MICROSECOND;

/// Unless it then waits, and came in a crowd that took this long. Such tasks are sleepers, which
/// will wake on the thief. Fewer are taking part in a conversation, and will be woken where they were.
const CROWD: u64 = 200 * MICROSECOND;

/// Tasks that are all waiting again within this time were not worth parting from their partners.
const BRIEF_VISIT: u64 = 8 * MICROSECOND;

/// The same for one task, which is most likely one end of a channel.
const BRIEF_LONE_VISIT: u64 = 64 * MICROSECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Paid,
    /// The tasks ended almost at once.
    TooShort,
    /// The tasks belong with others that stayed behind.
    Conversation,
}

#[derive(Clone, Copy)]
pub(super) struct Theft {
    pub(super) victim: usize,
    tasks: u64,
    at: u64,
    /// The thief's counts before it ran these.
    finished: u64,
    steps: u64,
}

impl Theft {
    pub(super) fn new(victim: usize, tasks: u64, at: u64, thief: &Watch) -> Self {
        Self {
            victim,
            tasks,
            at,
            finished: thief.finished.get(),
            steps: thief.steps.get(),
        }
    }

    pub(super) fn verdict(self, thief: &Watch, now: u64) -> Verdict {
        let Self { tasks, .. } = self;
        let (busy, polls) = (now - self.at, (thief.steps.get() - self.steps) / 2);
        let trivial = polls < 2 * tasks && busy < tasks * WORTH_STEALING;
        if 2 * (thief.finished.get() - self.finished) > tasks {
            return if trivial {
                Verdict::TooShort
            } else {
                Verdict::Paid
            };
        }
        let brief = busy
            < if tasks == 1 {
                BRIEF_LONE_VISIT
            } else {
                BRIEF_VISIT
            };
        if brief || trivial && busy < CROWD {
            Verdict::Conversation
        } else {
            Verdict::Paid
        }
    }
}
