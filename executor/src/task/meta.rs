//! What Tendu keeps in each task's allocation.

use std::any::TypeId;
use std::hash::{Hash, Hasher};
use std::panic::Location;
use std::ptr::{self, NonNull};
use std::sync::Weak;
// A task is made on one thread and run on others, always through `async-task`'s own atomics, which
// loom cannot see. So these are the standard library's.
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32};
use std::task::Waker;

use tendu_diagnostics::{Id, Instruments};

use crate::policy::record::Record;

/// The right to poll a task once.
pub(crate) type Runnable = async_task::Runnable<Meta>;

/// Whatever runs a task. It must stay alive until it has been told that each of its tasks finished.
pub(crate) trait Owner: Send + Sync {
    /// Queues a woken task, or gives it back unless this thread is known to keep the owner alive:
    /// once the task is queued it may finish, and the owner be freed. `yielded` says that the task
    /// was woken during its own poll, which has just returned on this thread.
    fn schedule(&self, task: Runnable, yielded: bool) -> Option<Runnable>;

    /// Queues a woken task. The caller holds a reference to the owner.
    fn schedule_from_outside(&self, task: Runnable);

    /// Called after each poll that was pending, before the task can be queued again.
    fn suspended(&self, task: &Meta, waker: &PolledWaker<'_>);

    /// Called when the task's future has been dropped.
    fn finished(&self, task: &Meta);

    /// Where samples and panics are recorded, if anywhere.
    fn instruments(&self) -> Option<&Instruments> {
        None
    }
}

/// The waker that `async-task` made for the poll that has just returned.
pub(crate) struct PolledWaker<'a>(pub(super) &'a Waker);

/// An owner's reference to itself. Its tasks point at this, because that takes only one word.
pub(crate) type OwnerRef = Weak<dyn Owner>;

/// Facts about a task that only its spawner, and then the thread that polls it, may set.
#[derive(Clone, Copy)]
pub(crate) struct Flags(u16);

impl Flags {
    const BITS: u32 = 5;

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

/// Something that any thread may ask of a task's next poll.
#[derive(Clone, Copy)]
pub(crate) enum Request {
    /// Drop the future. This one is never taken back.
    Abort = 1,
    /// Note where the task waits.
    Trace = 2,
    /// Time the poll, and the delay before it.
    Sample = 4,
}

const SITE_BITS: u32 = 10;

/// How many spawn sites are told apart. Two that share a number are suspected together.
pub(crate) const SITES: usize = 1 << SITE_BITS;

/// A task's id, and in the low bits the number of its spawn site: a hash of the place and of the
/// future's type, since a library may spawn many kinds of task from one line.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Origin(pub(crate) u64);

impl Origin {
    #[inline]
    fn new<F: 'static>(location: &'static Location<'static>) -> Self {
        /// A `TypeId` is a hash already, so adding up its bytes is enough, and folds to a constant.
        struct Sum(u64);
        impl Hasher for Sum {
            #[inline]
            fn write(&mut self, bytes: &[u8]) {
                let add = |sum: u64, &byte| sum.rotate_left(8).wrapping_add(u64::from(byte));
                self.0 = bytes.iter().fold(self.0, add);
            }
            #[inline]
            fn finish(&self) -> u64 {
                self.0
            }
        }
        let mut kind = Sum(0);
        TypeId::of::<F>().hash(&mut kind);
        let key = kind.finish() ^ ptr::from_ref(location).addr() as u64;
        // Fibonacci hashing.
        let site = key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - SITE_BITS);
        Self(Id::next().get() << SITE_BITS | site)
    }

    #[inline]
    pub(crate) fn id(self) -> Option<Id> {
        Id::new(self.0 >> SITE_BITS)
    }

    #[inline]
    pub(crate) fn site(self) -> usize {
        self.0 as usize % SITES
    }
}

pub(crate) struct Meta {
    /// A blocking job has none. It is not counted, because every worker would write to the count.
    pub(super) owner: Option<NonNull<OwnerRef>>,
    pub(crate) origin: Origin,
    pub(crate) location: &'static Location<'static>,
    /// The task's place in the registry. The slot changes only under the shard's lock.
    pub(super) slot: AtomicU32,
    pub(super) shard: AtomicU8,
    /// The [`Flags`], and above them the [`Record`].
    flags: AtomicU16,
    requests: AtomicU8,
}

// SAFETY: the pointer stands for a `&OwnerRef`, which is `Send` and `Sync`.
unsafe impl Send for Meta {}
// SAFETY: as above.
unsafe impl Sync for Meta {}

impl Meta {
    /// The metadata for a future of type `F`.
    #[inline]
    pub(crate) fn new<F: 'static>(
        owner: Option<&OwnerRef>,
        location: &'static Location<'_>,
    ) -> Self {
        Self {
            owner: owner.map(NonNull::from),
            origin: Origin::new::<F>(location),
            location,
            slot: AtomicU32::new(0),
            shard: AtomicU8::new(0),
            flags: AtomicU16::new(0),
            requests: AtomicU8::new(0),
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> Id {
        self.origin.id().expect("ids start at 1")
    }

    /// Whether this is a closure for a pool to run, and not a scheduler's task.
    #[inline]
    pub(crate) fn is_job(&self) -> bool {
        self.owner.is_none()
    }

    #[inline]
    pub(crate) fn is(&self, flags: Flags) -> bool {
        self.flags.load(Acquire) & flags.0 != 0
    }

    #[inline]
    pub(crate) fn set(&self, flags: Flags) {
        self.flags
            .store(self.flags.load(Relaxed) | flags.0, Release);
    }

    #[inline]
    pub(crate) fn record(&self) -> Record {
        Record(self.flags.load(Relaxed) >> Flags::BITS)
    }

    /// Only whoever holds the task's runnable, or polls it, may call this.
    pub(crate) fn set_record(&self, record: Record) {
        let flags = self.flags.load(Relaxed) % (1 << Flags::BITS);
        self.flags.store(flags | record.0 << Flags::BITS, Release);
    }

    /// The wake that brings the next poll about publishes the request: `async-task` writes its state
    /// for every wake, also if the task is already scheduled.
    pub(crate) fn request(&self, request: Request) {
        self.requests.fetch_or(request as u8, Relaxed);
    }

    pub(super) fn abort(&self) {
        self.request(Request::Abort);
    }

    /// Whether anything has been requested.
    #[inline]
    pub(super) fn has_requests(&self) -> bool {
        self.requests.load(Relaxed) != 0
    }

    /// Says whether `request` was made, and clears it.
    pub(super) fn take_request(&self, request: Request) -> bool {
        self.requests.fetch_and(!(request as u8), Relaxed) & request as u8 != 0
    }

    #[inline]
    pub(crate) fn is_aborted(&self) -> bool {
        self.requests.load(Relaxed) & Request::Abort as u8 != 0
    }
}
