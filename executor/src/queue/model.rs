//! The queue as loom sees it.
#![allow(missing_docs)]

use super::Queue;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};

impl<T> Queue<T> {
    pub fn push(&self, item: T) {
        assert!(self.items.push(item).is_ok());
        self.len.fetch_add(1, Release);
    }

    pub fn pop(&self) -> Option<T> {
        let fewer = |len: usize| len.checked_sub(1);
        self.len.fetch_update(Acquire, Relaxed, fewer).ok()?;
        self.items.pop().ok()
    }

    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
