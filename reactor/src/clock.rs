//! A runtime's clock: the OS's, or one that a test can stop and move.
//!
//! A clock never goes back. Until one has been paused it reads as the OS's, at the cost of one
//! load of a flag that nobody writes.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tendu_executor::sync::{Mutex, MutexGuard};

use crate::tick::Tick;

/// Some clock in this process has been paused, so reading the time has to find the runtime first.
pub(crate) static ANY_ALTERED: AtomicBool = AtomicBool::new(false);

/// What the clock showed when it was last paused, moved or resumed.
#[derive(Default)]
struct State {
    shown: Tick,
    is_paused: bool,
    /// The OS's time when it last resumed.
    resumed: Tick,
}

impl State {
    fn now(&self) -> Tick {
        let run = (!self.is_paused).then(|| Tick::real_now().since(self.resumed));
        // No clock shows `NEVER`.
        (self.shown.saturating_add(run.unwrap_or_default())).min(Tick(Tick::NEVER.0 - 1))
    }
}

/// The clock of one runtime. A change that it refuses gives the reason, for the message of a panic.
#[derive(Default)]
pub struct Clock {
    /// Only a pausable clock has it.
    jobs_out: Option<Box<dyn Fn() -> bool + Send + Sync>>,
    /// It has been paused at some time, so `state` matters. Relaxed: the lock orders the rest.
    altered: AtomicBool,
    state: Mutex<State>,
}

impl Clock {
    /// Why a [real](Self::real) clock refuses every change.
    pub const NOT_PAUSABLE: &str = "only a current-thread runtime has a clock that can be paused; \
                                    use `#[tendu::test]` or `Builder::new_current_thread`";

    /// The OS's monotonic clock.
    pub fn real() -> Clock {
        Clock::default()
    }

    /// A clock that can be paused, for a reactor of one seat. While it is paused, it jumps to the
    /// next timer whenever the seat has nothing else to do.
    ///
    /// `jobs_out` says whether a blocking job is out, which keeps the clock from jumping. It is called
    /// under the reactor's locks, and the seat must be unparked after it turns false.
    pub fn pausable(paused: bool, jobs_out: impl Fn() -> bool + Send + Sync + 'static) -> Clock {
        let mut clock = Clock::real();
        clock.jobs_out = Some(Box::new(jobs_out));
        if paused {
            clock.pause().expect("a new pausable clock is running");
        }
        clock
    }

    #[inline]
    fn altered_state(&self) -> Option<MutexGuard<'_, State>> {
        self.altered.load(Relaxed).then(|| self.state.lock())
    }

    #[inline]
    pub(crate) fn now(&self) -> Tick {
        (self.altered_state()).map_or_else(Tick::real_now, |state| state.now())
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.altered_state().is_some_and(|state| state.is_paused)
    }

    #[inline]
    pub(crate) fn is_pausable(&self) -> bool {
        self.jobs_out.is_some()
    }

    /// Whether a blocking job keeps the paused clock from jumping.
    pub(crate) fn is_held(&self) -> bool {
        self.jobs_out.as_ref().is_some_and(|jobs_out| jobs_out())
    }

    /// The OS's time at which this clock will show `tick`, or `None` while it is paused.
    pub(crate) fn to_real(&self, tick: Tick) -> Option<Tick> {
        match self.altered_state() {
            Some(state) if state.is_paused => None,
            Some(state) => Some(state.resumed.saturating_add(tick.since(state.shown))),
            None => Some(tick),
        }
    }

    pub(crate) fn pause(&self) -> Result<(), &'static str> {
        let mut state = self.lock_if(false)?;
        ANY_ALTERED.store(true, Relaxed);
        self.altered.store(true, Relaxed);
        (state.shown, state.is_paused) = (state.now(), true);
        Ok(())
    }

    pub(crate) fn resume(&self) -> Result<(), &'static str> {
        let mut state = self.lock_if(true)?;
        (state.resumed, state.is_paused) = (Tick::real_now(), false);
        Ok(())
    }

    /// Moves the paused clock forward, to the time that `to` makes of the one that it shows.
    pub(crate) fn advance(&self, to: impl FnOnce(Tick) -> Tick) -> Result<(), &'static str> {
        let mut state = self.lock_if(true)?;
        state.shown = match to(state.shown) {
            Tick::NEVER => return Err("the clock cannot go more than 438 years ahead"),
            later => later.max(state.shown),
        };
        Ok(())
    }

    /// Locks the state of a pausable clock that is `paused`, or else running.
    fn lock_if(&self, paused: bool) -> Result<MutexGuard<'_, State>, &'static str> {
        match self.state.lock() {
            _ if !self.is_pausable() => Err(Clock::NOT_PAUSABLE),
            state if state.is_paused == paused => Ok(state),
            _ if paused => {
                Err("the clock is not paused; call `time::pause` first, or set `start_paused`")
            }
            _ => Err("the clock is paused already"),
        }
    }
}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Clock").field(&self.now()).finish()
    }
}
