//! The measured part of a sustained load, and the waits of the requests that fall into it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::{percentile, system};

/// A warm-up, and then the stretch of time that counts. All load stops at its end.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The start of the warm-up.
    pub began: Instant,
    /// The end of the warm-up.
    pub from: Instant,
    /// The end of the measurement.
    pub until: Instant,
}

impl Window {
    /// Starts the warm-up now.
    pub fn after(warm_up: Duration, length: Duration) -> Window {
        let began = Instant::now();
        Window {
            began,
            from: began + warm_up,
            until: began + warm_up + length,
        }
    }

    /// Whether the load should go on.
    pub fn is_open(self) -> bool {
        Instant::now() < self.until
    }

    /// Whether what happened at `time` counts.
    pub fn contains(self, time: Instant) -> bool {
        (self.from..self.until).contains(&time)
    }

    /// Repeats `step` until the end. Returns this thread's CPU time after the warm-up.
    pub fn repeat(self, mut step: impl FnMut()) -> Duration {
        while Instant::now() < self.from {
            step();
        }
        let before = system::thread_cpu();
        while self.is_open() {
            step();
        }
        system::thread_cpu() - before
    }
}

/// How long the requests of one kind waited.
#[derive(Debug)]
pub struct Waits {
    window: Window,
    /// When each request was due, and how long it waited.
    times: Vec<(Instant, Duration)>,
}

impl Waits {
    /// The time between two requests of one bystander.
    pub const GAP: Duration = Duration::from_millis(1);

    /// No waits yet. Those of requests that are due in `window` will count.
    pub fn new(window: Window) -> Waits {
        Waits {
            window,
            times: Vec::new(),
        }
    }

    /// Records a request of a client that sends on a schedule, whether or not it is answered.
    pub fn record(&mut self, due: Instant, served: Instant) {
        if self.window.contains(due) {
            self.times
                .push((due, served.saturating_duration_since(due)));
        }
    }

    /// Records a request of a client that waits for each answer, and also one for each
    /// [`GAP`](Self::GAP) in which the wait kept it from sending. Otherwise a second of starvation
    /// would be one bad request among thousands, and no percentile would show it.
    pub fn record_with_missed(&mut self, mut due: Instant, served: Instant) {
        self.record(due, served);
        while due + Waits::GAP < served {
            due += Waits::GAP;
            self.record(due, served);
        }
    }

    /// Adds the waits of another client.
    pub fn merge(&mut self, other: Waits) {
        self.times.extend(other.times);
    }

    /// The 99th percentile, in nanoseconds.
    pub fn p99(&self) -> f64 {
        let mut waits: Vec<_> = self.times.iter().map(|&(_, wait)| wait).collect();
        percentile(&mut waits, 99)
    }

    /// The start and the longest wait of each hundredth of the window, in milliseconds.
    pub fn timeline(&self) -> Vec<(f64, f64)> {
        let slice = (self.window.until - self.window.from) / 100;
        let mut longest = BTreeMap::new();
        for &(due, wait) in &self.times {
            let index = (due - self.window.from).div_duration_f64(slice) as u32;
            let longest = longest.entry(slice * index).or_insert(wait);
            *longest = wait.max(*longest);
        }
        let millis = |time: Duration| time.as_secs_f64() * 1e3;
        let point = |(start, wait)| (millis(start), millis(wait));
        longest.into_iter().map(point).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_starved_request_counts_for_all_the_time_it_waited() {
        let window = Window::after(Duration::ZERO, 1000 * Waits::GAP);
        let at = |gaps: u32| window.from + gaps * Waits::GAP;
        let mut waits = Waits::new(window);
        for gaps in 0..900 {
            waits.record_with_missed(at(gaps), at(gaps));
        }
        waits.record_with_missed(at(900), at(1000));
        assert_eq!(waits.p99(), (90 * Waits::GAP).as_nanos() as f64);
    }

    #[test]
    fn the_timeline_has_the_longest_wait_of_each_slice_in_order() {
        let window = Window::after(Waits::GAP, 1000 * Waits::GAP);
        let at = |gaps: u32| window.from + gaps * Waits::GAP;
        let mut waits = Waits::new(window);
        for (due, served) in [(995, 1495), (1, 126), (2, 252), (3, 4), (1000, 9000)] {
            waits.record(at(due), at(served));
        }
        assert_eq!(waits.timeline(), [(0.0, 250.0), (990.0, 500.0)]);
    }
}
