//! The records of one shard, back to back in one allocation.
//!
//! That saves each record a pointer and an allocation of its own, and lets memory go back to the system in one piece.

use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use crate::id::CallId;
use crate::time::Millis;

/// Each record comes after its id, its expiry and its length.
const HEAD: usize = 16 + 6 + 4;
/// A record's share of the index, which is between half and fully used.
const INDEXED: usize = 2 * size_of::<Slot>();

#[derive(Default)]
pub(super) struct Log {
    bytes: Vec<u8>,
    index: HashTable<Slot>,
    hasher: DefaultHashBuilder,
    /// How many of the bytes no slot points to.
    garbage: usize,
}

#[derive(Clone, Copy)]
struct Slot {
    /// Kept so that the index can grow without reading the log.
    hash: u32,
    start: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Logged<'a> {
    pub record: &'a [u8],
    pub expires: Millis,
}

impl Slot {
    #[inline]
    fn spread(hash: u32) -> u64 {
        u64::from(hash) << 32 | u64::from(hash)
    }

    #[inline]
    fn is(self, hash: u32, id: CallId, bytes: &[u8]) -> bool {
        self.hash == hash && bytes[self.start as usize..].starts_with(id.as_bytes())
    }

    #[inline]
    fn read(self, bytes: &[u8]) -> Logged<'_> {
        let (head, rest) = bytes[self.start as usize..].split_at(HEAD);
        let word = |at: usize| head[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        Logged { record: &rest[..(word(18) >> 32) as usize], expires: Millis(word(16) & ((1 << 48) - 1)) }
    }

    #[inline]
    fn span(self, bytes: &[u8]) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + HEAD + self.read(bytes).record.len()
    }
}

#[expect(clippy::cast_possible_truncation, reason = "`has_room` keeps offsets and lengths within `u32`")]
impl Log {
    /// The record under `id`, expired or not.
    #[inline]
    pub fn get(&self, id: CallId) -> Option<Logged<'_>> {
        let hash = self.hasher.hash_one(id) as u32;
        self.index.find(Slot::spread(hash), |slot| slot.is(hash, id, &self.bytes)).map(|slot| slot.read(&self.bytes))
    }

    /// Whether a record of `size` bytes fits, with room to spare for a few small ones.
    #[inline]
    pub fn has_room(&self, size: usize) -> bool {
        u32::try_from(self.bytes.len() + size + 1024).is_ok()
    }

    #[inline]
    pub fn put(&mut self, id: CallId, record: &[u8], expires: Millis) {
        let (hash, bytes) = (self.hasher.hash_one(id) as u32, &mut self.bytes);
        let entry =
            self.index.entry(Slot::spread(hash), |slot| slot.is(hash, id, bytes), |slot| Slot::spread(slot.hash));
        if let Entry::Occupied(old) = &entry {
            match old.get().span(bytes) {
                // A result usually finds its claim still at the end.
                last if last.end == bytes.len() => bytes.truncate(last.start),
                earlier => self.garbage += earlier.len(),
            }
        }
        entry.insert(Slot { hash, start: bytes.len() as u32 });
        bytes.reserve(HEAD + record.len());
        bytes.extend_from_slice(id.as_bytes());
        bytes.extend_from_slice(&expires.0.to_le_bytes()[..6]);
        bytes.extend_from_slice(&(record.len() as u32).to_le_bytes());
        bytes.extend_from_slice(record);
        if self.garbage > 4096.max(bytes.len() / 3) {
            self.compact();
        }
    }

    /// Removes what has expired by `now`, and returns when the next record does.
    pub fn expire(&mut self, now: Millis) -> Millis {
        let mut next = Millis::MAX;
        self.index.retain(|slot| {
            let Logged { record, expires } = slot.read(&self.bytes);
            if expires > now {
                next = next.min(expires);
            } else {
                self.garbage += HEAD + record.len();
            }
            expires > now
        });
        if self.garbage > self.bytes.len() / 4 {
            self.compact();
        }
        next
    }

    #[cold]
    fn compact(&mut self) {
        let mut live = Vec::with_capacity(self.bytes.len() - self.garbage);
        for slot in &mut self.index {
            let span = slot.span(&self.bytes);
            slot.start = live.len() as u32;
            live.extend_from_slice(&self.bytes[span]);
        }
        (self.bytes, self.garbage) = (live, 0);
        self.index.shrink_to(2 * self.index.len(), |slot| Slot::spread(slot.hash));
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// The bytes that the records need.
    #[inline]
    pub fn weight(&self) -> usize {
        self.bytes.len() - self.garbage + INDEXED * self.index.len()
    }
}
