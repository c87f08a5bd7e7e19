//! The memory store as it fills and empties: the pauses that callers see, and the memory that it gives back.

use std::time::{Duration, Instant};

use idem_runtime::{Error, Idem, idempotent};

use crate::contenders::idem::charge;
use crate::harness::{Figure, Latencies, Load, Row, Scale, Table, grouped, resident_bytes};
use crate::orders::{Order, Orders, Receipt};

/// Lasting keys that are replayed while the others expire, enough to reach every part of the store.
const PROBES: usize = 4096;
/// For the store to notice the last expiry: it sweeps three million records a second.
const GRACE_MILLIS: usize = 6000;

pub fn tables(scale: Scale) -> Vec<Table> {
    let keys = scale.of(10_000_000);
    let [ttl, grace] = [30_000, GRACE_MILLIS].map(|millis| Duration::from_millis(scale.of(millis) as u64));
    let row = Row::new(format!("keys: {}, ttl: {ttl:?}", grouped(keys))).trial(fill_and_expire(keys, ttl, grace));
    vec![Table::new("Memory: first calls as the store grows, replays as it expires, and bytes above idle", [row])]
}

#[idempotent(key = "{order.key}", ttl = ttl, skip(ttl))]
async fn charge_briefly(order: Order, ttl: Duration) -> Result<Receipt, Error> {
    Ok(order.fulfil())
}

async fn fill_and_expire(keys: usize, ttl: Duration, grace: Duration) -> Vec<Figure> {
    // The default limit holds fewer keys than this.
    Idem::builder().memory_limit(usize::MAX).memory().install().unwrap();
    let (orders, probes) = (Orders::new(keys), Orders::new(PROBES));
    let probe = async |order| charge(order).await.unwrap();
    Load::once_each(probes).elapsed(probe).await;
    let idle = resident_bytes();
    let above_idle = |name| Figure::size(name, resident_bytes().saturating_sub(idle));

    let first_call = move |order| async move { charge_briefly(order, ttl).await.unwrap() };
    let growing = Load::once_each(orders).latencies(first_call).await;
    let full = above_idle("when full");

    let (mut expiring, end) = (Latencies::new(), Instant::now() + ttl + grace);
    for order in probes.cycle_from(0).take_while(|_| Instant::now() < end) {
        expiring.time(probe(order)).await;
    }
    let empty = above_idle("when expired");

    orders.assert_each_ran(1);
    probes.assert_each_ran(1);
    [growing.figures("first"), expiring.figures("replay"), vec![full, empty]].concat()
}
