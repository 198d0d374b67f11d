//! The errors of an mpsc channel. Those that hold a message do not print it.

/// The receiver has been dropped or closed. This holds the message that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

format_as!(Debug for SendError<T>: _ => "SendError {{ .. }}");
error!(SendError<T>: _ => "channel closed");

/// Why a message was not sent at once, with that message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<T> {
    /// The channel has no room.
    Full(T),
    /// The receiver has been dropped or closed.
    Closed(T),
}

impl<T> TrySendError<T> {
    /// The message that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Full(message) | Self::Closed(message)) = self;
        message
    }
}

impl TrySendError<()> {
    /// The same error, holding `message`.
    #[inline]
    pub(super) fn with<T>(self, message: T) -> TrySendError<T> {
        match self {
            Self::Full(()) => TrySendError::Full(message),
            Self::Closed(()) => TrySendError::Closed(message),
        }
    }
}

impl<T> From<SendError<T>> for TrySendError<T> {
    fn from(error: SendError<T>) -> Self {
        Self::Closed(error.0)
    }
}

format_as!(Debug for TrySendError<T>: Self::Full(_) => "Full(..)", Self::Closed(_) => "Closed(..)");
error!(TrySendError<T>:
    Self::Full(_) => "no available capacity",
    Self::Closed(_) => "channel closed",
);

/// Why a message was not sent in time, with that message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendTimeoutError<T> {
    /// The channel had no room for the whole time.
    Timeout(T),
    /// The receiver has been dropped or closed.
    Closed(T),
}

impl<T> SendTimeoutError<T> {
    /// The message that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Timeout(message) | Self::Closed(message)) = self;
        message
    }
}

format_as!(Debug for SendTimeoutError<T>:
    Self::Timeout(_) => "Timeout(..)",
    Self::Closed(_) => "Closed(..)",
);
error!(SendTimeoutError<T>:
    Self::Timeout(_) => "timed out waiting on send operation",
    Self::Closed(_) => "channel closed",
);

/// Why no message was received at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// There is none now, but one may come.
    Empty,
    /// There is none, and none can come.
    Disconnected,
}

error!(TryRecvError:
    Self::Empty => "receiving on an empty channel",
    Self::Disconnected => "receiving on a closed channel",
);
