//! Readiness and timers of the Tendu runtime. Programs use them through `tendu::io` and
//! `tendu::time`.
//!
//! A [`Reactor`] has one *shard* for each seat of its scheduler: a timer wheel, and a poller that
//! is opened when it is first needed. So workers share no lock. A [`Timer`] or a [`Source`] belongs
//! to no shard until it first has to wait. It then joins the shard of the thread that polls it, and
//! follows its task from there.
//!
//! Each module uses only those in the rows below it.
//!
//! | Modules | Job |
//! |---|---|
//! | `timer`, `source` | What a task waits on, and the choice of its shard |
//! | `location` | The calling thread's reactor, shard and clock |
//! | `reactor` | The scheduler's driver: all shards of one runtime |
//! | `shard` | One seat's timers and descriptors, and its sleep |
//! | `clock`, `sys` | A runtime's clock, and the system calls |
//! | `interest`, `ready`, `shut_down`, `slab`, `tick` | Plain data |

mod clock;
mod interest;
mod location;
#[cfg(all(test, tendu_loom))]
mod models;
mod reactor;
mod ready;
mod shard;
mod shut_down;
mod slab;
mod source;
mod sys;
mod tick;
mod timer;

pub use clock::Clock;
pub use interest::{Direction, Interest};
pub use location::{Fallback, ensure_running, is_in_drop_in, now, shut_down_error};
pub use reactor::Reactor;
pub use ready::Ready;
pub use shut_down::is_rt_shutdown_err;
pub use slab::{Key, Slab};
pub use source::{ReadyEvent, Source};
pub use tick::Tick;
pub use timer::Timer;
