//! The channels and locks of the Tendu runtime. Programs use them through `tendu::sync`.
//!
//! Each layer stands on those above it in this table.
//!
//! | Module | Owns |
//! |---|---|
//! | `lock` | Storing wakers under the lock that guards every few words of shared state |
//! | `wait_queue` | Wakers in order of arrival, found again by ticket |
//! | `chunk_queue` | Messages in order, in memory that follows their number |
//! | `event` | Waking everyone who waits for a condition |
//! | `semaphore` | Permits, given out first come, first served |
//! | `mutex`, `rwlock`, `once`, `mpsc` | Users of the semaphore |
//! | `watch`, `broadcast`, `barrier` | Users of the event |
//! | `notify`, `oneshot`, `channel` | One lock each |
//!
//! Two rules hold throughout. A wait passes through the task's budget before it looks at anything.
//! Wakers are cloned, called and dropped, and messages are dropped, with no lock held.

#[macro_use]
mod macros;

mod barrier;
pub mod broadcast;
pub mod channel;
mod chunk_queue;
mod event;
mod handle_count;
mod lock;
#[cfg(all(test, tendu_loom))]
mod models;
pub mod mpsc;
mod mutex;
mod notify;
mod once;
pub mod oneshot;
mod rwlock;
mod semaphore;
mod timer;
mod wait_queue;
pub mod watch;

pub use barrier::{Barrier, BarrierWaitResult};
pub use mutex::{
    MappedMutexGuard, Mutex, MutexGuard, OwnedMappedMutexGuard, OwnedMutexGuard, TryLockError,
};
pub use notify::Notify;
pub use once::{OnceCell, SetError, SetOnce, SetOnceError};
pub use rwlock::{
    OwnedRwLockMappedWriteGuard, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock,
    RwLockMappedWriteGuard, RwLockReadGuard, RwLockWriteGuard,
};
pub use semaphore::{
    AcquireError, OwnedSemaphorePermit, Semaphore, SemaphorePermit, TryAcquireError,
};

/// The futures that have names.
pub mod futures {
    pub use crate::notify::{Notified, OwnedNotified};
}
