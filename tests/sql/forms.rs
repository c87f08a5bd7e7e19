//! The attributes and the plain calls on each type of connection, in futures that stay `Send`.

use idem_runtime::Retry;
use sqlx::Transaction;
use sqlx::pool::PoolConnection;

use crate::rig::*;

#[idempotent(name = "place", key = "{item}", strategy = "unique", db = conn)]
async fn on_pooled<C: Db>(conn: &mut PoolConnection<C::Engine>, item: i64) -> Ran {
    effect(&mut **conn, item).await
}

#[idempotent(name = "place", key = "{item}", strategy = "unique", db = tx)]
async fn on_transaction<C: Db>(item: i64, tx: &mut Transaction<'_, C::Engine>) -> Ran {
    effect(&mut **tx, item).await
}

on_databases!(each_type_of_connection_runs_and_replays_on_a_spawned_task);
async fn each_type_of_connection_runs_and_replays_on_a_spawned_task<C: Db>(shop: &Shop<C>) {
    let (mut plain, pool) = (shop.connect().await, shop.pool(2).await);
    let task = tokio::spawn(async move {
        let mut pooled = pool.acquire().await.unwrap();
        let firsts = [place(&mut plain, 1).await, on_pooled::<C>(&mut pooled, 2).await];
        let mut transaction = pool.begin().await.unwrap();
        let third = on_transaction::<C>(3, &mut transaction).await;
        assert_eq!(on_transaction::<C>(1, &mut transaction).await, firsts[0]);
        transaction.commit().await.unwrap();
        assert_eq!((place(&mut plain, 2).await, on_pooled::<C>(&mut pooled, 3).await), (firsts[1], third));
    });
    task.await.unwrap();
    assert_eq!(shop.rows().await, (3, 3));
}

on_databases!(plain_calls_share_records_with_the_attribute_on_a_spawned_task: postgres);
async fn plain_calls_share_records_with_the_attribute_on_a_spawned_task(shop: &Shop<PgConnection>) {
    let pool = shop.pool(2).await;
    let task = tokio::spawn(async move {
        let (mut pooled, item) = (pool.acquire().await.unwrap(), 1);
        let first = placing(item).run(&mut pooled, async |db| effect(db, item).await).await.unwrap();
        assert_eq!((first.replayed, place(&mut *pooled, item).await), (false, Ok(first.value)));

        let retried = placing(item).retry(Retry::new()).run(&mut *pooled, async |db| effect(db, item).await);
        assert!(retried.await.unwrap().replayed);

        let mut transaction = pool.begin().await.unwrap();
        let guard = Row::of("orders").matching("id", &item).moving("status", &[&2], &3);
        guarded(item, guard).run(&mut transaction, async |db| effect(db, item).await).await.unwrap();
        transaction.commit().await.unwrap();
    });
    task.await.unwrap();
    assert_eq!((shop.rows().await, shop.order(1).await), ((2, 2), [0, 3, 1]));
}

struct Desk {
    order: i64,
    served: u32,
}

#[derive(Clone, serde::Serialize)]
struct Edit {
    form: String,
    version: i32,
}

/// The same operations for each database, with types and values spelled out as a user would.
#[rustfmt::skip]
macro_rules! desk {
    ($connection:ty) => {
        #[async_trait::async_trait]
        impl Service<$connection> for Desk {
            #[retryable(timeout = PATIENCE)]
            #[idempotent(
                key = "{edit.form}",
                strategy = "optimistic",
                db = db,
                row = orders(id = self.order),
                version(version = edit.version),
            )]
            async fn edit(&mut self, db: &mut $connection, edit: Edit) -> Ran {
                self.served += 1;
                effect(db, edit.version.into()).await
            }

            #[idempotent(key = "{id}", strategy = "state", db = db, row = "orders"(id), state("status" = 1 | 2 => 5))]
            async fn cancel(&self, db: &mut $connection, id: i64) -> Ran {
                let mut savepoint = db.begin().await?;
                let ran = effect(&mut *savepoint, id).await;
                savepoint.commit().await?;
                ran
            }
        }
    };
}

#[async_trait::async_trait]
trait Service<C>: Send + Sync {
    async fn edit(&mut self, db: &mut C, edit: Edit) -> Ran;

    async fn cancel(&self, db: &mut C, id: i64) -> Ran;
}

desk!(SqliteConnection);
desk!(PgConnection);
desk!(MySqlConnection);

on_databases!(methods_of_an_async_trait_guard_their_rows);
async fn methods_of_an_async_trait_guard_their_rows<C: Db>(shop: &Shop<C>)
where
    Desk: Service<C>,
{
    let (db, mut desk) = (&mut shop.connect().await, Desk { order: 1, served: 0 });
    let (service, edit): (&mut dyn Service<C>, _) = (&mut desk, Edit { form: "a".into(), version: 1 });
    assert_eq!(service.edit(db, edit.clone()).await, service.edit(db, edit).await);
    assert_eq!(service.cancel(db, 1).await, service.cancel(db, 1).await);
    assert_eq!((desk.served, shop.rows().await, shop.order(1).await), (1, (2, 2), [0, 5, 2]));
}

on_databases!(on_refusal_can_answer_a_row_that_has_moved_already: sqlite);
async fn on_refusal_can_answer_a_row_that_has_moved_already(shop: &Shop<SqliteConnection>) {
    #[idempotent(
        key = "{callback}",
        strategy = "state",
        db = _db,
        row = main.orders(id = 1),
        state(status = 2 => 3),
        on_refusal = |refusal| if refusal.kind() == AlreadyDone { Ok(false) } else { Err(refusal.to_string()) },
    )]
    async fn paid(_db: &mut SqliteConnection, callback: u32) -> Result<bool, String> {
        Ok(true)
    }

    let db = &mut shop.connect().await;
    assert_eq!([paid(db, 1).await, paid(db, 1).await, paid(db, 2).await], [Ok(true), Ok(true), Ok(false)]);
    assert_eq!(shop.order(1).await, [0, 3, 1]);
}
