//! The scheduler, through the public API.

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod block_in_place;
mod block_on;
mod building;
mod coop;
mod current_thread;
mod dump;
mod fairness;
mod hand_over;
mod heap;
mod identity;
mod local_runtime;
mod metrics;
mod panics;
mod park_hooks;
mod reports;
#[cfg(target_os = "linux")]
mod resources;
mod shutdown;
mod slow_lane;
mod support;
mod tasks;
mod traits;
