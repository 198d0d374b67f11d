//! What a worker thread shows to the monitor, to thieves and to the diagnostics.
//!
//! # Losing a seat
//!
//! A thread's [`Status`] is the one word that says whether it holds a seat. The monitor takes the
//! seat away by changing *busy* to *unseated*; the thread reads the word after every poll and every
//! push. A thread may act as a seat for a moment after it has lost it, and that is harmless: it
//! uses only its own queue, and the driver lets any thread turn a seat without waiting.
//!
//! Searching and sleeping are different, as the idle counts and the driver allow one thread per
//! seat. So a thread first changes *busy* to *resting*. Both changes are compare-and-swaps of the
//! same word, so only one of them happens.

use std::num::NonZeroU64;
use std::panic::Location;
use std::sync::Arc;

use crossbeam_deque::{Steal, Stealer};

use crate::Id;
use crate::sync::Mutex;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64, AtomicUsize};
use crate::sys::Probe;
use crate::task::{Meta, Runnable};

const UNSEATED: u8 = 0;
const BUSY: u8 = 1;
/// Busy, and asked by the monitor to do its chores when the current poll returns.
const NUDGED: u8 = 2;
const RESTING: u8 = 3;

#[derive(Default)]
pub(crate) struct Status(AtomicU8);

impl Status {
    /// Whether the thread may go straight on to its next poll.
    #[inline]
    pub(crate) fn is_undisturbed(&self) -> bool {
        self.0.load(Relaxed) == BUSY
    }

    #[inline]
    pub(crate) fn is_unseated(&self) -> bool {
        self.0.load(Relaxed) == UNSEATED
    }

    pub(crate) fn is_busy(&self) -> bool {
        matches!(self.0.load(Acquire), BUSY | NUDGED)
    }

    pub(crate) fn sit(&self) {
        self.0.store(BUSY, Release);
    }

    pub(crate) fn nudge(&self) {
        self.change(NUDGED, |status| status == BUSY);
    }

    /// Makes a nudged or resting thread plainly busy. Fails if it has lost its seat.
    pub(crate) fn resume(&self) -> bool {
        self.is_undisturbed() || self.change(BUSY, |status| status != UNSEATED)
    }

    /// Fails if the thread has lost its seat. Otherwise it keeps the seat until it resumes.
    pub(crate) fn rest(&self) -> bool {
        self.change(RESTING, |status| status != UNSEATED)
    }

    /// Takes the seat of a busy thread. Fails for any other.
    pub(crate) fn unseat(&self) -> bool {
        self.change(UNSEATED, |status| matches!(status, BUSY | NUDGED))
    }

    /// Takes the seat even from a resting thread, which is right only if nobody is to have it next.
    pub(crate) fn dismiss(&self) {
        self.0.swap(UNSEATED, AcqRel);
    }

    fn change(&self, to: u8, from: impl Fn(u8) -> bool) -> bool {
        self.0
            .fetch_update(AcqRel, Acquire, |status| from(status).then_some(to))
            .is_ok()
    }
}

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
    pub(crate) id: Id,
    pub(crate) location: &'static Location<'static>,
}

// Aligned so that no two threads' counters share a cache line or its prefetched twin.
#[repr(align(128))]
pub(crate) struct Watch {
    pub(crate) status: Status,
    /// Goes up as a poll starts and as it ends, so it is odd during one.
    pub(crate) steps: Counter,
    task: Counter,
    location: AtomicPtr<Location<'static>>,
    /// When the thread last did its chores or woke up, by the scheduler's clock.
    pub(crate) checked_at: Counter,
    pub(crate) spawned: Counter,
    pub(crate) finished: Counter,
    pub(crate) steals: Counter,
    pub(crate) parks: Counter,
    pub(crate) busy_nanos: Counter,
    /// The seat that the thread holds or held last. Changed only under the crew's lock.
    pub(crate) seat: AtomicUsize,
    /// The far end of the thread's run queue.
    pub(crate) queue: Stealer<Runnable>,
    /// The same for the place at its front, which thieves leave alone.
    front: Stealer<Runnable>,
    /// The length of a current-thread run queue, which has no far end.
    pub(crate) private_depth: Counter,
    /// What the running poll says it is doing, in place of its task's name.
    pub(crate) label: Mutex<Option<Arc<str>>>,
    pub(crate) probe: Mutex<Option<Probe>>,
}

impl Watch {
    pub(crate) fn new((queue, front): (Stealer<Runnable>, Stealer<Runnable>)) -> Self {
        Self {
            status: Status::default(),
            steps: Counter::default(),
            task: Counter::default(),
            location: AtomicPtr::default(),
            checked_at: Counter::default(),
            spawned: Counter::default(),
            finished: Counter::default(),
            steals: Counter::default(),
            parks: Counter::default(),
            busy_nanos: Counter::default(),
            seat: AtomicUsize::new(0),
            queue,
            front,
            private_depth: Counter::default(),
            label: Mutex::default(),
            probe: Mutex::default(),
        }
    }

    /// Copies what others may want to know, since the task could be freed while they read it.
    #[inline]
    pub(crate) fn start_poll(&self, task: &Meta) {
        self.task.set(task.id.0.get());
        self.location
            .store(std::ptr::from_ref(task.location).cast_mut(), Release);
        self.steps.add(1);
    }

    #[inline]
    pub(crate) fn end_poll(&self) {
        self.steps.add(1);
    }

    /// The task of the poll that `steps`, read earlier, stands for, if that poll is still running.
    pub(crate) fn running(&self, steps: u64) -> Option<Running> {
        let id = Id(NonZeroU64::new(self.task.get())?);
        // SAFETY: the pointer is null or came from a `&'static Location`.
        let location = unsafe { self.location.load(Acquire).as_ref() }?;
        (steps % 2 == 1 && self.steps.get() == steps).then_some(Running { id, location })
    }

    /// Takes the tasks that are in the thread's queue now, oldest first.
    pub(crate) fn take_queue(&self) -> impl Iterator<Item = Runnable> {
        [&self.front, &self.queue].into_iter().flat_map(|queue| {
            let steal = || loop {
                match queue.steal() {
                    Steal::Retry => {}
                    settled => break settled.success(),
                }
            };
            std::iter::from_fn(steal).take(queue.len())
        })
    }
}
