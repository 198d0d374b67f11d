//! Which tasks belong in the slow lane, from what their polls have done.
//!
//! A task whose poll held its thread is *marked*, and stays so until it has behaved for a while.
//! Its spawn site becomes *suspect*, which sends the other tasks from there *on trial*: they are
//! polled in the lane too, in a queue of their own, until each has shown what it does. That is how
//! tasks that are polled only once are learned. Only a surprise renews the suspicion, so once the
//! guilty tasks of a site are marked, its innocent ones return to the seats.

use super::{LATE, LAZY_TICK, LONG_COMPUTATION, MAINTENANCE_INTERVAL, MAX_STRIDE, THEFT_COST};

/// The harmless polls in a row after which a task is trusted, even if its site is suspect.
const TRUST: u16 = 4;

/// The harmless polls in a row that clear a mark. A stall can cost a seat a whole tick, which is what
/// this many polls cost in the lane, so a task that blocks more often is better off staying there.
const PROBATION: u16 = 250;

/// One of the slow lane's queues. Each has its own limit on threads, so none waits for another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Class {
    /// Tasks that may or may not hold their thread.
    Trial,
    Blocking,
    Computing,
    /// Tasks that block on a lock which others are waiting for too.
    Contended,
    /// Wakers that no seat can call, and tasks that a shutdown has to drop.
    Cleanup,
}

impl Class {
    pub(crate) const ALL: [Self; 5] = [
        Self::Trial,
        Self::Blocking,
        Self::Computing,
        Self::Contended,
        Self::Cleanup,
    ];
}

/// The most harmless polls that count in a site's favour. They outweigh a wait for a lock whose holder
/// has to wait for a core, which sooner or later happens to any busy site.
const CREDIT: i16 = (2 * LAZY_TICK / THEFT_COST) as i16;

/// How a spawn site's unmarked tasks have behaved, in units of what one poll in the lane costs. A held
/// poll adds its length, and a harmless one takes 1 away. So a site is suspect while its polls hold
/// their threads for longer, on average, than it costs to send them all to the lane.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Suspicion(pub(crate) i16);

impl Suspicion {
    /// After a poll that held its thread for `held_for`, or did not.
    pub(crate) fn after(self, held_for: Option<u64>) -> Self {
        let change = held_for.map_or(-1, |length| {
            (length / THEFT_COST).min(2 * CREDIT as u64) as i16
        });
        Self((self.0 + change).clamp(-CREDIT, MAX_STRIDE as i16))
    }

    /// One brief wait, as for the allocator, is not enough.
    #[inline]
    pub(crate) fn is_suspect(self) -> bool {
        self.0 >= (LATE / THEFT_COST) as i16
    }
}

/// What a thread did during one poll.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) length: u64,
    pub(crate) cpu: u64,
    /// Whether it went to sleep. Time off the CPU without that was spent waiting for a core.
    pub(crate) slept: bool,
}

impl Usage {
    /// How the poll held its thread, if it did. `queued` tasks were waiting for it in the lane.
    /// They count, since a crowd of medium polls would delay a seat as much as one long poll.
    pub(crate) fn held_by(self, queued: usize, is_marked: bool) -> Option<Class> {
        let off_cpu = self.length.saturating_sub(self.cpu);
        // An interrupt can make any poll look a little long, so a first mark takes more.
        let least = if is_marked {
            MAINTENANCE_INTERVAL
        } else {
            LATE
        };
        let crowd_cpu = self.cpu.saturating_mul(1 + queued as u64);
        let computed = self.cpu >= least && crowd_cpu >= LONG_COMPUTATION;
        // A long computation that slept once was mostly waiting for a core, as likely as not.
        if self.slept
            && off_cpu >= MAINTENANCE_INTERVAL
            && self.cpu < LONG_COMPUTATION.max(off_cpu / 8)
        {
            Some(Class::Blocking)
        } else {
            computed.then_some(Class::Computing)
        }
    }
}

/// A task's history in 11 bits. The top two are the class of its last held poll. The rest is a
/// score, which harmless polls move towards [`TRUST`]: up from 0 for a new task, or down from a mark.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Record(pub(crate) u16);

impl Record {
    const SCORES: u16 = 512;
    /// Above this score a task waits with the guilty. From here down it is on trial again.
    const CONVICTED: u16 = TRUST + PROBATION;
    pub(crate) const TRUSTED: Self = Self(TRUST);

    #[inline]
    fn score(self) -> u16 {
        self.0 % Self::SCORES
    }

    fn class(self) -> Class {
        Class::ALL[usize::from(self.0 / Self::SCORES)]
    }

    #[inline]
    pub(crate) fn is_marked(self) -> bool {
        self.score() > TRUST
    }

    /// The queue of the lane for the task's next poll, or `None` for a seat.
    #[inline]
    pub(crate) fn route(self, site_is_suspect: bool) -> Option<Class> {
        if self.score() > Self::CONVICTED {
            Some(self.class())
        } else {
            (self.is_marked() || site_is_suspect && self.score() < TRUST).then_some(Class::Trial)
        }
    }

