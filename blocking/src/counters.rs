//! Totals that many threads add to without sharing a cache line.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crossbeam_utils::CachePadded;

/// Copies of each total. Threads take them in turn, so two busy threads seldom share one, and a
/// reader still gets through all of them in well under a microsecond.
const SHARDS: usize = 32;

/// Up to eight totals, found by their index. The tracker's argument needs them to be `SeqCst`.
#[derive(Default)]
pub(crate) struct Counters([CachePadded<[AtomicU64; 8]>; SHARDS]);

impl Counters {
    pub(crate) fn add(&self, index: usize, amount: u64) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
        self.0[SHARD.with(|shard| *shard)][index].fetch_add(amount, SeqCst);
    }

    pub(crate) fn sum(&self, index: usize) -> u64 {
        let parts = self.0.iter().map(|shard| shard[index].load(SeqCst));
        parts.fold(0, u64::saturating_add)
    }
}
