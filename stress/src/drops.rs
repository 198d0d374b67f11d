//! Counts the drops of each value that a round gives to a task, a job or a message.
//!
//! Every access is relaxed, so that the counting orders nothing and hides no race.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// More tokens than the largest round makes.
const CAPACITY: usize = 1 << 17;

pub(crate) struct DropTracker {
    dropped: Box<[AtomicBool]>,
    issued: AtomicUsize,
}

impl DropTracker {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self {
            dropped: (0..CAPACITY).map(|_| AtomicBool::new(false)).collect(),
            issued: AtomicUsize::new(0),
        })
    }

    pub(crate) fn token(self: &Arc<Self>) -> Token {
        Token(DropFlag {
            drops: self.clone(),
            index: self.issued.fetch_add(1, Relaxed),
        })
    }

    pub(crate) fn issued(&self) -> usize {
        self.issued.load(Relaxed)
    }

    /// How many tokens have not been dropped.
    pub(crate) fn alive(&self) -> usize {
        let issued = self.dropped[..self.issued()].iter();
        issued.filter(|dropped| !dropped.load(Relaxed)).count()
    }
}

/// A value that must be dropped exactly once.
pub(crate) struct Token(DropFlag);

impl Token {
    pub(crate) fn flag(&self) -> DropFlag {
        self.0.clone()
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        let again = self.0.drops.dropped[self.0.index].swap(true, Relaxed);
        assert!(!again, "a value was dropped twice");
    }
}

/// Tells whether one token has been dropped.
#[derive(Clone)]
pub(crate) struct DropFlag {
    drops: Arc<DropTracker>,
    index: usize,
}

impl DropFlag {
    pub(crate) fn is_dropped(&self) -> bool {
        self.drops.dropped[self.index].load(Relaxed)
    }
}
