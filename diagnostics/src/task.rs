//! A task's id and name.

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

thread_local! {
    /// The id that this thread made last.
    static LAST: Cell<u64> = const { Cell::new(0) };
}

/// Tells a task from every other in the process. Ids are not reused, and are in no useful order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(NonZeroU64);

#[doc(hidden)]
impl Id {
    /// A thread takes this many ids at a time, so that spawning writes to no shared counter.
    pub const BLOCK: u64 = 1024;

    #[inline]
    pub fn next() -> Self {
        static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);

        let mut last = LAST.get();
        if last.is_multiple_of(Self::BLOCK) {
            last = NEXT_BLOCK.fetch_add(Self::BLOCK, Relaxed);
        }
        LAST.set(last + 1);
        Self(NonZeroU64::MIN.saturating_add(last))
    }

    /// Changes whenever this thread spawns a task or a blocking job.
    #[inline]
    pub fn last_of_this_thread() -> u64 {
        LAST.get()
    }

    #[inline]
    pub fn new(number: u64) -> Option<Self> {
        NonZeroU64::new(number).map(Self)
    }

    #[inline]
    pub fn get(self) -> u64 {
        self.0.get()
    }
}

impl Id {
    /// An id for a future in `block_on`. These count down from the top, so that the first task is
    /// still number 1.
    pub(crate) fn root() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(u64::MAX);
        Self::new(NEXT.fetch_sub(1, Relaxed)).expect("the count cannot run out")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A task as messages name it. The name is escaped, so that it cannot forge a line.
pub fn describe(id: Id, name: Option<&str>) -> impl fmt::Display {
    fmt::from_fn(move |f| match name {
        Some(name) => write!(f, "task {id} {name:?}"),
        None => write!(f, "task {id}"),
    })
}
