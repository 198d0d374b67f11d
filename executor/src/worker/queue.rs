//! A worker's queue of ready tasks: first in, first out, but for one place at the front.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crossbeam_deque::{Stealer, Worker};

use crate::task::Runnable;

pub(super) struct Queue {
    /// What other threads can take from.
    pub(super) stealable: Worker<Runnable>,
    /// The task that runs next. It is a queue so that the monitor can take it too.
    front: Worker<Runnable>,
    has_front: Cell<bool>,
    /// Used instead by the current-thread flavour. Nobody steals there, so a pop need not be atomic.
    private: Option<RefCell<VecDeque<Runnable>>>,
}

impl Queue {
    pub(super) fn new(private: bool) -> Self {
        Self {
            stealable: Worker::new_fifo(),
            front: Worker::new_fifo(),
            has_front: Cell::new(false),
            private: private.then(RefCell::default),
        }
    }

    /// The far ends of the queue and of its front place.
    pub(super) fn stealers(&self) -> (Stealer<Runnable>, Stealer<Runnable>) {
        (self.stealable.stealer(), self.front.stealer())
    }

    /// Has `task` run before those in the queue.
    pub(super) fn push_front(&self, task: Runnable) {
        self.front.push(task);
        self.has_front.set(true);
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
            None if self.has_front.get() => {
                let task = self.front.pop();
                self.has_front.set(!self.front.is_empty());
                task.or_else(|| self.stealable.pop())
            }
            None => self.stealable.pop(),
        }
    }

    /// Not counting the front place.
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
