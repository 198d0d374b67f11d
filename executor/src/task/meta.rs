//! What Tendu keeps in each task's allocation.

use std::panic::Location;
use std::ptr::NonNull;
// A task is made on one thread and run on others, always through `async-task`'s own atomics, which
// loom cannot see. So these are the standard library's, but for the abort flag in its own model.
#[cfg(not(all(test, tendu_loom)))]
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32};

#[cfg(all(test, tendu_loom))]
use loom::sync::atomic::AtomicBool;

use super::Id;
use super::registry::Key;
use crate::scheduler::Shared;

/// Facts about a task that only its spawner, and then the thread that polls it, may set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Traits(u8);

impl Traits {
    /// The future is not `Send`.
    pub(crate) const LOCAL: Self = Self(1);
    /// The registry has a name for it.
    pub(crate) const NAMED: Self = Self(2);
    /// It has been pending, so the registry holds it.
    pub(crate) const REGISTERED: Self = Self(4);
    /// Its future has been dropped.
    pub(crate) const FINISHED: Self = Self(8);
    /// It is local, and its runtime was dropped on another thread.
    pub(crate) const LEAKED: Self = Self(16);
}

pub(crate) struct Meta {
    /// The task's scheduler; a blocking job has none. It is not counted, because every worker
    /// would write to the count. It is valid until the task finishes, as shutdown waits for that.
    pub(super) shared: Option<NonNull<Shared>>,
    pub(crate) id: Id,
    pub(crate) location: &'static Location<'static>,
    slot: AtomicU32,
    shard: AtomicU16,
    traits: AtomicU8,
    aborted: AtomicBool,
}

// SAFETY: the pointer stands for a `&Shared`, which is `Send` and `Sync`.
unsafe impl Send for Meta {}
// SAFETY: as above.
unsafe impl Sync for Meta {}

impl Meta {
    #[inline]
    pub(crate) fn new(shared: Option<NonNull<Shared>>, location: &'static Location<'_>) -> Self {
        Self {
            shared,
            id: Id::next(),
            location,
            slot: AtomicU32::new(0),
            shard: AtomicU16::new(0),
            traits: AtomicU8::new(0),
            aborted: AtomicBool::new(false),
        }
    }

    #[inline]
    pub(crate) fn is(&self, traits: Traits) -> bool {
        self.traits.load(Acquire) & traits.0 != 0
    }

    #[inline]
    pub(crate) fn set(&self, traits: Traits) {
        self.traits
            .store(self.traits.load(Relaxed) | traits.0, Release);
    }

    /// Makes the next poll drop the future. `wake` brings that poll about, and publishes the flag.
    pub(crate) fn abort(&self, wake: impl FnOnce()) {
        self.aborted.store(true, Relaxed);
        wake();
    }

    #[inline]
    pub(crate) fn is_aborted(&self) -> bool {
        self.aborted.load(Relaxed)
    }

    pub(super) fn key(&self) -> Option<Key> {
        self.is(Traits::REGISTERED).then(|| Key {
            shard: self.shard.load(Relaxed),
            slot: self.slot.load(Relaxed),
        })
    }

    pub(super) fn set_key(&self, key: Key) {
        self.shard.store(key.shard, Relaxed);
        self.slot.store(key.slot, Relaxed);
        self.set(Traits::REGISTERED);
    }
}
