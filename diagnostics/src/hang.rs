//! Noticing a wait that nothing in the program will end.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::background;

/// How long nothing has to happen before a hang explains itself.
pub const HANG_AFTER: Duration = Duration::from_secs(10);

/// That time is counted in this many checks, so a process that was stopped does not count as hung.
const CHECKS: u32 = 10;

/// What one check of a wait finds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Nothing waits any more.
    Over,
    /// Something is at work, or is due, that may end the wait.
    Busy,
    /// Nothing is. The number changes whenever something happens.
    IdleAt(u64),
}

/// A thread that looks at a wait every second, until that is over, has hung, or this is dropped.
#[derive(Debug)]
pub struct HangWatch {
    _stop: mpsc::Sender<()>,
}

impl HangWatch {
    /// Calls `explain` once, when `look` has found the same idle state for [`HANG_AFTER`]. Nothing
    /// is watched if the OS refuses the thread.
    pub fn start(
        mut look: impl FnMut() -> Progress + Send + 'static,
        explain: impl FnOnce() + Send + 'static,
    ) -> Self {
        let (stop, stopped) = mpsc::channel();
        let watch = move || {
            let (mut last, mut unchanged) = (Progress::Busy, 0);
            while stopped.recv_timeout(HANG_AFTER / CHECKS) == Err(RecvTimeoutError::Timeout) {
                let now = look();
                match now {
                    Progress::Over => return,
                    Progress::IdleAt(_) if now == last => unchanged += 1,
                    _ => (last, unchanged) = (now, 0),
                }
                if unchanged == CHECKS {
                    return explain();
                }
            }
        };
        drop(background::spawn("tendu-hang-watch", watch));
        Self { _stop: stop }
    }
}
