//! [`AsyncFd`]: a value, and the readiness of its descriptor.

use std::future::poll_fn;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::pin::pin;
use std::task::{Context, Poll};
use std::{error, fmt, io};

use tendu_reactor::{Direction, Interest, ReadyEvent, Source};

use super::{AsyncFdReadyGuard, AsyncFdReadyMutGuard};
use crate::runtime::{Handle, default_scheduler};

/// A value with a non-blocking descriptor, whose readiness tasks can wait for.
///
/// A wait returns a guard. The descriptor counts as ready until a call made through the guard fails
/// with `WouldBlock`, or the guard is told to [clear](AsyncFdReadyGuard::clear_ready) it. Clear it
/// only when the OS has said `WouldBlock`, because the same readiness is not reported twice.
///
/// ```
/// use std::io::{Read, Write};
/// use std::os::unix::net::UnixStream;
/// use tendu::io::unix::AsyncFd;
///
/// # #[tendu::main] async fn main() -> std::io::Result<()> {
/// let (near, mut far) = UnixStream::pair()?;
/// near.set_nonblocking(true)?;
/// // SAFETY: the stream owns its descriptor, and is not replaced.
/// let near = unsafe { AsyncFd::register(near) }?;
/// far.write_all(b"ping")?;
///
/// let mut buffer = [0; 16];
/// let count = loop {
///     let mut guard = near.readable().await?;
///     if let Ok(count) = guard.try_io(|near| near.get_ref().read(&mut buffer)) {
///         break count?;
///     }
/// };
/// assert_eq!(&buffer[..count], b"ping");
/// # Ok(()) }
/// ```
///
/// Any number of tasks may wait in the `async` methods. The `poll_*` methods wake only the latest
/// caller in each direction.
///
/// It waits on the runtime that polls it. Outside any, it waits on the runtime in which it was
/// made, or else on the default one.
///
/// # Errors
///
/// A wait fails if that runtime has shut down.
///
/// # Cancel safety
///
/// Waiting takes nothing from the descriptor, and leaves its readiness as it was.
pub struct AsyncFd<T: AsRawFd> {
    /// Declared first, so that the poller lets go of the descriptor before `inner` closes it.
    pub(super) registration: Registration,
    inner: T,
}

/// The part of an [`AsyncFd`] that does not depend on its value.
pub(super) struct Registration {
    pub(super) source: Source<BorrowedFd<'static>>,
    made_in: Option<Handle>,
}

impl Registration {
    fn poll<R>(&self, poll: impl FnOnce() -> Poll<io::Result<R>>) -> Poll<io::Result<R>> {
        let is_outside = tendu_executor::with_current(|scheduler| scheduler.is_none());
        let _entered = (self.made_in.as_ref().filter(|_| is_outside)).map(Handle::enter);
        tendu_reactor::ensure_running()?;
        poll()
    }

    fn poll_ready(&self, cx: &mut Context<'_>, to: Direction) -> Poll<io::Result<ReadyEvent>> {
        self.poll(|| self.source.poll_ready(cx, to))
    }

    async fn ready(&self, interest: Interest) -> io::Result<ReadyEvent> {
        let mut ready = pin!(self.source.ready(interest));
        poll_fn(|cx| self.poll(|| ready.as_mut().poll(cx))).await
    }

    async fn io<R>(
        &self,
        interest: Interest,
        mut f: impl FnMut() -> io::Result<R>,
    ) -> io::Result<R> {
        loop {
            let event = self.ready(interest).await?;
            match f() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.source.clear(event, event.ready());
                }
                result => return result,
            }
        }
    }
}

impl<T: AsRawFd> AsyncFd<T> {
    /// Starts to watch the descriptor of `inner` for reading and writing. It is not made
    /// non-blocking.
    ///
    /// # Errors
    ///
    /// Gives `inner` back if its descriptor cannot be polled, as that of a regular file cannot, or
    /// if the current runtime has shut down.
    ///
    /// # Safety
    ///
    /// The descriptor that `inner` gives now must stay open, and refer to the same open file, until
    /// this is dropped or [`into_inner`](Self::into_inner) is called.
    pub unsafe fn register(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        // SAFETY: the two functions have one contract.
        unsafe { Self::register_with_interest(inner, Interest::READABLE | Interest::WRITABLE) }
    }

