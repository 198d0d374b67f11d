//! What a task waits for.

use std::{fmt, ops};

use crate::ready::Ready;

/// The kinds of readiness to wait for. It is never empty.
///
/// ```
/// # use tendu_reactor::Interest;
/// let both = Interest::READABLE | Interest::WRITABLE;
/// assert!(both.is_readable());
/// assert_eq!(both.remove(Interest::READABLE), Some(Interest::WRITABLE));
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interest(pub(crate) Ready);

impl Interest {
    /// Something to read or accept, or the end of the input.
    pub const READABLE: Interest = Interest(Ready::READABLE);
    /// Room to write, or the end of the output.
    pub const WRITABLE: Interest = Interest(Ready::WRITABLE);
    /// An error that is pending on the descriptor. Systems with kqueue never report one this way.
    pub const ERROR: Interest = Interest(Ready::ERROR);
    /// Urgent data, or another exceptional condition (`POLLPRI`).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const PRIORITY: Interest = Interest(Ready::URGENT);

    /// Whether this includes [`READABLE`](Self::READABLE).
    pub const fn is_readable(self) -> bool {
        self.0.intersects(Ready::READABLE)
    }

    /// Whether this includes [`WRITABLE`](Self::WRITABLE).
    pub const fn is_writable(self) -> bool {
        self.0.intersects(Ready::WRITABLE)
    }

    /// Whether this includes [`ERROR`](Self::ERROR).
    pub const fn is_error(self) -> bool {
        self.0.intersects(Ready::ERROR)
    }

    /// Whether this includes [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const fn is_priority(self) -> bool {
        self.0.intersects(Ready::URGENT)
    }

    /// Both interests: `|`, for use in constants.
    #[must_use = "this returns the sum and changes nothing"]
    pub const fn add(self, other: Interest) -> Interest {
        Interest(Ready(self.0.0 | other.0.0))
    }

    /// This interest without `other`, or `None` if nothing is left.
    #[must_use = "this returns the rest and changes nothing"]
    pub fn remove(self, other: Interest) -> Option<Interest> {
        Some(Interest(self.0 - other.0)).filter(|rest| !rest.0.is_empty())
    }

    /// The readiness that ends a wait with this interest.
    #[inline]
    pub(crate) fn satisfied_by(self) -> Ready {
        let reads = self.0.intersects(Ready::READABLE | Ready::URGENT);
        self.0 | Ready::READ_CLOSED.when(reads) | Ready::WRITE_CLOSED.when(self.is_writable())
    }
}

impl ops::BitOr for Interest {
    type Output = Interest;

    fn bitor(self, other: Interest) -> Interest {
        self.add(other)
    }
}

impl ops::BitOrAssign for Interest {
    fn bitor_assign(&mut self, other: Interest) {
        *self = *self | other;
    }
}

impl fmt::Debug for Interest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One way through a descriptor. Each has room for one task that waits by polling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Reading, receiving and accepting.
    Read,
    /// Writing, sending and connecting.
    Write,
}

impl From<Direction> for Interest {
    fn from(direction: Direction) -> Interest {
        match direction {
            Direction::Read => Interest::READABLE,
            Direction::Write => Interest::WRITABLE,
        }
    }
}
