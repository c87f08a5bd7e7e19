//! The databases as stores, where that takes more than the suites that all stores share.

use crate::rig::*;

/// A call under `"lock"`.
async fn pay(runtime: &Idem, item: i64, body: impl Future<Output = Ran>) -> Ran {
    Ok(runtime.call("pay", key!("{item}")).lease(PATIENCE).run(|| body).await?.value)
}

on_databases!(a_pool_of_two_serves_twenty_bodies_that_query_it);
async fn a_pool_of_two_serves_twenty_bodies_that_query_it<C: Db>(shop: &Shop<C>) {
    let (pool, all_inside) = (shop.pool(2).await, tokio::sync::Barrier::new(20));
    let runtime = Idem::builder().store_timeout(PATIENCE).pool(pool.clone()).await.unwrap();
    let body = async |item| {
        all_inside.wait().await;
        effect(&mut *pool.acquire().await?, item).await
    };
    let twenty = || join_all((0..20).map(|item| pay(&runtime, item, body(item))));
    let results = twenty().await;
    assert!(results.iter().all(Ran::is_ok), "{results:?}");
    assert_eq!((twenty().await, shop.rows().await), (results, (20, 20)));
}

on_databases!(a_pool_of_two_serves_twenty_transactions);
async fn a_pool_of_two_serves_twenty_transactions<C: Db>(shop: &Shop<C>) {
    let pool = shop.pool(2).await;
    let results = join_all((0..20).map(async |call| place(&mut *pool.acquire().await?, call / 2).await)).await;
    assert!(results.chunks(2).all(|pair| pair[0].is_ok() && pair[0] == pair[1]), "{results:?}");
    assert_eq!(shop.rows().await, (10, 10));
}

on_databases!(a_store_creates_its_table_and_a_closed_pool_refuses);
async fn a_store_creates_its_table_and_a_closed_pool_refuses<C: Db>(shop: &Shop<C>) {
    shop.run("DROP TABLE idem_records").await;
    let (pool, db) = (shop.pool(1).await, &mut shop.connect().await);
    let runtime = Idem::builder().store_timeout(PATIENCE).pool(pool.clone()).await.unwrap();
    pay(&runtime, 1, effect(db, 1)).await.unwrap();
    pool.close().await;
    assert_eq!(pay(&runtime, 2, effect(db, 2)).await, Err(Refused(Store)));
    assert_eq!(shop.rows().await, (1, 1));
}

on_databases!(a_store_goes_on_after_its_connections_are_cut: postgres, mysql);
async fn a_store_goes_on_after_its_connections_are_cut<C: Db>(shop: &Shop<C>) {
    let ((proxy, url), db) = (shop.proxy().await, &mut shop.connect().await);
    let builder = Idem::builder().store_timeout(PATIENCE);
    let pool = sqlx::Pool::<C::Engine>::connect(&url).await.unwrap();
    for (runtime, item) in [(builder.clone().connect(&url).await.unwrap(), 10), (builder.pool(pool).await.unwrap(), 20)]
    {
        let first = pay(&runtime, item, effect(db, item)).await.unwrap();
        proxy.cut();
        assert_eq!(pay(&runtime, item, effect(db, item)).await, Ok(first));

        let cut_midway = async { effect(db, item).await.inspect(|_| proxy.cut()) };
        let second = pay(&runtime, item + 1, cut_midway).await.unwrap();
        proxy.lose_next_reply();
        assert_eq!(pay(&runtime, item + 1, effect(db, item)).await, Ok(second));
    }
    assert_eq!(shop.rows().await, (4, 4));
}

on_databases!(no_message_repeats_a_password: postgres, mysql);
async fn no_message_repeats_a_password<C: Db>(shop: &Shop<C>) {
    let (scheme, place) = (shop.url.split_once(':').unwrap().0, shop.url.split_once('@').unwrap().1);
    let builder = Idem::builder().store_timeout(PATIENCE);
    for (url, kind) in [
        (format!("{scheme}://nobody:hunter2@{place}"), Store),
        (format!("{scheme}://nobody:hunter2@127.0.0.1:{}", support::free_port()), Store),
        (format!("{scheme}://nobody:hunter2@127.0.0.1:port"), Config),
        (format!("{scheme}://nobody:hunter2/x@{place}"), Config),
        (format!("{scheme}://nobody:hunter2@127.0.0.1:{}?ssl-mode=wrong", support::free_port()), Config),
    ] {
        let error = builder.clone().connect(&url).await.unwrap_err();
        let told = format!("{error} {error:?} {:?}", std::error::Error::source(&error));
        assert!(error.kind() == kind && !told.contains("hunter2"), "{url}: {told}");
    }
}

on_databases!(a_body_that_holds_the_whole_pool_keeps_its_lease);
async fn a_body_that_holds_the_whole_pool_keeps_its_lease<C: Db>(shop: &Shop<C>) {
    let (pool, elsewhere) = (shop.pool(1).await, shop.idem().await);
    let runtime = Idem::builder().store_timeout(PATIENCE).pool(pool.clone()).await.unwrap();
    let status = runtime.call("pay", key!("order")).lease(ms(3000)).run(|| async {
        let _only = pool.acquire().await?;
        sleep(ms(4000)).await;
        Ok::<_, Fail>(format!("{:?}", elsewhere.record("pay", key!("order")).status().await?))
    });
    assert_eq!(status.await.unwrap().value, "Running");
}

on_databases!(a_store_takes_the_longest_timeout);
async fn a_store_takes_the_longest_timeout<C: Db>(shop: &Shop<C>) {
    let store = idem_runtime::store::SqlStore::connect::<C::Engine>(&shop.url, Duration::MAX).await.unwrap();
    pay(&Idem::builder().store(store), 1, effect(&mut shop.connect().await, 1)).await.unwrap();
    assert_eq!(shop.rows().await, (1, 1));
}

#[tokio::test]
async fn a_store_stays_on_the_one_connection_that_has_a_private_database() {
    let options = sqlx::sqlite::SqliteConnectOptions::new();
    let pool = sqlx::pool::PoolOptions::new().max_connections(1).connect_with(options).await.unwrap();
    let runtime = Idem::builder().store_timeout(PATIENCE).pool::<sqlx::Sqlite>(pool).await.unwrap();
    for run in 0..20 {
        assert_eq!(pay(&runtime, 1, async { Ok(run) }).await, Ok(0));
    }
}
