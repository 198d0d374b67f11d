//! Counters that many threads write without sharing a cache line.

use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;

/// Copies of each value. Threads take them in turn, so two busy threads seldom share one, and a
/// reader still gets through all of them in well under a microsecond.
const SHARDS: usize = 32;

/// Several copies of a `T`. A thread writes its own; a reader adds them all up.
#[derive(Default)]
pub(crate) struct Sharded<T>([CachePadded<T>; SHARDS]);

impl<T> Sharded<T> {
    /// The copy that this thread writes. Other threads may have the same one.
    pub(crate) fn local(&self) -> &T {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        thread_local! {
            static INDEX: usize = NEXT.fetch_add(1, Ordering::Relaxed) % SHARDS;
        }
        &self.0[INDEX.with(|index| *index)]
    }

    /// Adds up one field of every copy.
    pub(crate) fn sum(&self, field: impl Fn(&T) -> u64) -> u64 {
        self.0
            .iter()
            .fold(0, |sum, shard| sum.saturating_add(field(shard)))
    }
}
