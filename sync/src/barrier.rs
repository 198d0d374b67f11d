//! A barrier counts arrivals for ever. Each run of `parties` arrivals is one round.

use std::fmt;

use tendu_executor::coop::consume_budget;
use tendu_executor::sync::atomic::AtomicU64;
use tendu_executor::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::event::Event;

/// Holds tasks until a set number of them have arrived, and can then be used again.
///
/// ```
/// use tendu::sync::Barrier;
///
/// # tendu::block_on(async {
/// let start = Barrier::new(2);
/// let (one, other) = tendu::join!(start.wait(), start.wait());
/// assert_ne!(one.is_leader(), other.is_leader());
/// # });
/// ```
pub struct Barrier {
    parties: u64,
    arrivals: AtomicU64,
    round_ended: Event,
}

impl Barrier {
    /// Makes a barrier for `n` tasks. Zero counts as one.
    pub fn new(n: usize) -> Self {
        Self {
            parties: n.max(1) as u64,
            arrivals: AtomicU64::new(0),
            round_ended: Event::new(),
        }
    }

    /// Waits until the round is full.
    ///
    /// # Cancel safety
    ///
    /// It is not cancel safe: a wait that has arrived still counts after it is dropped.
    pub async fn wait(&self) -> BarrierWaitResult {
        consume_budget().await;
        let arrival = self.arrivals.fetch_add(1, AcqRel) + 1;
        let last = arrival.next_multiple_of(self.parties);
        if arrival == last {
            self.round_ended.notify_all();
        } else {
            let ended = || (self.arrivals.load(Acquire) >= last).then_some(());
            self.round_ended.wait_until(ended).await;
        }
        BarrierWaitResult(arrival == last)
    }
}

impl fmt::Debug for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Barrier")
            .field("parties", &self.parties)
            .field("waiting", &(self.arrivals.load(Acquire) % self.parties))
            .finish()
    }
}

/// What a task learns when it passes a [`Barrier`].
#[derive(Clone, Debug)]
pub struct BarrierWaitResult(bool);

impl BarrierWaitResult {
    /// True for exactly one task of each round.
    pub fn is_leader(&self) -> bool {
        self.0
    }
}
