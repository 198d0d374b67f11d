//! What the OS has reported of a descriptor.

use std::{fmt, ops};

use super::interest::write_flags;

/// The operations that a descriptor was last reported ready for.
///
/// It is a hint: the operation may still fail with `WouldBlock`, for instance because another task
/// came first.
///
/// ```
/// # use tendu_reactor::Ready;
/// let ready = Ready::WRITABLE | Ready::READ_CLOSED;
/// assert!(ready.is_readable(), "a read returns the end of the input at once");
/// assert!(!(ready - Ready::WRITABLE).is_writable());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ready(pub(super) u8);

impl Ready {
    /// Ready for nothing.
    pub const EMPTY: Ready = Ready(0);
    /// A read would not wait.
    pub const READABLE: Ready = Ready(1);
    /// A write would not wait.
    pub const WRITABLE: Ready = Ready(1 << 1);
    /// The other end sends no more. Outside Linux this may show only as a read of 0 bytes.
    pub const READ_CLOSED: Ready = Ready(1 << 2);
    /// The other end takes no more. Outside Linux this may show only as a failed write.
    pub const WRITE_CLOSED: Ready = Ready(1 << 3);
    /// There is urgent data, or another exceptional condition (`POLLPRI`).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub const PRIORITY: Ready = Ready::URGENT;
    /// An error is pending.
    pub const ERROR: Ready = Ready(1 << 5);
    /// Every kind of readiness.
    pub const ALL: Ready = Ready((1 << 6) - 1);

    pub(crate) const URGENT: Ready = Ready(1 << 4);

    /// Whether it is ready for nothing.
    #[inline]
    pub fn is_empty(self) -> bool {
        self == Ready::EMPTY
    }

    /// Whether a read would not wait, which includes the end of the input.
    #[inline]
    pub fn is_readable(self) -> bool {
        self.intersects(Ready::READABLE | Ready::READ_CLOSED)
    }

    /// Whether a write would not wait, which includes one that fails because the output has ended.
    #[inline]
    pub fn is_writable(self) -> bool {
        self.intersects(Ready::WRITABLE | Ready::WRITE_CLOSED)
    }

    /// Whether this includes [`READ_CLOSED`](Self::READ_CLOSED).
    #[inline]
    pub fn is_read_closed(self) -> bool {
        self.intersects(Ready::READ_CLOSED)
    }

    /// Whether this includes [`WRITE_CLOSED`](Self::WRITE_CLOSED).
    #[inline]
    pub fn is_write_closed(self) -> bool {
        self.intersects(Ready::WRITE_CLOSED)
    }

    /// Whether this includes [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    #[inline]
    pub fn is_priority(self) -> bool {
        self.intersects(Ready::URGENT)
    }

    /// Whether this includes [`ERROR`](Self::ERROR).
    #[inline]
    pub fn is_error(self) -> bool {
        self.intersects(Ready::ERROR)
    }

    #[inline]
    pub(crate) fn intersects(self, other: Ready) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub(crate) fn when(self, condition: bool) -> Ready {
        if condition { self } else { Ready::EMPTY }
    }
}

impl ops::BitOr for Ready {
    type Output = Ready;

    #[inline]
    fn bitor(self, other: Ready) -> Ready {
        Ready(self.0 | other.0)
    }
}

impl ops::BitOrAssign for Ready {
    #[inline]
    fn bitor_assign(&mut self, other: Ready) {
        *self = *self | other;
    }
}

impl ops::BitAnd for Ready {
    type Output = Ready;

    #[inline]
    fn bitand(self, other: Ready) -> Ready {
        Ready(self.0 & other.0)
    }
}

impl ops::Sub for Ready {
    type Output = Ready;

    #[inline]
    fn sub(self, other: Ready) -> Ready {
        Ready(self.0 & !other.0)
    }
}

impl fmt::Debug for Ready {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            "READABLE",
            "WRITABLE",
            "READ_CLOSED",
            "WRITE_CLOSED",
            "PRIORITY",
            "ERROR",
        ];
        write_flags(f, self.0, &names)
    }
}
