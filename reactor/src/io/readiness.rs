//! What is known of one descriptor, and the tasks that wait to know more.
//!
//! **An event against a clearing.** A task reads the state, makes its call, gets `WouldBlock`, and
//! clears the readiness. An event between the call and the clearing must survive, because an edge
//! is not reported twice. So the state counts events, and a clearing takes effect only if the count
//! is the one that was read before the call. The count is 40 bits wide, so it does not come round.
//!
//! **An event against a wait.** An event changes the state and then takes the wakers under the
//! lock. A task stores its waker under the lock and then reads the state again. Whichever has the
//! lock second sees what the other did. Either miss would be a hang.
//!
//! The state also holds what the poller is *armed* for. Whoever takes that away wakes every
//! waiter, and each of them arms the poller again for itself.

use std::task::Waker;

use slab::Slab;
use tendu_executor::sync::Mutex;
use tendu_executor::sync::atomic::{AtomicU64, Ordering};

use super::{Direction, Interest, Ready};

/// The state at one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Snapshot {
    /// Reported, and not disproved since.
    ready: Ready,
    /// Bits of the `Interest` that the poller will report.
    armed: u8,
    /// Bits of the `Interest` for which no call has failed yet. A new socket can nearly always be
    /// written and often be read, and one that never waits is never shown to a poller.
    untried: u8,
    events: u64,
}

impl Snapshot {
    #[inline]
    fn unpack(word: u64) -> Snapshot {
        Snapshot {
            ready: Ready(word as u8),
            armed: (word >> 8) as u8,
            untried: (word >> 16) as u8,
            events: word >> 24,
        }
    }

    #[inline]
    fn pack(self) -> u64 {
        u64::from(self.ready.0)
            | u64::from(self.armed) << 8
            | u64::from(self.untried) << 16
            | self.events << 24
    }

    /// The part of the reported readiness that answers `interest`.
    #[inline]
    pub(crate) fn ready(self, interest: Interest) -> Ready {
        self.ready & interest.satisfied_by()
    }

    #[inline]
    pub(crate) fn is_worth_trying(self, interest: Interest) -> bool {
        !self.ready(interest).is_empty() || self.untried & interest.bits() != 0
    }

    #[inline]
    pub(crate) fn is_armed_for(self, interest: Interest) -> bool {
        self.armed & interest.bits() == interest.bits()
    }

    /// Whether a TCP transfer that came up short has emptied, or filled, the socket's buffer.
    ///
    /// It takes an event to know. A read also stops short before the end of the stream, an error
    /// or an urgent mark, and if the edge of those has come already there will be no other.
    #[inline]
    pub(crate) fn trusts_short_count(self, direction: Direction) -> bool {
        let obstacles = Ready::WRITE_CLOSED | Ready::ERROR;
        let (plain, obstacles) = match direction {
            Direction::Read => (
                Ready::READABLE,
                obstacles | Ready::READ_CLOSED | Ready::URGENT,
            ),
            Direction::Write => (Ready::WRITABLE, obstacles),
        };
        self.ready & (plain | obstacles) == plain
    }
}

/// Where a waiter keeps its waker.
pub(crate) enum Perch<'a> {
    /// A `poll_*` call. Nothing says when its caller loses interest, so each direction keeps only
    /// the latest.
    Latest(Direction),
    /// A future, which holds its key and [`leaves`](Readiness::leave) when it is dropped.
    Own(&'a mut Option<usize>),
}

struct Waiter {
    interest: Interest,
    waker: Option<Waker>,
}

struct Waiters {
    /// Indexed by `Direction`.
    latest: [Waiter; 2],
    own: Slab<Waiter>,
    /// How many of them have a waker.
    waiting: usize,
}

pub(crate) struct Readiness {
    state: AtomicU64,
    waiters: Mutex<Waiters>,
}

