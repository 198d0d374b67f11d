//! How many threads one queue of the slow lane may use.
//!
//! When a queue has tasks waiting and is at its limit, the monitor asks the OS what a few of its
//! threads are doing. Threads that wait for the outside world leave the cores free, so more of them
//! get more done. Threads that want a core, or that all wait for one lock, gain nothing from company.

use super::STUCK;

/// The limit at first, and the lowest. It takes two threads to see that both wait for one lock.
pub(crate) const MIN_LIMIT: usize = 2;

/// How many threads are asked about. Each answer takes about 5 microseconds.
pub(crate) const SAMPLE: usize = 8;

/// What is known of a queue that is at its limit with tasks waiting.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Census {
    pub(crate) threads: usize,
    pub(crate) sampled: usize,
    /// The sampled threads that are on a core or waiting for one.
    pub(crate) runnable: usize,
    /// The least CPU time that the poll of any of those has had.
    pub(crate) least_cpu: u64,
    /// The sampled threads that wait for the same lock as another.
    pub(crate) contended: usize,
    /// How long it is since a poll ended or the limit rose, or 0 if one ended since the last census.
    pub(crate) stuck_for: u64,
    /// New tasks that hold their threads keep coming among new tasks that do not. Nothing tells
    /// them apart before their poll, so only a thread for each keeps the second kind from waiting.
    pub(crate) is_mixed: bool,
}

impl Census {
    /// The limit that follows `limit`. It rises fast and falls slowly.
    pub(crate) fn next_limit(self, limit: usize, cores: usize) -> usize {
        // Threads that finish nothing may be waiting for one of the queued tasks. Those that spin
        // for it look like any long computation, so they get company ever more slowly.
        let is_stuck = self.stuck_for >= STUCK;
        if self.is_mixed || is_stuck && self.runnable == 0 {
            return 2 * self.threads.max(limit);
        }
        if is_stuck && self.least_cpu >= STUCK * (self.threads / cores).max(1) as u64 {
            return self.threads.max(limit) + cores;
        }
        let useful = match self {
            Self { sampled: 0, .. } => limit,
            _ if 2 * self.contended > self.sampled => MIN_LIMIT,
            // The number that keeps the cores busy, if the same share of them stays runnable.
            _ => (cores * self.sampled)
                .checked_div(self.runnable)
                .unwrap_or(usize::MAX),
        };
        let lowest = match self.stuck_for {
            0 => limit - limit.div_ceil(8),
            _ => limit,
        };
        useful.clamp(lowest, 2 * limit).max(MIN_LIMIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit after many censuses, if `threads` gives the runnable and contended of a sample.
    fn settle(mut limit: usize, cores: usize, threads: impl Fn(usize) -> (usize, usize)) -> usize {
        for _ in 0..100 {
            let sampled = limit.min(SAMPLE);
            let (runnable, contended) = threads(sampled);
            let census = Census {
                threads: limit,
                sampled,
                runnable,
                contended,
                ..Census::default()
            };
            limit = census.next_limit(limit, cores).min(256);
        }
        limit
    }

    #[test]
    fn sleepers_get_threads_and_computations_get_cores() {
        assert_eq!(settle(MIN_LIMIT, 2, |_| (0, 0)), 256);
        for cores in [2, 8, 64] {
            assert_eq!(settle(MIN_LIMIT, cores, |all| (all, 0)), cores);
            assert_eq!(settle(256, cores, |all| (all, 0)), cores);
            assert_eq!(settle(8 * cores, cores, |all| (all / 4, 0)), 4 * cores);
        }
    }

    #[test]
    fn waiters_on_one_lock_get_few_threads_on_any_machine() {
        let waiters = |all: usize| if all > 2 { all - 1 } else { 0 };
        for (start, cores) in [(MIN_LIMIT, 2), (MIN_LIMIT, 64), (256, 64)] {
            assert!(settle(start, cores, |all| (1, waiters(all))) <= 4);
            assert!(settle(start, cores, |all| (0, waiters(all))) <= 4);
        }
    }

    #[test]
    fn threads_that_finish_nothing_get_company_in_the_end() {
        let barrier = Census {
            threads: 8,
            sampled: 8,
            contended: 8,
            ..Census::default()
        };
        let limit_after = |census, stuck_for| {
            Census {
                stuck_for,
                ..census
            }
            .next_limit(8, 2)
        };
        assert_eq!(limit_after(barrier, STUCK / 2), 8);
        assert_eq!(limit_after(barrier, STUCK), 16);

        // However long that has taken on a busy machine.
        let spinning = |least_cpu| Census {
            runnable: 8,
            contended: 0,
            least_cpu,
            ..barrier
        };
        assert_eq!(limit_after(spinning(3 * STUCK), 100 * STUCK), 8);
        assert_eq!(limit_after(spinning(4 * STUCK), 100 * STUCK), 10);
    }

    #[test]
    fn innocent_tasks_among_a_convoy_get_threads() {
        let convoy = Census {
            threads: 8,
            sampled: 8,
            contended: 7,
            ..Census::default()
        };
        assert_eq!(convoy.next_limit(8, 2), 7);
        assert_eq!(
            Census {
                is_mixed: true,
                ..convoy
            }
            .next_limit(8, 2),
            16
        );
    }
}
