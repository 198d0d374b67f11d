//! A slab that gives its memory back.
//!
//! Keys are stable, so a slab in one vector cannot shrink below its last live value, and a few
//! survivors keep all that a burst allocated. This one is made of pages, and frees each page that
//! empties. What stays of a burst is a page for each survivor, and 12 bytes for each freed page.

use std::ops::{Index, IndexMut};

/// A value's place. It may be given out again as soon as the value is removed.
pub type Key = u32;

/// Every key is less than this, so callers may give greater numbers another meaning.
pub(crate) const KEY_LIMIT: Key = 1 << 31;

/// One for each bit of a page's `used`.
const PAGE_SLOTS: Key = u64::BITS;

struct Page<T> {
    used: u64,
    slots: [Option<T>; PAGE_SLOTS as usize],
}

impl<T> Page<T> {
    #[cold]
    fn new() -> Box<Page<T>> {
        let slots = [const { None }; PAGE_SLOTS as usize];
        Box::new(Page { used: 0, slots })
    }
}

/// Values that are found by the key which their insertion gave.
#[allow(missing_debug_implementations)]
pub struct Slab<T> {
    /// `None` for a page without values.
    pages: Vec<Option<Box<Page<T>>>>,
    /// The numbers of the pages that are not full. The last is filled first.
    with_room: Vec<Key>,
    /// The page that emptied last, so that a lone value that comes and goes allocates nothing.
    cached: Option<Box<Page<T>>>,
}

impl<T> Default for Slab<T> {
    fn default() -> Slab<T> {
        Slab {
            pages: Vec::new(),
            with_room: Vec::new(),
            cached: None,
        }
    }
}

impl<T> Slab<T> {
    /// The number of the page for the next value, which may not exist yet.
    #[inline]
    fn next_page(&self) -> Key {
        *self.with_room.last().unwrap_or(&(self.pages.len() as Key))
    }

    /// The key that the next insertion gives.
    #[inline]
    pub fn vacant_key(&self) -> Key {
        let number = self.next_page();
        let page = self.pages.get(number as usize).and_then(Option::as_ref);
        number * PAGE_SLOTS + page.map_or(0, |page| page.used.trailing_ones())
    }

    /// Every value, in no useful order.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        (self.pages.iter().flatten()).flat_map(|page| page.slots.iter().flatten())
    }

    /// Adds a value.
    #[inline]
    pub fn insert(&mut self, value: T) -> Key {
        let number = self.next_page();
        if self.with_room.is_empty() {
            assert!(number < KEY_LIMIT / PAGE_SLOTS, "a table is full");
            self.pages.push(None);
            self.with_room.push(number);
        }
        let place = &mut self.pages[number as usize];
        let page = place.get_or_insert_with(|| self.cached.take().unwrap_or_else(Page::new));
        let slot = page.used.trailing_ones() % PAGE_SLOTS;
        page.slots[slot as usize] = Some(value);
        page.used |= 1 << slot;
        if page.used == u64::MAX {
            self.with_room.pop();
        }
        number * PAGE_SLOTS + slot
    }

    #[inline]
    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        let page = self.pages.get((key / PAGE_SLOTS) as usize)?.as_ref()?;
        page.slots[(key % PAGE_SLOTS) as usize].as_ref()
    }

    /// Takes a value out.
    #[inline]
    pub fn remove(&mut self, key: Key) -> Option<T> {
        let (number, slot) = (key / PAGE_SLOTS, key % PAGE_SLOTS);
        let place = self.pages.get_mut(number as usize)?;
        let page = place.as_mut()?;
        let value = page.slots[slot as usize].take()?;
        if page.used == u64::MAX {
            self.with_room.push(number);
        }
        page.used &= !(1 << slot);
        if page.used == 0 {
            self.cached = place.take();
        }
        Some(value)
    }

    pub(crate) fn into_values(self) -> impl Iterator<Item = T> {
        let pages = self.pages.into_iter().flatten();
        pages.flat_map(|mut page| (0..page.slots.len()).filter_map(move |at| page.slots[at].take()))
    }
}

impl<T> Index<Key> for Slab<T> {
    type Output = T;

    #[inline]
    fn index(&self, key: Key) -> &T {
        self.get(key).expect("the key names a live value")
    }
}

impl<T> IndexMut<Key> for Slab<T> {
    #[inline]
    fn index_mut(&mut self, key: Key) -> &mut T {
        let page = self.pages[(key / PAGE_SLOTS) as usize].as_mut();
        page.and_then(|page| page.slots[(key % PAGE_SLOTS) as usize].as_mut())
            .expect("the key names a live value")
    }
}

#[cfg(all(test, not(tendu_loom)))]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_list_while_it_grows_and_shrinks() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut slab, mut list) = (Slab::default(), Vec::new());
        for value in 0..100_000 {
            let percent_inserts = if value / 2000 % 2 == 0 { 80 } else { 20 };
            if list.is_empty() || rng.u8(..100) < percent_inserts {
                list.push((slab.vacant_key(), value));
                assert_eq!(Some(&(slab.insert(value), value)), list.last());
            } else {
                let (key, value) = list.swap_remove(rng.usize(..list.len()));
                assert_eq!((slab[key], slab.remove(key)), (value, Some(value)));
                assert_eq!((slab.remove(key), slab.get(key)), (None, None));
            }
        }
        assert!(slab.pages.len() < 50, "keys are used again");
        assert_eq!(slab.into_values().count(), list.len());
    }

    #[test]
    fn only_the_pages_of_survivors_outlast_a_burst() {
        let mut slab = Slab::default();
        let keys: Vec<_> = (0..200_000).map(|value| slab.insert(value)).collect();
        for key in keys.into_iter().filter(|key| key % 10_000 != 9_999) {
            slab.remove(key);
        }
        assert_eq!(slab.pages.iter().flatten().count(), 20);
    }
}
