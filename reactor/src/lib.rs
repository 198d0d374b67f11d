//! Readiness and timers of the Tendu runtime. Programs use them through `tendu::io` and
//! `tendu::time`.
//!
//! A [`Reactor`] gives every seat of a scheduler a poller and a timer wheel of its own, so that
//! workers share no lock. A [`Timer`] or a [`Source`] belongs to no seat until it first has to
//! wait. It then joins the seat of the thread that polls it, and follows its task from there.
//!
//! | Module | Job |
//! |---|---|
//! | `reactor` | The scheduler's driver, and finding the calling thread's seat |
//! | `seat` | One turn of one seat: what is due, what is ready, and how long to sleep |
//! | `park` | Going to sleep against being woken |
//! | `load` | How busy a seat is, and when it gives descriptors away |
//! | `time` | The clock, the wheel, and the timer that waits in it |
//! | `io` | Readiness, the tasks that wait for it, and the seat that watches a descriptor |
//! | `sys` | The system calls |

mod current;
mod io;
mod load;
#[cfg(all(test, tendu_loom))]
mod models;
mod park;
mod reactor;
mod seat;
mod sys;
mod time;

pub use current::Fallback;
pub use io::{Direction, Interest, Ready, Source};
pub use reactor::Reactor;
pub use time::{ClockError, ClockMode, Tick, Timer, now};
