//! Explaining a shutdown that takes long.

use std::time::{Duration, Instant};

use crate::notice;

/// Says what a shutdown is waiting for: after a second, and again each time the wait has doubled.
#[derive(Debug)]
pub struct ShutdownNotice {
    since: Instant,
    due_after: Duration,
}

impl ShutdownNotice {
    /// Starts the wait.
    pub fn new() -> Self {
        Self {
            since: Instant::now(),
            due_after: Duration::from_secs(1),
        }
    }

    /// Gives the notice if it is due and `awaited` is not empty. Returns the time until the next.
    pub fn check(&mut self, awaited: impl FnOnce() -> String) -> Duration {
        let waited = self.since.elapsed();
        if waited >= self.due_after {
            self.due_after = 2 * waited;
            let awaited = awaited();
            if !awaited.is_empty() {
                notice(format_args!(
                    "shutdown has waited {}s for {awaited}. `shutdown_timeout` bounds this wait",
                    waited.as_secs(),
                ));
            }
        }
        self.due_after - waited
    }
}

impl Default for ShutdownNotice {
    fn default() -> Self {
        Self::new()
    }
}
