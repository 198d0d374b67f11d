//! The clock, the wheel that orders deadlines, and the timer that waits in it.

mod clock;
mod tick;
mod timer;
mod timers;
mod wheel;

pub(crate) use clock::Clock;
pub use clock::{ClockError, ClockMode, now};
pub use tick::Tick;
pub use timer::Timer;
#[cfg(all(test, tendu_loom))]
pub(crate) use timers::Gone;
#[cfg(test)]
pub(crate) use timers::Ticket;
pub(crate) use timers::Timers;
