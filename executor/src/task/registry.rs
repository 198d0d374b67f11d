//! Every task that has been pending and has not finished, and the names of those that have one.
//!
//! The registry keeps a detached task alive when nothing else can wake it, and lets shutdown and
//! the dump find it. It has a shard for each seat, so a lock is contended only when a task ends on
//! another seat than the one it first waited on.
//!
//! Closing and inserting take the shard's lock, so either `close` finds a task or its `insert`
//! finds the shard closed. Both abort it.

use std::collections::HashMap;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::raw::TaskRef;
use super::{Id, Meta, Traits};
use crate::sync::Mutex;

/// A shard that has held more tasks than this gives its memory back when it empties.
const KEPT_SLOTS: usize = 1 << 16;

/// Where a task is in the registry.
#[derive(Clone, Copy)]
pub(super) struct Key {
    pub(super) shard: u16,
    pub(super) slot: u32,
}

pub(crate) struct Registry {
    shards: Box<[CachePadded<Mutex<Shard>>]>,
}

#[derive(Default)]
struct Shard {
    slots: Vec<Option<TaskRef>>,
    free: Vec<u32>,
    names: HashMap<Id, Arc<str>>,
    closed: bool,
}

impl Registry {
    pub(crate) fn new(seats: usize) -> Self {
        Self {
            shards: (0..seats).map(|_| CachePadded::default()).collect(),
        }
    }

    pub(super) fn insert(&self, seat: usize, task: TaskRef) {
        let mut shard = self.shards[seat].lock();
        let slot = shard.free.pop().unwrap_or_else(|| {
            shard.slots.push(None);
            u32::try_from(shard.slots.len() - 1).expect("memory runs out first")
        });
        task.meta().set_key(Key {
            shard: seat as u16,
            slot,
        });
        if shard.closed {
            // The task is being polled, so this only marks it to be polled again.
            task.abort();
        }
        shard.slots[slot as usize] = Some(task);
    }

    /// Forgets a task that is ending, if it was ever entered or named.
    #[inline]
    pub(crate) fn remove(&self, meta: &Meta) {
        if meta.is(Traits::NAMED) {
            self.shard_of_name(meta.id).lock().names.remove(&meta.id);
        }
        if let Some(key) = meta.key() {
            let mut shard = self.shards[usize::from(key.shard)].lock();
            // Not the last reference: the caller holds the task's runnable.
            shard.slots[key.slot as usize] = None;
            shard.free.push(key.slot);
            if shard.slots.len() > KEPT_SLOTS && shard.is_empty() {
                (shard.slots, shard.free) = Default::default();
            }
        }
    }

    pub(crate) fn set_name(&self, meta: &Meta, name: Arc<str>) {
        meta.set(Traits::NAMED);
        self.shard_of_name(meta.id)
            .lock()
            .names
            .insert(meta.id, name);
    }

    pub(crate) fn name(&self, id: Id) -> Option<Arc<str>> {
        self.shard_of_name(id).lock().names.get(&id).cloned()
    }

    fn shard_of_name(&self, id: Id) -> &Mutex<Shard> {
        &self.shards[id.block() % self.shards.len()]
    }

    /// Aborts every task that is here or comes later.
    pub(crate) fn close(&self) {
        for shard in &self.shards {
            let mut shard = shard.lock();
            shard.closed = true;
            // A wake only queues the task, so no user code runs under the lock.
            shard.slots.iter().flatten().for_each(TaskRef::abort);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.shards.iter().all(|shard| shard.lock().is_empty())
    }

    /// Shows `visit` each task, under its shard's lock.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&Meta)) {
        for shard in &self.shards {
            shard
                .lock()
                .slots
                .iter()
                .flatten()
                .for_each(|task| visit(task.meta()));
        }
    }
}

impl Shard {
    fn is_empty(&self) -> bool {
        self.free.len() == self.slots.len()
    }
}
