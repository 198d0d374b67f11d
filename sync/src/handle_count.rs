//! Counting the handles of one end of a channel, and the weak ones that do not keep it open.

use tendu_executor::sync::atomic::AtomicUsize;
use tendu_executor::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

pub(crate) struct HandleCount {
    /// It never rises from zero.
    strong: AtomicUsize,
    weak: AtomicUsize,
}

impl HandleCount {
    pub(crate) fn one() -> Self {
        Self {
            strong: AtomicUsize::new(1),
            weak: AtomicUsize::new(0),
        }
    }

    /// Whoever reads zero also sees everything that any handle did.
    #[inline]
    pub(crate) fn strong(&self) -> usize {
        self.strong.load(Acquire)
    }

    pub(crate) fn weak(&self) -> usize {
        self.weak.load(Acquire)
    }

    /// Counts a copy of a handle that the caller holds.
    #[inline]
    pub(crate) fn add(&self) {
        self.strong.fetch_add(1, Relaxed);
    }

    /// Counts a new handle, unless the last one has gone.
    pub(crate) fn try_add(&self) -> bool {
        let add = |count| (count > 0).then_some(count + 1);
        self.strong.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    /// Says whether this handle was the last.
    #[inline]
    pub(crate) fn remove(&self) -> bool {
        self.strong.fetch_sub(1, AcqRel) == 1
    }

    pub(crate) fn add_weak(&self) {
        self.weak.fetch_add(1, Relaxed);
    }

    pub(crate) fn remove_weak(&self) {
        self.weak.fetch_sub(1, Relaxed);
    }
}

/// Declares a sender and its weak twin, each an `Arc` of `$shared`. That has a [`HandleCount`] in
/// its field `senders`, and a method `senders_gone`, which the last sender calls.
macro_rules! sender_pair {
    ($(#[$doc:meta])* $strong:ident, $weak:ident, $shared:ident) => {
        $(#[$doc])*
        pub struct $strong<T>(pub(super) std::sync::Arc<$shared<T>>);

        #[doc = concat!("A [`", stringify!($strong), "`] that does not keep the channel open.")]
        pub struct $weak<T>(std::sync::Arc<$shared<T>>);

        impl<T> $strong<T> {
            /// Makes a handle that does not keep the channel open.
            #[must_use = "this sender is unchanged"]
            pub fn downgrade(&self) -> $weak<T> {
                self.0.senders.add_weak();
                $weak(self.0.clone())
            }

            /// Whether both send to one channel.
            pub fn same_channel(&self, other: &Self) -> bool {
                std::sync::Arc::ptr_eq(&self.0, &other.0)
            }
        }

        impl<T> $weak<T> {
            /// Makes a sender, unless the last one has been dropped.
            pub fn upgrade(&self) -> Option<$strong<T>> {
                self.0.senders.try_add().then(|| $strong(self.0.clone()))
            }
        }

        impl<T> Clone for $strong<T> {
            #[inline]
            fn clone(&self) -> Self {
                self.0.senders.add();
                Self(self.0.clone())
            }
        }

        impl<T> Drop for $strong<T> {
            #[inline]
            fn drop(&mut self) {
                if self.0.senders.remove() {
                    self.0.senders_gone();
                }
            }
        }

        impl<T> Clone for $weak<T> {
            fn clone(&self) -> Self {
                self.0.senders.add_weak();
                Self(self.0.clone())
            }
        }

        impl<T> Drop for $weak<T> {
            fn drop(&mut self) {
                self.0.senders.remove_weak();
            }
        }

        sender_pair!(@each $strong);
        sender_pair!(@each $weak);
    };
    (@each $name:ident) => {
        impl<T> $name<T> {
            /// How many senders keep the channel open.
            pub fn strong_count(&self) -> usize {
                self.0.senders.strong()
            }

            /// How many weak senders the channel has.
            pub fn weak_count(&self) -> usize {
                self.0.senders.weak()
            }
        }

        impl<T> std::fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

pub(crate) use sender_pair;
