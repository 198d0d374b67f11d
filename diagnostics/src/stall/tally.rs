//! Adding up short blocking polls, and sharing them out among the stacks that were sampled.
//!
//! Every poll is counted, but only a few have their stack read. Polls are classed by spawn site and
//! by length, and the totals of a class are divided equally among its latest samples. So a rare
//! long call is never charged with the time of many short ones, nor the other way round.

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::ops::AddAssign;
use std::time::{Duration, Instant};

use super::SpawnSite;
use crate::stack::Addresses;

/// Time that has not reached the threshold within this long is forgotten. Otherwise any contended
/// lock would be reported in the end.
pub(super) const FORGET_AFTER: Duration = Duration::from_secs(60);

const SAMPLES_PER_CLASS: usize = 32;

/// A class needs this many samples, or samples of half its polls. On a busy machine, one brief wait
/// for a lock would otherwise be charged with all the time that other polls waited for a core.
const ENOUGH_SAMPLES: f64 = 3.0;

/// Polls whose stack was never read are reported by their spawn site only if they are this long.
/// Shorter ones may be waits for the allocator or for the runtime itself.
const LONG_ENOUGH_UNSAMPLED: Duration = Duration::from_micros(250);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Total {
    /// A fraction, as it may be a share.
    pub(super) polls: f64,
    pub(super) time: Duration,
}

impl AddAssign for Total {
    fn add_assign(&mut self, other: Self) {
        self.polls += other.polls;
        self.time += other.time;
    }
}

/// The polls of one spawn site whose lengths are within a factor of four.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Class(SpawnSite, u32);

impl Class {
    pub(super) fn of(location: SpawnSite, length: Duration) -> Self {
        Self(location, length.as_micros().max(1).ilog2() / 2)
    }
}

/// The polls that one stack is taken to stand for.
pub(super) struct Share {
    pub(super) location: SpawnSite,
    pub(super) stack: Option<Addresses>,
    pub(super) total: Total,
}

#[derive(Default)]
pub(super) struct Tally {
    classes: HashMap<Class, (Total, VecDeque<Addresses>)>,
    since: Option<Instant>,
    /// Whether the threshold has been reached since then.
    has_shared: bool,
}

impl Tally {
    pub(super) fn add(&mut self, class: Class, total: Total) {
        self.classes.entry(class).or_default().0 += total;
    }

    pub(super) fn add_sample(&mut self, class: Class, stack: Addresses) {
        let (_, samples) = self.classes.entry(class).or_default();
        samples.truncate(SAMPLES_PER_CLASS - 1);
        samples.push_front(stack);
    }

    /// Takes the totals of the sampled classes, once they add up to `threshold`. The others wait for
    /// a sample until they would be forgotten, or until the `last` call.
    pub(super) fn share_out(
        &mut self,
        threshold: Duration,
        now: Instant,
        last: bool,
    ) -> Vec<Share> {
        let expired = last || now - *self.since.get_or_insert(now) >= FORGET_AFTER;
        let is_ready = |(total, samples): &(Total, VecDeque<_>)| {
            // A poll as long as the threshold that the monitor did not report was not blocked all
            // that time: the process was stopped, or had no core.
            let mean = total.time.div_f64(total.polls.max(1.0));
            total.polls > 0.0
                && (samples.len() as f64 >= ENOUGH_SAMPLES.min(total.polls / 2.0)
                    || expired
                        && samples.is_empty()
                        && (LONG_ENOUGH_UNSAMPLED..threshold).contains(&mean))
        };
        let ready = self.classes.values().filter(|class| is_ready(class));
        self.has_shared |= ready.map(|(total, _)| total.time).sum::<Duration>() >= threshold;

        let mut shares = Vec::new();
        for (&Class(location, _), class) in &mut self.classes {
            if self.has_shared && is_ready(class) {
                let (whole, parts) = (mem::take(&mut class.0), class.1.len().max(1));
                shares.extend((0..parts).map(|index| Share {
                    location,
                    stack: class.1.get(index).cloned(),
                    total: Total {
                        polls: whole.polls / parts as f64,
                        time: whole.time / parts as u32,
                    },
                }));
            }
        }
        if expired {
            *self = Self::default();
        }
        shares
    }
}

#[cfg(test)]
mod tests {
    use std::panic::Location;

    use super::*;

    const THRESHOLD: Duration = Duration::from_millis(100);

    fn add(tally: &mut Tally, polls: u32, micros: u64, samples: &[usize]) {
        let length = Duration::from_micros(micros);
        let class = Class::of(Location::caller(), length);
        let (polls, time) = (polls.into(), length * polls);
        tally.add(class, Total { polls, time });
        (samples.iter()).for_each(|&address| tally.add_sample(class, [address].into()));
    }

    fn polls_at(shares: &[Share], address: Option<usize>) -> f64 {
        let is_at = |share: &&Share| share.stack.as_ref().map(|stack| stack[0]) == address;
        shares.iter().filter(is_at).map(|it| it.total.polls).sum()
    }

    #[test]
    fn polls_go_to_the_samples_of_their_own_length() {
        let (mut tally, now) = (Tally::default(), Instant::now());
        add(&mut tally, 10_000, 20, &[]);
        add(&mut tally, 8, 2000, &[1, 1, 1, 2]);
        assert!(tally.share_out(THRESHOLD, now, false).is_empty());
        add(&mut tally, 72, 2000, &[]);
        let shares = tally.share_out(THRESHOLD, now, true);
        let polls = [Some(1), Some(2), None].map(|address| polls_at(&shares, address));
        assert_eq!(polls, [60.0, 20.0, 0.0]);
    }

    #[test]
    fn polls_without_a_sample_wait_for_one_until_the_end() {
        let (mut tally, now) = (Tally::default(), Instant::now());
        add(&mut tally, 200, 1000, &[]);
        add(&mut tally, 1, 5_000_000, &[]);
        assert!(tally.share_out(THRESHOLD, now, false).is_empty());
        let shares = tally.share_out(THRESHOLD, now, true);
        assert_eq!(polls_at(&shares, None), 200.0);
    }

    #[test]
    fn one_sample_does_not_stand_for_many_polls() {
        let mut tally = Tally::default();
        add(&mut tally, 100, 20_000, &[1]);
        assert!(tally.share_out(THRESHOLD, Instant::now(), true).is_empty());
    }

    #[test]
    fn a_trickle_never_adds_up() {
        let (mut tally, start) = (Tally::default(), Instant::now());
        for second in 0..1000 {
            add(&mut tally, 1, 1000, &[1]);
            let now = start + Duration::from_secs(second);
            assert!(tally.share_out(THRESHOLD, now, false).is_empty());
        }
    }
}
