//! When tasks should move to another worker.
//!
//! Moving a task to another core costs several cache misses, and waking a worker a system call. A
//! short poll costs less than either. So a worker offers its queue only when tasks would otherwise
//! wait, and a thief judges each theft when it has run out of work again.

use super::{MOVE_COST, Pace, THEFT_COST, TICK};

/// Whether to offer a queue in which `waiting` tasks stand behind the next one. `paused` says that
/// recent thefts did not pay.
pub(crate) fn should_offer(pace: Pace, waiting: usize, paused: bool) -> bool {
    waiting > 0 && (pace.is_long(1) || !paused && pace.is_long(waiting))
}

/// Whether offering a lone task paid, if the poll that offered it then went on for `rest`.
pub(crate) fn lone_offer_paid(rest: u64) -> bool {
    rest > THEFT_COST
}

/// Whether a theft of `tasks` paid, if the thief then made `polls` in `busy` before it ran dry again.
pub(crate) fn theft_paid(tasks: u64, polls: u64, busy: u64) -> bool {
    busy >= tasks * MOVE_COST || polls >= 2 * tasks && busy >= THEFT_COST
}

/// For how much of its busy time a victim should make no offer, after a pause of `previous`. It
/// starts short, because the last tasks of any batch make a bad theft.
pub(crate) fn pause_after(paid: bool, previous: u64) -> u64 {
    if paid {
        0
    } else {
        (2 * previous).clamp(THEFT_COST, 2 * TICK)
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
        assert!(!should_offer(long, 0, false));
        assert!(should_offer(long, 1, true));
        assert!(!should_offer(short, 3, false));
        assert!(should_offer(short, 100, false));
        assert!(!should_offer(short, 100, true));
        assert!(lone_offer_paid(50 * MICROSECOND) && !lone_offer_paid(MICROSECOND));
    }

    #[test]
    fn thefts_are_judged_by_the_work_that_they_moved() {
        let paid = |tasks, polls, micros| theft_paid(tasks, polls, micros * MICROSECOND);
        assert!(paid(32, 32, 96) && paid(8000, 80_000, 3000));
        assert!(!paid(8000, 8000, 400) && !paid(50, 50, 10) && !paid(4, 8, 1));
    }

    #[test]
    fn pauses_double_to_a_bound_and_one_good_theft_ends_them() {
        let pause = (0..40).fold(0, |pause, _| pause_after(false, pause));
        assert_eq!((pause_after(false, 0), pause), (THEFT_COST, 2 * TICK));
        assert_eq!(pause_after(true, pause), 0);
    }
}
