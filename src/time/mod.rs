//! Sleeps, timeouts, intervals, and a clock that tests can stop.
//!
//! A timer is never early, and its deadline is not rounded: on an idle runtime it is late only by
//! the time that the OS takes to wake a thread. Arming and cancelling one take constant time and
//! make no allocation of their own, so a timeout on every request is cheap.
//!
//! Timers work under any executor. Outside a Tendu runtime they use the default one.
//!
//! ```
//! use tendu::time::{Duration, sleep, timeout};
//!
//! # tendu::block_on(async {
//! sleep(Duration::from_micros(200)).await;
//!
//! let slow = sleep(Duration::from_secs(60));
//! assert!(timeout(Duration::from_millis(1), slow).await.is_err());
//! # });
//! ```
//!
//! In a test, [`pause`] makes an hour of waiting take no time.

mod clock;
pub mod error;
mod instant;
mod interval;
mod sleep;
mod timeout;

pub use std::time::Duration;

pub use clock::{advance, pause, resume};
pub use instant::Instant;
pub use interval::{Interval, MissedTickBehavior, interval, interval_at};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Timeout, timeout, timeout_at};
