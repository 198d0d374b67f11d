//! Finding where tasks wait, by polling each once more.
//!
//! A future may always be polled again, and one that is still pending must then keep the waker of
//! that poll. So a traced poll gets a waker that no future has seen, and whose `clone` notes the
//! stack before it returns the task's real waker. This works for the futures of any crate, leaves
//! them as they were, and costs nothing in other polls.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::mem::{self, ManuallyDrop};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::task::{RawWaker, RawWakerVTable, Waker};
use std::time::{Duration, Instant};

use super::{Dump, Stacks, TaskState};
use crate::stack::{self, Addresses, Stack, StackReader, Symbols};
use crate::{HeldPoll, Id, lock};

/// A task that joins many futures waits in a few places many times. Later waits are not noted.
const MOST_WAITS: usize = 64;

/// Tasks that have not been polled after this long without any progress are left without stacks.
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(1);
const CHECK_EVERY: Duration = Duration::from_millis(2);

/// The traces that are being taken. Task ids are unique in the process, so one list serves all.
static TRACERS: Mutex<Vec<Weak<Answers>>> = Mutex::new(Vec::new());

#[derive(Default)]
struct Answers {
    state: Mutex<State>,
    all_in: Condvar,
}

#[derive(Default)]
struct State {
    awaited: HashSet<Id>,
    waits: HashMap<Id, Arc<[Addresses]>>,
    /// The values of `waits`, so that a million tasks in one place store it once.
    distinct: HashSet<Arc<[Addresses]>>,
}

/// Collects the stacks for one trace.
pub struct Tracer {
    answers: Arc<Answers>,
    blocked: HashMap<Id, Arc<[Addresses]>>,
    roots: Vec<Id>,
}

impl Tracer {
    /// How many tasks to wake at a time. Other tasks queue behind no more traced polls than this.
    pub const BATCH: usize = 256;

    /// Starts a trace.
    pub fn new() -> Self {
        let answers = Arc::default();
        let mut tracers = lock(&TRACERS);
        tracers.retain(|tracer| tracer.strong_count() > 0);
        tracers.push(Arc::downgrade(&answers));
        Self {
            answers,
            blocked: HashMap::new(),
            roots: Vec::new(),
        }
    }

    /// Notes where the running task `id` is blocked, if it is.
    pub fn read_running(&mut self, id: Id, poll: &HeldPoll) {
        let stack =
            StackReader::default().blocked(poll.thread.os_thread(), true, &|| poll.is_running());
        self.blocked.extend(stack.map(|it| (id, [it].into())));
    }

    /// Expects a [`TracedPoll`] of the task `id`. Call it before waking the task.
    pub fn expect(&self, id: Id) {
        lock(&self.answers.state).awaited.insert(id);
    }

    pub(super) fn expect_root(&mut self, id: Id) {
        self.expect(id);
        self.roots.push(id);
    }

    /// Blocks until the expected polls have happened, or have stopped coming. `has_ended` tells of
    /// the tasks that will never be polled. Returns false if no thread seems to be free to poll.
    pub fn wait(&self, has_ended: impl Fn(Id) -> bool) -> bool {
        let mut state = lock(&self.answers.state);
        let expected = state.awaited.len();
        let (mut left, mut progress_at) = (expected, Instant::now());
        while left > 0 && progress_at.elapsed() < PROGRESS_TIMEOUT {
            let woken = self.answers.all_in.wait_timeout(state, CHECK_EVERY);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            state.awaited.retain(|&id| !has_ended(id));
            if state.awaited.len() < left {
                (left, progress_at) = (state.awaited.len(), Instant::now());
            }
        }
        state.awaited.clear();
        left == 0 || left < expected
    }

