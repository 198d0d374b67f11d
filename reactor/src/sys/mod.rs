//! The system calls. Each back end offers the same `Poller`:
//!
//! - `add`, `modify` and `delete` say what to report of a descriptor. After `add` or `modify` the
//!   poller reports whatever holds already, so nothing that happened before them is lost.
//! - `wait` adds to a list of [`Events`]. It returns on an event, on `wake`, at its timeout, or for
//!   no reason. Only one thread at a time calls it.
//! - `acknowledge` is given each event's descriptor, and adds what the event itself could not say.
//! - `wake_by` has the present or next wait end by the given time of the OS, and returns false if
//!   it cannot. It is called under the timers' lock.
//! - `ONE_SHOT` says whether an event ends the interest in its descriptor. If not, events are
//!   edges: each says that something has changed.

#![cfg_attr(tendu_loom, allow(dead_code))]

use std::io;
use std::time::Duration;

use crate::ready::Ready;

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

/// The token of each descriptor that a wait has reported, and what it is ready for.
pub(crate) type Events = Vec<(usize, Ready)>;

/// The most descriptors that a poller takes on any back end.
pub(crate) const DESCRIPTORS_PER_POLLER: u64 = 5;

/// The longest single wait. The systems' interfaces count milliseconds in an `i32`.
const LONGEST_WAIT: Duration = Duration::from_millis(i32::MAX as u64);

/// How many descriptors the process may have open. If the OS will not say, it is the usual limit.
pub(crate) fn descriptor_limit() -> u64 {
    let (rlim_cur, rlim_max) = (1024, 1024);
    let mut limit = libc::rlimit { rlim_cur, rlim_max };
    // SAFETY: the pointer is valid for one `rlimit`, which a failed call leaves as it is.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    limit.rlim_cur as _
}

fn unpollable() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidInput,
        "the OS cannot poll this descriptor for readiness; a regular file or a directory is always \
         ready, so use `tendu::fs` or `spawn_blocking` for it",
    )
}

/// Calls on the poller's own descriptors fail only if other code has closed them.
#[cold]
fn broken(error: io::Error) -> ! {
    panic!(
        "Tendu's poller failed ({error}); did something close a descriptor that it does not own?"
    )
}
