//! The descriptors that one shard watches, by the token that their events carry.
//!
//! An event that has been fetched outlives the deletion of its descriptor, and by then its place
//! in the table may be another's. So a token also holds a serial number, and an event whose token
//! is not the entry's is dropped.

use std::os::fd::RawFd;
use std::sync::Arc;
use std::task::Waker;

use tendu_executor::sync::Mutex;
use tendu_executor::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::readiness::Readiness;
use crate::ready::Ready;
use crate::slab::{Key, Slab};
use crate::sys::{self, Events, Poller};

/// The low bits of a token are its key, and the rest its serial number. This leaves room for more
/// descriptors than a process can open, and `usize::MAX`, which the poller keeps, is never a token.
const KEY_BITS: u32 = if usize::BITS >= 64 { 32 } else { 24 };

struct Entry {
    /// The token without the key.
    serial: usize,
    fd: RawFd,
    readiness: Arc<Readiness>,
}

#[derive(Default)]
struct Table {
    entries: Slab<Entry>,
    serial: usize,
}

pub(crate) struct Registry {
    /// `None` once closed.
    table: Mutex<Option<Table>>,
    /// Lets a busy shard without descriptors skip the system call. Relaxed: a stale value only puts
    /// an event off to the next poll, and a wait that sleeps does not ask.
    len: AtomicUsize,
}

impl Registry {
    pub(super) fn new() -> Registry {
        Registry {
            table: Mutex::new(Some(Table::default())),
            len: AtomicUsize::new(0),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len.load(Relaxed) == 0
    }

    /// Returns the token for the descriptor's events, or `None` if the shard has closed.
    pub(crate) fn insert(&self, fd: RawFd, readiness: &Arc<Readiness>) -> Option<usize> {
        let mut table = self.table.lock();
        let Table { entries, serial } = table.as_mut()?;
        *serial = serial.wrapping_add(1 << KEY_BITS);
        let key = entries.insert(Entry {
            serial: *serial,
            fd,
            readiness: readiness.clone(),
        });
        self.len.fetch_add(1, Relaxed);
        Some(*serial | key as usize)
    }

    /// The caller still holds the entry's readiness, so no waker is dropped under the lock.
    pub(crate) fn remove(&self, token: usize) {
        if let Some(table) = &mut *self.table.lock() {
            table.entries.remove(key_of(token));
            self.len.fetch_sub(1, Relaxed);
        }
    }

    /// Records and clears `events`, and takes the wakers of the tasks that waited for them.
    pub(super) fn dispatch(&self, poller: &Poller, events: &mut Events, wakers: &mut Vec<Waker>) {
        if sys::decode(events).next().is_some()
            && let Some(table) = &*self.table.lock()
        {
            for (token, ready) in sys::decode(events) {
                if let Some(entry) = table.entries.get(key_of(token))
                    && entry.serial | key_of(token) as usize == token
                {
                    let ready = poller.acknowledge(entry.fd, ready);
                    entry.readiness.report(ready, sys::ONE_SHOT, wakers);
                }
            }
        }
        events.0.clear();
    }

    /// Takes every waker and refuses descriptors from now on.
    pub(super) fn close(&self, wakers: &mut Vec<Waker>) {
        let mut table = self.table.lock();
        self.len.store(0, Relaxed);
        for entry in (table.take().into_iter()).flat_map(|table| table.entries.into_values()) {
            entry.readiness.report(Ready::EMPTY, true, wakers);
        }
    }
}

fn key_of(token: usize) -> Key {
    (token % (1 << KEY_BITS)) as Key
}
