use std::task::Waker;

use super::*;

/// The wheel beside the simplest thing that does its job.
struct Pair {
    wheel: Wheel<u32>,
    /// Deadline, value and key of every live entry.
    list: Vec<(Tick, u32, Key)>,
    now: Tick,
}

impl Pair {
    /// A span of any order of magnitude up to `2^bits` ns.
    fn span(rng: &mut fastrand::Rng, bits: u32) -> u64 {
        let bits = rng.u32(0..=bits);
        rng.u64(1..=1 << bits)
    }

    fn deadline(&self, rng: &mut fastrand::Rng, bits: u32) -> Tick {
        match rng.u8(..20) {
            0 => Tick::NEVER,
            1..4 if !self.list.is_empty() => self.list[rng.usize(..self.list.len())].0,
            _ => Tick(self.now.0 + Pair::span(rng, bits)),
        }
    }

    fn expire(&mut self, now: Tick, seed: u64) {
        self.now = now;
        let mut due = Vec::new();
        self.wheel.expire(now, &mut due);
        let deadline_of = |value| self.list.iter().find(|it| it.1 == value).unwrap().0;
        let mut got: Vec<_> = due.iter().map(|&it| (deadline_of(it), it)).collect();
        assert!(got.is_sorted_by_key(|it| it.0), "seed {seed}: out of order");
        got.sort();

        self.list.sort();
        let count = self.list.partition_point(|it| it.0 <= now);
        let expected: Vec<_> = self.list.drain(..count).map(|it| (it.0, it.1)).collect();
        assert_eq!(got, expected, "seed {seed}");
    }
}

#[test]
fn agrees_with_a_sorted_list() {
    for seed in 0..200 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let bits = [8, 20, 36, 53][seed as usize % 4];
        let mut pair = Pair {
            wheel: Wheel::new(),
            list: Vec::new(),
            now: Tick(rng.u64(..1 << 63)),
        };
        for value in 0..500 {
            let some = rng.usize(..pair.list.len().max(1));
            match rng.u8(..12) {
                0 => pair.expire(Tick(pair.now.0 + Pair::span(rng, bits)), seed),
                1 if pair.wheel.next() != Tick::NEVER && pair.wheel.next().0 < 3 << 62 => {
                    pair.expire(pair.wheel.next(), seed);
                }
                2..4 if !pair.list.is_empty() => {
                    let (_, value, key) = pair.list.swap_remove(some);
                    assert_eq!(pair.wheel.remove(key), value, "seed {seed}");
                }
                4..7 if !pair.list.is_empty() => {
                    pair.list[some].0 = pair.deadline(rng, bits);
                    pair.wheel.reschedule(pair.list[some].2, pair.list[some].0);
                }
                _ => {
                    let deadline = pair.deadline(rng, bits);
                    let key = pair.wheel.insert(deadline, value);
                    pair.list.push((deadline, value, key));
                }
            }
            let next = pair.wheel.next();
            assert!(next > pair.now, "seed {seed}: would spin");
            assert!(pair.list.iter().all(|it| next <= it.0), "seed {seed}: late");
            assert!(!pair.list.is_empty() || next == Tick::NEVER, "seed {seed}");
        }
        pair.expire(Tick::NEVER, seed);
        assert!(pair.list.is_empty());
    }
}

#[test]
fn every_wake_up_is_at_a_deadline_and_ties_keep_their_order() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut wheel = Wheel::new();
    let deadlines: Vec<_> = (0..500).map(|_| Tick(Pair::span(rng, 60))).collect();
    let mut expected = Vec::new();
    for value in 0..2000 {
        let deadline = deadlines[value % deadlines.len()];
        wheel.insert(deadline, (deadline, value));
        expected.push((deadline, value));
    }
    expected.sort();

    let mut due = Vec::new();
    while wheel.next() != Tick::NEVER {
        let (now, before) = (wheel.next(), due.len());
        wheel.expire(now, &mut due);
        assert!(due.len() > before, "woke for nothing");
        assert!(due[before..].iter().all(|it| it.0 == now));
    }
    assert_eq!(due, expected);
}

#[test]
fn loses_no_second_of_three_weeks_beside_an_entry_years_away() {
    let second = |count: u64| Tick((1 << 62) + count * 1_000_000_000);
    let (mut wheel, mut due) = (Wheel::new(), Vec::new());
    wheel.insert(second(100_000_000), 0);
    for count in 1..21 * 24 * 3600 {
        wheel.insert(second(count), count);
        assert_eq!(wheel.next(), second(count));
        wheel.expire(second(count), &mut due);
        assert_eq!((due.pop(), due.len()), (Some(count), 0));
    }
    assert_eq!(wheel.next(), second(100_000_000));
}

#[test]
fn a_lone_entry_that_is_postponed_causes_no_early_wake_up() {
    let mut wheel = Wheel::new();
    let key = wheel.insert(Tick(1 << 30), ());
    for step in 1..100 {
        let deadline = Tick((1 << 30) + (step << 25));
        wheel.reschedule(key, deadline);
        assert_eq!(wheel.next(), deadline);
    }
}

#[test]
fn an_entry_adds_two_words_to_its_waker() {
    assert_eq!(size_of::<Option<Entry<Waker>>>(), size_of::<Waker>() + 16);
}
