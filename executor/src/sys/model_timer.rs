//! The monitor's timer under loom, where no time passes and no monitor waits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

#[derive(Default)]
pub(crate) struct Timer(AtomicBool);

impl Timer {
    pub(crate) fn set(&self, delay: Option<Duration>) {
        self.0.store(delay.is_some(), Relaxed);
    }

    #[cfg(test)]
    pub(crate) fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub(crate) fn wait(&self) {
        unreachable!("a model takes the monitor's steps itself");
    }
}
