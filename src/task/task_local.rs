//! Values that belong to a future, whichever thread polls it.
//!
//! The value stays in its [`TaskLocalFuture`]. For the length of each poll a thread-local
//! [`Slot`] points to it, so entering a scope costs the same for a value of any size.
//!
//! Invariant: a slot is null, or points to a value that a call of [`LocalKey::enter`] further up
//! this thread's stack holds a shared borrow of.

use std::cell::Cell;
use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{fmt, ptr, thread};

use pin_project_lite::pin_project;

/// Declares task-local keys, of type [`task::LocalKey`](crate::task::LocalKey).
///
/// # Examples
///
/// ```
/// tendu::task_local! {
///     /// The request that is being served.
///     static REQUEST: u64;
/// }
///
/// # #[tendu::main]
/// # async fn main() {
/// let serve = async {
///     tendu::task::yield_now().await;
///     REQUEST.get()
/// };
/// assert_eq!(REQUEST.scope(7, serve).await, 7);
/// assert!(REQUEST.try_get().is_err());
/// # }
/// ```
#[macro_export]
macro_rules! task_local {
    ($($(#[$attribute:meta])* $visibility:vis static $name:ident: $type:ty);+ $(;)?) => {$(
        $(#[$attribute])*
        $visibility static $name: $crate::task::LocalKey<$type> = {
            ::std::thread_local! {
                static __SLOT: $crate::__private::Slot<$type> =
                    const { $crate::__private::Slot::empty() };
            }
            $crate::task::LocalKey::__new(__SLOT)
        };
    )+};
    () => {};
}

/// One thread's pointer to the value of the innermost scope of one key.
#[derive(Debug)]
pub struct Slot<T>(Cell<*const T>);

impl<T> Slot<T> {
    /// A slot outside any scope.
    pub const fn empty() -> Self {
        Slot(Cell::new(ptr::null()))
    }
}

/// The key of a task-local value, declared with [`task_local!`](crate::task_local).
///
/// The key has a value only inside a [`scope`](Self::scope) or a
/// [`sync_scope`](Self::sync_scope). Scopes nest, and the innermost counts. A task that is
/// spawned inside a scope does not inherit its value.
pub struct LocalKey<T: 'static> {
    slot: thread::LocalKey<Slot<T>>,
}

impl<T: 'static> LocalKey<T> {
    #[doc(hidden)]
    pub const fn __new(slot: thread::LocalKey<Slot<T>>) -> Self {
        LocalKey { slot }
    }

    /// Gives the key `value` whenever `future` is polled, and while it is dropped.
    pub fn scope<F: Future>(&'static self, value: T, future: F) -> TaskLocalFuture<T, F> {
        TaskLocalFuture {
            key: self,
            value: Some(value),
            future: Some(future),
        }
    }

    /// Gives the key `value` while `f` runs.
    pub fn sync_scope<F: FnOnce() -> R, R>(&'static self, value: T, f: F) -> R {
        self.enter(Some(&value), f)
    }

    /// Calls `f` with the key's value.
    ///
    /// # Panics
    ///
    /// Outside a scope of this key.
    #[inline]
    #[track_caller]
    pub fn with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> R {
        match self.try_with(f) {
            Ok(result) => result,
            Err(error) => panic!("{error}"),
        }
    }

    /// Calls `f` with the key's value, if it has one.
    ///
    /// # Errors
    ///
    /// Outside a scope of this key.
    #[inline]
    pub fn try_with<F: FnOnce(&T) -> R, R>(&'static self, f: F) -> Result<R, AccessError> {
        let value = self.slot.with(|slot| slot.0.get());
        // SAFETY: by the module's invariant a pointer that is not null is borrowed by a call that
        // returns only after this one, and `f` cannot keep the reference.
        unsafe { value.as_ref() }.map(f).ok_or(AccessError(()))
    }

    #[inline]
    fn enter<R>(&'static self, value: Option<&T>, f: impl FnOnce() -> R) -> R {
        struct Restore<'a, T>(&'a Slot<T>, *const T);
        impl<T> Drop for Restore<'_, T> {
            fn drop(&mut self) {
                self.0.0.set(self.1);
            }
        }
        self.slot.with(|slot| {
            let outer = slot.0.replace(value.map_or(ptr::null(), ptr::from_ref));
            let _restore = Restore(slot, outer);
            f()
        })
    }
}

impl<T: Clone + 'static> LocalKey<T> {
    /// A clone of the key's value.
    ///
    /// # Panics
    ///
    /// Outside a scope of this key.
    #[inline]
    #[track_caller]
    pub fn get(&'static self) -> T {
        self.with(T::clone)
    }

    /// A clone of the key's value, if it has one.
    ///
    /// # Errors
    ///
    /// Outside a scope of this key.
    #[inline]
    pub fn try_get(&'static self) -> Result<T, AccessError> {
        self.try_with(T::clone)
    }
}

impl<T: 'static> fmt::Debug for LocalKey<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalKey").finish_non_exhaustive()
    }
}

pin_project! {
    /// A future that runs with a task-local value. It is made by [`LocalKey::scope`].
    #[must_use = "futures do nothing unless they are awaited or polled"]
    pub struct TaskLocalFuture<T, F>
    where
        T: 'static,
    {
        key: &'static LocalKey<T>,
        value: Option<T>,
        #[pin]
        future: Option<F>,
    }

    impl<T: 'static, F> PinnedDrop for TaskLocalFuture<T, F> {
        fn drop(this: Pin<&mut Self>) {
            let mut this = this.project();
            if this.future.is_some() {
                this.key.enter(this.value.as_ref(), || this.future.set(None));
            }
        }
    }
}

impl<T: 'static, F> TaskLocalFuture<T, F> {
    /// Takes the value out, usually after the future has finished. If it has not, it goes on
    /// without a value. A second call returns `None`.
    pub fn take_value(self: Pin<&mut Self>) -> Option<T> {
        self.project().value.take()
    }
}

impl<T: 'static, F: Future> Future for TaskLocalFuture<T, F> {
    type Output = F::Output;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let mut this = self.project();
        this.key.enter(this.value.as_ref(), || {
            let future = this.future.as_mut().as_pin_mut();
            let poll = future.expect("polled after completion").poll(cx);
            if poll.is_ready() {
                this.future.set(None);
            }
            poll
        })
    }
}

impl<T: fmt::Debug + 'static, F> fmt::Debug for TaskLocalFuture<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskLocalFuture")
            .field("value", &self.value)
            .finish_non_exhaustive()
    }
}

/// A task-local key was read outside any of its scopes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessError(());

impl fmt::Display for AccessError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            "the task-local has no value here: set one with `scope` or `sync_scope` \
             (a spawned task inherits none)",
        )
    }
}

impl Error for AccessError {}
