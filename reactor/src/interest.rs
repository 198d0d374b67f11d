//! What a task waits for.

use std::{fmt, ops};

use crate::ready::{Ready, write_flags};

/// The kinds of readiness to wait for. It is never empty.
///
/// ```
/// # use tendu_reactor::Interest;
/// let both = Interest::READABLE | Interest::WRITABLE;
/// assert!(both.is_readable());
/// assert_eq!(both.remove(Interest::READABLE), Some(Interest::WRITABLE));
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interest(u8);

impl Interest {
    /// Something to read or accept, or the end of the input.
    pub const READABLE: Interest = Interest(1);
    /// Room to write, or the end of the output.
    pub const WRITABLE: Interest = Interest(1 << 1);
    /// An error that is pending on the descriptor. Systems with kqueue never report one this way.
    pub const ERROR: Interest = Interest(1 << 2);
    /// Urgent data, or another exceptional condition (`POLLPRI`).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const PRIORITY: Interest = Interest::URGENT;

    pub(crate) const URGENT: Interest = Interest(1 << 3);

    /// Whether this includes [`READABLE`](Self::READABLE).
    pub const fn is_readable(self) -> bool {
        self.intersects(Interest::READABLE)
    }

    /// Whether this includes [`WRITABLE`](Self::WRITABLE).
    pub const fn is_writable(self) -> bool {
        self.intersects(Interest::WRITABLE)
    }

    /// Whether this includes [`ERROR`](Self::ERROR).
    pub const fn is_error(self) -> bool {
        self.intersects(Interest::ERROR)
    }

    /// Whether this includes [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const fn is_priority(self) -> bool {
        self.intersects(Interest::URGENT)
    }

    /// Both interests: `|`, for use in constants.
    #[must_use = "this returns the sum and changes nothing"]
    pub const fn add(self, other: Interest) -> Interest {
        Interest(self.0 | other.0)
    }

    /// This interest without `other`, or `None` if nothing is left.
    #[must_use = "this returns the rest and changes nothing"]
    pub fn remove(self, other: Interest) -> Option<Interest> {
        Interest::from_bits(self.0 & !other.0)
    }

    pub(crate) const fn intersects(self, other: Interest) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn bits(self) -> u8 {
        self.0
    }

    pub(crate) fn from_bits(bits: u8) -> Option<Interest> {
        (bits != 0).then_some(Interest(bits))
    }

    /// The readiness that ends a wait with this interest.
    pub(crate) fn satisfied_by(self) -> Ready {
        (Ready::READABLE | Ready::READ_CLOSED).when(self.is_readable())
            | (Ready::WRITABLE | Ready::WRITE_CLOSED).when(self.is_writable())
            | (Ready::URGENT | Ready::READ_CLOSED).when(self.intersects(Interest::URGENT))
            | Ready::ERROR.when(self.is_error())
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
        write_flags(f, self.0, &["READABLE", "WRITABLE", "ERROR", "PRIORITY"])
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
