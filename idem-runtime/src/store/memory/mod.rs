//! The store that lives in this process.

mod index;
mod log;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use self::log::{Log, Logged};
use super::{Answer, Applied, Reply, Step, Store, Stored, Tally, Usage, Write};
use crate::background;
use crate::error::StoreError;
use crate::id::CallId;
use crate::shards::Shards;
use crate::time::{Clock, Millis};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// A shard with more records than this is swept less often, so that sweeping takes a fixed share of one core.
const SWEPT_PER_SECOND: u64 = 50_000;

/// Records in this process's memory, which end with it.
///
/// It frees expired records by itself. When it is full it refuses new keys, and never evicts a live record.
/// Clones share their records.
#[derive(Clone)]
pub struct MemoryStore(Arc<Memory>);

struct Memory {
    shards: Shards<Shard>,
    clock: Clock,
    limit: usize,
    /// The bytes in use, as the shards last reported them.
    used: AtomicUsize,
}

#[derive(Default)]
struct Shard {
    log: Log,
    /// Nothing here expires sooner. `None` until the first record.
    first_expiry: Option<Millis>,
    next_sweep: Millis,
    /// Its share of `used`. Small changes are kept back, so that threads do not contend for one counter.
    reported: usize,
}

impl Logged<'_> {
    #[inline]
    fn stored(self, now: Millis) -> Stored {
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
        let memory = Arc::new(Memory { shards: Shards::default(), clock, limit, used: AtomicUsize::new(0) });
        background::start(&memory.clock, sweep(Arc::downgrade(&memory)));
        Self(memory)
    }

    /// The bytes that count against the limit.
    pub fn used(&self) -> usize {
        self.0.shards.each().map(|shard| shard.log.weight()).sum()
    }
}

impl Shard {
    #[inline]
    fn live(&self, id: CallId, now: Millis) -> Option<Logged<'_>> {
        self.log.get(id).filter(|logged| logged.expires > now)
    }
}

impl Memory {
    /// Only new keys are refused: a call that has started can always store its result.
    #[inline]
    fn admit(&self, shard: &Shard, step: Step, size: usize, exists: bool) -> Result<(), StoreError> {
        let is_new = !exists && matches!(step, Step::Claim | Step::Issue | Step::Take);
        if shard.log.has_room(size) && (!is_new || self.used.load(Relaxed) < self.limit) {
            return Ok(());
        }
        Err(StoreError::refused(format!("the memory store is full at {} bytes (see `memory_limit`)", self.limit)))
    }

    #[inline]
    fn put(&self, shard: &mut Shard, id: CallId, record: &[u8], expires: Millis) {
        let expires = expires + self.clock.lag();
        shard.log.put(id, record, expires);
        shard.first_expiry = Some(shard.first_expiry.map_or(expires, |first| first.min(expires)));
        self.account(shard);
    }

    #[inline]
    fn account(&self, shard: &mut Shard) {
        let weight = shard.log.weight();
        if weight.abs_diff(shard.reported) > self.limit >> 14 {
            self.used.fetch_add(weight.wrapping_sub(std::mem::replace(&mut shard.reported, weight)), Relaxed);
        }
    }

    fn free_expired(&self, shard: &mut Shard) {
        let now = self.clock.now();
        if shard.first_expiry.is_some_and(|first| now >= first.max(shard.next_sweep)) {
            shard.first_expiry = Some(shard.log.expire(now));
            shard.next_sweep = now + Millis::secs(shard.log.len() as u64) / SWEPT_PER_SECOND;
            self.account(shard);
        }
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
        if !write.expect().is_met_by(live.map(|old| old.record)) {
            return Reply::Ready(Ok(Answer::Found(live.map(|old| old.stored(now)))));
        }
        let replaced = live.map(|old| (old.expires - now).into());
        Reply::Ready(memory.admit(&shard, write.step(), write.record().len(), replaced.is_some()).map(|()| {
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
        let applied = memory.admit(&shard, tally.step(), 0, ledger.is_some()).and_then(|()| {
            tally.apply_at(memory.clock.calendar(), counter.map(|it| it.record), ledger.map(|it| it.record))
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