    /// The record after a poll that held its thread in the way given, or did not. `site` is what is
    /// known of the task's site with that poll.
    pub(crate) fn after(self, held_by: Option<Class>, site: Suspicion) -> Self {
        let Some(class) = held_by else {
            return match self.score() {
                0..TRUST => Self(self.0 + 1),
                TRUST => Self::TRUSTED,
                _ => Self(self.0 - 1),
            };
        };
        // Contention is seen only by sampling, so it is not forgotten when it goes unseen.
        let contended = self.is_marked() && self.class() == Class::Contended;
        let class = if contended { Class::Contended } else { class };
        // One held poll may be bad luck, so one harmless poll lifts a first conviction, and a task
        // from an innocent site gets only a short trial.
        let score = match self.is_marked() {
            true => Self::CONVICTED + TRUST,
            false if site.is_suspect() => Self::CONVICTED + 1,
            false => 2 * TRUST,
        };
        Self(class as u16 * Self::SCORES + score)
    }
}

#[cfg(test)]
mod tests {
    use super::Class::*;
    use super::*;
    use crate::time::MICROSECOND;

    const SUSPECT: Suspicion = Suspicion(MAX_STRIDE as i16);

    fn behave(record: Record, polls: u16) -> Record {
        (0..polls).fold(record, |record, _| record.after(None, SUSPECT))
    }

    #[test]
    fn a_poll_is_judged_by_what_its_thread_did() {
        let held_by = |length, cpu, slept, queued| {
            let (length, cpu) = (length * MICROSECOND, cpu * MICROSECOND);
            Usage { length, cpu, slept }.held_by(queued, false)
        };
        assert_eq!(held_by(100, 5, true, 0), Some(Blocking));
        assert_eq!(held_by(50_000, 1000, true, 0), Some(Blocking));
        assert_eq!(held_by(6000, 6000, false, 0), Some(Computing));
        assert_eq!(held_by(12_000, 6000, true, 0), Some(Computing));
        assert_eq!(held_by(200, 200, false, 300), Some(Computing));
        // Medium but alone, short in a crowd, only preempted, and briefly on a lock.
        assert_eq!(held_by(300, 300, false, 0), None);
        assert_eq!(held_by(5, 5, false, 10_000), None);
        assert_eq!(held_by(50_000, 5, false, 0), None);
        assert_eq!(held_by(30, 20, true, 0), None);
    }

    #[test]
    fn a_site_is_suspect_while_its_polls_cost_more_than_the_lane_would() {
        let after = |site: Suspicion, harmless, micros: u64| {
            (0..harmless)
                .fold(site, |site, _| site.after(None))
                .after(Some(micros * MICROSECOND))
        };
        let new = Suspicion::default();
        assert!(after(new, 0, 100).is_suspect() && !after(new, 0, 50).is_suspect());
        // Ten rounds of so many harmless polls and one held poll.
        let is_suspect = |harmless, micros| {
            (0..10)
                .fold(new, |site, _| after(site, harmless, micros))
                .is_suspect()
        };
        assert!(is_suspect(0, 50) && is_suspect(19, 2000) && is_suspect(5000, 50_000));
        assert!(!is_suspect(19, 50) && !is_suspect(1000, 5000));
    }

    #[test]
    fn a_new_task_follows_its_site_until_it_is_trusted() {
        let new = Record::default();
        assert_eq!((new.route(false), new.route(true)), (None, Some(Trial)));
        assert_eq!(behave(new, TRUST - 1).route(true), Some(Trial));
        assert_eq!(behave(new, TRUST).route(true), None);
        assert_eq!(behave(new, 255), Record::TRUSTED);
    }

    #[test]
    fn a_mark_wears_off_in_two_steps() {
        for class in [Blocking, Computing, Contended] {
            let once = Record::TRUSTED.after(Some(class), SUSPECT);
            assert_eq!(once.route(false), Some(class));
            assert_eq!(behave(once, 1).route(false), Some(Trial));

            let twice = behave(once, 20).after(Some(class), SUSPECT);
            assert_eq!(behave(twice, TRUST - 1).route(false), Some(class));
            assert_eq!(
                behave(twice, TRUST + PROBATION - 1).route(false),
                Some(Trial)
            );
            assert_eq!(behave(twice, TRUST + PROBATION).route(true), None);
        }
    }

    #[test]
    fn one_held_poll_from_an_innocent_site_brings_a_short_trial_and_two_a_mark() {
        let once = Record::TRUSTED.after(Some(Blocking), Suspicion::default());
        assert_eq!(
            (once.route(false), behave(once, TRUST).route(true)),
            (Some(Trial), None)
        );
        let twice = behave(once, 1).after(Some(Blocking), Suspicion::default());
        assert_eq!(twice.route(false), Some(Blocking));
    }

    #[test]
    fn contention_is_remembered_for_as_long_as_the_mark() {
        let record = Record::default().after(Some(Contended), SUSPECT);
        assert_eq!(
            record.after(Some(Computing), SUSPECT).route(false),
            Some(Contended)
        );
        let cleared = behave(record, 1 + PROBATION).after(Some(Blocking), SUSPECT);
        assert_eq!(cleared.route(false), Some(Blocking));
    }
}
