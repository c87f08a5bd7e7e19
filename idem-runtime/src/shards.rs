//! State that is split, so that unrelated calls do not share a lock.

use parking_lot::{Mutex, MutexGuard};

use crate::id::CallId;

pub(crate) struct Shards<T>(Box<[CacheLine<T>; COUNT]>);

/// More would spread the writes of one thread over more memory than its cache holds.
const COUNT: usize = 64;

#[repr(align(64))]
struct CacheLine<T>(Mutex<T>);

impl<T: Default> Default for Shards<T> {
    fn default() -> Self {
        Self(Box::new(std::array::from_fn(|_| CacheLine(Mutex::default()))))
    }
}

impl<T> Shards<T> {
    /// Locks the shard that `id` belongs to.
    #[inline]
    pub fn of(&self, id: CallId) -> MutexGuard<'_, T> {
        self.at(id.as_bytes()[0])
    }

    /// Locks the shard that `byte` picks.
    #[inline]
    pub fn at(&self, byte: u8) -> MutexGuard<'_, T> {
        self.0[usize::from(byte) % COUNT].0.lock()
    }

    /// Locks one shard after another.
    pub fn each(&self) -> impl Iterator<Item = MutexGuard<'_, T>> {
        self.0.iter().map(|shard| shard.0.lock())
    }
}
