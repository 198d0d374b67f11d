//! What the drop-in adds to Tendu: its I/O layer, and the items that it wraps.

#[allow(unexpected_cfgs, reason = "it asks for a feature of `tendu`")]
#[path = "../../../tests/common/mod.rs"]
mod common;

mod buffered;
mod copying;
mod pipes;
mod read_buf;
mod reading;
mod runtime;
mod signals;
mod streams;
mod support;
mod writing;
