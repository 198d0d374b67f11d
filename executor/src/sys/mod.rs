//! What differs between systems: the monitor's timer, and when a thread may leave.
//!
//! `--cfg tendu_portable` selects, on Linux, what the other systems use.

#[cfg(not(tendu_loom))]
mod condvar_timer;
#[cfg(tendu_loom)]
mod model_timer;
#[cfg(all(target_os = "linux", not(any(tendu_portable, tendu_loom))))]
#[path = "linux.rs"]
mod os;
#[cfg(not(all(target_os = "linux", not(any(tendu_portable, tendu_loom)))))]
#[path = "portable.rs"]
mod os;

pub(crate) use os::{Timer, ask_for_prompt_wake_ups, thread_has_children};
