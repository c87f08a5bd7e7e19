//! What people write on Redis when they have no library.

use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, Cmd, Script};
use serde::{Deserialize, Serialize};

use super::{Contender, LEASE, TTL, connection};
use crate::orders::{Order, Receipt};

/// `SET NX`, then `GET` or a plain `SET`. It compares no payload, and a late holder overwrites its successor.
pub struct UnsafeByHand(MultiplexedConnection);

impl Contender for UnsafeByHand {
    const NAME: &str = "by hand, unsafe";

    async fn connect(url: &str) -> Self {
        Self(connection::multiplexed(url).await)
    }

    async fn charge(&self, order: Order) -> Receipt {
        let mut redis = self.0.clone();
        let is_claimed: bool = claim(order, b"").query_async(&mut redis).await.unwrap();
        if !is_claimed {
            let stored: Vec<u8> = redis.get(order.key).await.unwrap();
            return rmp_serde::from_slice(&stored).unwrap();
        }
        let receipt = order.fulfil();
        let () = redis.set_ex(order.key, rmp_serde::to_vec(&receipt).unwrap(), TTL.as_secs()).await.unwrap();
        receipt
    }
}

/// `SET NX GET`, then a script that checks the owner.
pub struct SafeByHand {
    redis: MultiplexedConnection,
    complete: Script,
}

#[derive(Serialize, Deserialize)]
enum Record<R> {
    Running { fingerprint: u128, owner: u128 },
    Done { fingerprint: u128, receipt: R },
}

impl Contender for SafeByHand {
    const NAME: &str = "by hand, safe";

    async fn connect(url: &str) -> Self {
        Self { redis: connection::multiplexed(url).await, complete: Script::new(include_str!("complete.lua")) }
    }

    async fn charge(&self, order: Order) -> Receipt {
        let (mut redis, fingerprint) = (self.redis.clone(), u128::from_le_bytes(order.fingerprint()));
        let running = rmp_serde::to_vec(&Record::<()>::Running { fingerprint, owner: fastrand::u128(..) }).unwrap();
        let found: Option<Vec<u8>> = claim(order, &running).arg("GET").query_async(&mut redis).await.unwrap();
        if let Some(found) = found {
            return match rmp_serde::from_slice(&found).unwrap() {
                Record::Done { fingerprint: theirs, receipt } if theirs == fingerprint => receipt,
                _ => panic!("order {} was refused", order.number),
            };
        }
        let receipt = order.fulfil();
        let done = rmp_serde::to_vec(&Record::Done { fingerprint, receipt: &receipt }).unwrap();
        let mut complete = self.complete.key(order.key);
        let was_ours: bool = complete.arg(running).arg(done).arg(TTL.as_secs()).invoke_async(&mut redis).await.unwrap();
        assert!(was_ours, "order {} lost its claim", order.number);
        receipt
    }
}

fn claim(order: Order, record: &[u8]) -> Cmd {
    let mut set = Cmd::with_capacity(7, 128);
    set.arg("SET").arg(order.key).arg(record).arg("NX").arg("EX").arg(LEASE.as_secs());
    set
}
