//! A hierarchical timer wheel that keeps exact deadlines, and has no tick to drive it.
//!
//! Read a deadline as eleven digits of six bits. An entry sits at the level of the highest digit
//! in which its deadline differs from `origin`, in the slot of that digit. No deadline is before
//! `origin`, so the first occupied slot of the lowest occupied level holds the earliest entry.
//!
//! Each slot remembers the earliest deadline that was put in it. The owner sleeps until exactly
//! then, never until the edge of a slot. At that time `origin` moves to that deadline, the entries
//! that have it expire, and the rest of the slot drop to lower levels. So an entry is moved at most
//! ten times, most are cancelled before they are moved once, and the owner wakes in vain only if a
//! slot's earliest entry left and others stayed.
//!
//! Slots are doubly linked lists, in order of arrival, through one slab of entries.

use std::mem;

use crate::slab::{KEY_LIMIT, Key, Slab};
use crate::tick::Tick;

const DIGIT_BITS: u32 = 6;
const SLOTS_PER_LEVEL: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;
const SLOTS: usize = LEVELS * SLOTS_PER_LEVEL;

/// A neighbour in a list: the key of an entry, or, from `FIRST_SLOT` up, the slot at the list's
/// ends.
type Link = u32;
const FIRST_SLOT: Link = KEY_LIMIT;

struct Entry<T> {
    deadline: Tick,
    value: T,
    previous: Link,
    next: Link,
}

/// Meaningful only while its bit in `occupied` is set.
#[derive(Clone, Copy, Default)]
struct Slot {
    first: Link,
    last: Link,
    /// No entry here is due before this.
    earliest: Tick,
}

pub(super) struct Wheel<T> {
    origin: Tick,
    /// A bit for each level that has an occupied slot.
    levels: u16,
    /// For each level, a bit for each occupied slot.
    occupied: [u64; LEVELS],
    /// Empty until the first entry, so that a shard without timers pays nothing.
    slots: Vec<Slot>,
    entries: Slab<Entry<T>>,
}

impl<T> Wheel<T> {
    pub(super) fn new() -> Wheel<T> {
        Wheel {
            origin: Tick::MIN,
            levels: 0,
            occupied: [0; LEVELS],
            slots: Vec::new(),
            entries: Slab::default(),
        }
    }

    /// No entry is due before this. It is some entry's deadline unless that entry has left or moved.
    #[inline]
    pub(super) fn next(&self) -> Tick {
        self.first_slot()
            .map_or(Tick::NEVER, |slot| self.slots[slot].earliest)
    }

    /// Adds an entry. `deadline` must be later than every time given to [`expire`](Self::expire).
    #[inline]
    pub(super) fn insert(&mut self, deadline: Tick, value: T) -> Key {
        if self.slots.is_empty() {
            self.slots = vec![Slot::default(); SLOTS];
        }
        let key = self.entries.insert(Entry {
            deadline,
            value,
            previous: 0,
            next: 0,
        });
        self.link(key);
        key
    }

    #[inline]
    pub(super) fn get_mut(&mut self, key: Key) -> &mut T {
        &mut self.entries[key].value
    }

    /// Gives an entry another deadline, under the same condition as [`insert`](Self::insert).
    #[inline]
    pub(super) fn reschedule(&mut self, key: Key, deadline: Tick) {
        let slot = self.slot_of(deadline);
        let entry = &mut self.entries[key];
        let old = mem::replace(&mut entry.deadline, deadline);
        let alone = entry.previous == entry.next;
        if slot != self.slot_of(old) {
            self.unlink(key);
            self.link(key);
        } else if alone || deadline < self.slots[slot].earliest {
            // The usual reset of an idle timeout ends here, having touched no neighbour.
            self.slots[slot].earliest = deadline;
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, key: Key) -> T {
        self.unlink(key);
        self.release(key)
    }

    /// Moves the values that are due by `now` to `due`, earliest first.
    pub(super) fn expire(&mut self, now: Tick, due: &mut Vec<T>) {
        while let Some(slot) = self.first_slot()
            && self.slots[slot].earliest <= now
        {
            self.origin = self.slots[slot].earliest;
            self.vacate(slot);
            let mut key = self.slots[slot].first;
            while key < FIRST_SLOT {
                let Entry { deadline, next, .. } = self.entries[key];
                if deadline == self.origin {
                    due.push(self.release(key));
                } else {
                    self.link(key);
                }
                key = next;
            }
        }
    }

    pub(super) fn into_values(self) -> impl Iterator<Item = T> {
        self.entries.into_values().map(|entry| entry.value)
    }

    #[inline]
    fn first_slot(&self) -> Option<usize> {
        let level = self.levels.trailing_zeros() as usize;
        let digit = self.occupied.get(level)?.trailing_zeros() as usize;
        Some(level * SLOTS_PER_LEVEL + digit)
    }

    #[inline]
    fn slot_of(&self, deadline: Tick) -> usize {
        debug_assert!(deadline > self.origin);
        let level = ((deadline.0 ^ self.origin.0) | 1).ilog2() / DIGIT_BITS;
        let digit = (deadline.0 >> (level * DIGIT_BITS)) as usize % SLOTS_PER_LEVEL;
        level as usize * SLOTS_PER_LEVEL + digit
    }

    /// Appends an entry to the slot that its deadline belongs in.
    #[inline]
    fn link(&mut self, key: Key) {
        let deadline = self.entries[key].deadline;
        let index = self.slot_of(deadline);
        let (level, bit) = (index / SLOTS_PER_LEVEL, 1 << (index % SLOTS_PER_LEVEL));
        let end = FIRST_SLOT + index as Link;
        let slot = &mut self.slots[index];
        let previous = if self.occupied[level] & bit == 0 {
            self.occupied[level] |= bit;
            self.levels |= 1 << level;
            *slot = Slot {
                first: key,
                last: key,
                earliest: deadline,
            };
            end
        } else {
            slot.earliest = slot.earliest.min(deadline);
            self.entries[slot.last].next = key;
            mem::replace(&mut slot.last, key)
        };
        let entry = &mut self.entries[key];
        (entry.previous, entry.next) = (previous, end);
    }

    #[inline]
    fn unlink(&mut self, key: Key) {
        let Entry { previous, next, .. } = self.entries[key];
        if previous == next {
            return self.vacate((next - FIRST_SLOT) as usize);
        }
        match previous.checked_sub(FIRST_SLOT) {
            Some(slot) => self.slots[slot as usize].first = next,
            None => self.entries[previous].next = next,
        }
        match next.checked_sub(FIRST_SLOT) {
            Some(slot) => self.slots[slot as usize].last = previous,
            None => self.entries[next].previous = previous,
        }
    }

    #[inline]
    fn vacate(&mut self, slot: usize) {
        let level = slot / SLOTS_PER_LEVEL;
        self.occupied[level] &= !(1 << (slot % SLOTS_PER_LEVEL));
        if self.occupied[level] == 0 {
            self.levels &= !(1 << level);
        }
    }

    /// Frees an entry that is in no slot.
    #[inline]
    fn release(&mut self, key: Key) -> T {
        let entry = self.entries.remove(key);
        entry.expect("the key names a live entry").value
    }
}

#[cfg(all(test, not(tendu_loom)))]
mod tests;
