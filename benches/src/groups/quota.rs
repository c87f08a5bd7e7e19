//! One quota that every call takes from.

use idem_runtime::{Error, quota};
use redis::Script;
use redis::aio::MultiplexedConnection;

use crate::backend::{self, Backend};
use crate::contenders::{Contender, Work, connection};
use crate::harness::{Row, Scale, Table, Target};
use crate::orders::{Order, Receipt};

const LIMIT: u64 = 1_000_000;

pub fn tables(scale: Scale) -> Vec<Table> {
    let work = |backend, tasks, calls| Work { backend, tasks, keys: scale.of(calls), replays: None };
    let on_redis = work(Backend::Redis, 512, 300_000);
    let rows = [
        Row::new("Redis, tasks: 512")
            .trial(on_redis.throughput::<Attribute>())
            .trial(on_redis.throughput::<ByHand>())
            .targets([Target::times_as_fast(1.0, &[ByHand::NAME])]),
        Row::new("PostgreSQL, tasks: 512").trial(work(Backend::Postgres, 512, 30_000).throughput::<Attribute>()),
        Row::new("memory, tasks: 1").trial(work(Backend::Memory, 1, 300_000).throughput::<Attribute>()),
    ];
    vec![Table::new("Quotas: takes from one global allowance", rows)]
}

struct Attribute;

#[quota(name = "charges", limit = LIMIT, per = "1d")]
async fn charge(order: Order) -> Result<Receipt, Error> {
    Ok(order.fulfil())
}

impl Contender for Attribute {
    const NAME: &str = "idem";

    async fn connect(url: &str) -> Self {
        backend::install(url).await;
        Self
    }

    async fn charge(&self, order: Order) -> Receipt {
        charge(order).await.unwrap()
    }
}

struct ByHand(MultiplexedConnection, Script);

impl Contender for ByHand {
    const NAME: &str = "by hand";

    async fn connect(url: &str) -> Self {
        Self(connection::multiplexed(url).await, Script::new(include_str!("take.lua")))
    }

    async fn charge(&self, order: Order) -> Receipt {
        assert!(self.1.key("charges").arg(LIMIT).arg(86_400).invoke_async::<bool>(&mut self.0.clone()).await.unwrap());
        order.fulfil()
    }
}
