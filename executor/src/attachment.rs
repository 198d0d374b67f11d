//! Values that are current on a thread whenever their scheduler is.
//!
//! The reactor and the blocking pool stand above this crate, so a scheduler cannot name them. Each
//! declares a thread-local [`Slot`] of its own type, and entering a scheduler fills the slots.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::thread::LocalKey;

/// Holds the `T` of the thread's current scheduler, if that has one.
#[derive(Debug)]
pub struct Slot<T>(pub(crate) Cell<Option<NonNull<T>>>);

impl<T> Slot<T> {
    /// An empty slot, for a `thread_local!`.
    pub const fn empty() -> Self {
        Self(Cell::new(None))
    }
}

/// A value that a scheduler owns, and the slot that it goes into.
pub struct Attachment(Box<dyn Fn(bool) + Send + Sync>);

impl Attachment {
    /// Attaches `value` through `slot`.
    pub fn new<T: Send + Sync>(slot: &'static LocalKey<Slot<T>>, value: Arc<T>) -> Self {
        Self(Box::new(move |is_current| {
            slot.with(|slot| slot.0.set(is_current.then(|| NonNull::from(&*value))));
        }))
    }

    /// Fills or empties this thread's slot. It must be emptied before the attachment is dropped.
    pub(crate) fn set_current(&self, is_current: bool) {
        self.0(is_current);
    }
}
