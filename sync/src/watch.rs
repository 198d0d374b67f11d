//! A channel that keeps only its latest value, and tells every receiver when that changes.
//!
//! Each receiver remembers which value it has *seen*. One that is slow skips values, and never
//! holds up a sender.
//!
//! ```
//! use tendu::sync::watch;
//!
//! # tendu::block_on(async {
//! let (progress, mut display) = watch::channel(0);
//! tendu::spawn(async move {
//!     for percent in 1..=100 {
//!         progress.send_replace(percent);
//!     }
//! });
//! let mut shown = 0;
//! while display.changed().await.is_ok() {
//!     shown = *display.borrow_and_update();
//! }
//! assert_eq!(shown, 100);
//! # });
//! ```

use std::ops::Deref;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::{fmt, mem};

use tendu_executor::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use tendu_executor::sync::atomic::{AtomicU64, AtomicUsize};

use self::error::{RecvError, SendError};
use crate::event::Event;
use crate::handle_count::HandleCount;

/// The errors of a watch channel.
pub mod error {
    /// The channel has no receiver. This holds the value that was not sent.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct SendError<T>(pub T);

    format_as!(Debug for SendError<T>: _ => "SendError {{ .. }}");
    error!(SendError<T>: _ => "channel closed");

    /// Every sender has been dropped.
    #[derive(Clone, Debug)]
    pub struct RecvError(pub(super) ());

    error!(RecvError: _ => "channel closed");
}

struct Shared<T> {
    value: RwLock<T>,
    /// Changes so far. It rises under the write lock, so a reader finds the value's own version.
    version: AtomicU64,
    senders: HandleCount,
    receivers: AtomicUsize,
    /// For a new version, and for the last sender's end.
    changed: Event,
    receivers_gone: Event,
}

impl<T> Shared<T> {
    #[inline]
    fn read(&self, seen: Option<u64>) -> (Ref<'_, T>, u64) {
        let value = self.value.read().unwrap_or_else(PoisonError::into_inner);
        let version = self.version.load(Relaxed);
        let has_changed = seen.is_some_and(|seen| seen != version);
        (Ref { value, has_changed }, version)
    }

    #[inline]
    fn is_closed(&self) -> bool {
        self.senders.strong() == 0
    }

    fn receiver(self: &Arc<Self>, seen: u64) -> Receiver<T> {
        self.receivers.fetch_add(1, Relaxed);
        let shared = self.clone();
        Receiver { shared, seen }
    }
}

impl<T: fmt::Debug> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// Makes a channel whose first value is `init`. The receiver counts that as seen.
pub fn channel<T>(init: T) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(init);
    let receiver = sender.subscribe();
    (sender, receiver)
}

/// A borrow of the channel's value.
///
/// Senders block their threads while it lives, so keep it short, and never across an `.await`.
#[derive(Debug)]
pub struct Ref<'a, T> {
    value: RwLockReadGuard<'a, T>,
    has_changed: bool,
}

impl<T> Ref<'_, T> {
    /// Whether the receiver had not seen this value before the borrow. For a sender it is false.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

/// Changes the value. Clone it for more senders.
#[derive(Debug)]
pub struct Sender<T>(Arc<Shared<T>>);

impl<T> Sender<T> {
    /// Makes a channel that has no receiver yet.
    pub fn new(init: T) -> Self {
        Self(Arc::new(Shared {
            value: RwLock::new(init),
            version: AtomicU64::new(0),
            senders: HandleCount::one(),
            receivers: AtomicUsize::new(0),
            changed: Event::new(),
            receivers_gone: Event::new(),
        }))
    }

