//! The messages of a channel, in chunks. Senders add one at a time, and the receiver takes a whole
//! chunk in exchange for the one that it has emptied.
//!
//! So a busy channel reuses two buffers, a backlog is never copied to grow, and its memory is freed
//! chunk by chunk as it drains.

use std::collections::VecDeque;
use std::mem;

/// The largest buffer that an idle channel keeps, in messages.
const IDLE_LEN: usize = 16;

/// A chunk holds at least this many messages, and at least this many bytes. That makes the cost of
/// allocating it and of taking the lock for it small beside the messages' own.
const CHUNK_LEN: usize = 32;
const CHUNK_BYTES: usize = 512;

#[repr(C)] // A send touches only the first field.
pub(super) struct Queue<T> {
    /// The latest messages.
    tail: Vec<T>,
    /// Full chunks, oldest first.
    backlog: VecDeque<Vec<T>>,
    backlog_len: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            tail: Vec::new(),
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
            self.tail.reserve_exact((4 * len).clamp(1, chunk) - len);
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
            return mem::replace(&mut self.tail, mem::take(emptied));
        };
        self.backlog_len -= chunk.len();
        if self.backlog.capacity() > IDLE_LEN.max(8 * self.backlog.len()) {
            self.backlog.shrink_to(2 * self.backlog.len());
        }
        chunk
    }

    /// Whether the queue holds more memory than an idle one keeps.
    #[inline]
    pub(super) fn is_large(&self) -> bool {
        is_large::<T>(self.tail.capacity())
    }

    pub(super) fn into_messages(self) -> impl Iterator<Item = T> {
        self.backlog.into_iter().flatten().chain(self.tail)
    }
}

/// Whether a buffer is larger than an idle channel keeps.
#[inline]
pub(super) fn is_large<T>(capacity: usize) -> bool {
    size_of::<T>() > 0 && capacity > IDLE_LEN
}
