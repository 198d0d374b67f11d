//! What the OS has reported of a descriptor.

use std::{fmt, ops};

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
pub struct Ready(pub(crate) u8);

impl Ready {
    /// Ready for nothing.
    pub const EMPTY: Ready = Ready(0);
    /// A read would not wait.
    pub const READABLE: Ready = Ready(1);
    /// A write would not wait.
    pub const WRITABLE: Ready = Ready(1 << 1);
    /// The other end sends no more.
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
    pub fn is_empty(self) -> bool {
        self == Ready::EMPTY
    }

    /// Whether a read would not wait, which includes the end of the input.
    pub fn is_readable(self) -> bool {
        self.intersects(Ready::READABLE | Ready::READ_CLOSED)
    }

    /// Whether a write would not wait, which includes one that fails because the output has ended.
    pub fn is_writable(self) -> bool {
        self.intersects(Ready::WRITABLE | Ready::WRITE_CLOSED)
    }

    /// Whether this includes [`READ_CLOSED`](Self::READ_CLOSED).
    pub fn is_read_closed(self) -> bool {
        self.intersects(Ready::READ_CLOSED)
    }

    /// Whether this includes [`WRITE_CLOSED`](Self::WRITE_CLOSED).
    pub fn is_write_closed(self) -> bool {
        self.intersects(Ready::WRITE_CLOSED)
    }

    /// Whether this includes [`PRIORITY`](Self::PRIORITY).
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn is_priority(self) -> bool {
        self.intersects(Ready::URGENT)
    }

    /// Whether this includes [`ERROR`](Self::ERROR).
    pub fn is_error(self) -> bool {
        self.intersects(Ready::ERROR)
    }

    pub(crate) const fn intersects(self, other: Ready) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn when(self, condition: bool) -> Ready {
        if condition { self } else { Ready::EMPTY }
    }
}

impl ops::BitOr for Ready {
    type Output = Ready;

    fn bitor(self, other: Ready) -> Ready {
        Ready(self.0 | other.0)
    }
}

impl ops::BitOrAssign for Ready {
    fn bitor_assign(&mut self, other: Ready) {
        *self = *self | other;
    }
}

impl ops::BitAnd for Ready {
    type Output = Ready;

    fn bitand(self, other: Ready) -> Ready {
        Ready(self.0 & other.0)
    }
}

impl ops::Sub for Ready {
    type Output = Ready;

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
        let set = (0..names.len()).filter(|bit| self.0 >> bit & 1 != 0);
        let text = Vec::from_iter(set.map(|bit| names[bit])).join(" | ");
        f.write_str(if text.is_empty() { "EMPTY" } else { &text })
    }
}