impl Readiness {
    pub(crate) fn new() -> Readiness {
        let state = Snapshot {
            ready: Ready::EMPTY,
            armed: 0,
            untried: u8::MAX,
            events: 0,
        };
        let latest = [Direction::Read, Direction::Write].map(|direction| Waiter {
            interest: direction.into(),
            waker: None,
        });
        Readiness {
            state: AtomicU64::new(state.pack()),
            waiters: Mutex::new(Waiters {
                latest,
                own: Slab::new(),
                waiting: 0,
            }),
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

    /// Records that a call, made after `before` was read, found nothing to do for `interest`.
    #[inline]
    pub(crate) fn clear(&self, before: Snapshot, interest: Interest) {
        // A closed end can open again, as when a FIFO gets a new writer, so it is cleared like the
        // rest. But if it has not, there will be no second edge, so the poller is asked afresh.
        let closed = Ready::READ_CLOSED | Ready::WRITE_CLOSED;
        self.update(|state| {
            if state.events == before.events {
                if state.ready(interest).intersects(closed) {
                    state.armed &= !interest.bits();
                }
                state.ready = state.ready - interest.satisfied_by();
                state.untried &= !interest.bits();
            }
        });
    }

    /// Records that the poller is about to be armed for `interest` too, and returns the sum.
    pub(crate) fn arm(&self, interest: Interest) -> Interest {
        self.update(|state| {
            state.armed |= interest.bits();
        });
        Interest::from_bits(self.snapshot().armed).map_or(interest, |armed| armed | interest)
    }

    /// Records an event, and takes the wakers of those who waited for it. If it left the poller
    /// `disarmed`, that is everyone.
    #[inline]
    pub(crate) fn report(&self, ready: Ready, disarmed: bool, wakers: &mut Vec<Waker>) {
        self.update(|state| {
            state.ready |= ready;
            state.events += 1;
            if disarmed {
                state.armed = 0;
            }
        });
        let Waiters {
            latest,
            own,
            waiting,
        } = &mut *self.waiters.lock();
        for waiter in latest.iter_mut().chain(own.iter_mut().map(|it| it.1)) {
            if (disarmed || ready.intersects(waiter.interest.satisfied_by()))
                && let Some(waker) = waiter.waker.take()
            {
                wakers.push(waker);
                *waiting -= 1;
            }
        }
    }

    /// Stores `waker`, after which the caller must take a new snapshot. Returns whether it is the
    /// only waiter.
    pub(crate) fn wait(&self, perch: Perch<'_>, interest: Interest, waker: &Waker) -> bool {
        // Declared before the guard, so that the waker it ends up with is dropped after it.
        let mut waker = Some(waker.clone());
        let waiters = &mut *self.waiters.lock();
        let waiter = match perch {
            Perch::Latest(direction) => &mut waiters.latest[direction as usize],
            Perch::Own(key) => {
                let key = *key.get_or_insert_with(|| {
                    let waker = None;
                    waiters.own.insert(Waiter { interest, waker })
                });
                &mut waiters.own[key]
            }
        };
        std::mem::swap(&mut waiter.waker, &mut waker);
        waiters.waiting += usize::from(waker.is_none());
        waiters.waiting == 1
    }

    /// Whether no task waits but the caller, which has stored a waker for `interest`. If an event
    /// has taken that since, the one that is left is another's.
    pub(crate) fn is_sole_waiter(&self, interest: Interest) -> bool {
        self.waiters.lock().waiting <= 1 && self.snapshot().ready(interest).is_empty()
    }

    /// Removes the waiter that was given `key`.
    pub(crate) fn leave(&self, key: usize) {
        let mut waiters = self.waiters.lock();
        let waiter = waiters.own.remove(key);
        waiters.waiting -= usize::from(waiter.waker.is_some());
        if waiters.own.is_empty() {
            // An event walks every place that has been used, so forget a crowd that has gone.
            waiters.own.clear();
        }
        drop(waiters);
        drop(waiter);
    }
}