    /// As [`register`](Self::register), for `interest` alone. A later wait may add to it.
    ///
    /// # Errors
    ///
    /// As for `register`.
    ///
    /// # Safety
    ///
    /// As for `register`.
    pub unsafe fn register_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<Self, AsyncFdRegisterError<T>> {
        let register = |fd| {
            if fd < 0 {
                return Err(io::Error::from_raw_os_error(libc::EBADF));
            }
            // SAFETY: the caller keeps the descriptor open for as long as the source lives.
            let source = Source::new(unsafe { BorrowedFd::borrow_raw(fd) }, default_scheduler);
            source.assume_not_ready();
            source.register(interest)?;
            let made_in = Handle::try_current().ok();
            Ok(Registration { source, made_in })
        };
        match register(inner.as_raw_fd()) {
            Ok(registration) => Ok(Self {
                registration,
                inner,
            }),
            Err(cause) => Err(AsyncFdRegisterError { inner, cause }),
        }
    }

    /// The value inside.
    pub fn get_ref(&self) -> &T {
        &self.inner
    }

    /// The value inside, which must keep its descriptor.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.inner
    }

    /// Stops watching the descriptor, and returns the value.
    pub fn into_inner(self) -> T {
        self.inner
    }

    /// Waits until the descriptor is ready for some of `interest`.
    pub async fn ready(&self, interest: Interest) -> io::Result<AsyncFdReadyGuard<'_, T>> {
        let event = self.registration.ready(interest).await?;
        Ok(AsyncFdReadyGuard::new(self, event))
    }

    /// [`ready`](Self::ready), with a guard that can change the value.
    pub async fn ready_mut(
        &mut self,
        interest: Interest,
    ) -> io::Result<AsyncFdReadyMutGuard<'_, T>> {
        let event = self.registration.ready(interest).await?;
        Ok(AsyncFdReadyMutGuard::new(self, event))
    }

    /// Waits until there is something to read, or the input has ended.
    pub async fn readable(&self) -> io::Result<AsyncFdReadyGuard<'_, T>> {
        self.ready(Interest::READABLE).await
    }

    /// [`readable`](Self::readable), with a guard that can change the value.
    pub async fn readable_mut(&mut self) -> io::Result<AsyncFdReadyMutGuard<'_, T>> {
        self.ready_mut(Interest::READABLE).await
    }

    /// Waits until there is room to write, or the output has ended.
    pub async fn writable(&self) -> io::Result<AsyncFdReadyGuard<'_, T>> {
        self.ready(Interest::WRITABLE).await
    }

    /// [`writable`](Self::writable), with a guard that can change the value.
    pub async fn writable_mut(&mut self) -> io::Result<AsyncFdReadyMutGuard<'_, T>> {
        self.ready_mut(Interest::WRITABLE).await
    }

    /// [`readable`](Self::readable) for a caller that polls.
    pub fn poll_read_ready<'a>(
        &'a self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyGuard<'a, T>>> {
        let event = self.registration.poll_ready(cx, Direction::Read);
        event.map_ok(|event| AsyncFdReadyGuard::new(self, event))
    }

    /// [`readable_mut`](Self::readable_mut) for a caller that polls.
    pub fn poll_read_ready_mut<'a>(
        &'a mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyMutGuard<'a, T>>> {
        let event = self.registration.poll_ready(cx, Direction::Read);
        event.map_ok(|event| AsyncFdReadyMutGuard::new(self, event))
    }

    /// [`writable`](Self::writable) for a caller that polls.
    pub fn poll_write_ready<'a>(
        &'a self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyGuard<'a, T>>> {
        let event = self.registration.poll_ready(cx, Direction::Write);
        event.map_ok(|event| AsyncFdReadyGuard::new(self, event))
    }

    /// [`writable_mut`](Self::writable_mut) for a caller that polls.
    pub fn poll_write_ready_mut<'a>(
        &'a mut self,
        cx: &mut Context<'_>,
    ) -> Poll<io::Result<AsyncFdReadyMutGuard<'a, T>>> {
        let event = self.registration.poll_ready(cx, Direction::Write);
        event.map_ok(|event| AsyncFdReadyMutGuard::new(self, event))
    }

    /// Calls `f` whenever the descriptor is ready for some of `interest`, until it returns anything
    /// but `WouldBlock`. If this is cancelled, every call so far has returned `WouldBlock`.
    pub async fn async_io<R>(
        &self,
        interest: Interest,
        mut f: impl FnMut(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.registration.io(interest, || f(&self.inner)).await
    }

    /// [`async_io`](Self::async_io) for a call that changes the value.
    pub async fn async_io_mut<R>(
        &mut self,
        interest: Interest,
        mut f: impl FnMut(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        self.registration.io(interest, || f(&mut self.inner)).await
    }

    /// Calls `f` once if the descriptor is ready for some of `interest`. If `f` returns
    /// `WouldBlock`, that readiness is cleared.
    ///
    /// # Errors
    ///
    /// `WouldBlock` if the descriptor is not ready, or the error of `f`.
    pub fn try_io<R>(
        &self,
        interest: Interest,
        f: impl FnOnce(&T) -> io::Result<R>,
    ) -> io::Result<R> {
        (self.registration.source).try_io(interest, |_| f(&self.inner))
    }

    /// [`try_io`](Self::try_io) for a call that changes the value.
    ///
    /// # Errors
    ///
    /// As for `try_io`.
    pub fn try_io_mut<R>(
        &mut self,
        interest: Interest,
        f: impl FnOnce(&mut T) -> io::Result<R>,
    ) -> io::Result<R> {
        (self.registration.source).try_io(interest, |_| f(&mut self.inner))
    }
}

/// The constructors that Tokio has deprecated, which programs on the drop-in crate still call. They
/// leave the contract of `register` to a caller that has not promised to keep it.
#[doc(hidden)]
#[allow(deprecated)]
impl<T: AsRawFd> AsyncFd<T> {
    #[deprecated = "use `AsyncFd::register`"]
    pub fn new(inner: T) -> io::Result<Self> {
        Ok(Self::try_new(inner)?)
    }

    #[deprecated = "use `AsyncFd::register_with_interest`"]
    pub fn with_interest(inner: T, interest: Interest) -> io::Result<Self> {
        Ok(Self::try_with_interest(inner, interest)?)
    }

    #[deprecated = "use `AsyncFd::register`"]
    pub fn try_new(inner: T) -> Result<Self, AsyncFdRegisterError<T>> {
        Self::try_with_interest(inner, Interest::READABLE | Interest::WRITABLE)
    }

    #[deprecated = "use `AsyncFd::register_with_interest`"]
    pub fn try_with_interest(
        inner: T,
        interest: Interest,
    ) -> Result<Self, AsyncFdRegisterError<T>> {
        // SAFETY: the number is only shown to a poller, whose events carry keys and not pointers.
        // If it is closed too early, events can be missed, but no memory is misused.
        unsafe { Self::register_with_interest(inner, interest) }
    }
}

impl<T: AsRawFd> AsFd for AsyncFd<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        *self.registration.source.get_ref()
    }
}

impl<T: AsRawFd> AsRawFd for AsyncFd<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

impl<T: AsRawFd + fmt::Debug> fmt::Debug for AsyncFd<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AsyncFd").field(&self.inner).finish()
    }
}

/// Why a descriptor could not be watched, with the value that holds it.
pub struct AsyncFdRegisterError<T> {
    inner: T,
    cause: io::Error,
}

impl<T> AsyncFdRegisterError<T> {
    /// The value, and the cause.
    pub fn into_parts(self) -> (T, io::Error) {
        (self.inner, self.cause)
    }
}

impl<T> fmt::Display for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the descriptor cannot be watched: {}", self.cause)
    }
}

impl<T> fmt::Debug for AsyncFdRegisterError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncFdRegisterError")
            .field("cause", &self.cause)
            .finish_non_exhaustive()
    }
}

impl<T> error::Error for AsyncFdRegisterError<T> {}

impl<T> From<AsyncFdRegisterError<T>> for io::Error {
    fn from(error: AsyncFdRegisterError<T>) -> Self {
        error.cause
    }
}
