//! What a wait on an [`AsyncFd`] returns.

use std::io;
use std::os::fd::AsRawFd;

use tendu_reactor::{Ready, ReadyEvent};

use super::AsyncFd;
use crate::io::sys::would_block;

/// The call that was given to a guard's `try_io` returned `WouldBlock`, so it is time to wait again.
#[derive(Debug)]
pub struct TryIoError(());

/// The two guards differ only in how they borrow the [`AsyncFd`].
macro_rules! guard {
    ($(#[$doc:meta])* $name:ident<$a:lifetime>, holds $held:ty, lends $lent:ty) => {
        $(#[$doc])*
        #[derive(Debug)]
        #[must_use = "use the descriptor through the guard, or call `clear_ready` or `retain_ready`"]
        pub struct $name<$a, T: AsRawFd> {
            fd: $held,
            event: ReadyEvent,
            /// The part of the event that has not been cleared.
            ready: Ready,
        }

        impl<$a, T: AsRawFd> $name<$a, T> {
            pub(super) fn new(fd: $held, event: ReadyEvent) -> Self {
                let ready = event.ready();
                Self { fd, event, ready }
            }

            /// What the descriptor was ready for, less what has been cleared through this guard.
            pub fn ready(&self) -> Ready {
                self.ready
            }

            /// Makes the next wait last until the OS reports new readiness. Call it only after
            /// `WouldBlock`. Readiness that has been reported since this guard was made is kept.
            pub fn clear_ready(&mut self) {
                self.clear_ready_matching(self.ready);
            }

            /// [`clear_ready`](Self::clear_ready) for one part of a wait with several interests.
            pub fn clear_ready_matching(&mut self, ready: Ready) {
                (self.fd.registration.source).clear(self.event, ready & self.ready);
                self.ready = self.ready - ready;
            }

            /// Does nothing. It shows that the guard is dropped uncleared on purpose.
            pub fn retain_ready(&mut self) {}

            /// Calls `f`, and clears the readiness if it returns `WouldBlock`.
            ///
            /// # Errors
            ///
            /// The outer error stands for `WouldBlock`. Any other result of `f` is inside the `Ok`.
            pub fn try_io<R>(
                &mut self,
                f: impl FnOnce($lent) -> io::Result<R>,
            ) -> Result<io::Result<R>, TryIoError> {
                let result = f(self.fd);
                if would_block(&result) {
                    self.clear_ready();
                    return Err(TryIoError(()));
                }
                Ok(result)
            }
        }
    };
}

guard! {
    /// Shows that an [`AsyncFd`] was ready. Dropping it leaves the descriptor counted as ready.
    AsyncFdReadyGuard<'a>, holds &'a AsyncFd<T>, lends &'a AsyncFd<T>
}

guard! {
    /// An [`AsyncFdReadyGuard`] that can change the value inside the [`AsyncFd`].
    AsyncFdReadyMutGuard<'a>, holds &'a mut AsyncFd<T>, lends &mut AsyncFd<T>
}

impl<'a, T: AsRawFd> AsyncFdReadyGuard<'a, T> {
    /// The [`AsyncFd`] that was ready.
    pub fn get_ref(&self) -> &'a AsyncFd<T> {
        self.fd
    }

    /// The value inside it.
    pub fn get_inner(&self) -> &'a T {
        self.fd.get_ref()
    }
}

impl<T: AsRawFd> AsyncFdReadyMutGuard<'_, T> {
    /// The [`AsyncFd`] that was ready.
    pub fn get_ref(&self) -> &AsyncFd<T> {
        self.fd
    }

    /// The same, to change.
    pub fn get_mut(&mut self) -> &mut AsyncFd<T> {
        self.fd
    }

    /// The value inside it.
    pub fn get_inner(&self) -> &T {
        self.fd.get_ref()
    }

    /// The same, to change. It must keep its descriptor.
    pub fn get_inner_mut(&mut self) -> &mut T {
        self.fd.get_mut()
    }
}