    /// Names the frames, which may take a while, and adds them to `dump`.
    pub fn finish(self, mut dump: Dump) -> Dump {
        let waits = mem::take(&mut lock(&self.answers.state).waits);
        let (mut symbols, mut named) = (Symbols::default(), HashMap::new());
        // Different addresses can come to the same lines, and their tasks belong in one group.
        let mut groups = HashSet::<(bool, Stacks)>::new();
        let mut name = |raw: &Arc<[Addresses]>, is_running: bool| {
            let stacks = named.entry(Arc::as_ptr(raw).addr()).or_insert_with(|| {
                let mut stacks: Vec<Stack> = Vec::new();
                for stack in raw.iter().map(|addresses| symbols.stack(addresses)) {
                    if !stacks.iter().any(|it| it.callers().eq(stack.callers())) {
                        stacks.push(stack);
                    }
                }
                let group = (is_running, Stacks::from(stacks));
                groups.insert(group.clone());
                groups.get(&group).map(|(_, stacks)| stacks.clone())
            });
            stacks.clone()
        };
        for task in &mut dump.tasks {
            task.stacks = match task.state {
                TaskState::Running(_) => self.blocked.get(&task.id).and_then(|it| name(it, true)),
                TaskState::Suspended => waits.get(&task.id).and_then(|it| name(it, false)),
            };
        }
        let of_root = |id| name(waits.get(id)?, false);
        dump.roots = self.roots.iter().filter_map(of_root).collect();
        dump
    }
}

impl Default for Tracer {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Tracer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").finish_non_exhaustive()
    }
}

/// One poll whose waits are noted. They go to the traces when this is dropped.
#[derive(Debug)]
pub struct TracedPoll {
    /// Points to `notes`, and owns nothing.
    waker: ManuallyDrop<Waker>,
    notes: Arc<Notes>,
}

#[derive(Debug)]
struct Notes {
    id: Id,
    real: Waker,
    waits: Mutex<Vec<Addresses>>,
}

/// A waker with this table is only ever lent, by `TracedPoll::waker`, and its clones are real
/// wakers. So its data is a live `Notes`, and it is never consumed.
static TABLE: RawWakerVTable = RawWakerVTable::new(
    |data| {
        // SAFETY: see above.
        let real = ManuallyDrop::new(unsafe { note_wait(data) }.clone());
        RawWaker::new(real.data(), real.vtable())
    },
    |_| unreachable!(),
    // SAFETY: see above.
    |data| unsafe { note_wait(data) }.wake_by_ref(),
    |_| unreachable!(),
);

/// # Safety
///
/// `data` points to a `Notes` that outlives `'a`.
unsafe fn note_wait<'a>(data: *const ()) -> &'a Waker {
    // SAFETY: the caller promises it.
    let notes = unsafe { &*data.cast::<Notes>() };
    let mut waits = lock(&notes.waits);
    if waits.len() < MOST_WAITS {
        waits.push(stack::of_this_thread());
    }
    &notes.real
}

impl TracedPoll {
    /// Starts a poll of the task `id`, whose own waker is `real`.
    #[cold]
    pub fn new(id: Id, real: &Waker) -> Self {
        let notes = Arc::new(Notes {
            id,
            real: real.clone(),
            waits: Mutex::default(),
        });
        // SAFETY: the table's functions are safe to call from any thread while `notes` lives.
        let waker = unsafe { Waker::new(Arc::as_ptr(&notes).cast(), &TABLE) };
        let waker = ManuallyDrop::new(waker);
        Self { waker, notes }
    }

    /// The waker to poll with.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }
}

impl Drop for TracedPoll {
    fn drop(&mut self) {
        let mut waits = mem::take(&mut *lock(&self.notes.waits));
        // A `select!` polls its branches in any order.
        waits.sort();
        waits.dedup();
        answer(self.notes.id, waits.into());
    }
}

fn answer(id: Id, waits: Arc<[Addresses]>) {
    for answers in lock(&TRACERS).iter().filter_map(Weak::upgrade) {
        let mut state = lock(&answers.state);
        if !state.awaited.remove(&id) {
            continue;
        }
        let shared = state.distinct.get(&waits).unwrap_or(&waits).clone();
        state.distinct.insert(shared.clone());
        state.waits.insert(id, shared);
        if state.awaited.is_empty() {
            answers.all_in.notify_all();
        }
    }
}
