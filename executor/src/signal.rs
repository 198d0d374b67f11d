//! The waker of a `block_on`.
//!
//! The sleeper changes *awake* to the way in which it will sleep, and a waker swaps in *woken*. If
//! the waker is first, the sleeper's change fails; if not, the waker learns whom to unpark. A lost
//! wake here is a hang.

use std::sync::Arc;
use std::task::Wake;

use crate::Scheduler;
use crate::sync::atomic::AtomicU8;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sync::{Mutex, thread};

const AWAKE: u8 = 0;
const WOKEN: u8 = 1;
const PARKED: u8 = 2;
/// Asleep in the driver of a current-thread scheduler.
const IN_DRIVER: u8 = 3;

pub(crate) struct Signal {
    state: AtomicU8,
    thread: thread::Thread,
    /// The scheduler whose seat the thread holds.
    pub(crate) driving: Mutex<Option<Scheduler>>,
}

impl Signal {
    /// For the calling thread to sleep on.
    pub(crate) fn new() -> Self {
        Self {
            state: AtomicU8::new(AWAKE),
            thread: thread::current(),
            driving: Mutex::default(),
        }
    }

    #[inline]
    pub(crate) fn is_woken(&self) -> bool {
        self.state.load(Acquire) == WOKEN
    }

    /// Takes the wake, if any. The caller then looks at everything that it could have been for.
    #[inline]
    pub(crate) fn reset(&self) {
        if self.is_woken() {
            self.state.swap(AWAKE, AcqRel);
        }
    }

    /// Sleeps until there has been a wake.
    pub(crate) fn park(&self) {
        let _ = self.state.compare_exchange(AWAKE, PARKED, AcqRel, Acquire);
        while !self.is_woken() {
            thread::park();
        }
    }

    /// Announces a sleep in the driver, unless there has been a wake.
    pub(crate) fn sleep_in_driver(&self) -> bool {
        self.state
            .compare_exchange(AWAKE, IN_DRIVER, AcqRel, Acquire)
            .is_ok()
    }

    pub(crate) fn wake_from_driver(&self) {
        let _ = self
            .state
            .compare_exchange(IN_DRIVER, AWAKE, Relaxed, Relaxed);
    }

    /// Wakes the thread, through `unpark_driver` if that is where it sleeps.
    #[inline]
    pub(crate) fn raise(&self, unpark_driver: impl FnOnce()) {
        match self.state.swap(WOKEN, AcqRel) {
            PARKED => self.thread.unpark(),
            IN_DRIVER => unpark_driver(),
            _ => {}
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.raise(|| self.driving.lock().iter().for_each(Scheduler::unpark_all));
    }
}
