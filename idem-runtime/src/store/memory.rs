//! The store that lives in this process.

use std::fmt;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use hashbrown::HashMap;

use super::{Answer, Applied, Reply, Step, Store, Stored, Tally, Usage, Write};
use crate::background;
use crate::error::StoreError;
use crate::id::CallId;
use crate::shards::Shards;
use crate::time::{Clock, Millis};

const SWEEP_EVERY: Duration = Duration::from_secs(1);

/// Records in this process's memory, which end with it.
///
/// It frees expired records by itself. When it is full it refuses new keys, and never evicts a live record.
/// Clones share their records.
#[derive(Clone)]
pub struct MemoryStore(Arc<Memory>);

struct Memory {
    shards: Shards<Shard>,
    clock: Clock,
    limit: i64,
    /// The bytes in use, less what the shards have not reported yet.
    used: AtomicI64,
}

#[derive(Default)]
struct Shard {
    records: HashMap<CallId, Entry>,
    /// Nothing here expires sooner.
    first_expiry: Millis,
    /// Kept back so that threads do not contend for one counter.
    unreported: i64,
}

struct Entry {
    record: Box<[u8]>,
    expires: Millis,
}

impl Entry {
    /// The record with its share of the table, which is between half and fully used, and the allocator's header.
    fn weight(&self) -> i64 {
        let bytes = self.record.len() + 2 * size_of::<(CallId, Self)>() + 16;
        bytes.try_into().unwrap_or(i64::MAX)
    }

    #[inline]
    fn stored(&self, now: Millis) -> Stored {
        Stored { record: self.record.to_vec(), remaining: Some((self.expires - now).into()) }
    }
}

impl MemoryStore {
    /// The limit that [`Idem::memory`](crate::Idem::memory) sets: 1 GiB.
    pub const DEFAULT_LIMIT: usize = 1 << 30;

    /// An empty store that refuses new keys once it holds about `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self::with_clock(limit, Clock::System)
    }

    pub(crate) fn with_clock(limit: usize, clock: Clock) -> Self {
        let limit = limit.try_into().unwrap_or(i64::MAX);
        let memory = Arc::new(Memory { shards: Shards::default(), clock, limit, used: AtomicI64::new(0) });
        background::start(&memory.clock, sweep(Arc::downgrade(&memory)));
        Self(memory)
    }

    /// The bytes that count against the limit.
    pub fn used(&self) -> usize {
        let unreported: i64 = self.0.shards.each().map(|shard| shard.unreported).sum();
        (self.0.used.load(Relaxed) + unreported).try_into().unwrap_or(0)
    }
}

impl Shard {
    #[inline]
    fn live(&self, id: CallId, now: Millis) -> Option<&Entry> {
        self.records.get(&id).filter(|entry| entry.expires > now)
    }
}

impl Memory {
    /// Only new keys are refused: a call that has started can always store its result.
    #[inline]
    fn admit(&self, step: Step, exists: bool) -> Result<(), StoreError> {
        if exists || !matches!(step, Step::Claim | Step::Issue | Step::Take) || self.used.load(Relaxed) < self.limit {
            return Ok(());
        }
        Err(StoreError::refused(format!("the memory store is full at {} bytes (see `memory_limit`)", self.limit)))
    }

    #[inline]
    fn put(&self, shard: &mut Shard, id: CallId, record: &[u8], expires: Millis) {
        let entry = Entry { record: record.into(), expires: expires + self.clock.lag() };
        shard.first_expiry = shard.first_expiry.min(entry.expires);
        let change = entry.weight() - shard.records.insert(id, entry).map_or(0, |old| old.weight());
        self.account(shard, change);
    }

    #[inline]
    fn account(&self, shard: &mut Shard, change: i64) {
        shard.unreported += change;
        if shard.unreported.abs() > self.limit >> 14 {
            self.used.fetch_add(std::mem::take(&mut shard.unreported), Relaxed);
        }
    }

    fn free_expired(&self, shard: &mut Shard) {
        let now = self.clock.now();
        if shard.first_expiry > now {
            return;
        }
        let freed: i64 =
            shard.records.extract_if(|_, entry| entry.expires <= now).map(|(_, entry)| entry.weight()).sum();
        shard.first_expiry = shard.records.values().map(|entry| entry.expires).min().unwrap_or(Millis::MAX);
        if shard.records.len() <= shard.records.capacity() / 4 {
            shard.records.shrink_to(2 * shard.records.len());
        }
        self.account(shard, -freed);
    }
}

async fn sweep(memory: Weak<Memory>) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        let Some(memory) = memory.upgrade() else { return };
        memory.shards.each().for_each(|mut shard| memory.free_expired(&mut shard));
    }
}

impl Store for MemoryStore {
    fn write(&self, write: &Write) -> Reply<Answer> {
        let memory = &*self.0;
        let mut shard = memory.shards.of(write.id());
        let now = memory.clock.now();
        let live = shard.live(write.id(), now);
        if !write.expect().is_met_by(live.map(|old| &*old.record)) {
            return Reply::Ready(Ok(Answer::Found(live.map(|old| old.stored(now)))));
        }
        let replaced = live.map(|old| (old.expires - now).into());
        Reply::Ready(memory.admit(write.step(), replaced.is_some()).map(|()| {
            memory.put(&mut shard, write.id(), write.record(), now + write.keep_millis());
            Answer::Written { replaced }
        }))
    }

    fn read(&self, id: CallId) -> Reply<Option<Stored>> {
        let shard = self.0.shards.of(id);
        let now = self.0.clock.now();
        Reply::Ready(Ok(shard.live(id, now).map(|entry| entry.stored(now))))
    }

    fn tally(&self, tally: &Tally) -> Reply<Usage> {
        let memory = &*self.0;
        let mut shard = memory.shards.of(tally.counter());
        let now = memory.clock.now();
        let [counter, ledger] = [tally.counter(), tally.ledger()].map(|id| shard.live(id, now));
        let applied = memory.admit(tally.step(), ledger.is_some()).and_then(|()| {
            tally.apply_at(memory.clock.calendar(), counter.map(|it| &*it.record), ledger.map(|it| &*it.record))
        });
        Reply::Ready(applied.map(|Applied { usage, records }| {
            for (id, record, keep) in records {
                memory.put(&mut shard, id, &record, now + keep.into());
            }
            usage
        }))
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new(Self::DEFAULT_LIMIT)
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").field("limit", &self.0.limit).finish_non_exhaustive()
    }
}
