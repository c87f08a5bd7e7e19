//! The calls of this process that wait for one key.
//!
//! They stand in line. Only the first asks the store, and it leaves what it saw for those behind it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use hashbrown::HashMap;
use tokio::sync::futures::Notified;
use tokio::sync::{Mutex, MutexGuard, Notify};

use super::Idem;
use crate::error::StoreError;
use crate::id::{CallId, Owner};
use crate::record::Record;
use crate::shards::Shards;
use crate::time::Millis;

#[derive(Default)]
pub(super) struct Lines {
    /// Each line, and its length.
    by_id: Shards<HashMap<CallId, (Arc<Line>, usize)>>,
    /// How many lines there are. Mostly none, and then a call that ends need not take a lock to look.
    count: AtomicUsize,
}

impl Lines {
    #[inline]
    pub fn nudge(&self, id: CallId) {
        if self.count.load(SeqCst) > 0
            && let Some((line, _)) = self.by_id.of(id).get(&id)
        {
            line.nudge.notify_waiters();
        }
    }
}

#[derive(Default)]
struct Line {
    front: Mutex<Option<Sighting>>,
    nudge: Notify,
    tickets: AtomicU64,
    last_arrival: AtomicU64,
}

struct Sighting {
    record: Record,
    /// The tickets below this one were drawn before the record was read, so it is not stale to their holders.
    fresh_below: u64,
}

/// One call's place in the line for a key.
pub(crate) struct Place<'a> {
    idem: &'a Idem,
    id: CallId,
    line: Arc<Line>,
    ticket: u64,
    /// Set for one who only watches the key, and backs off from this time on.
    watching_since: Option<Millis>,
}

impl<'a> Place<'a> {
    /// Joins the line for a key that `holder` was seen to hold.
    pub fn join(idem: &'a Idem, id: CallId, holder: Owner) -> Self {
        let mut place = Self::watch(idem, id);
        place.line.last_arrival.store(idem.clock().now().0, SeqCst);
        (place.ticket, place.watching_since) = (place.line.tickets.fetch_add(1, SeqCst), None);
        // The first in line may have backed off further than suits a newcomer.
        if !idem.holds(id, holder) {
            place.line.nudge.notify_waiters();
        }
        place
    }

    /// Stands beside the line: it hears when the key is let go, and disturbs nobody.
    pub fn watch(idem: &'a Idem, id: CallId) -> Self {
        let mut lines = idem.0.lines.by_id.of(id);
        let (line, length) = lines.entry(id).or_insert_with(|| {
            idem.0.lines.count.fetch_add(1, SeqCst);
            Default::default()
        });
        *length += 1;
        Self { idem, id, line: line.clone(), ticket: u64::MAX, watching_since: Some(idem.clock().now()) }
    }

    /// Waits until all who came earlier have left.
    pub async fn front(&self) -> Front<'_> {
        Front { place: self, sighting: self.line.front.lock().await }
    }

    /// Completes when there is reason to look at the record again. It counts from this call, not from its first poll.
    pub fn nudged(&self) -> Notified<'_> {
        self.line.nudge.notified()
    }

    /// How long to go without asking the store, while `holder` has `lease` left.
    pub fn patience(&self, holder: Owner, lease: Millis) -> Duration {
        if self.idem.holds(self.id, holder) {
            return lease.into();
        }
        let shortest_wait = self.idem.clock().now()
            - self.watching_since.unwrap_or_else(|| Millis(self.line.last_arrival.load(SeqCst)));
        (shortest_wait / 16).clamp(Millis(4), Millis::secs(1)).min(lease).into()
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = self.idem.0.lines.by_id.of(self.id);
        if let Some((_, length @ 2..)) = lines.get_mut(&self.id) {
            *length -= 1;
        } else {
            lines.remove(&self.id);
            self.idem.0.lines.count.fetch_sub(1, SeqCst);
        }
        if lines.is_empty() {
            lines.shrink_to_fit();
        }
    }
}

/// The first place in a line.
pub(crate) struct Front<'a> {
    place: &'a Place<'a>,
    sighting: MutexGuard<'a, Option<Sighting>>,
}

impl Front<'_> {
    /// What an earlier waiter read, if it did so after this one arrived.
    pub fn inherited(&self) -> Option<&Record> {
        self.sighting.as_ref().filter(|seen| self.place.ticket < seen.fresh_below).map(|seen| &seen.record)
    }

    /// Reads the record, for this waiter and for those behind it.
    pub async fn read(&mut self, name: &'static str) -> Result<Option<Record>, StoreError> {
        let fresh_below = self.place.line.tickets.load(SeqCst);
        let record = self.place.idem.read(name, self.place.id).await?;
        *self.sighting = record.clone().map(|record| Sighting { record, fresh_below });
        Ok(record)
    }
}
