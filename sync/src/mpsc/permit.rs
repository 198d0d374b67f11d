//! Reserved places in a bounded channel. Each is used by a message or given back, once.

use std::iter::FusedIterator;
use std::mem;

use super::Sender;
use super::chan::Chan;

/// Room for one message. Dropping it gives the room back.
///
/// A receiver that has been closed waits for every permit to be used or dropped.
pub struct Permit<'a, T>(pub(super) &'a Chan<T>);

impl<T> Permit<'_, T> {
    /// Sends a message. That works even if the receiver has been closed meanwhile; if it has been
    /// dropped, so is the message.
    #[inline]
    pub fn send(self, value: T) {
        let chan = self.0;
        mem::forget(self);
        chan.push_reserved(|| value);
    }
}

impl<T> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        self.0.unreserve(1);
    }
}

/// Room for several messages, as one [`Permit`] after another. Dropping it gives the rest back.
pub struct PermitIterator<'a, T> {
    chan: &'a Chan<T>,
    left: usize,
}

impl<'a, T> PermitIterator<'a, T> {
    pub(super) fn new(chan: &'a Chan<T>, left: usize) -> Self {
        Self { chan, left }
    }
}

impl<'a, T> Iterator for PermitIterator<'a, T> {
    type Item = Permit<'a, T>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some(Permit(self.chan))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T> ExactSizeIterator for PermitIterator<'_, T> {}
impl<T> FusedIterator for PermitIterator<'_, T> {}

impl<T> Drop for PermitIterator<'_, T> {
    fn drop(&mut self) {
        if self.left > 0 {
            self.chan.unreserve(self.left);
        }
    }
}

/// A [`Permit`] that holds its sender, and so can move to another task.
pub struct OwnedPermit<T>(pub(super) Option<Sender<T>>);

impl<T> OwnedPermit<T> {
    /// Sends a message as [`Permit::send`] does, and gives the sender back.
    pub fn send(self, value: T) -> Sender<T> {
        let sender = self.into_sender();
        Permit(&sender.0).send(value);
        sender
    }

    /// Gives the room back unused, and returns the sender.
    pub fn release(self) -> Sender<T> {
        let sender = self.into_sender();
        sender.0.unreserve(1);
        sender
    }

    /// Whether both are room in one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        (other.0.iter()).any(|sender| self.same_channel_as_sender(sender))
    }

    /// Whether this is room in the channel of `sender`.
    pub fn same_channel_as_sender(&self, sender: &Sender<T>) -> bool {
        self.0.iter().any(|own| own.same_channel(sender))
    }

    /// The place becomes the caller's to use or give back.
    fn into_sender(mut self) -> Sender<T> {
        self.0.take().expect("a permit holds its sender to the end")
    }
}

impl<T> Drop for OwnedPermit<T> {
    fn drop(&mut self) {
        if let Some(sender) = &self.0 {
            sender.0.unreserve(1);
        }
    }
}

format_as!(Debug for Permit<'a, T>: _ => "Permit {{ .. }}");
format_as!(Debug for PermitIterator<'a, T>: _ => "PermitIterator {{ .. }}");
format_as!(Debug for OwnedPermit<T>: _ => "OwnedPermit {{ .. }}");
