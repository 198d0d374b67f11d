//! The errors of the channel. Those that hold a message do not print it.

/// The channel is closed. This holds the message that was not sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SendError<T>(pub T);

impl<T> SendError<T> {
    /// The message that was not sent.
    pub fn into_inner(self) -> T {
        self.0
    }
}

format_as!(Debug for SendError<T>: _ => "SendError(..)");
error!(SendError<T>: _ => "sending into a closed channel");

/// Why a message was not sent at once, with that message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TrySendError<T> {
    /// The channel has no room.
    Full(T),
    /// The channel is closed.
    Closed(T),
}

impl<T> TrySendError<T> {
    /// The message that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Full(message) | Self::Closed(message)) = self;
        message
    }

    /// Whether the channel had no room.
    pub fn is_full(&self) -> bool {
        matches!(self, Self::Full(_))
    }

    /// Whether the channel was closed.
    pub fn is_closed(&self) -> bool {
        !self.is_full()
    }
}

format_as!(Debug for TrySendError<T>: Self::Full(_) => "Full(..)", Self::Closed(_) => "Closed(..)");
error!(TrySendError<T>:
    Self::Full(_) => "sending into a full channel",
    Self::Closed(_) => "sending into a closed channel",
);

/// The channel is empty and closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecvError;

error!(RecvError: _ => "receiving from an empty and closed channel");

/// Why no message was received at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TryRecvError {
    /// There is none now, but one may come.
    Empty,
    /// There is none, and the channel is closed.
    Closed,
}

impl TryRecvError {
    /// Whether a message may still come.
    pub fn is_empty(&self) -> bool {
        *self == Self::Empty
    }

    /// Whether the channel was closed.
    pub fn is_closed(&self) -> bool {
        *self == Self::Closed
    }
}

error!(TryRecvError:
    Self::Empty => "receiving from an empty channel",
    Self::Closed => "receiving from an empty and closed channel",
);
