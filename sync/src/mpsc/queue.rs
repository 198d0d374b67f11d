//! The messages of a channel, in chunks. Senders add one at a time, and the receiver takes a whole
//! chunk.
//!
//! A backlog is never copied to grow, and its memory is freed chunk by chunk as it drains. Only small
//! buffers are used again, so that a channel with little traffic allocates nothing, and an empty one
//! keeps little.

use std::collections::VecDeque;
use std::mem;

/// The largest buffer that is used again, in messages. A channel keeps two.
const KEPT_LEN: usize = 16;

/// A full chunk holds at least this many messages, and at least this many bytes. That makes the cost
/// of allocating it and of taking the lock for it small beside the messages' own.
const CHUNK_LEN: usize = 32;
const CHUNK_BYTES: usize = 4096;

#[repr(C)] // A send touches only the first field.
pub(super) struct Queue<T> {
    /// The latest messages.
    tail: Vec<T>,
    /// How many the receiver last found in the tail. The next one is made that large at once.
    last_tail_len: usize,
    /// Full chunks, oldest first.
    backlog: VecDeque<Vec<T>>,
    backlog_len: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            tail: Vec::new(),
            last_tail_len: 0,
            backlog: VecDeque::new(),
            backlog_len: 0,
        }
    }
}

impl<T> Queue<T> {
    pub(super) fn len(&self) -> usize {
        self.backlog_len + self.tail.len()
    }

    /// The tail is taken last, and a chunk goes to the backlog only when a message follows it.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.tail.is_empty()
    }

    /// The message is made last, so that a large one is copied only once.
    #[inline(always)]
    pub(super) fn push(&mut self, message: impl FnOnce() -> T) {
        if self.tail.len() == self.tail.capacity() {
            self.grow();
        }
        self.tail.extend(std::iter::once_with(message));
    }

    #[cold]
    fn grow(&mut self) {
        let chunk = CHUNK_LEN.max(CHUNK_BYTES / size_of::<T>().max(1));
        let len = self.tail.len();
        if len < chunk {
            let wanted = (4 * len).max(self.last_tail_len).next_power_of_two();
            self.tail.reserve_exact(wanted.min(chunk) - len);
        } else {
            let full = mem::replace(&mut self.tail, Vec::with_capacity(chunk));
            self.backlog.push_back(full);
            self.backlog_len += len;
        }
    }

    /// Takes the oldest messages. If those were all, `emptied` is swapped in for the next ones.
    #[inline]
    pub(super) fn take_chunk(&mut self, emptied: &mut Vec<T>) -> Vec<T> {
        let Some(chunk) = self.backlog.pop_front() else {
            self.last_tail_len = self.tail.len();
            return mem::replace(&mut self.tail, mem::take(emptied));
        };
        self.backlog_len -= chunk.len();
        if self.backlog.len() <= self.backlog.capacity() / 8 {
            self.backlog.shrink_to(2 * self.backlog.len());
        }
        chunk
    }

    pub(super) fn into_messages(self) -> impl Iterator<Item = T> {
        self.backlog.into_iter().flatten().chain(self.tail)
    }
}

/// Frees a chunk that has been emptied, unless it is small enough to be used again.
#[inline(always)]
pub(super) fn free_if_large<T>(chunk: &mut VecDeque<T>) {
    #[cold]
    fn free<T>(chunk: &mut VecDeque<T>) {
        *chunk = VecDeque::new();
    }
    if chunk.is_empty() && size_of::<T>() > 0 && chunk.capacity() > KEPT_LEN {
        free(chunk);
    }
}
