//! The descriptors that one seat watches, by the key that their events carry.
//!
//! An event that has been fetched outlives the deletion of its descriptor, and by then its place
//! in the table may be another's. So a key also holds a serial number, and an event whose key is
//! not the entry's is dropped.

use std::os::fd::RawFd;
use std::sync::Arc;
use std::task::Waker;

use slab::Slab;
use tendu_executor::sync::Mutex;
use tendu_executor::sync::atomic::{AtomicBool, Ordering};

use super::Ready;
use super::readiness::Readiness;
use crate::sys::{self, Events, Poller};

/// The low bits of a key are its index, and the rest its serial number. This leaves room for more
/// descriptors than a process can open, and `usize::MAX`, which the poller keeps, is never a key.
const INDEX_BITS: u32 = if usize::BITS >= 64 { 32 } else { 24 };
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;

struct Entry {
    key: usize,
    fd: RawFd,
    readiness: Arc<Readiness>,
}

#[derive(Default)]
struct Table {
    entries: Slab<Entry>,
    serial: usize,
    closed: bool,
}

pub(crate) struct Registry {
    table: Mutex<Table>,
    /// Lets a busy seat without descriptors skip the system call. Relaxed: a stale value only puts
    /// an event off to the next turn, and a turn that sleeps does not ask.
    empty: AtomicBool,
}

impl Registry {
    pub(crate) fn new() -> Registry {
        Registry {
            table: Mutex::new(Table::default()),
            empty: AtomicBool::new(true),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.empty.load(Ordering::Relaxed)
    }

    /// Returns the key for the descriptor's events, or `None` if the seat has closed.
    pub(crate) fn insert(&self, fd: RawFd, readiness: &Arc<Readiness>) -> Option<usize> {
        let table = &mut *self.table.lock();
        if table.closed {
            return None;
        }
        table.serial = table.serial.wrapping_add(1);
        let key = table.serial << INDEX_BITS | table.entries.vacant_key();
        let readiness = readiness.clone();
        table.entries.insert(Entry { key, fd, readiness });
        self.empty.store(false, Ordering::Relaxed);
        Some(key)
    }

    /// The caller still holds the entry's readiness, so no waker is dropped under the lock.
    pub(crate) fn remove(&self, key: usize) {
        let mut table = self.table.lock();
        table.entries.try_remove(key & INDEX_MASK);
        (self.empty).store(table.entries.is_empty(), Ordering::Relaxed);
    }

    /// Records `events`, and takes the wakers of the tasks that waited for them.
    pub(crate) fn dispatch(&self, poller: &Poller, events: &Events, wakers: &mut Vec<Waker>) {
        let mut events = events.iter().peekable();
        if events.peek().is_none() {
            return;
        }
        let table = self.table.lock();
        for event in events {
            if let Some(entry) = table.entries.get(event.key & INDEX_MASK)
                && entry.key == event.key
            {
                poller.quieten(entry.fd, event.ready);
                entry.readiness.report(event.ready, sys::ONE_SHOT, wakers);
            }
        }
    }

    /// Takes every waker and refuses descriptors from now on.
    pub(crate) fn close(&self, wakers: &mut Vec<Waker>) {
        let mut table = self.table.lock();
        table.closed = true;
        self.empty.store(true, Ordering::Relaxed);
        for (_, entry) in std::mem::take(&mut table.entries) {
            entry.readiness.report(Ready::EMPTY, true, wakers);
        }
    }
}
