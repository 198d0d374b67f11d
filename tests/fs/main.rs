//! Files, folders and the standard streams.

#[path = "../common/mod.rs"]
mod common;

mod cancel;
mod faults;
mod file;
mod folders;
mod paths;
mod property;
mod stdio;
mod streams;
mod support;
