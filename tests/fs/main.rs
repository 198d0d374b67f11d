//! Files, folders and the standard streams.

#[path = "../common/mod.rs"]
mod common;

mod cancel;
mod faults;
mod file;
mod folders;
mod paths;
mod property;
#[cfg(target_os = "linux")]
mod sandbox;
mod stdio;
mod streams;
mod support;
