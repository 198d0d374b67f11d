//! A worker's first-in, first-out queue of ready tasks.

use std::cell::RefCell;
use std::collections::VecDeque;

use crossbeam_deque::{Stealer, Worker};

use crate::task::Runnable;

pub(super) struct Queue {
    /// What other threads can take from.
    pub(super) stealable: Worker<Runnable>,
    /// Used instead by the current-thread flavour. Nobody steals there, so a pop need not be atomic.
    private: Option<RefCell<VecDeque<Runnable>>>,
}

impl Queue {
    pub(super) fn new(private: bool) -> Self {
        Self {
            stealable: Worker::new_fifo(),
            private: private.then(RefCell::default),
        }
    }

    pub(super) fn stealer(&self) -> Stealer<Runnable> {
        self.stealable.stealer()
    }

    #[inline]
    pub(super) fn push(&self, task: Runnable) {
        match &self.private {
            Some(queue) => queue.borrow_mut().push_back(task),
            None => self.stealable.push(task),
        }
    }

    #[inline]
    pub(super) fn pop(&self) -> Option<Runnable> {
        match &self.private {
            Some(queue) => queue.borrow_mut().pop_front(),
            None => self.stealable.pop(),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.private_len().unwrap_or_else(|| self.stealable.len())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length, if other threads cannot see it for themselves.
    #[inline]
    pub(super) fn private_len(&self) -> Option<usize> {
        self.private.as_ref().map(|queue| queue.borrow().len())
    }
}
