//! The records of one shard, back to back in one allocation.
//!
//! That saves each record a pointer and an allocation of its own, and lets memory go back to the system in one piece.

use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::ops::Range;

use hashbrown::DefaultHashBuilder;

use super::index::Index;
use crate::id::CallId;
use crate::time::Millis;

/// Each record comes after its id, its expiry and its length. An expiry of zero marks it as garbage.
const HEAD: usize = 16 + 6 + 4;
const EXPIRY: Range<usize> = 16..22;

#[derive(Default)]
pub(super) struct Log {
    bytes: Vec<u8>,
    index: Index,
    hasher: DefaultHashBuilder,
    /// How many of the records are not garbage.
    len: usize,
    /// How many of the bytes are.
    garbage: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Logged<'a> {
    id: CallId,
    pub record: &'a [u8],
    pub expires: Millis,
}

impl Logged<'_> {
    #[inline]
    fn size(self) -> usize {
        HEAD + self.record.len()
    }
}

#[expect(clippy::cast_possible_truncation, reason = "`has_room` keeps offsets and lengths within `u32`")]
impl Log {
    /// The record under `id`, expired or not.
    #[inline]
    pub fn get(&self, id: CallId) -> Option<Logged<'_>> {
        self.find(id).1.map(|start| self.read(start as usize))
    }

    #[inline]
    fn hash(&self, id: CallId) -> NonZeroU32 {
        self.hasher.hash_one(id) as u32 | NonZeroU32::MIN
    }

    #[inline]
    fn find(&self, id: CallId) -> (NonZeroU32, Option<u32>) {
        let hash = self.hash(id);
        (hash, self.index.get(hash, |start| self.bytes[start as usize..].first_chunk() == Some(id.as_bytes())))
    }

    #[inline]
    fn read(&self, start: usize) -> Logged<'_> {
        let (head, rest) = self.bytes[start..].split_at(HEAD);
        let word = |at: usize| head[at..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word));
        Logged {
            id: CallId::from_bytes(std::array::from_fn(|i| head[i])),
            record: &rest[..(word(HEAD - 8) >> 32) as usize],
            expires: Millis(word(EXPIRY.start) & ((1 << 48) - 1)),
        }
    }

    /// Whether a record of `size` bytes fits, with room to spare for a few small ones.
    #[inline]
    pub fn has_room(&self, size: usize) -> bool {
        u32::try_from(self.bytes.len() + size + 1024).is_ok()
    }

    #[inline]
    pub fn put(&mut self, id: CallId, record: &[u8], expires: Millis) {
        let (hash, old) = self.find(id);
        if let Some(start) = old.map(|old| old as usize) {
            let size = self.discard(start);
            // A result usually finds its claim still at the end.
            if start + size == self.bytes.len() {
                self.bytes.truncate(start);
                self.garbage -= size;
            }
        }
        self.index.set(hash, old, self.bytes.len() as u32);
        self.bytes.reserve(HEAD + record.len());
        self.bytes.extend_from_slice(id.as_bytes());
        self.bytes.extend_from_slice(&expires.0.to_le_bytes()[..EXPIRY.len()]);
        self.bytes.extend_from_slice(&(record.len() as u32).to_le_bytes());
        self.bytes.extend_from_slice(record);
        self.len += 1;
        if self.garbage > 4096.max(self.bytes.len() / 3) {
            self.compact();
        }
    }

    /// Makes the record at `start` garbage, and returns its size.
    #[inline]
    fn discard(&mut self, start: usize) -> usize {
        let logged = self.read(start);
        let size = logged.size();
        if logged.expires > Millis::ZERO {
            self.bytes[start..][EXPIRY].fill(0);
            (self.len, self.garbage) = (self.len - 1, self.garbage + size);
        }
        size
    }

    /// Discards what has expired by `now`, and returns when the next record does.
    pub fn expire(&mut self, now: Millis) -> Millis {
        let (mut start, mut next) = (0, Millis::MAX);
        while start < self.bytes.len() {
            let logged = self.read(start);
            if logged.expires > now {
                (start, next) = (start + logged.size(), next.min(logged.expires));
            } else {
                start += self.discard(start);
            }
        }
        if self.garbage > self.bytes.len() / 4 {
            self.compact();
        }
        next
    }

    /// Works in place: an allocator gives the end of a large block back to the system, where it may keep a freed one.
    #[cold]
    fn compact(&mut self) {
        self.index.clear(self.len);
        let (mut start, mut end) = (0, 0);
        while start < self.bytes.len() {
            let logged = self.read(start);
            let size = logged.size();
            if logged.expires > Millis::ZERO {
                self.index.set(self.hash(logged.id), None, end as u32);
                self.bytes.copy_within(start..start + size, end);
                end += size;
            }
            start += size;
        }
        self.bytes.truncate(end);
        self.bytes.shrink_to_fit();
        self.garbage = 0;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The bytes that the records need.
    #[inline]
    pub fn weight(&self) -> usize {
        self.bytes.len() - self.garbage + Index::ENTRY_SIZE * self.len
    }
}
