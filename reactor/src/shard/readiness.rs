//! What is known of one descriptor, and the tasks that wait to know more.
//!
//! **An event against a clearing.** A task reads the state, makes its call, gets `WouldBlock`, and
//! clears the readiness. An event between the call and the clearing must survive, because an edge
//! is not reported twice. So the state counts events, and a clearing takes effect only if the count
//! is the one that was read before the call. The count is 40 bits wide, so it does not wrap.
//!
//! **An event against a wait.** An event changes the state and then takes the wakers under the
//! lock. A task stores its waker under the lock and then reads the state again. Whichever has the
//! lock second sees what the other did. Either miss would be a hang.
//!
//! The state also holds what the poller is *armed* for. Whoever takes that away wakes every
//! waiter, and each of them arms the poller again for itself.

use std::collections::BTreeMap;
use std::task::Waker;

use tendu_executor::spin_lock::Lock;
use tendu_executor::sync::atomic::{AtomicU64, Ordering};

use crate::interest::{Direction, Interest};
use crate::ready::Ready;

/// The state at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Snapshot {
    /// Reported or assumed, and not disproved since.
    ready: Ready,
    /// The interests that the poller will report.
    armed: Ready,
    /// The interests for which no call has failed yet. A new socket can nearly always be
    /// written and often be read, and one that never waits is never shown to a poller.
    untried: Ready,
    events: u64,
}

impl Snapshot {
    #[inline]
    fn unpack(word: u64) -> Snapshot {
        Snapshot {
            ready: Ready(word as u8),
            armed: Ready((word >> 8) as u8),
            untried: Ready((word >> 16) as u8),
            events: word >> 24,
        }
    }

    #[inline]
    fn pack(self) -> u64 {
        let sets = [self.ready.0, self.armed.0, self.untried.0, 0];
        u64::from(u32::from_le_bytes(sets)) | self.events << 24
    }

    /// The part of the reported readiness that answers `interest`.
    #[inline]
    pub(crate) fn ready(self, interest: Interest) -> Ready {
        self.ready & interest.satisfied_by()
    }

    #[inline]
    pub(crate) fn is_worth_trying(self, interest: Interest) -> bool {
        !self.ready(interest).is_empty() || self.untried.intersects(interest.0)
    }

    #[inline]
    pub(crate) fn is_armed_for(self, interest: Interest) -> bool {
        self.armed & interest.0 == interest.0
    }

    /// Whether a TCP transfer that came up short has emptied, or filled, the socket's buffer.
    ///
    /// A read also stops short before the end of the stream, an error or an urgent mark, and if
    /// the edge of those has come already there will be no other.
    #[inline]
    pub(crate) fn trusts_short_count(self, direction: Direction) -> bool {
        let mut obstacles = Ready::WRITE_CLOSED | Ready::ERROR;
        obstacles |= (Ready::READ_CLOSED | Ready::URGENT).when(direction == Direction::Read);
        self.ready.intersects(Interest::from(direction).0) && !self.ready.intersects(obstacles)
    }
}

/// Where a waiter keeps its waker.
pub(crate) enum WakerSlot<'a> {
    /// A `poll_*` call. Nothing says when its caller loses interest, so each direction keeps only
    /// the latest.
    Latest(Direction),
    /// A future, which keeps the number it is given, and [removes](Readiness::remove_waiter) its
    /// waker when it is dropped.
    Own(&'a mut Option<u64>),
}

#[derive(Default)]
struct Waiters {
    /// Indexed by `Direction`.
    latest: [Option<Waker>; 2],
    /// In order of arrival. A tree, unlike a slab, shrinks when a crowd has gone.
    own: BTreeMap<u64, (Interest, Waker)>,
    arrivals: u64,
}

pub(crate) struct Readiness {
    state: AtomicU64,
    waiters: Lock<Waiters>,
}

