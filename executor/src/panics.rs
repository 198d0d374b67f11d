//! Calling user code whose panic has nobody to go to.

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
pub(crate) struct Contained<T>(Option<T>);

impl<T> Contained<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }

    #[inline]
    pub(crate) fn into_inner(mut self) -> T {
        self.0.take().expect("only this method empties it")
    }
}

impl<T> Drop for Contained<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(value) = self.0.take() {
            contain(|| drop(value));
        }
    }
}

impl Wake for Contained<Waker> {
    fn wake(self: Arc<Self>) {
        contain(|| self.0.iter().for_each(Waker::wake_by_ref));
    }
}
