//! The identity of a runtime or a `LocalSet`.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Identifies a runtime or a [`LocalSet`](crate::task::LocalSet). No two in a process have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub(super) u64);

impl Id {
    pub(crate) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
