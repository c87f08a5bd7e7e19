//! The `idempotent` crate, on both of its stores.

use idempotent::memory::MemoryStore;
use idempotent::valkey::ValkeyStore;
use idempotent::{ExecutionOutcome, IdempotencyKey, IdempotencyStore};

use super::{Contender, LEASE, TTL, connection};
use crate::orders::{Order, Receipt};

pub struct IdempotentInMemory(MemoryStore);

impl Contender for IdempotentInMemory {
    const NAME: &str = "idempotent";

    async fn connect(_: &str) -> Self {
        Self(MemoryStore::builder().try_build().unwrap())
    }

    async fn charge(&self, order: Order) -> Receipt {
        charge(&self.0, order).await
    }
}

pub struct IdempotentOnRedis(ValkeyStore);

impl Contender for IdempotentOnRedis {
    const NAME: &str = IdempotentInMemory::NAME;

    async fn connect(url: &str) -> Self {
        Self(ValkeyStore::with_connection_manager(connection::managed(url).await).try_build().await.unwrap())
    }

    async fn charge(&self, order: Order) -> Receipt {
        charge(&self.0, order).await
    }
}

async fn charge(store: &impl IdempotencyStore, order: Order) -> Receipt {
    let key = IdempotencyKey::new(order.key).unwrap();
    let claim = store.claim(&key, LEASE).fingerprint("charge", &order.fingerprint()).json();
    match claim.execute_or_replay(TTL, |_| async { Ok(order.fulfil()) }).await.unwrap() {
        ExecutionOutcome::Executed(receipt) | ExecutionOutcome::Replayed(receipt) => receipt,
        _ => panic!("order {} was refused", order.number),
    }
}
