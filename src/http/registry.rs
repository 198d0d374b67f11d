//! A server's open connections and their requests, and the phases in which it ends them.
//!
//! **Invariant:** a connection is registered from before its task starts until that task and every
//! one of its requests are gone. The one future that accepts both registers connections and moves
//! them to a later phase, so none is registered after that. A request takes only its own
//! connection's lock.
//!
//! A phase is stored and then the task is woken; the task registers its waker and then reads the
//! phase. `AtomicWaker` orders the two, so one side sees the other.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};

use futures_util::task::AtomicWaker;
use slab::Slab;
use tendu_executor::sync::Mutex;
use tendu_sync::Notify;

use super::Abandoned;
use super::activity::Activity;
use crate::task::AbortHandle;

/// What the server wants of a connection. It only ever rises.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Serving,
    /// Finish the requests in flight, and take no more.
    Draining,
    Closed,
}

#[derive(Default)]
pub(super) struct Registry {
    /// A tree, because it gives its memory back after a burst of connections.
    open: Mutex<BTreeMap<u64, Weak<Connection>>>,
    next_id: AtomicU64,
    emptied: Notify,
}

impl Registry {
    pub(super) fn register(self: &Arc<Self>, activity: Arc<Activity>) -> Arc<Connection> {
        let id = self.next_id.fetch_add(1, Relaxed);
        let connection = Arc::new(Connection {
            registry: self.clone(),
            id,
            phase: AtomicU8::new(Phase::Serving as u8),
            requests: Mutex::default(),
            last_name: Mutex::default(),
            activity,
        });
        self.open.lock().insert(id, Arc::downgrade(&connection));
        connection
    }

    fn connections(&self) -> Vec<Arc<Connection>> {
        let open = self.open.lock();
        open.values().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn advance_to(&self, phase: Phase) {
        for connection in self.connections() {
            connection.phase.fetch_max(phase as u8, Release);
            connection.activity.task.wake();
        }
    }

    /// Waits until no connection is left. For one caller at a time.
    pub(super) async fn emptied(&self) {
        while !self.open.lock().is_empty() {
            self.emptied.notified().await;
        }
    }

    /// Ends the connections that are left, and lists them, if there are any.
    pub(super) fn abandon(&self) -> Option<Abandoned> {
        let connections = self.connections();
        let requests = connections.iter().flat_map(|it| it.requests());
        let mut requests = Vec::from_iter(requests.map(|request| match request.name.get() {
            Some(name) => name.to_string(),
            None => format!("{} *", request.method),
        }));
        self.advance_to(Phase::Closed);
        requests.sort_unstable();
        (!connections.is_empty()).then_some(Abandoned {
            connections: connections.len(),
            requests,
        })
    }
}

/// A connection, which is registered as long as this lives.
pub(super) struct Connection {
    registry: Arc<Registry>,
    id: u64,
    phase: AtomicU8,
    requests: Mutex<Slab<Weak<InFlight>>>,
    /// A client often asks for the same route again, and its name is then not made again.
    last_name: Mutex<Option<Arc<str>>>,
    pub(super) activity: Arc<Activity>,
}

impl Connection {
    #[inline]
    pub(super) fn phase(&self) -> Phase {
        [Phase::Serving, Phase::Draining, Phase::Closed][usize::from(self.phase.load(Acquire))]
    }

    pub(super) fn begin_request(self: &Arc<Self>, method: &'static str) -> Arc<InFlight> {
        let mut requests = self.requests.lock();
        let place = requests.vacant_entry();
        let request = Arc::new(InFlight {
            connection: self.clone(),
            key: place.key(),
            method,
            name: OnceLock::new(),
            stream: Stream::default(),
        });
        place.insert(Arc::downgrade(&request));
        request
    }

    /// The requests in flight. They are dropped after the lock, which their destructor takes.
    pub(super) fn requests(&self) -> Vec<Arc<InFlight>> {
        let requests = self.requests.lock();
        requests.iter().filter_map(|(_, it)| it.upgrade()).collect()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let mut open = self.registry.open.lock();
        open.remove(&self.id);
        let was_last = open.is_empty();
        drop(open);
        if was_last {
            self.registry.emptied.notify_one();
        }
    }
}

/// A request, from its head until the last byte of its response has been written.
pub(super) struct InFlight {
    pub(super) connection: Arc<Connection>,
    key: usize,
    pub(super) method: &'static str,
    /// The method and the route, once a router has matched one.
    pub(super) name: OnceLock<Arc<str>>,
    pub(super) stream: Stream,
}

/// The progress of an HTTP/2 response. Over HTTP/1 nothing here changes.
#[derive(Default)]
pub(super) struct Stream {
    /// The pieces of the response that hyper has taken and not yet written.
    pub(super) unsent_chunks: AtomicUsize,
    pub(super) sent_bytes: AtomicU64,
    /// Woken when the last unsent piece has been written.
    pub(super) body: AtomicWaker,
    /// Aborting the task resets the stream.
    pub(super) task: OnceLock<AbortHandle>,
}

impl InFlight {
    /// Names the request by the route that a router has matched.
    pub(super) fn set_route(&self, route: &str) {
        let is_same = |name: &Arc<str>| {
            name.strip_suffix(route).and_then(|it| it.strip_suffix(' ')) == Some(self.method)
        };
        let mut last = self.connection.last_name.lock();
        last.take_if(|name| !is_same(name));
        let name = last.get_or_insert_with(|| [self.method, " ", route].concat().into());
        self.name.get_or_init(|| name.clone());
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.connection.requests.lock().remove(self.key);
        // The connection may now be idle. If its task has just found this request under the lock,
        // the phase that it had read is seen here too.
        if self.connection.phase() == Phase::Draining {
            self.connection.activity.task.wake();
        }
    }
}
