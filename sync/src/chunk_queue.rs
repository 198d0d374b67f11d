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
pub(crate) struct ChunkQueue<T> {
    /// The latest messages.
    tail: VecDeque<T>,
    /// How many the receiver last found in the tail. The next one is made that large at once.
    last_tail_len: usize,
    /// Full chunks, oldest first.
    backlog: VecDeque<VecDeque<T>>,
    backlog_len: usize,
}

impl<T> Default for ChunkQueue<T> {
    fn default() -> Self {
        Self {
            tail: VecDeque::new(),
            last_tail_len: 0,
            backlog: VecDeque::new(),
            backlog_len: 0,
        }
    }
}

impl<T> ChunkQueue<T> {
    pub(crate) fn len(&self) -> usize {
        self.backlog_len + self.tail.len()
    }

    /// The tail is taken last, and a chunk goes to the backlog only when a message follows it.
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.tail.is_empty()
    }

    /// The message is made last, which spares a large one a copy.
    #[inline(always)]
    pub(crate) fn push(&mut self, message: impl FnOnce() -> T) {
        // As a loop, this lets the compiler drop the same test from `push_back`.
        while self.tail.len() == self.tail.capacity() {
            self.grow();
        }
        self.tail.push_back(message());
    }

    #[cold]
    fn grow(&mut self) {
        let chunk = CHUNK_LEN.max(CHUNK_BYTES / size_of::<T>().max(1));
        let len = self.tail.len();
        if len < chunk {
            let wanted = (4 * len).max(self.last_tail_len).next_power_of_two();
            self.tail.reserve_exact(wanted.min(chunk) - len);
        } else {
            let full = mem::replace(&mut self.tail, VecDeque::with_capacity(chunk));
            self.backlog.push_back(full);
            self.backlog_len += len;
        }
    }

    /// Moves the oldest messages to `taken`, which is empty. If those were all, its buffer takes the
    /// next ones.
    #[inline(always)]
    pub(crate) fn take_chunk(&mut self, taken: &mut VecDeque<T>) {
        if self.backlog.is_empty() {
            self.last_tail_len = self.tail.len();
            mem::swap(&mut self.tail, taken);
        } else {
            *taken = self.take_from_backlog();
        }
    }

    #[inline(never)]
    fn take_from_backlog(&mut self) -> VecDeque<T> {
        let chunk = self.backlog.pop_front().unwrap_or_default();
        self.backlog_len -= chunk.len();
        if self.backlog.len() <= self.backlog.capacity() / 8 {
            self.backlog.shrink_to(2 * self.backlog.len());
        }
        chunk
    }

    pub(crate) fn into_messages(self) -> impl Iterator<Item = T> {
        self.backlog.into_iter().flatten().chain(self.tail)
    }
}

/// Whether a buffer is to be freed once it is empty, and not used again.
#[inline(always)]
pub(crate) fn is_large<T>(chunk: &VecDeque<T>) -> bool {
    size_of::<T>() > 0 && chunk.capacity() > KEPT_LEN
}

/// Takes the first message of a chunk, and frees a large chunk with its last.
#[inline(always)]
pub(crate) fn pop<T>(chunk: &mut VecDeque<T>) -> Option<T> {
    // Decided first, so that a message is usually copied straight to the caller.
    if chunk.len() == 1 && is_large(chunk) {
        return mem::take(chunk).pop_front();
    }
    chunk.pop_front()
}
