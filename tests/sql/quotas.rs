//! The SQL strategies under `#[quota]`: the units follow the transaction's fate.

use idem_runtime::Quota;
use idem_runtime::store::{MemoryStore, Step};
use idem_runtime::testing::{Fault, FaultyStore};

use crate::rig::*;

fn prizes(runtime: &Idem) -> Quota {
    runtime.quota("prizes", 2)
}

async fn used(runtime: &Idem) -> u64 {
    prizes(runtime).left().await.unwrap().used
}

#[quota(name = "prizes", limit = 2, runtime = runtime)]
#[idempotent(name = "place", key = "{item}", strategy = "unique", db = db, skip(fail), final_err = Fail::if_final)]
async fn win(runtime: &Idem, db: &mut impl Db, item: i64, fail: Option<Fail>) -> Ran {
    let ran = effect(db, item).await;
    fail.map_or(ran, Err)
}

on_databases!(only_a_commit_with_an_effect_costs_units);
async fn only_a_commit_with_an_effect_costs_units<C: Db>(shop: &Shop<C>) {
    // On a server the quota can be in the very same database.
    let other_file = Shop::sqlite().await;
    let runtime = &if shop.kind == Kind::Sqlite { other_file.idem().await } else { shop.idem().await };
    let db = &mut shop.connect().await;
    assert_eq!(win(runtime, db, 1, Some(Busy)).await, Err(Busy));
    assert_eq!(win(runtime, db, 2, Some(Declined)).await, Err(Declined));
    assert_eq!(make(db, touching::<C>(1, 404).quota(prizes(runtime))).await, Err(Refused(RowNotFound)));
    assert_eq!(used(runtime).await, 0);
    assert_eq!(win(runtime, db, 1, None).await, win(runtime, db, 1, None).await);
    assert_eq!(used(runtime).await, 1);
    win(runtime, db, 3, None).await.unwrap();
    assert_eq!(win(runtime, db, 4, None).await, Err(Refused(QuotaExceeded)));
    assert_eq!((used(runtime).await, shop.rows().await.0), (2, 2));
    assert!(!observed(place(db, 4)).await.replayed);
}

on_databases!(a_dropped_call_gives_its_units_back);
async fn a_dropped_call_gives_its_units_back<C: Db>(shop: &Shop<C>) {
    let runtime = &Idem::memory();
    drop_midway(&mut shop.connect().await, placing(1).quota(prizes(runtime))).await;
    runtime.shutdown().await;
    assert_eq!((used(runtime).await, shop.rows().await), (0, (0, 0)));
}

on_databases!(a_commit_that_is_rejected_gives_the_units_back: sqlite, postgres);
async fn a_commit_that_is_rejected_gives_the_units_back<C: Db>(shop: &Shop<C>) {
    shop.run("DROP TABLE effects; CREATE TABLE effects (item BIGINT REFERENCES orders DEFERRABLE INITIALLY DEFERRED)")
        .await;
    let runtime = &Idem::memory();
    assert_eq!(win(runtime, &mut shop.connect().await, 404, None).await, Err(Refused(Store)));
    assert_eq!((used(runtime).await, shop.rows().await), (0, (0, 0)));
}

on_databases!(a_lost_connection_keeps_the_units_only_if_the_commit_was_sent: postgres, mysql);
async fn a_lost_connection_keeps_the_units_only_if_the_commit_was_sent<C: Db>(shop: &Shop<C>) {
    let (proxy, url) = shop.proxy().await;
    // The last reply is the commit's, and the one before it the record's.
    for (item, from_end, kept) in [(10, 2, 0), (20, 1, 1)] {
        let (runtime, (mut db, trips)) = (&Idem::memory(), warm::<C>(&proxy, &url, item + 1).await);
        let call = make(&mut db, placing(item).quota(prizes(runtime)));
        assert_eq!(losing_reply(&proxy, trips - from_end, call).await, Err(Refused(Store)));
        runtime.shutdown().await;
        assert_eq!(used(runtime).await, kept);
        assert_eq!(shop.number("SELECT count(*) FROM effects WHERE item = 0").await, kept.cast_signed());
    }
}

on_databases!(a_duplicate_that_wakes_up_to_run_finds_the_last_unit);
async fn a_duplicate_that_wakes_up_to_run_finds_the_last_unit<C: Db>(shop: &Shop<C>) {
    let network = FaultyStore::new(MemoryStore::default());
    network.once(Step::GiveBack, Fault::Delay(ms(300)));
    let runtime = Idem::builder().store_timeout(PATIENCE).store(network);
    let (plan, (mut first, mut second)) = (|| placing(1).quota(runtime.quota("last", 1)), shop.connect_two().await);
    let (inside, is_inside) = tokio::sync::oneshot::channel();
    let failure = plan().run(&mut first, async |db| {
        inside.send(()).unwrap();
        failing(db, Busy).await
    });
    let duplicate = async {
        is_inside.await.unwrap();
        make(&mut second, plan()).await
    };
    assert!(matches!(join!(failure, duplicate), (Err(Busy), Ok(_))));
}

on_databases!(the_callers_rollback_does_not_give_units_back);
async fn the_callers_rollback_does_not_give_units_back<C: Db>(shop: &Shop<C>) {
    let (runtime, mut db) = (&Idem::memory(), shop.connect().await);
    let mut transaction = db.begin().await.unwrap();
    win(runtime, &mut *transaction, 1, None).await.unwrap();
    transaction.rollback().await.unwrap();
    assert_eq!((used(runtime).await, shop.rows().await), (1, (0, 0)));
}

on_databases!(a_quota_in_the_file_that_the_call_locks_is_a_config_error: sqlite);
async fn a_quota_in_the_file_that_the_call_locks_is_a_config_error<C: Db>(shop: &Shop<C>) {
    let by_another_path = Idem::connect(shop.url.replace("/test.db", "/./test.db")).await.unwrap();
    let on_a_pool = Idem::builder().pool(shop.pool(1).await).await.unwrap();
    for runtime in [shop.idem().await, by_another_path, on_a_pool] {
        let error = refusal(&mut shop.connect().await, placing(1).quota(prizes(&runtime))).await;
        assert_error(&error, Config, false, "\"pessimistic\"");
    }
    assert_eq!(shop.rows().await, (0, 0));
}

on_databases!(a_quota_needs_a_runtime_though_the_strategy_does_not: sqlite);
async fn a_quota_needs_a_runtime_though_the_strategy_does_not<C: Db>(shop: &Shop<C>) {
    #[idempotent(name = "place", key = "{item}", strategy = "unique", db = db)]
    #[quota(name = "prizes", limit = 2)]
    async fn win_anywhere(db: &mut impl Db, item: i64) -> Ran {
        effect(db, item).await
    }

    assert_eq!(win_anywhere(&mut shop.connect().await, 1).await, Err(Refused(NotInstalled)));
    assert_eq!(shop.rows().await, (0, 0));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_quota_does_not_wait_for_the_connection_that_its_call_holds() {
    let database = support::Database::postgres().await;
    let pool = sqlx::postgres::PgPoolOptions::new().max_connections(1).connect(&database.url).await.unwrap();
    let runtime = Idem::builder().store_timeout(PATIENCE).pool(pool.clone()).await.unwrap();
    let (plan, mut db) = (idem_runtime::sql::unique("win", key!("one")), pool.acquire().await.unwrap());
    plan.quota(prizes(&runtime)).run(&mut db, async |_| Ok::<_, idem_runtime::Error>(())).await.unwrap();
    assert_eq!(used(&runtime).await, 1);
}
