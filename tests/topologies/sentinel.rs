//! Redis Sentinel: a primary that dies, hangs or is replaced, and Sentinels that do not answer.

use support::Sentinels;

use crate::rig::*;

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_dead_primary_is_left_for_a_replica_that_has_every_record() {
    let mut watched = Sentinels::start(Plain, 2, &[]);
    let shop = Shop::at(&watched.url()).await;
    shop.pay_all(0..50).await;
    flush(&watched.servers.primary);
    watched.servers.primary.stop();
    assert_refused(shop.pay(50).await, Store, true, "cannot connect");
    watched.fail_over();
    shop.pay_all(0..100).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_replaced_primary_that_still_takes_writes_is_left_unasked() {
    let mut watched = Sentinels::start(Plain, 1, &[]);
    // Without the right to demote it, the Sentinels leave it a primary for good.
    watched.servers.primary.run::<()>(&["ACL", "SETUSER", "default", "-slaveof", "-replicaof"]);
    let shop = Shop::with(patient().min_replicas(0), &watched.url()).await;
    watched.fail_over();
    let mut orders = 0..;
    let has_records = || watched.servers.primary.run::<bool>(&["DBSIZE"]);
    until(async || shop.pay(orders.next().unwrap()).await.is_ok() && has_records()).await;
    assert_eq!(watched.servers.replicas[0].info("role"), "master");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_call_to_a_primary_that_hangs_follows_the_failover() {
    let mut watched = Sentinels::start(Plain, 1, &[]);
    let shop = Shop::with(patient().min_replicas(0), &watched.url()).await;
    watched.servers.primary.signal("STOP");
    let fail_over = tokio::task::spawn_blocking(move || {
        watched.fail_over();
        watched
    });
    assert_eq!(shop.pay(1).await.unwrap(), 1);
    assert!(fail_over.await.unwrap().servers.primary.run::<bool>(&["EXISTS", &key_of(1).await]));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_process_that_never_saw_the_replica_still_requires_it() {
    let mut watched = Sentinels::start(Plain, 1, &[]);
    watched.servers.replicas[0].stop();
    until(async || watched.servers.primary.info("connected_slaves") == "0").await;
    assert_refused(Shop::at(&watched.url()).await.pay(1).await, Store, true, "0 of 1 required replicas");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn one_sentinel_is_enough_to_connect_and_none_is_needed_after() {
    let mut watched = Sentinels::start(Plain, 1, &[]);
    watched.sentinels[0].stop();
    watched.sentinels[1].signal("STOP");
    let shop = Shop::at(&format!("{}/3", watched.url())).await;
    watched.sentinels[2].stop();
    assert_mishaps_go_unnoticed(&shop, &[&watched.servers.primary]).await;
    assert!(watched.servers.primary.info("db3").starts_with("keys=60,"));
    let silent = format!("redis+sentinel://127.0.0.1:{}/shop", watched.sentinels[1].port);
    let unanswered = Idem::builder().store_timeout(Duration::from_millis(200)).connect(silent).await;
    assert_refused(unanswered, Store, true, "answered within 200ms");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn the_primary_is_checked_and_the_url_must_fit_the_servers() {
    let watched = Sentinels::start(Plain, 0, &[]);
    let (url, primary) = (watched.url(), &watched.servers.primary);
    let as_sentinel = format!("redis+sentinel://127.0.0.1:{}/shop", primary.port);
    for (url, kind, cause) in [
        (format!("{url}ping"), Config, "watches the URL's service"),
        (as_sentinel, Config, "not a Sentinel"),
        (watched.sentinels[0].url(), Config, "redis+sentinel://"),
        (acl::log_in(&url), Store, "password"),
        (format!("{url}?sentinel_username=idem&sentinel_password=hunter2"), Store, "password"),
    ] {
        assert_refused(patient().connect(url).await, kind, false, cause);
    }
    primary.run::<()>(&["CONFIG", "SET", "maxmemory", "100mb", "maxmemory-policy", "allkeys-lru"]);
    assert_refused(patient().connect(url).await, Config, false, "may evict");
}
