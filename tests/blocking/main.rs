//! `spawn_blocking` and `blocking::Pool`.

#[path = "../common/mod.rs"]
mod common;

mod admission;
mod clock;
mod closing;
mod leases;
mod offload;
#[cfg(target_os = "linux")]
mod refused_threads;
mod resources;
mod shutdown;
mod sqlite;
mod support;
