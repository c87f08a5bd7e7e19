//! From the hash of an id to where its record starts.
//!
//! Nearly every call looks for a key that is not there and then adds it, and waits for memory each time. A general
//! hash table keeps tags and entries apart, which makes two such waits. Here both steps touch one cache line.

use std::num::NonZeroU32;

/// A table with linear probing, at most three quarters full. The top bits of a hash pick its first slot.
#[derive(Default)]
pub(super) struct Index {
    slots: Vec<Option<Slot>>,
    len: usize,
}

#[derive(Clone, Copy)]
struct Slot {
    hash: NonZeroU32,
    start: u32,
}

impl Index {
    /// An entry's share of the table, on average.
    pub const ENTRY_SIZE: usize = 2 * size_of::<Option<Slot>>();

    /// Empties the index, and leaves it room for `count` entries and some more.
    pub fn clear(&mut self, count: usize) {
        self.slots.clear();
        self.slots.resize((count * 3 / 2 + 4).next_power_of_two(), None);
        self.slots.shrink_to_fit();
        self.len = 0;
    }

    /// The start that has `hash` and that `is_it` accepts.
    #[inline]
    pub fn get(&self, hash: NonZeroU32, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        self.slots.get(self.probe(hash, is_it))?.map(|slot| slot.start)
    }

    /// Makes `start` the one that [`Self::get`] finds, given the one that it found before.
    #[inline]
    pub fn set(&mut self, hash: NonZeroU32, before: Option<u32>, start: u32) {
        if before.is_none() {
            if 4 * self.len >= 3 * self.slots.len() {
                self.grow();
            }
            self.len += 1;
        }
        let at = self.probe(hash, |start| Some(start) == before);
        self.slots[at] = Some(Slot { hash, start });
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::take(self);
        self.clear(old.len);
        for slot in old.slots.into_iter().flatten() {
            self.set(slot.hash, None, slot.start);
        }
    }

    /// The position of the entry, or else of the free slot where it belongs.
    #[inline]
    fn probe(&self, hash: NonZeroU32, is_it: impl Fn(u32) -> bool) -> usize {
        let mut at = ((u64::from(hash.get()) * self.slots.len() as u64) >> 32) as usize;
        while let Some(Some(slot)) = self.slots.get(at)
            && !(slot.hash == hash && is_it(slot.start))
        {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }
}
