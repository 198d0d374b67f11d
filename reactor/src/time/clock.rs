//! A runtime's clock: the OS's, or one that a test can stop and move.
//!
//! A clock never goes back. Until one has been paused it reads as the OS's, at the cost of one
//! load of a flag that nobody writes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{error, fmt};

use tendu_executor::sync::Mutex;

use super::Tick;
use crate::current::with_reactor;

/// Some clock in this process has been paused, so reading the time has to find the runtime first.
static ANY_ALTERED: AtomicBool = AtomicBool::new(false);

/// Which kind of clock a [`Reactor`] keeps.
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

#[derive(Clone, Copy)]
enum State {
    /// Shows the OS's time plus this many nanoseconds.
    Running {
        offset: i128,
    },
    Paused {
        at: Tick,
    },
}

pub(crate) struct Clock {
    mode: ClockMode,
    /// It has been paused at some time, so `state` matters. Relaxed: the lock orders the rest.
    altered: AtomicBool,
    state: Mutex<State>,
}

impl Clock {
    pub(crate) fn new(mode: ClockMode) -> Clock {
        let clock = Clock {
            mode,
            altered: AtomicBool::new(false),
            state: Mutex::new(State::Running { offset: 0 }),
        };
        if let ClockMode::Pausable {
            start_paused: true, ..
        } = clock.mode
        {
            clock.pause().expect("a new pausable clock is running");
        }
        clock
    }

    #[inline]
    fn is_altered(&self) -> bool {
        self.altered.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn now(&self) -> Tick {
        if self.is_altered() {
            self.state.lock().now()
        } else {
            Tick::real_now()
        }
    }

    #[inline]
    pub(crate) fn is_paused(&self) -> bool {
        self.is_altered() && matches!(*self.state.lock(), State::Paused { .. })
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
    #[inline]
    pub(crate) fn to_real(&self, tick: Tick) -> Option<Tick> {
        if !self.is_altered() {
            return Some(tick);
        }
        match *self.state.lock() {
            State::Running { .. } if tick == Tick::NEVER => Some(tick),
            State::Running { offset } => Some(shift(tick, -offset)),
            State::Paused { .. } => None,
        }
    }

    pub(crate) fn pause(&self) -> Result<(), ClockError> {
        match (&self.mode, &mut *self.state.lock()) {
            (ClockMode::Real, _) => Err(ClockError::NotPausable),
            (_, State::Paused { .. }) => Err(ClockError::Paused),
            (_, state) => {
                ANY_ALTERED.store(true, Ordering::Relaxed);
                self.altered.store(true, Ordering::Relaxed);
                *state = State::Paused { at: state.now() };
                Ok(())
            }
        }
    }

    pub(crate) fn resume(&self) -> Result<(), ClockError> {
        self.change_paused(|at| {
            let offset = i128::from(at.0) - i128::from(Tick::real_now().0);
            Ok(State::Running { offset })
        })
        .map(drop)
    }

    /// Moves the paused clock on by `duration`, and returns what it then shows.
    pub(crate) fn advance(&self, duration: Duration) -> Result<Tick, ClockError> {
        self.move_paused(|at| at.saturating_add(duration))
    }

    /// Moves the paused clock on to `tick`. Returns false if it is running or `tick` never comes.
    pub(crate) fn jump_to(&self, tick: Tick) -> bool {
        self.move_paused(|at| at.max(tick)).is_ok()
    }

    fn move_paused(&self, to: impl FnOnce(Tick) -> Tick) -> Result<Tick, ClockError> {
        self.change_paused(|at| match to(at) {
            Tick::NEVER => Err(ClockError::OutOfRange),
            at => Ok(State::Paused { at }),
        })
    }

    fn change_paused(
        &self,
        change: impl FnOnce(Tick) -> Result<State, ClockError>,
    ) -> Result<Tick, ClockError> {
        let mut state = self.state.lock();
        match (&self.mode, *state) {
            (ClockMode::Real, _) => Err(ClockError::NotPausable),
            (_, State::Running { .. }) => Err(ClockError::Running),
            (_, State::Paused { at }) => {
                *state = change(at)?;
                Ok(state.now())
            }
        }
    }
}

impl State {
    fn now(self) -> Tick {
        match self {
            State::Running { offset } => shift(Tick::real_now(), offset),
            State::Paused { at } => at,
        }
    }
}

/// Stays short of `NEVER`, which no clock shows.
fn shift(tick: Tick, nanos: i128) -> Tick {
    Tick((i128::from(tick.0) + nanos).clamp(0, i128::from(Tick::NEVER.0 - 1)) as u64)
}

/// The time by the current runtime's clock, if that may differ from the OS's.
#[inline]
fn altered_now() -> Option<Tick> {
    #[cold]
    fn look_up() -> Option<Tick> {
        with_reactor(None, |reactor, _| {
            let clock = reactor?.clock();
            clock.is_altered().then(|| clock.now())
        })
    }
    ANY_ALTERED.load(Ordering::Relaxed).then(look_up)?
}

/// The time by the current runtime's clock, or by the OS's outside a runtime.
#[inline]
pub fn now() -> Instant {
    altered_now().map_or_else(Instant::now, Instant::from)
}

impl Tick {
    /// [`now`] as a tick.
    #[inline]
    pub fn now() -> Tick {
        altered_now().unwrap_or_else(Tick::real_now)
    }
}
