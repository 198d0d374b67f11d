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
    is_closed: bool,
}

#[derive(Default)]
pub(crate) struct Registry {
    table: Mutex<Table>,
    /// Lets a busy shard without descriptors skip the system call. Relaxed: a stale value only puts
    /// an event off to the next poll, and a wait that sleeps does not ask.
    len: AtomicUsize,
}

impl Registry {
    pub(crate) fn is_empty(&self) -> bool {
        self.len.load(Relaxed) == 0
    }

    /// Returns the token for the descriptor's events, or `None` if the shard has closed.
    pub(crate) fn insert(&self, fd: RawFd, readiness: Arc<Readiness>) -> Option<usize> {
        let mut table = Some(self.table.lock()).filter(|table| !table.is_closed)?;
        let serial = table.serial.wrapping_add(1 << KEY_BITS);
        table.serial = serial;
        self.len.fetch_add(1, Relaxed);
        let key = table.entries.insert(Entry {
            serial,
            fd,
            readiness,
        });
        Some(serial | key as usize)
    }

    /// The caller still holds the entry's readiness, so no waker is dropped under the lock.
    pub(crate) fn remove(&self, token: usize) {
        let mut table = self.table.lock();
        if table.entries.remove(key_of(token)).is_some() {
            self.len.fetch_sub(1, Relaxed);
        }
    }

    /// Records and clears `events`, and takes the wakers of the tasks that waited for them.
    pub(super) fn dispatch(&self, poller: &Poller, events: &mut Events, wakers: &mut Vec<Waker>) {
        let mut table = None;
        for (token, ready) in events.drain(..) {
            let table = table.get_or_insert_with(|| self.table.lock());
            if let Some(entry) = table.entries.get(key_of(token))
                && entry.serial | key_of(token) as usize == token
            {
                let ready = poller.acknowledge(entry.fd, ready);
                entry.readiness.report(ready, sys::ONE_SHOT, wakers);
            }
        }
    }

    /// Takes every waker and refuses descriptors from now on.
    pub(super) fn close(&self, wakers: &mut Vec<Waker>) {
        let mut table = self.table.lock();
        table.is_closed = true;
        self.len.store(0, Relaxed);
        for entry in std::mem::take(&mut table.entries).into_values() {
            entry.readiness.report(Ready::EMPTY, true, wakers);
        }
    }
}

fn key_of(token: usize) -> Key {
    (token % (1 << KEY_BITS)) as Key
}
