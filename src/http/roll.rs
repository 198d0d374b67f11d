//! The roll of a server's open connections and their requests, and the orders that end them.
//!
//! **Invariant:** a connection is on the roll from before its task starts until that task and every
//! one of its requests are gone. Entries are made and orders given by the one future that accepts,
//! so none is made after an order. A request takes only its own connection's lock.
//!
//! An order is stored and then the task is woken; the task registers its waker and then reads the
//! order. `AtomicWaker` orders the two, so one side sees the other.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;
use std::{error, fmt};

use futures::task::AtomicWaker;
use slab::Slab;
use tendu_executor::sync::Mutex;
use tokio::sync::Notify;

/// What the server wants of a connection. It only ever rises.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Serve,
    /// Finish the requests in flight, and take no more.
    Finish,
    Quit,
}

#[derive(Default)]
pub(super) struct Roll {
    open: Mutex<Slab<Arc<Record>>>,
    emptied: Notify,
}

#[derive(Default)]
struct Record {
    order: AtomicU8,
    task: AtomicWaker,
    requests: Mutex<Slab<Arc<str>>>,
}

impl Roll {
    pub(super) fn enrol(self: &Arc<Self>) -> Arc<Entry> {
        let record = Arc::<Record>::default();
        let key = self.open.lock().insert(record.clone());
        let roll = self.clone();
        Arc::new(Entry { roll, key, record })
    }

    fn records(&self) -> Vec<Arc<Record>> {
        let open = self.open.lock();
        open.iter().map(|(_, record)| record.clone()).collect()
    }

    pub(super) fn order(&self, order: Order) {
        for record in self.records() {
            record.order.fetch_max(order as u8, Release);
            record.task.wake();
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
        let (records, mut requests) = (self.records(), Vec::new());
        for record in &records {
            let labels = record.requests.lock();
            requests.extend(labels.iter().map(|(_, label)| label.to_string()));
        }
        self.order(Order::Quit);
        requests.sort_unstable();
        (!records.is_empty()).then_some(Abandoned {
            connections: records.len(),
            requests,
        })
    }
}

/// Keeps a connection on the roll.
pub(super) struct Entry {
    roll: Arc<Roll>,
    key: usize,
    record: Arc<Record>,
}

impl Entry {
    /// Has `waker` woken by the next order.
    pub(super) fn listen(&self, waker: &Waker) {
        self.record.task.register(waker);
    }

    #[inline]
    pub(super) fn order(&self) -> Order {
        let order = self.record.order.load(Acquire);
        [Order::Serve, Order::Finish, Order::Quit][usize::from(order)]
    }

    pub(super) fn begin_request(self: &Arc<Self>, label: Arc<str>) -> InFlight {
        InFlight {
            key: self.record.requests.lock().insert(label),
            connection: self.clone(),
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut open = self.roll.open.lock();
        // Not the last reference to the record, so no waker is dropped under the lock.
        open.remove(self.key);
        let was_last = open.is_empty();
        drop(open);
        if was_last {
            self.roll.emptied.notify_one();
        }
    }
}

/// Keeps a request, and so its connection, on the roll.
pub(super) struct InFlight {
    connection: Arc<Entry>,
    key: usize,
}

impl InFlight {
    pub(super) fn label(&self) -> Arc<str> {
        self.connection.record.requests.lock()[self.key].clone()
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        self.connection.record.requests.lock().remove(self.key);
    }
}

/// What a graceful shutdown gave up on at its [deadline](super::Serve::shutdown_timeout).
///
/// It is the [inner error](std::io::Error::downcast) of the server's `TimedOut`.
#[derive(Clone, PartialEq, Eq)]
pub struct Abandoned {
    connections: usize,
    requests: Vec<String>,
}

impl Abandoned {
    /// How many connections were still open.
    pub fn connections(&self) -> usize {
        self.connections
    }

    /// The method and path of each request whose response was not complete, in alphabetical order.
    pub fn requests(&self) -> &[String] {
        &self.requests
    }
}

impl fmt::Display for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Keeps the message to a line or two.
        const MOST_NAMED: usize = 10;

        let (connections, requests) = (self.connections, self.requests.len());
        write!(
            f,
            "at its deadline, the HTTP server's shutdown abandoned {connections} connection(s) \
             with {requests} request(s)"
        )?;
        let mut alike = self.requests.chunk_by(PartialEq::eq);
        for (index, same) in alike.by_ref().take(MOST_NAMED).enumerate() {
            write!(f, "{} {:?}", if index == 0 { ":" } else { "," }, same[0])?;
            if same.len() > 1 {
                write!(f, " ({} times)", same.len())?;
            }
        }
        match alike.flatten().count() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

/// The same words as `Display`, since this is what an error from `main` prints.
impl fmt::Debug for Abandoned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Abandoned({self})")
    }
}

impl error::Error for Abandoned {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_groups_escapes_and_stays_short() {
        let roll = Arc::<Roll>::default();
        let connection = roll.enrol();
        let labels = ["GET /\"\n", "GET /a", "GET /a"].map(String::from);
        let labels = labels
            .into_iter()
            .chain((0..10).map(|n| format!("PUT /{n}")));
        let _held: Vec<_> = labels
            .map(|it| connection.begin_request(it.into()))
            .collect();
        drop(connection.begin_request("GET /finished".into()));

        let message = roll.abandon().unwrap().to_string();
        let start = r#"1 connection(s) with 13 request(s): "GET /\"\n", "GET /a" (2 times), "PUT"#;
        assert!(message.contains(start), "{message}");
        assert!(message.ends_with(r#""PUT /7" and 2 more"#), "{message}");
    }
}
