//! Finding actors that wait for each other in a cycle.
//!
//! A `handle` that has waited for another actor for a while adds an edge to a graph, and looks for
//! a path that leads back to itself. Edges are added under one lock and an edge that has stopped
//! counting never counts again, so whoever adds the last edge of a cycle sees all of it. A wait that
//! ends in time costs a timer, and never touches the graph.
//!
//! One wait of the cycle then *gives way*. If any waits for room in a mailbox, that one does, by
//! exceeding the mailbox's size. Otherwise the `ask` that found the cycle fails.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use tendu_executor::sync::Mutex;
use tendu_executor::wake_all;

use crate::fork::PerProcess;
use crate::time::{Sleep, sleep};

/// How long a `send` waits before it looks for a cycle. It only keeps short waits off the lock.
const SEND_DELAY: Duration = Duration::from_millis(1);

/// The same for an `ask`. A cycle that a short timeout or a forwarded reply ends is never an error.
const ASK_DELAY: Duration = Duration::from_secs(1);

/// The address of an actor's channel. It is never 0.
pub(super) type ActorId = usize;

thread_local! {
    /// The actor whose `handle` this thread is polling, or 0.
    pub(super) static HANDLING: Cell<ActorId> = const { Cell::new(0) };
    /// Whether that poll has added an edge.
    pub(super) static ADDED_EDGE: Cell<bool> = const { Cell::new(false) };
}

/// Goes with a message from one `handle` to another, if it is a question or exceeds the mailbox.
///
/// A question's `Reply` holds it, and so does the actor until its `handle` for that message returns.
#[derive(Default)]
pub(super) struct Note {
    pub(super) exceeds_mailbox: AtomicBool,
}

/// What a `handle` waits for.
#[derive(Clone)]
enum Need {
    Room,
    Answer(Weak<Note>),
}

struct Edge {
    to: ActorId,
    need: Need,
    waker: Option<Waker>,
    gives_way: bool,
}

impl Edge {
    /// Whether the wait can end only if `to` gets further. A reply that has outlived its `handle`
    /// does not count, since any task may have it by now.
    fn counts(&self) -> bool {
        match &self.need {
            Need::Room => !self.gives_way,
            Need::Answer(note) => !self.gives_way && note.strong_count() == 2,
        }
    }
}

/// The waiting actor, and a number that tells its waits apart.
type Key = (ActorId, u64);
type Graph = BTreeMap<Key, Edge>;

static GRAPH: PerProcess<Mutex<Graph>> = PerProcess::new();

fn keys_of(actor: ActorId) -> RangeInclusive<Key> {
    (actor, 0)..=(actor, u64::MAX)
}

/// The edge that must give way, if `start` is part of a cycle.
fn find_victim(graph: &Graph, start: Key) -> Option<Key> {
    let mut visited = BTreeSet::new();
    // Each edge to follow, with the first wait for room on the path to it.
    let mut stack = vec![(start, None)];
    while let Some((key, send)) = stack.pop() {
        let edge = &graph[&key];
        if !edge.counts() || !visited.insert(edge.to) {
            continue;
        }
        let send = send.or(matches!(edge.need, Need::Room).then_some(key));
        if edge.to == start.0 {
            return Some(send.unwrap_or(start));
        }
        stack.extend(graph.range(keys_of(edge.to)).map(|(&key, _)| (key, send)));
    }
    None
}

/// Removes the edges of a `handle` that has returned, and has left their futures alive elsewhere.
pub(super) fn remove_edges(actor: ActorId) {
    let mut graph = GRAPH.get().lock();
    let edges = Vec::from_iter(graph.extract_if(keys_of(actor), |_, _| true));
    drop(graph);
    drop(edges);
}

/// One wait of a `handle` for the actor `to`.
pub(super) struct Wait {
    to: ActorId,
    need: Need,
    delay: Sleep,
    key: Option<Key>,
}

impl Wait {
    pub(super) fn for_room(to: ActorId) -> Self {
        Self::new(to, Need::Room, SEND_DELAY)
    }

    pub(super) fn for_answer(to: ActorId, note: &Arc<Note>) -> Self {
        Self::new(to, Need::Answer(Arc::downgrade(note)), ASK_DELAY)
    }

    fn new(to: ActorId, need: Need, delay: Duration) -> Self {
        Self {
            to,
            need,
            delay: sleep(delay),
            key: None,
        }
    }

    /// Ready when this wait must give way.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        static NEXT_WAIT: AtomicU64 = AtomicU64::new(0);

        ready!(Pin::new(&mut self.delay).poll(cx));
        let from = HANDLING.get();
        if self.key.is_some_and(|key| key.0 != from) {
            self.remove_edge();
        }
        if from == 0 {
            return Poll::Pending;
        }
        ADDED_EDGE.set(true);
        let key = *(self.key).get_or_insert_with(|| (from, NEXT_WAIT.fetch_add(1, Relaxed)));
        let (mut waker, mut to_wake) = (Some(cx.waker().clone()), Vec::new());

        let mut graph = GRAPH.get().lock();
        let is_new = !graph.contains_key(&key);
        let edge = graph.entry(key).or_insert_with(|| Edge {
            to: self.to,
            need: self.need.clone(),
            waker: None,
            gives_way: false,
        });
        std::mem::swap(&mut edge.waker, &mut waker);
        while is_new && let Some(victim) = find_victim(&graph, key) {
            let edge = graph.get_mut(&victim).expect("it was just found");
            edge.gives_way = true;
            to_wake.extend(edge.waker.take_if(|_| victim != key));
        }
        let gives_way = graph[&key].gives_way;
        drop(graph);

        wake_all(to_wake);
        match gives_way {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }

    fn remove_edge(&mut self) {
        if let Some(key) = self.key.take() {
            // A statement of its own, so that the waker is dropped after the lock.
            let edge = GRAPH.get().lock().remove(&key);
            drop(edge);
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.remove_edge();
    }
}
