//! Task ids.

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::context;

/// A thread takes this many ids at a time, so that spawning writes to no shared counter.
const BLOCK: u64 = 1024;

/// Tells a task from every other in the process. Ids are not reused, and are in no useful order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub(crate) NonZeroU64);

impl Id {
    #[inline]
    pub(crate) fn next() -> Self {
        static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
        thread_local!(static LAST: Cell<u64> = const { Cell::new(0) });

        let mut last = LAST.get();
        if last.is_multiple_of(BLOCK) {
            last = NEXT_BLOCK.fetch_add(BLOCK, Relaxed);
        }
        LAST.set(last + 1);
        Self(NonZeroU64::MIN.saturating_add(last))
    }

    /// The same for ids that one thread made in a row.
    pub(crate) fn block(self) -> usize {
        (self.0.get() / BLOCK) as usize
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The id of the running task or blocking job.
///
/// # Panics
///
/// Outside a task, which includes the future given to `block_on`.
#[track_caller]
pub fn id() -> Id {
    try_id().expect("`task::id` was called outside a task; use `task::try_id` there")
}

/// The id of the running task or blocking job, if there is one.
pub fn try_id() -> Option<Id> {
    context::with(|context| context.task.get())
}
