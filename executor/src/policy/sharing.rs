//! When tasks should move to another worker, and when one should run next.
//!
//! Moving a task to another core costs several cache misses, and waking a worker a system call. A
//! short poll costs less than either. So a worker offers its queue only when tasks would otherwise
//! wait, and a thief judges each theft when it has run out of work again.

use super::{KEPT_CAPACITY, LATE, MAX_STRIDE, MOVE_COST, Pace, THEFT_COST, TICK};

/// How many polls in a row two tasks that wake each other get before the queue moves on.
const EXCHANGE_POLLS: u64 = 8;

/// Whether to offer a queue in which `waiting` tasks stand behind the next one. `had_backlog` says
/// that some did at the last maintenance too, and `paused` that recent thefts did not pay.
pub(crate) fn should_offer(pace: Pace, waiting: usize, had_backlog: bool, paused: bool) -> bool {
    waiting > 0 && (pace.is_long(1) || !paused && (had_backlog || pace.is_long(waiting)))
}

/// Whether offering a lone task paid, if the poll that offered it then went on for `rest`.
pub(crate) fn lone_offer_paid(rest: u64) -> bool {
    rest > THEFT_COST / 2
}

/// Whether a woken task should run next, while it and its waker are in the cache. `run` counts the
/// polls in a row that each woke one task, as many pairs of tasks in conversation do. A server with
/// many callers has no such run, and does better to wait its turn and answer them together.
#[inline]
pub(crate) fn runs_next(pace: Pace, queued: usize, run: u64) -> bool {
    run > EXCHANGE_POLLS
        && !run.is_multiple_of(EXCHANGE_POLLS)
        && queued >= EXCHANGE_POLLS as usize
        && !pace.is_long(1)
}

/// What a thief did between a theft and running out of work again.
#[derive(Clone, Copy)]
pub(crate) struct Theft {
    pub(crate) tasks: u64,
    pub(crate) polls: u64,
    pub(crate) finished: u64,
    pub(crate) busy: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Verdict {
    #[default]
    Paid,
    /// The tasks ended almost at once.
    TooShort,
    /// The tasks now wait, most likely for tasks that stayed behind.
    Parted,
}

impl Theft {
    pub(crate) fn verdict(self) -> Verdict {
        let ended = 2 * self.finished > self.tasks;
        let worth_moving = self.polls >= 2 * self.tasks || self.busy >= self.tasks * MOVE_COST;
        match (ended, worth_moving) {
            (true, true) => Verdict::Paid,
            (true, false) => Verdict::TooShort,
            (false, true) if self.busy >= THEFT_COST => Verdict::Paid,
            // So many waiting tasks are sleepers, whose timers now fire on the thief.
            (false, _) if self.busy >= 2 * LATE => Verdict::Paid,
            (false, _) => Verdict::Parted,
        }
    }
}

impl Verdict {
    /// For how much of its busy time the victim should make no offer, after a pause of `previous`.
    /// It starts short, because the last tasks of any batch make a bad theft.
    pub(crate) fn pause_after(self, previous: u64) -> u64 {
        match self {
            Self::Paid => 0,
            _ => (2 * previous).clamp(THEFT_COST, 2 * TICK),
        }
    }

    /// The most tasks that the next theft takes. One large theft keeps related tasks on one core.
    pub(crate) fn next_theft_limit(self) -> usize {
        match self {
            Self::TooShort => MAX_STRIDE as usize / 2,
            _ => KEPT_CAPACITY,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MICROSECOND;

    fn pace(poll: u64) -> Pace {
        (0..50).fold(Pace::default(), |pace, _| pace.after(poll, 1))
    }

    #[test]
    fn a_queue_is_offered_only_if_tasks_would_wait() {
        let (short, long) = (pace(100), pace(20 * MICROSECOND));
        assert!(!should_offer(long, 0, true, false));
        assert!(should_offer(long, 1, false, true));
        assert!(!should_offer(short, 3, false, false));
        assert!(should_offer(short, 3, true, false));
        assert!(should_offer(short, 100, false, false));
        assert!(!should_offer(short, 100, true, true));
        assert!(lone_offer_paid(50 * MICROSECOND) && !lone_offer_paid(MICROSECOND));
    }

    #[test]
    fn an_exchange_lets_the_queue_move_on() {
        let next = Vec::from_iter((0..100).map(|run| runs_next(pace(100), 500, run)));
        assert!(next.contains(&true));
        assert!(next.windows(8).all(|polls| polls.contains(&false)));
        assert!(!runs_next(pace(100), 2, 9) && !runs_next(pace(20 * MICROSECOND), 500, 9));
    }

    #[test]
    fn thefts_are_judged_by_the_work_that_they_moved() {
        let verdict = |tasks, finished, micros| {
            let busy = micros * MICROSECOND;
            Theft {
                polls: tasks,
                tasks,
                finished,
                busy,
            }
            .verdict()
        };
        assert_eq!(verdict(32, 32, 96), Verdict::Paid);
        assert_eq!(verdict(8000, 8000, 400), Verdict::TooShort);
        assert_eq!(verdict(8000, 0, 1200), Verdict::Paid);
        assert_eq!(verdict(50, 0, 10), Verdict::Parted);
        assert_eq!(verdict(0, 0, 0), Verdict::Parted);
    }

    #[test]
    fn pauses_double_to_a_bound_and_one_good_theft_ends_them() {
        let pause = (0..40).fold(0, |pause, _| Verdict::TooShort.pause_after(pause));
        assert_eq!(
            (Verdict::Parted.pause_after(0), pause),
            (THEFT_COST, 2 * TICK)
        );
        assert_eq!(Verdict::Paid.pause_after(pause), 0);
    }
}
