//! Caches that let one caller of a key run the body. Unlike idem, they compare no payload and serialize no result.

use cached::macros::cached;
use moka::future::Cache;

use super::{Contender, TTL};
use crate::orders::{Order, Receipt};

pub struct Cached;

impl Contender for Cached {
    const NAME: &str = "cached";

    async fn connect(_: &str) -> Self {
        Self
    }

    async fn charge(&self, order: Order) -> Receipt {
        memoized(order).await
    }
}

// A store with a TTL is locked for writing even on a hit, and a mutex does that more cheaply than the default lock.
#[cached(
    ttl = "TTL",
    key = "Box<str>",
    convert = "{ order.key.into() }",
    sync_writes = "by_key",
    sync_writes_buckets = 1024,
    sync_lock = "mutex"
)]
#[allow(clippy::unused_async, reason = "it stands for a body that awaits")]
async fn memoized(order: Order) -> Receipt {
    order.fulfil()
}

pub struct Moka(Cache<String, Receipt, ahash::RandomState>);

impl Contender for Moka {
    const NAME: &str = "moka";

    async fn connect(_: &str) -> Self {
        Self(Cache::builder().time_to_live(TTL).build_with_hasher(ahash::RandomState::new()))
    }

    async fn charge(&self, order: Order) -> Receipt {
        self.0.get_with_by_ref(order.key, async { order.fulfil() }).await
    }
}
