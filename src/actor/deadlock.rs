//! Finding actors that wait for each other in a cycle.
//!
//! A `handle` that has waited for another actor for a while adds an edge to a graph, and looks for
//! a path that leads back to itself. An edge begins to count only when it is added or renewed, and
//! that is done under one lock, so whoever does it last for a cycle sees all of it. A wait that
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
use std::task::{Context, Poll, Wake, Waker, ready};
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
/// The actor drops it when its `handle` for that message returns or spawns a task. From then on any
/// task may have the `Reply`.
#[derive(Default)]
pub(super) struct Note {
    pub(super) exceeds_mailbox: AtomicBool,
}

/// A waker that remembers that it has been woken.
struct FlagWaker {
    waker: Waker,
    is_woken: AtomicBool,
}

impl FlagWaker {
    fn new(cx: &Context<'_>) -> Arc<Self> {
        Arc::new(Self {
            waker: cx.waker().clone(),
            is_woken: AtomicBool::new(false),
        })
    }
}

impl Wake for FlagWaker {
    fn wake(self: Arc<Self>) {
        self.is_woken.store(true, Relaxed);
        self.waker.wake_by_ref();
    }
}

struct Edge {
    to: ActorId,
    /// The note of an `ask`. A `send` has none.
    question: Option<Weak<Note>>,
    /// An answer wakes this, so it is noticed even if the `ask` is not polled.
    waker: Arc<FlagWaker>,
    gives_way: bool,
}

impl Edge {
    /// Whether the wait can end only if `to` gets further.
    fn counts(&self) -> bool {
        let has_question = |note: &Weak<Note>| note.strong_count() > 0;
        !self.gives_way
            && !self.waker.is_woken.load(Relaxed)
            && self.question.as_ref().is_none_or(has_question)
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
        let send = send.or(edge.question.is_none().then_some(key));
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
    question: Option<Weak<Note>>,
    delay: Sleep,
    key: Option<Key>,
}

impl Wait {
    /// A wait for the answer to a `question`, or else for room.
    pub(super) fn new(to: ActorId, question: Option<&Arc<Note>>) -> Self {
        Self {
            to,
            question: question.map(Arc::downgrade),
            delay: sleep(question.map_or(SEND_DELAY, |_| ASK_DELAY)),
            key: None,
        }
    }

    /// Ready when the `send` must give way.
    pub(super) fn poll_for_room(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(Pin::new(&mut self.delay).poll(cx));
        self.poll_edge(FlagWaker::new(cx))
    }

    /// Polls `answer`. Gives `None` when the `ask` must give way.
    pub(super) fn poll_for_answer<F: Future>(
        &mut self,
        cx: &mut Context<'_>,
        mut answer: Pin<&mut F>,
    ) -> Poll<Option<F::Output>> {
        if let Poll::Ready(answer) = answer.as_mut().poll(cx) {
            return Poll::Ready(Some(answer));
        }
        ready!(Pin::new(&mut self.delay).poll(cx));
        let waker = FlagWaker::new(cx);
        match answer.poll(&mut Context::from_waker(&waker.clone().into())) {
            Poll::Ready(answer) => Poll::Ready(Some(answer)),
            Poll::Pending => self.poll_edge(waker).map(|()| None),
        }
    }

    /// Adds or renews the edge, and ends the cycles that go through it.
    fn poll_edge(&mut self, waker: Arc<FlagWaker>) -> Poll<()> {
        static NEXT_WAIT: AtomicU64 = AtomicU64::new(0);

        let from = HANDLING.get();
        if self.key.is_some_and(|key| key.0 != from) {
            self.remove_edge();
        }
        if from == 0 {
            return Poll::Pending;
        }
        ADDED_EDGE.set(true);
        let key = *(self.key).get_or_insert_with(|| (from, NEXT_WAIT.fetch_add(1, Relaxed)));

        let (mut graph, mut to_wake) = (GRAPH.get().lock(), Vec::new());
        let edge = Edge {
            to: self.to,
            question: self.question.clone(),
            waker,
            gives_way: graph.get(&key).is_some_and(|it| it.gives_way),
        };
        let _dropped_after_the_lock = graph.insert(key, edge);
        while let Some(victim) = find_victim(&graph, key) {
            let edge = graph.get_mut(&victim).expect("it was just found");
            edge.gives_way = true;
            to_wake.extend((victim != key).then(|| Waker::from(edge.waker.clone())));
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
