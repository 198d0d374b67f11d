//! The system calls. Each back end offers the same `Poller`:
//!
//! - `open(n)` makes the pollers of one runtime.
//! - `add`, `modify` and `delete` say what to report of a descriptor. After `add` or `modify` the
//!   poller reports whatever holds already, so nothing that happened before them is lost.
//! - `wait` replaces the contents of an `Events`. When told to sleep, it returns on an event, on
//!   `ring`, at the alarm, or for no reason. Only one thread at a time calls it.
//! - `set_alarm` and `bring_alarm_forward` take the OS's time, and are called under the timers'
//!   lock. They return false if the alarm cannot be relied on and the holder must not sleep.
//! - `ONE_SHOT` says whether an event ends the interest in its descriptor. If not, events are
//!   edges: each says that something has changed.

use crate::io::Ready;

cfg_select! {
    all(test, tendu_loom) => {
        mod model;
        pub(crate) use model::*;
    }
    all(target_os = "linux", not(any(tendu_portable, polling_test_poll_backend))) => {
        mod linux;
        pub(crate) use linux::*;
    }
    _ => {
        mod portable;
        pub(crate) use portable::*;
    }
}

/// What the poller says of the descriptor that was added under `key`.
#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub(crate) key: usize,
    pub(crate) ready: Ready,
}

#[cfg(not(all(test, tendu_loom)))]
fn unpollable() -> std::io::Error {
    std::io::Error::new(
        std::io::ErrorKind::InvalidInput,
        "the OS cannot poll this descriptor for readiness; a regular file or a directory is always \
         ready, so use `tendu::fs` or `spawn_blocking` for it",
    )
}

/// Calls on the poller's own descriptors fail only if other code has closed them.
#[cfg(not(all(test, tendu_loom)))]
#[cold]
fn broken(error: std::io::Error) -> ! {
    panic!(
        "Tendu's poller failed ({error}); did something close a descriptor that it does not own?"
    )
}
