//! The queue that any thread may push to and pop from.

use concurrent_queue::ConcurrentQueue;

/// First in, first out, with no bound. It frees its memory as it empties.
#[derive(Debug)]
pub struct Queue<T> {
    items: ConcurrentQueue<T>,
    /// Loom cannot see into `items`, so under it this count says what is there. Reading the count
    /// orders nothing, which leaves that to the protocols.
    #[cfg(tendu_loom)]
    len: crate::sync::atomic::AtomicUsize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            items: ConcurrentQueue::unbounded(),
            #[cfg(tendu_loom)]
            len: Default::default(),
        }
    }
}

impl<T> Queue<T> {
    /// Takes items until there is none.
    pub fn drain(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.pop())
    }
}

#[cfg(not(tendu_loom))]
impl<T> Queue<T> {
    /// Adds an item at the back.
    #[inline]
    pub fn push(&self, item: T) {
        assert!(self.items.push(item).is_ok(), "it is never full or closed");
    }

    /// Takes the oldest item.
    #[inline]
    pub fn pop(&self) -> Option<T> {
        self.items.pop().ok()
    }

    /// How many items there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there is no item.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

#[cfg(tendu_loom)]
mod model;
