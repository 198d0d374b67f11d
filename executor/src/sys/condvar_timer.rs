//! The monitor's timer where there is no `timerfd`.

use std::time::{Duration, Instant};

use crate::sync::{Condvar, Mutex};

/// A timer that one thread waits for. Others can put it off without waking that thread.
#[derive(Default)]
pub(crate) struct CondvarTimer {
    deadline: Mutex<Option<Instant>>,
    moved_up: Condvar,
}

impl CondvarTimer {
    /// Replaces any earlier setting.
    pub(crate) fn set(&self, delay: Option<Duration>) {
        let new = delay.map(|delay| Instant::now() + delay);
        let old = std::mem::replace(&mut *self.deadline.lock(), new);
        if new.is_some_and(|new| old.is_none_or(|old| new < old)) {
            self.moved_up.notify_one();
        }
    }

    /// Waits until it expires.
    pub(crate) fn wait(&self) {
        let mut deadline = self.deadline.lock();
        loop {
            deadline = match deadline.map(|at| at.saturating_duration_since(Instant::now())) {
                None => self.moved_up.wait(deadline),
                Some(Duration::ZERO) => return *deadline = None,
                Some(left) => self.moved_up.wait_timeout(deadline, left).0,
            };
        }
    }
}
