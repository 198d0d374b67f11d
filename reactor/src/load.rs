//! How busy a seat is, and when it should pass a descriptor to another.
//!
//! Work stealing spreads descriptors over the seats, and nothing in the scheduler brings them back.
//! But two seats that each wake, do a few microseconds of work and sleep again spend most of their
//! time waking. At worst their sockets talk to each other, and every message waits for a sleeping
//! thread: five times slower than on one seat. So a seat that lives like that gives its descriptors
//! away, one at a time, to the first seat that has room. If that was too much, stealing undoes it.
//!
//! All of this is tuning, and every access is relaxed. A wrong guess costs only time.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::Tick;

/// Sleeps in one measurement. At most one descriptor leaves a seat in each.
const WINDOW: u32 = 8;

/// Sleeps that go unmeasured after each window. Reading the clock around all of them would add one
/// percent to a round trip on loopback.
const BETWEEN_WINDOWS: u32 = 24;

/// Work between sleeps that is this long on average outweighs the waking, and would keep another
/// seat's descriptors waiting.
const LONG_WORK: Duration = Duration::from_micros(50);

/// Sleeps that come more seldom than this cost too little to be worth a move.
const SELDOM: Duration = Duration::from_micros(500);

/// The share of its time, in percent, that a seat may be busy with its own work and another's.
const ROOM: u32 = 75;

/// The share that a seat claims when it should neither give nor take.
const FULL: u32 = 100;

/// The measurement in progress. It belongs to whoever has the seat's turn.
#[derive(Default)]
pub(crate) struct Meter {
    /// Sleeps to let pass before the next window.
    idle_for: u32,
    window: Option<Window>,
}

struct Window {
    began: Tick,
    woke: Tick,
    busy: Duration,
    sleeps: u32,
}

/// What a window showed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reading {
    percent: u32,
    wakes_often: bool,
}

impl Meter {
    /// Runs `sleep`, and gives a reading if that ends a window.
    #[inline]
    pub(crate) fn around(
        &mut self,
        now: impl Fn() -> Tick,
        sleep: impl FnOnce(),
    ) -> Option<Reading> {
        let Some(window) = &mut self.window else {
            sleep();
            self.idle_for = self.idle_for.saturating_sub(1);
            self.window = (self.idle_for == 0).then(|| Window::new(now()));
            return None;
        };
        window.busy += now().since(window.woke);
        sleep();
        window.woke = now();
        window.sleeps += 1;
        let window = self.window.take_if(|window| window.sleeps == WINDOW)?;
        self.idle_for = BETWEEN_WINDOWS;
        Some(window.reading())
    }
}

impl Window {
    fn new(now: Tick) -> Window {
        Window {
            began: now,
            woke: now,
            busy: Duration::ZERO,
            sleeps: 0,
        }
    }

    fn reading(&self) -> Reading {
        let length = self.woke.since(self.began);
        Reading {
            percent: if self.busy < LONG_WORK * WINDOW {
                (100.0 * self.busy.div_duration_f32(length)) as u32
            } else {
                FULL
            },
            wakes_often: length < SELDOM * WINDOW,
        }
    }
}

/// What the other seats and the descriptors see of the measurements.
#[derive(Default)]
pub(crate) struct Load {
    percent: AtomicU32,
    /// One more than the seat that the next descriptor to wait here should go to, or 0.
    heir: AtomicUsize,
}

impl Load {
    /// Publishes a reading, and picks an heir among `earlier`: the loads of the seats before this
    /// one, each with whether it is asleep. One that is not may never sleep, and so never measure.
    pub(crate) fn publish<'a>(
        &self,
        reading: Reading,
        mut earlier: impl Iterator<Item = (&'a Load, bool)>,
    ) {
        self.percent.store(reading.percent, Relaxed);
        let fits = |(load, asleep): (&Load, bool)| {
            asleep && load.percent.load(Relaxed) + reading.percent <= ROOM
        };
        let heir = (reading.wakes_often && reading.percent <= ROOM).then(|| earlier.position(fits));
        let heir = heir.flatten().map_or(0, |seat| seat + 1);
        self.heir.store(heir, Relaxed);
    }

    #[inline]
    pub(crate) fn take_heir(&self) -> Option<usize> {
        let heir = self.heir.load(Relaxed).checked_sub(1)?;
        self.heir.store(0, Relaxed);
        Some(heir)
    }
}

#[cfg(all(test, not(tendu_loom)))]
mod tests {
    use super::*;

    /// The reading of a seat that works and sleeps in turn, for so many microseconds.
    fn reading(work: u64, sleep: u64) -> Reading {
        let (mut meter, micros) = (Meter::default(), std::cell::Cell::new(0));
        let mut readings = (0..100).filter_map(|_| {
            micros.update(|now| now + work);
            meter.around(
                || Tick(micros.get() * 1000),
                || micros.update(|now| now + sleep),
            )
        });
        readings.next().unwrap()
    }

    fn heir(own: Reading, earlier: &[(Reading, bool)]) -> Option<usize> {
        let published = |reading| {
            let load = Load::default();
            load.publish(reading, std::iter::empty());
            load
        };
        let loads: Vec<_> = earlier.iter().map(|it| (published(it.0), it.1)).collect();
        let load = Load::default();
        load.publish(own, loads.iter().map(|(load, asleep)| (load, *asleep)));
        let heir = load.take_heir();
        assert_eq!(load.take_heir(), None, "one descriptor for each window");
        heir
    }

    #[test]
    fn a_seat_that_mostly_wakes_gives_to_the_first_with_room() {
        let (light, heavy) = (reading(10, 30), reading(30, 10));
        let earlier = [(heavy, true), (light, false), (light, true), (light, true)];
        assert_eq!(heir(light, &earlier), Some(2));
        assert_eq!(heir(heavy, &earlier), None);
    }

    #[test]
    fn long_work_and_seldom_wakes_stay_where_they_are() {
        let (light, long, seldom) = (reading(10, 30), reading(60, 400), reading(10, 2000));
        assert_eq!(heir(long, &[(light, true)]), None);
        assert_eq!(heir(light, &[(long, true)]), None);
        assert_eq!(heir(seldom, &[(light, true)]), None);
        assert_eq!(heir(light, &[(seldom, true)]), Some(0));
    }
}
