//! The policy that moves a descriptor between the shards of one runtime. A move takes two system
//! calls, and a wrong answer costs only time.
//!
//! A descriptor's events wake its task on the descriptor's seat. If the task still keeps waiting
//! on other seats, that seat has more work than it can do, and the descriptor *follows* its task.
//! This is what spreads the connections of one listener over the workers.
//!
//! Nothing in the scheduler brings them together again. But two seats whose sockets talk to each
//! other wake a sleeping thread for every message, which is several times slower than one seat. So
//! a descriptor *consolidates* on a lower seat that it has found asleep at many waits in a row.

/// A few such waits in a row are only steals. A move for each would cost a busy server 7% of its time.
const WAITS_TO_FOLLOW: u8 = 8;

/// Enough that a seat with work of its own is found awake in between, and that a descriptor which
/// cannot settle costs only a sixteenth of a system call for each wait.
const WAITS_TO_CONSOLIDATE: u8 = 32;

/// What the latest waits had in common, and how many they were.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Streak {
    away: u8,
    lower_asleep: u8,
}

/// The shard on which the descriptors of shard `index` consolidate.
pub(super) fn lower(index: usize) -> usize {
    index / 2
}

impl Streak {
    /// Counts a wait from shard `here` on a descriptor in shard `home`, whose lower seat may be
    /// `asleep`. Returns the shard that the descriptor should move to.
    pub(super) fn count_wait(&mut self, home: usize, here: usize, asleep: bool) -> Option<usize> {
        let count = |holds, waits: u8| if holds { waits + 1 } else { 0 };
        self.away = count(here != home, self.away);
        self.lower_asleep = count(home > 0 && asleep, self.lower_asleep);
        let target = match (self.away, self.lower_asleep) {
            (WAITS_TO_FOLLOW, _) => here,
            (_, WAITS_TO_CONSOLIDATE) => lower(home),
            _ => return None,
        };
        *self = Streak::default();
        Some(target)
    }
}

#[cfg(all(test, not(tendu_loom)))]
mod tests {
    use super::*;

    /// The moves of a descriptor that starts in shard 5, over 200 waits that repeat `pattern`. Each
    /// wait says whether it is from the next shard, and whether the lower seat is asleep.
    fn moves(pattern: &[(bool, bool)]) -> Vec<usize> {
        let (mut streak, mut home, mut moves) = (Streak::default(), 5, Vec::new());
        for &(away, asleep) in pattern.iter().cycle().take(200) {
            let target = streak.count_wait(home, home + usize::from(away), asleep);
            home = target.unwrap_or(home);
            moves.extend(target);
        }
        moves
    }

    #[test]
    fn follows_a_task_that_keeps_waiting_elsewhere_but_not_a_few_steals() {
        assert_eq!(moves(&[(true, false)])[..2], [6, 7]);
        let mut often_stolen = [(true, false); 5];
        often_stolen[0].0 = false;
        assert_eq!(moves(&often_stolen), []);
    }

    #[test]
    fn consolidates_only_on_a_seat_that_is_nearly_always_asleep() {
        assert_eq!(moves(&[(false, true)]), [2, 1, 0]);
        let mut sometimes_awake = [(false, true); 10];
        sometimes_awake[0].1 = false;
        assert_eq!(moves(&sometimes_awake), []);
    }
}
