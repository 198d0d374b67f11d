//! Calling user code whose panic has nobody to go to.

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Wake, Waker};

/// Runs `f` and swallows its panic, which the panic hook has already printed.
#[inline]
pub fn contain(f: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(f))
        && let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload)))
    {
        // Dropping the payload panicked too. Dropping this one might, without end.
        std::mem::forget(second);
    }
}

/// Calls every waker, whatever the others do.
pub fn wake_all(wakers: impl IntoIterator<Item = Waker>) {
    for waker in wakers {
        contain(|| waker.wake());
    }
}

/// A value whose destructor cannot unwind.
pub(crate) struct Contained<T>(ManuallyDrop<T>);

impl<T> Contained<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Drop for Contained<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the value is not used again.
        contain(|| unsafe { ManuallyDrop::drop(&mut self.0) });
    }
}

impl Contained<Waker> {
    /// Calls the waker without dropping it.
    pub(crate) fn call(&self) {
        contain(|| self.0.wake_by_ref());
    }
}

impl Wake for Contained<Waker> {
    fn wake(self: Arc<Self>) {
        self.call();
    }
}
