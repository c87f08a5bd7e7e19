//! The claims that this process holds, and the one task that renews them.
//!
//! A call only enters a table and leaves it again. It sets no timer, and most calls are over before the keeper looks.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use hashbrown::HashTable;
use tokio::sync::Notify;

use super::{Idem, Runtime, Shared};
use crate::background;
use crate::event::Decision;
use crate::id::{CallId, Owner};
use crate::protocol::Claim;
use crate::shards::Shards;
use crate::store::Answer;
use crate::time::Millis;

/// By owner. Each thread's claims have a shard of their own, which stays in that thread's cache.
pub(super) type Leases = Shards<HashTable<Lease>>;

pub(super) struct Lease {
    name: &'static str,
    claim: Claim,
    beat: u16,
    /// When the last claim or renewal was sent.
    sent: Millis,
    /// When the last one that the store acknowledged was sent.
    confirmed: Millis,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Held,
    /// The record is no longer the running claim.
    Lost,
}

impl Lease {
    #[inline]
    fn is(&self, id: CallId, owner: Owner) -> bool {
        self.claim.owner == owner && self.claim.terms.id == id
    }

    fn spread(&self) -> u64 {
        self.claim.owner.spread()
    }

    /// Renewals go out between a quarter and a third of the lease, so that one scan serves many of them.
    #[inline]
    fn latest_renewal(&self) -> Millis {
        self.sent + (self.claim.terms.lease / 3).max(Millis(1))
    }
}

pub(super) struct Keeper {
    next_scan: AtomicU64,
    wake: Arc<Notify>,
}

impl Default for Keeper {
    fn default() -> Self {
        Self { next_scan: AtomicU64::new(u64::MAX), wake: Arc::default() }
    }
}

impl Keeper {
    pub fn start(runtime: &Arc<Runtime>) {
        background::start(&runtime.settings.clock, keep(Arc::downgrade(runtime), runtime.keeper.wake.clone()));
    }

    #[inline]
    fn scan_by(&self, time: Millis) {
        if time.0 < self.next_scan.load(Relaxed) {
            self.next_scan.fetch_min(time.0, Relaxed);
            self.wake.notify_one();
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.wake.notify_one();
    }
}

async fn keep(runtime: Weak<Runtime>, wake: Arc<Notify>) {
    while let Some(pause) = runtime.upgrade().map(|runtime| Idem(Shared::Counted(runtime)).renew_due()) {
        _ = tokio::time::timeout(pause.min(Millis::DAY).into(), wake.notified()).await;
    }
}

impl Idem {
    /// Starts renewing `claim`, which was sent at `sent` and won.
    #[inline]
    pub(crate) fn hold(&self, name: &'static str, claim: Claim, sent: Millis) {
        let lease = Lease { name, claim, beat: 0, sent, confirmed: sent, standing: Standing::Held };
        let due = lease.latest_renewal();
        self.0.leases.at(claim.owner.thread()).insert_unique(lease.spread(), lease, Lease::spread);
        self.0.keeper.scan_by(due);
    }

    /// Stops renewing a claim, and wakes whoever waits for its key. Tells whether it was reported as lost.
    #[inline]
    pub(crate) fn let_go(&self, id: CallId, owner: Owner) -> bool {
        let was_lost = (self.0.leases.at(owner.thread()).find_entry(owner.spread(), |lease| lease.is(id, owner)))
            .is_ok_and(|lease| lease.remove().0.standing == Standing::Lost);
        self.0.lines.nudge(id);
        was_lost
    }

    /// Whether this process holds the claim, and the store has confirmed that within one lease.
    pub(crate) fn holds(&self, id: CallId, owner: Owner) -> bool {
        self.0.leases.at(owner.thread()).find(owner.spread(), |lease| lease.is(id, owner)).is_some_and(|lease| {
            lease.standing == Standing::Held && self.clock().now() - lease.confirmed < lease.claim.terms.lease
        })
    }

    /// Sends the renewals that are due, and returns the time until the next.
    fn renew_due(&self) -> Millis {
        let (next_scan, now) = (&self.0.keeper.next_scan, self.clock().now());
        if next_scan.load(Relaxed) <= now.0 {
            next_scan.store(u64::MAX, Relaxed);
            let mut due = Vec::new();
            for mut leases in self.0.leases.each() {
                for lease in leases.iter_mut().filter(|lease| lease.standing == Standing::Held) {
                    if now - lease.sent >= lease.claim.terms.lease / 4 {
                        (lease.sent, lease.beat) = (now, lease.beat.wrapping_add(1));
                        due.push((lease.name, lease.claim, lease.beat));
                    }
                    next_scan.fetch_min(lease.latest_renewal().0, Relaxed);
                }
                if leases.len() < leases.capacity() / 16 {
                    leases.shrink_to_fit(Lease::spread);
                }
            }
            for (name, claim, beat) in due {
                background::start(self.clock(), self.clone().renew(name, claim, beat, now));
            }
        }
        Millis(next_scan.load(Relaxed)) - now
    }

    async fn renew(self, name: &'static str, claim: Claim, beat: u16, sent: Millis) {
        let Ok(answer) = self.write(name, &claim.renew(beat)).await else { return };
        let (id, owner) = (claim.terms.id, claim.owner);
        {
            let mut leases = self.0.leases.at(owner.thread());
            let Some(lease) = leases.find_mut(owner.spread(), |lease| lease.is(id, owner)) else { return };
            match answer {
                Answer::Written { .. } => return lease.confirmed = lease.confirmed.max(sent),
                // The call has just ended.
                Answer::Found(Some(found)) if found.is_by(owner) => return,
                // Another renewal was told first.
                Answer::Found(_) if lease.standing == Standing::Lost => return,
                Answer::Found(_) => lease.standing = Standing::Lost,
            }
        }
        self.0.lines.nudge(id);
        self.report(name, Some(id), Decision::LeaseLost);
    }
}
