//! Statics that start afresh in a forked child.
//!
//! A child has none of its parent's threads, may find their locks held, and shares their
//! descriptors. So it must not use a static that holds any of these. The parent's value is leaked
//! in the child, since dropping it would need them too.

use std::ptr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

/// Grows in the child at each fork, while the child still has only one thread.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// A value that each process makes for itself on first use, and never drops.
pub(crate) struct PerProcess<T> {
    /// Null, or a leaked value with the generation that made it.
    latest: AtomicPtr<(u64, T)>,
}

impl<T: Default + Sync + 'static> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self {
            latest: AtomicPtr::new(ptr::null_mut()),
        }
    }

    /// This process's value. Threads that race here may each make one, and all but one are dropped.
    #[inline]
    pub(crate) fn get(&self) -> &'static T {
        self.existing().unwrap_or_else(|| self.make())
    }

    /// This process's value, if it has been made. A signal handler may call this.
    #[inline]
    pub(crate) fn existing(&self) -> Option<&'static T> {
        Self::if_current(self.latest.load(Acquire))
    }

    #[inline]
    fn if_current(latest: *mut (u64, T)) -> Option<&'static T> {
        // SAFETY: a pointer that has been stored is never freed.
        let (generation, value) = unsafe { latest.as_ref() }?;
        (*generation == GENERATION.load(Relaxed)).then_some(value)
    }

    #[cold]
    fn make(&self) -> &'static T {
        count_forks();
        let made = Box::into_raw(Box::new((GENERATION.load(Relaxed), T::default())));
        let replace = |latest| Self::if_current(latest).is_none().then_some(made);
        if self.latest.fetch_update(AcqRel, Acquire, replace).is_err() {
            // SAFETY: the box was never shared.
            drop(unsafe { Box::from_raw(made) });
        }
        self.get()
    }
}

/// It takes no lock, which a fork could leave held. Counting a fork twice does no harm.
fn count_forks() {
    static COUNTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
    }
    if !COUNTING.load(Acquire) {
        // SAFETY: the hook only adds to an atomic. The call fails only for lack of memory.
        let installed = unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0;
        COUNTING.store(installed, Release);
    }
}