impl Readiness {
    pub(crate) fn new() -> Readiness {
        let state = Snapshot {
            untried: Ready::ALL,
            ..Snapshot::unpack(0)
        };
        Readiness {
            state: AtomicU64::new(state.pack()),
            waiters: Lock::new(Waiters::default()),
        }
    }

    /// Acquire, with the release in `update`: a call made after counting an event sees its cause.
    #[inline]
    pub(crate) fn snapshot(&self) -> Snapshot {
        Snapshot::unpack(self.state.load(Ordering::Acquire))
    }

    #[inline]
    fn update(&self, change: impl Fn(&mut Snapshot)) {
        let _ = (self.state).fetch_update(Ordering::AcqRel, Ordering::Acquire, |word| {
            let mut state = Snapshot::unpack(word);
            change(&mut state);
            Some(state.pack())
        });
    }

    /// Records that a call for `interest`, made after `before` was read, disproved `ready`.
    #[inline]
    pub(crate) fn clear(&self, before: Snapshot, interest: Interest, ready: Ready) {
        // A closed end can open again, as when a FIFO gets a new writer, so it is cleared like the
        // rest. But if it has not, there will be no second edge, so the poller is asked afresh.
        let closed = Ready::READ_CLOSED | Ready::WRITE_CLOSED;
        self.update(|state| {
            if state.events == before.events {
                if (state.ready & ready).intersects(closed) {
                    state.armed = state.armed - interest.0;
                }
                state.ready = state.ready - ready;
                state.untried = state.untried - interest.0;
            }
        });
    }

    /// Counts `ready` as reported, until a call disproves it.
    pub(crate) fn assume_ready(&self, ready: Ready) {
        self.update(|state| state.ready |= ready);
    }

    /// Makes calls wait for the first event.
    pub(crate) fn assume_not_ready(&self) {
        self.update(|state| state.untried = Ready::EMPTY);
    }

    /// Records that the poller is about to be armed for `interest` too, and returns the sum.
    pub(crate) fn arm(&self, interest: Interest) -> Interest {
        self.update(|state| state.armed |= interest.0);
        Interest(self.snapshot().armed | interest.0)
    }

    /// Records an event, and takes the wakers of those who waited for it. If it left the poller
    /// `disarmed`, that is everyone.
    #[inline]
    pub(crate) fn report(&self, ready: Ready, disarmed: bool, wakers: &mut Vec<Waker>) {
        self.update(|state| {
            state.ready |= ready;
            state.events += 1;
            if disarmed {
                state.armed = Ready::EMPTY;
            }
        });
        let ends = |interest: Interest| disarmed || ready.intersects(interest.satisfied_by());
        let Waiters { latest, own, .. } = &mut *self.waiters.lock();
        for direction in [Direction::Read, Direction::Write] {
            wakers.extend(latest[direction as usize].take_if(|_| ends(direction.into())));
        }
        if !own.is_empty() {
            let ended = own.extract_if(.., |_, (interest, _)| ends(*interest));
            wakers.extend(ended.map(|(_, (_, waker))| waker));
        }
    }

    /// Stores `waker`, after which the caller must take a new snapshot.
    pub(crate) fn add_waiter(&self, slot: WakerSlot<'_>, interest: Interest, waker: &Waker) {
        let waker = waker.clone();
        let mut waiters = self.waiters.lock();
        let replaced = match slot {
            WakerSlot::Latest(direction) => waiters.latest[direction as usize].replace(waker),
            WakerSlot::Own(number) => {
                waiters.arrivals += 1;
                let number = *number.get_or_insert(waiters.arrivals);
                waiters.own.insert(number, (interest, waker)).map(|it| it.1)
            }
        };
        drop((waiters, replaced));
    }

    pub(crate) fn remove_waiter(&self, number: u64) {
        // The waker is dropped after the lock is released.
        let _removed = self.waiters.lock().own.remove(&number);
    }

    /// How many wakers are stored.
    pub(crate) fn waiters(&self) -> usize {
        let Waiters { latest, own, .. } = &*self.waiters.lock();
        latest.iter().flatten().count() + own.len()
    }
}
