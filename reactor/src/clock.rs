//! A runtime's clock: the OS's, or one that a test can stop and move.
//!
//! A clock never goes back. Until one has been paused it reads as the OS's, at the cost of one
//! load of a flag that nobody writes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{error, fmt};

use tendu_executor::sync::{Mutex, MutexGuard};

use crate::tick::Tick;

/// Some clock in this process has been paused, so reading the time has to find the runtime first.
static ANY_ALTERED: AtomicBool = AtomicBool::new(false);

/// Which kind of clock a reactor keeps.
pub enum ClockMode {
    /// The OS's monotonic clock.
    Real,
    /// A clock that can be paused, for a reactor of one seat. While it is paused, it jumps to the
    /// next timer whenever the seat has nothing else to do.
    Pausable {
        /// Whether it is paused from the start.
        start_paused: bool,
        /// Says whether a blocking job is out, which keeps the clock from jumping. The seat must
        /// be unparked after this turns false. It is called under the reactor's locks.
        jobs_out: Box<dyn Fn() -> bool + Send + Sync>,
    },
}

impl fmt::Debug for ClockMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ClockMode::Real => f.write_str("Real"),
            ClockMode::Pausable { start_paused, .. } => f
                .debug_struct("Pausable")
                .field("start_paused", start_paused)
                .finish_non_exhaustive(),
        }
    }
}

/// Why a clock could not be paused, resumed or advanced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockError {
    /// The clock is a [`ClockMode::Real`] one.
    NotPausable,
    /// The clock is paused already.
    Paused,
    /// The clock is running.
    Running,
    /// The clock would pass the last instant that it can show.
    OutOfRange,
}

impl fmt::Display for ClockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            ClockError::NotPausable => {
                "only a current-thread runtime has a clock that can be paused; use \
                 `#[tendu::test]` or `Builder::new_current_thread`"
            }
            ClockError::Paused => "the clock is paused already",
            ClockError::Running => {
                "the clock is not paused; call `time::pause` first, or set `start_paused`"
            }
            ClockError::OutOfRange => "the clock cannot go more than 438 years ahead",
        })
    }
}

impl error::Error for ClockError {}

/// What the clock showed when it was last paused, moved or resumed.
struct State {
    shown: Tick,
    /// The OS's time at which it resumed, or `None` while it is paused.
    resumed: Option<Tick>,
}

impl State {
    fn now(&self) -> Tick {
        let run = self.resumed.map(|at| Tick::real_now().since(at));
        // No clock shows `NEVER`.
        (self.shown.saturating_add(run.unwrap_or_default())).min(Tick(Tick::NEVER.0 - 1))
    }
}

pub(crate) struct Clock {
    mode: ClockMode,
    /// It has been paused at some time, so `state` matters. Relaxed: the lock orders the rest.
    altered: AtomicBool,
    state: Mutex<State>,
}

impl Clock {
    pub(crate) fn new(mode: ClockMode) -> Clock {
        let paused = matches!(mode, ClockMode::Pausable { start_paused, .. } if start_paused);
        let (shown, resumed) = (Tick::MIN, Some(Tick::MIN));
        let clock = Clock {
            mode,
            altered: AtomicBool::new(false),
            state: Mutex::new(State { shown, resumed }),
        };
        if paused {
            clock.pause().expect("a new pausable clock is running");
        }
        clock
    }

    /// Whether some clock in the process may differ from the OS's.
    #[inline]
    pub(crate) fn is_any_altered() -> bool {
        ANY_ALTERED.load(Ordering::Relaxed)
    }

    #[inline]
    fn altered_state(&self) -> Option<MutexGuard<'_, State>> {
        (self.altered.load(Ordering::Relaxed)).then(|| self.state.lock())
    }

    #[inline]
    pub(crate) fn now(&self) -> Tick {
        (self.altered_state()).map_or_else(Tick::real_now, |state| state.now())
    }

    pub(crate) fn is_paused(&self) -> bool {
        (self.altered_state()).is_some_and(|state| state.resumed.is_none())
    }

    #[inline]
    pub(crate) fn is_pausable(&self) -> bool {
        matches!(self.mode, ClockMode::Pausable { .. })
    }

    /// Whether a blocking job keeps the paused clock from jumping.
    pub(crate) fn is_held(&self) -> bool {
        matches!(&self.mode, ClockMode::Pausable { jobs_out, .. } if jobs_out())
    }

    /// The OS's time at which this clock will show `tick`, or `None` while it is paused.
    pub(crate) fn to_real(&self, tick: Tick) -> Option<Tick> {
        match self.altered_state() {
            Some(state) => Some(state.resumed?.saturating_add(tick.since(state.shown))),
            None => Some(tick),
        }
    }

    pub(crate) fn pause(&self) -> Result<(), ClockError> {
        let mut state = self.lock_if(false)?;
        ANY_ALTERED.store(true, Ordering::Relaxed);
        self.altered.store(true, Ordering::Relaxed);
        (state.shown, state.resumed) = (state.now(), None);
        Ok(())
    }

    pub(crate) fn resume(&self) -> Result<(), ClockError> {
        self.lock_if(true)?.resumed = Some(Tick::real_now());
        Ok(())
    }

    pub(crate) fn advance(&self, duration: Duration) -> Result<(), ClockError> {
        self.move_paused(|shown| shown.saturating_add(duration))
    }

    /// Moves the paused clock on to `tick`. Returns false if it is running or `tick` never comes.
    pub(crate) fn jump_to(&self, tick: Tick) -> bool {
        self.move_paused(|shown| shown.max(tick)).is_ok()
    }

    fn move_paused(&self, to: impl FnOnce(Tick) -> Tick) -> Result<(), ClockError> {
        let mut state = self.lock_if(true)?;
        state.shown = match to(state.shown) {
            Tick::NEVER => return Err(ClockError::OutOfRange),
            shown => shown,
        };
        Ok(())
    }

    /// Locks the state of a pausable clock that is `paused`, or else running.
    fn lock_if(&self, paused: bool) -> Result<MutexGuard<'_, State>, ClockError> {
        let state = self.state.lock();
        match (paused, state.resumed) {
            _ if !self.is_pausable() => Err(ClockError::NotPausable),
            (true, Some(_)) => Err(ClockError::Running),
            (false, None) => Err(ClockError::Paused),
            _ => Ok(state),
        }
    }
}
