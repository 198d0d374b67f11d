//! When the monitor looks, and when a computing poll loses its seat.

use super::{LATE, LONG_COMPUTATION, MOVE_COST, STUCK};

/// How much of `cpu` counts against a poll that spawned `spawned` tasks in that time. Spawning is
/// cheapest on a seat, and idle workers take those tasks meanwhile, so some time is allowed for each.
pub(crate) fn own_cpu(cpu: u64, spawned: u64) -> u64 {
    cpu.saturating_sub((spawned * MOVE_COST).min(STUCK / 2))
}

/// The CPU time after which a poll loses its seat, while `computing` others that lost theirs still
/// compute. A spare adds no core, so beyond two for each core the wait grows with their number.
pub(crate) fn patience(computing: usize, cores: usize) -> u64 {
    LONG_COMPUTATION + (computing / cores).saturating_sub(1) as u64 * STUCK
}

/// How long to wait before looking again at something that last needed action `since` ago. Held
/// polls come together, so the first look is soon. Each further wait is twice as long.
pub(crate) fn next_look(since: u64, longest: u64) -> u64 {
    since.clamp(LATE, longest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::TICK;

    #[test]
    fn computing_threads_follow_the_number_of_cores() {
        for cores in [1, 2, 64] {
            assert_eq!(patience(2 * cores - 1, cores), LONG_COMPUTATION);
            assert_eq!(patience(2 * cores, cores), LONG_COMPUTATION + STUCK);
            assert_eq!(patience(5 * cores, cores), LONG_COMPUTATION + 4 * STUCK);
        }
    }

    #[test]
    fn spawning_is_allowed_for_but_not_without_end() {
        assert_eq!(own_cpu(5 * LONG_COMPUTATION, 0), 5 * LONG_COMPUTATION);
        assert_eq!(own_cpu(5 * LONG_COMPUTATION, 10_000), 0);
        assert!(own_cpu(STUCK, 1_000_000) > LONG_COMPUTATION);
    }

    #[test]
    fn looks_slow_down_to_the_usual_period() {
        let after = |&since: &u64| Some(since + next_look(since, TICK));
        let looks = Vec::from_iter(std::iter::successors(Some(0), after).take(6));
        assert_eq!(
            looks,
            [0, LATE, 2 * LATE, 4 * LATE, 8 * LATE, 8 * LATE + TICK]
        );
    }
}
