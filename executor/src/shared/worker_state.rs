//! What a thread that polls tasks shows to the monitor and to the diagnostics.
//!
//! Apart from `watched`, nothing here is part of a protocol, so these are the standard library's
//! atomics also under loom.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, AtomicUsize};

use tendu_diagnostics::{HeldPoll, OsThread, PollingThread};

use crate::policy::record::Class;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::task::{Meta, Origin};

/// A number that one thread writes, with no atomic read-modify-write, and any thread reads.
#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.set(self.0.load(Relaxed) + amount);
    }

    #[inline]
    pub(crate) fn set(&self, value: u64) {
        self.0.store(value, Release);
    }

    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.load(Acquire)
    }
}

/// The task that a thread is polling.
#[derive(Clone, Copy)]
pub(crate) struct Running {
    pub(crate) origin: Origin,
    pub(crate) location: &'static Location<'static>,
}

// Aligned so that no two threads' counters share a cache line or its prefetched twin.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct WorkerState {
    /// Goes up as a poll starts and as it ends, so it is odd during one.
    pub(crate) steps: Counter,
    origin: Counter,
    location: AtomicPtr<Location<'static>>,
    /// The step of the last poll in which the monitor found the thread held, times 4, plus how.
    finding: AtomicU64,
    /// When the thread last did its maintenance, woke up, or began a poll in the slow lane.
    pub(crate) checked_at: Counter,
    /// Polls left until its next maintenance. The monitor shortens it if the thread is late.
    pub(crate) countdown: Counter,
    /// Its CPU clock before the last poll that was measured.
    pub(crate) cpu_before_poll: Counter,
    pub(crate) spawned: Counter,
    pub(crate) finished: Counter,
    pub(crate) steals: Counter,
    pub(crate) busy_nanos: Counter,
    pub(crate) lane_polls: Counter,
    /// The seat that the thread holds or held last.
    pub(crate) seat: AtomicUsize,
    /// The class of the running poll plus 1, if it is in the slow lane.
    lane: AtomicU8,
    /// Whether the thread may be in user code that the monitor should look at.
    pub(crate) active: AtomicBool,
    /// Whether it is on the alarm's list.
    pub(super) watched: AtomicBool,
    /// What the running poll says it is doing, in place of its task's name.
    pub(crate) label: Mutex<Option<Arc<str>>>,
    /// The thread. On a current-thread runtime that is whichever last called `block_on`.
    thread: Mutex<Option<OsThread>>,
}

impl WorkerState {
    pub(crate) fn bind_to_this_thread(&self) {
        *self.thread.lock() = Some(OsThread::current());
    }

    /// What stands for this thread as the holder of a seat. It is never 0.
    #[inline]
    pub(crate) fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Copies what others may want to know, since the task could be freed while they read it.
    #[inline]
    pub(crate) fn start_poll(&self, task: &Meta) {
        self.origin.set(task.origin.0);
        let location = std::ptr::from_ref(task.location).cast_mut();
        self.location.store(location, Release);
        self.steps.add(1);
    }

    /// The task of the poll that `steps`, read earlier, stands for, if that poll is still running.
    pub(crate) fn running(&self, steps: u64) -> Option<Running> {
        let origin = Origin(self.origin.get());
        // SAFETY: the pointer is null or came from a `&'static Location`.
        let location = unsafe { self.location.load(Acquire).as_ref() }?;
        (steps % 2 == 1 && self.steps.get() == steps).then_some(Running { origin, location })
    }

    /// The same poll, as the reporter wants it.
    pub(crate) fn held_poll(self: &Arc<Self>, steps: u64) -> Option<HeldPoll> {
        Some(HeldPoll {
            location: self.running(steps)?.location,
            thread: self.clone(),
            number: steps,
        })
    }

    /// Tells the thread, for when the poll of `steps` ends, how that poll held it.
    pub(crate) fn set_finding(&self, steps: u64, class: Class) {
        self.finding.fetch_max(4 * steps + class as u64, Relaxed);
    }

    /// How the monitor has found the running poll to hold this thread, if it has.
    #[inline]
    pub(crate) fn finding(&self) -> Option<Class> {
        let finding = self.finding.load(Relaxed);
        (finding / 4 == self.steps.get()).then(|| Class::ALL[finding as usize % 4])
    }

    pub(crate) fn set_lane(&self, class: Option<Class>) {
        self.lane
            .store(class.map_or(0, |class| class as u8 + 1), Relaxed);
    }

    pub(crate) fn lane(&self) -> Option<Class> {
        Some(Class::ALL[usize::from(self.lane.load(Relaxed).checked_sub(1)?)])
    }
}

impl PollingThread for WorkerState {
    fn os_thread(&self) -> OsThread {
        self.thread.lock().expect("it is bound before it is active")
    }

    fn poll_number(&self) -> u64 {
        self.steps.get()
    }
}