    /// Replaces the value, and tells the receivers.
    ///
    /// # Errors
    ///
    /// With no receiver it changes nothing, and gives the value back. The other ways to send
    /// always change it.
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        if self.is_closed() {
            return Err(SendError(value));
        }
        self.send_replace(value);
        Ok(())
    }

    /// Replaces the value, tells the receivers, and returns the old value.
    pub fn send_replace(&self, mut value: T) -> T {
        self.send_modify(|current| mem::swap(current, &mut value));
        value
    }

    /// Changes the value in place, and tells the receivers.
    ///
    /// If `modify` panics, what it changed stays and nobody is told.
    pub fn send_modify<F: FnOnce(&mut T)>(&self, modify: F) {
        self.send_if_modified(|value| {
            modify(value);
            true
        });
    }

    /// Lets `modify` change the value in place, and tells the receivers if it returns true, which
    /// this then does too.
    ///
    /// If `modify` panics or returns false, what it changed stays and nobody is told.
    pub fn send_if_modified<F: FnOnce(&mut T) -> bool>(&self, modify: F) -> bool {
        let shared = &*self.0;
        let mut value = shared.value.write().unwrap_or_else(PoisonError::into_inner);
        let modified = modify(&mut value);
        if modified {
            let version = shared.version.load(Relaxed);
            shared.version.store(version + 1, Release);
            drop(value);
            shared.changed.notify_all();
        }
        modified
    }

    /// Borrows the latest value.
    pub fn borrow(&self) -> Ref<'_, T> {
        self.0.read(None).0
    }

    /// Makes a receiver that has seen the present value.
    pub fn subscribe(&self) -> Receiver<T> {
        self.0.receiver(self.0.version.load(Acquire))
    }

    /// Whether the channel has no receiver. [`subscribe`](Self::subscribe) opens it again.
    pub fn is_closed(&self) -> bool {
        self.receiver_count() == 0
    }

    /// Waits until the channel has no receiver. It may miss a moment without any.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future changes nothing.
    pub async fn closed(&self) {
        let closed = || self.is_closed().then_some(());
        self.0.receivers_gone.wait_until(closed).await;
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        self.0.receivers.load(Acquire)
    }

    /// How many senders there are.
    pub fn sender_count(&self) -> usize {
        self.0.senders.strong()
    }

    /// Whether both send to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: Default> Default for Sender<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.0.senders.add();
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        if self.0.senders.remove() {
            self.0.changed.notify_all();
        }
    }
}

/// Reads the value, and waits for it to change. A clone has seen what the original has.
#[derive(Debug)]
pub struct Receiver<T> {
    shared: Arc<Shared<T>>,
    seen: u64,
}

impl<T> Receiver<T> {
    /// Borrows the latest value, and does not mark it as seen.
    #[inline]
    pub fn borrow(&self) -> Ref<'_, T> {
        self.shared.read(Some(self.seen)).0
    }

    /// Borrows the latest value, and marks it as seen.
    #[inline]
    pub fn borrow_and_update(&mut self) -> Ref<'_, T> {
        let (value, version) = self.shared.read(Some(self.seen));
        self.seen = version;
        value
    }

    /// Whether a value has been sent since the last one that was seen, even an equal one.
    ///
    /// # Errors
    ///
    /// If every sender has been dropped, whether or not the last value has been seen.
    pub fn has_changed(&self) -> Result<bool, RecvError> {
        match self.is_closed() {
            true => Err(RecvError(())),
            false => Ok(self.shared.version.load(Acquire) != self.seen),
        }
    }

    /// Whether every sender has been dropped.
    pub fn is_closed(&self) -> bool {
        self.shared.is_closed()
    }

    /// Marks the present value as not seen.
    pub fn mark_changed(&mut self) {
        // No channel reaches this version.
        self.seen = u64::MAX;
    }

    /// Marks the present value as seen.
    pub fn mark_unchanged(&mut self) {
        self.seen = self.shared.version.load(Acquire);
    }

    /// Waits for a value that has not been seen, and marks it as seen.
    ///
    /// # Errors
    ///
    /// If every sender has been dropped, and the last value has been seen.
    ///
    /// # Cancel safety
    ///
    /// A wait that is dropped has marked nothing as seen.
    #[inline]
    pub async fn changed(&mut self) -> Result<(), RecvError> {
        let Self { shared, seen } = self;
        let outcome = || {
            // In this order, so that the last version is not missed.
            let (closed, version) = (shared.is_closed(), shared.version.load(Acquire));
            let changed = mem::replace(seen, version) != version;
            changed
                .then_some(Ok(()))
                .or(closed.then_some(Err(RecvError(()))))
        };
        shared.changed.wait_until(outcome).await
    }

    /// Waits for a value that `f` accepts, and borrows it. `f` gets the present value first, seen or
    /// not, and then the latest one after each change. Each of those is marked as seen.
    ///
    /// # Errors
    ///
    /// If every sender has been dropped, and `f` has refused the last value.
    ///
    /// # Cancel safety
    ///
    /// A wait that is dropped has marked as seen only values that `f` refused.
    pub async fn wait_for(
        &mut self,
        mut f: impl FnMut(&T) -> bool,
    ) -> Result<Ref<'_, T>, RecvError> {
        let (shared, seen, mut first) = (&*self.shared, &mut self.seen, true);
        let outcome = move || {
            let closed = shared.is_closed();
            if mem::take(&mut first) || shared.version.load(Acquire) != *seen {
                let value;
                (value, *seen) = shared.read(Some(*seen));
                if f(&value) {
                    return Some(Ok(value));
                }
            }
            closed.then_some(Err(RecvError(())))
        };
        shared.changed.wait_until(outcome).await
    }

    /// Whether both read one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        self.shared.receiver(self.seen)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        if self.shared.receivers.fetch_sub(1, AcqRel) == 1 {
            self.shared.receivers_gone.notify_all();
        }
    }
}
