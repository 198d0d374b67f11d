//! Every task that has been pending and has not finished, and the names of those that have one.
//!
//! The registry keeps a detached task alive when nothing else can wake it, and lets shutdown and
//! the dump find it. A task that ends in its first poll never pays for that. There is a shard for
//! each seat, so a lock is contended only when a task ends on another seat than it first waited on.
//!
//! Closing and inserting take the shard's lock, so either `close` finds a task or its `insert`
//! finds the shard closed. Both abort it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;
use tendu_diagnostics::Id;

use super::meta::{Flags, Meta, PolledWaker};
use super::raw::TaskRef;
use crate::policy::{KEPT_CAPACITY, is_oversized};
use crate::sync::Mutex;

pub(crate) struct Registry {
    shards: Box<[CachePadded<Mutex<Shard>>]>,
}

#[derive(Default)]
struct Shard {
    slots: Vec<Option<TaskRef>>,
    free: Vec<u32>,
    names: HashMap<Id, Arc<str>>,
    /// Walks that have let go of the lock for a moment. No task changes its slot meanwhile.
    walks: usize,
    closed: bool,
}

impl Registry {
    pub(crate) fn new(seats: usize) -> Self {
        let shards = seats.min(usize::from(u8::MAX) + 1);
        Self {
            shards: (0..shards).map(|_| CachePadded::default()).collect(),
        }
    }

    /// Enters the task that is being polled with `waker`.
    #[inline(never)]
    pub(crate) fn insert(&self, seat: usize, waker: &PolledWaker<'_>) {
        let (task, index) = (TaskRef::of_polled(waker), seat % self.shards.len());
        let mut shard = self.shards[index].lock();
        let slot = shard.free.pop().unwrap_or_else(|| {
            shard.slots.push(None);
            u32::try_from(shard.slots.len() - 1).expect("memory runs out first")
        });
        task.meta().shard.store(index as u8, Relaxed);
        task.meta().slot.store(slot, Relaxed);
        task.meta().set(Flags::REGISTERED);
        if shard.closed {
            // The task is being polled, so this only marks it to be polled again.
            task.abort();
        }
        shard.slots[slot as usize] = Some(task);
    }

    /// Forgets a task that is ending, if it was ever entered or named.
    #[inline]
    pub(crate) fn remove(&self, meta: &Meta) {
        if meta.is(Flags::NAMED) {
            let names = &mut self.shard_of_name(meta.id()).lock().names;
            names.remove(&meta.id());
            // An entry is several times the size of a slot.
            if is_oversized(4 * names.len(), 4 * names.capacity()) {
                names.shrink_to_fit();
            }
        }
        if meta.is(Flags::REGISTERED) {
            let mut shard = self.shards[usize::from(meta.shard.load(Relaxed))].lock();
            let slot = meta.slot.load(Relaxed);
            // Not the last reference: the caller holds the task's runnable.
            shard.slots[slot as usize] = None;
            shard.free.push(slot);
            shard.compact_if_sparse();
        }
    }

    pub(crate) fn set_name(&self, meta: &Meta, name: Arc<str>) {
        meta.set(Flags::NAMED);
        let mut shard = self.shard_of_name(meta.id()).lock();
        shard.names.insert(meta.id(), name);
    }

    pub(crate) fn name(&self, id: Id) -> Option<Arc<str>> {
        self.shard_of_name(id).lock().names.get(&id).cloned()
    }

    /// The same for ids that one thread made in a row.
    fn shard_of_name(&self, id: Id) -> &Mutex<Shard> {
        &self.shards[(id.get() / Id::BLOCK) as usize % self.shards.len()]
    }

    /// Aborts every task that is here or comes later.
    pub(crate) fn close(&self) {
        self.shards.iter().for_each(|it| it.lock().closed = true);
        self.for_each(TaskRef::abort);
    }

    /// Shows `visit` each task that is here throughout, under no lock.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&TaskRef)) {
        for shard in &self.shards {
            shard.lock().walks += 1;
            let mut batch = Vec::new();
            for chunk in 0.. {
                let shard = shard.lock();
                let Some(slots) = shard.slots.chunks(KEPT_CAPACITY / 8).nth(chunk) else {
                    break;
                };
                batch.extend(slots.iter().flatten().cloned());
                drop(shard);
                batch.drain(..).for_each(|task| visit(&task));
            }
            let mut shard = shard.lock();
            shard.walks -= 1;
            shard.compact_if_sparse();
        }
    }
}

impl Shard {
    /// Gives back the memory of a burst, by moving the tasks that outlived it to the first slots.
    #[inline]
    fn compact_if_sparse(&mut self) {
        if is_oversized(self.slots.len() - self.free.len(), self.slots.len()) && self.walks == 0 {
            self.slots.retain(Option::is_some);
            self.slots.shrink_to_fit();
            self.free = Vec::new();
            for (slot, task) in self.slots.iter().flatten().enumerate() {
                task.meta().slot.store(slot as u32, Relaxed);
            }
        }
    }
}
