//! The `"unique"` strategy and the SQL store, beside the same by hand.

use idem_runtime::{idempotent, sql};
use sqlx::postgres::PgPoolOptions;
use sqlx::{Connection, PgConnection, PgPool};

use crate::backend::Backend;
use crate::contenders::{Attribute, Contender, Work};
use crate::harness::{Row, Scale, Table, Target};
use crate::orders::{Order, Receipt};

const BY_HAND: &str = "by hand";

pub fn tables(scale: Scale) -> Vec<Table> {
    let work = |tasks, keys, replays: Option<usize>| Work {
        backend: Backend::Postgres,
        tasks,
        keys: scale.of(keys),
        replays: replays.map(|it| scale.of(it)),
    };
    let first_calls = |share| [Target::times_as_fast(share, &[BY_HAND])];
    vec![
        Table::new(
            "PostgreSQL: `strategy = \"unique\"`",
            [
                unique_row(work(1, 3000, None)).targets(first_calls(0.9)),
                unique_row(work(16, 8000, None)).targets(first_calls(0.9)),
                unique_row(work(16, 1000, Some(10_000))),
            ],
        ),
        Table::new(
            "PostgreSQL: as the store",
            [
                row::<Attribute, StoreByHand>(work(1, 2000, None)),
                row::<Attribute, StoreByHand>(work(64, 12_000, None)).targets(first_calls(1.0)),
                row::<Attribute, StoreByHand>(work(64, 1000, Some(20_000))),
            ],
        ),
    ]
}

fn row<Ours: Contender, Theirs: Contender>(work: Work) -> Row {
    let calls = if work.replays.is_some() { "replays" } else { "first calls" };
    Row::new(format!("{calls}, tasks: {}", work.tasks))
        .trial(work.throughput::<Ours>())
        .trial(work.throughput::<Theirs>())
}

fn unique_row(work: Work) -> Row {
    row::<Unique, UniqueByHand<true>>(work).trial(work.throughput::<UniqueByHand<false>>())
}

/// Both sides get the same tables, and a pool that does not ping.
async fn pool(url: &str) -> PgPool {
    let pool = PgPoolOptions::new().min_connections(16).max_connections(16).test_before_acquire(false);
    let pool = pool.connect(url).await.unwrap();
    sql::migrate(&mut pool.acquire().await.unwrap()).await.unwrap();
    sqlx::query("CREATE TABLE payments (id BIGSERIAL PRIMARY KEY, key TEXT NOT NULL)").execute(&pool).await.unwrap();
    pool
}

async fn pay(db: &mut PgConnection, order: Order) -> Receipt {
    sqlx::query("INSERT INTO payments (key) VALUES ($1)").bind(order.key).execute(db).await.unwrap();
    order.fulfil()
}

struct Unique(PgPool);

#[idempotent(name = "charge", key = "{order.key}", strategy = "unique", db = db)]
async fn unique(db: &mut PgConnection, order: Order) -> Result<Receipt, idem_runtime::Error> {
    Ok(pay(db, order).await)
}

impl Contender for Unique {
    const NAME: &str = "idem";

    async fn connect(url: &str) -> Self {
        Self(pool(url).await)
    }

    async fn charge(&self, order: Order) -> Receipt {
        unique(&mut self.0.acquire().await.unwrap(), order).await.unwrap()
    }
}

/// Inserts the key, or else returns the receipt that is there.
async fn claim(db: &mut PgConnection, order: Order) -> Option<Receipt> {
    let insert =
        "INSERT INTO idem_records VALUES ($1, $2, date_part('epoch', now()) * 1000 + 10000) ON CONFLICT DO NOTHING";
    let insert = sqlx::query(insert).bind(order.key.as_bytes()).bind(order.fingerprint());
    if insert.execute(&mut *db).await.unwrap().rows_affected() == 1 {
        return None;
    }
    Some(read(db, order).await.unwrap())
}

async fn read(db: &mut PgConnection, order: Order) -> Option<Receipt> {
    let select = sqlx::query_scalar("SELECT record FROM idem_records WHERE id = $1").bind(order.key.as_bytes());
    let record: Vec<u8> = select.fetch_optional(db).await.unwrap()?;
    Some(rmp_serde::from_slice(record.strip_prefix(&order.fingerprint()).unwrap()).unwrap())
}

async fn complete(db: &mut PgConnection, order: Order, receipt: &Receipt) {
    let update =
        "UPDATE idem_records SET record = $2, expires_at = date_part('epoch', now()) * 1000 + 86400000 WHERE id = $1";
    let record = [&order.fingerprint()[..], &rmp_serde::to_vec(receipt).unwrap()].concat();
    sqlx::query(update).bind(order.key.as_bytes()).bind(record).execute(db).await.unwrap();
}

/// BEGIN, claim, effect, result, COMMIT.
///
/// With `SAME` it does all that idem does: a replay takes one round trip, and the wait for a duplicate has a limit
/// that the body does not inherit. Without it a replay takes four, and a duplicate waits for ever.
struct UniqueByHand<const SAME: bool>(PgPool);

impl<const SAME: bool> Contender for UniqueByHand<SAME> {
    const NAME: &str = if SAME { BY_HAND } else { "by hand, minimal" };

    async fn connect(url: &str) -> Self {
        Self(pool(url).await)
    }

    async fn charge(&self, order: Order) -> Receipt {
        let mut connection = self.0.acquire().await.unwrap();
        if SAME && let Some(receipt) = read(&mut connection, order).await {
            return receipt;
        }
        let begin = if SAME { "BEGIN; SET LOCAL lock_timeout = '10s'" } else { "BEGIN" };
        let mut db = connection.begin_with(begin).await.unwrap();
        if let Some(receipt) = claim(&mut db, order).await {
            return receipt;
        }
        if SAME {
            sqlx::query("SET LOCAL lock_timeout = DEFAULT").execute(&mut *db).await.unwrap();
        }
        let receipt = pay(&mut db, order).await;
        complete(&mut db, order, &receipt).await;
        db.commit().await.unwrap();
        receipt
    }
}

/// One statement before the body, and one after it.
struct StoreByHand(PgPool);

impl Contender for StoreByHand {
    const NAME: &str = BY_HAND;

    async fn connect(url: &str) -> Self {
        Self(pool(url).await)
    }

    async fn charge(&self, order: Order) -> Receipt {
        if let Some(receipt) = claim(&mut self.0.acquire().await.unwrap(), order).await {
            return receipt;
        }
        let receipt = order.fulfil();
        complete(&mut self.0.acquire().await.unwrap(), order, &receipt).await;
        receipt
    }
}
