//! No body starts before a replica has its claim.

use idem_runtime::ErrorKind::Interrupted;
use support::{Proxy, Replicated};

use crate::rig::*;

const SHORT: &str = "required replicas";

fn pair() -> Replicated {
    Replicated::start(Plain, 1, &[])
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_batch_shares_one_wait_and_a_replay_needs_none() {
    let servers = pair();
    let shop = Shop::at(&servers.primary.url()).await;
    shop.pay_all(0..1000).await;
    let waits = calls(&servers.primary, "wait");
    assert!((1..250).contains(&waits), "{waits} waits for 1,000 claims");
    shop.pay_all(0..1000).await;
    assert_eq!((calls(&servers.primary, "wait"), servers.replicas[0].run(&["DBSIZE"])), (waits, 1000));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn nothing_waits_without_replicas_or_with_a_minimum_of_zero() {
    let (lone, servers) = (Redis::start(), pair());
    servers.replicas[0].signal("STOP");
    for (builder, server) in [(patient(), &lone), (patient().min_replicas(0), &servers.primary)] {
        assert_eq!(Shop::with(builder, &server.url()).await.pay(1).await.unwrap(), 1);
        assert_eq!(calls(server, "wait"), 0);
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_minimum_counts_replicas() {
    let servers = Replicated::start(Plain, 2, &[]);
    let shop = async |replicas| Shop::with(patient().min_replicas(replicas), &servers.primary.url()).await;
    assert_eq!(shop(2).await.pay(1).await.unwrap(), 1);
    assert!(servers.replicas.iter().all(|replica| replica.run::<usize>(&["DBSIZE"]) == 1));
    assert_refused(shop(3).await.pay(2).await, Store, true, "2 of 3 required replicas");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn while_the_replica_is_dead_no_body_starts_and_nothing_is_spent() {
    let mut servers = pair();
    let shop = Shop::at(&servers.primary.url()).await;
    let token = shop.idem.issue_token(()).await.unwrap().to_string();
    shop.pay(1).await.unwrap();

    servers.replicas[0].stop();
    until(async || servers.primary.info("connected_slaves") == "0").await;
    // A new connection counts the replicas at once, and must not take the primary for one that never had any.
    servers.primary.run::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);
    assert_refused(shop.pay(2).await, Store, true, SHORT);
    assert_refused(shop.submit(3, &token).await, Store, true, SHORT);
    assert_refused(shop.win(4).await, Store, true, SHORT);
    assert_eq!((shop.pay(1).await.unwrap(), [2, 3, 4].map(|order| shop.runs(order))), (1, [0; 3]));
    shop.idem.shutdown().await;

    servers.replicas[0].restart();
    servers.replicas[0].follow(&servers.primary);
    let results = [shop.pay(2).await, shop.submit(3, &token).await, shop.win(4).await, shop.win(5).await];
    assert_eq!(results.map(Result::unwrap), [1; 4]);
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_takeover_waits_and_one_that_fails_leaves_the_interruption() {
    let server = Redis::start();
    let (lax, strict) = (Shop::at(&server.url()).await, Shop::with(patient().min_replicas(1), &server.url()).await);
    let job = |shop: &Shop| shop.idem.call("job", key!("nightly"));
    let (started, start) = tokio::sync::oneshot::channel();
    let hang = || {
        _ = started.send(());
        std::future::pending::<Result<(), Error>>()
    };
    tokio::select! {
        _ = job(&lax).run(hang) => unreachable!(),
        _ = start => {}
    }
    lax.idem.shutdown().await;
    let body = || async { Ok::<_, Error>(()) };
    assert_refused(job(&strict).rerun_on_interrupt().run(body).await, Store, true, SHORT);
    strict.idem.shutdown().await;
    assert_refused(job(&lax).run(body).await, Interrupted, false, "may have run");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_replica_that_hangs_fails_claims_and_soon_holds_nothing_up() {
    let servers = pair();
    let shop = Shop::hasty(&servers.primary.url()).await;
    servers.replicas[0].signal("STOP");
    let mut orders = 0..;
    until(async || {
        let waits = calls(&servers.primary, "wait");
        let error = shop.pay(orders.next().unwrap()).await.unwrap_err();
        error.to_string().contains(SHORT) && calls(&servers.primary, "wait") == waits
    })
    .await;
    servers.replicas[0].signal("CONT");
    shop.pay_all(0..orders.start).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_replica_that_joins_later_is_waited_for() {
    let (primary, replica) = (Redis::start(), Redis::start());
    let shop = Shop::at(&primary.url()).await;
    replica.follow(&primary);
    let mut orders = 0..;
    until(async || shop.pay(orders.next().unwrap()).await.is_ok() && calls(&primary, "wait") > 0).await;
    assert_eq!(replica.run::<u64>(&["DBSIZE"]), orders.start);
}

/// Since Redis 7.2, a `WAIT` on a connection that has written nothing returns at once.
#[tokio::test]
#[ignore = "needs Redis"]
async fn a_step_that_is_sent_again_and_finds_itself_still_waits() {
    let servers = pair();
    servers.primary.add_user(acl::RECORDS);
    let proxy = Proxy::to(servers.primary.port).await;
    let shop = Shop::at(&acl::log_in(&format!("redis://127.0.0.1:{}", proxy.port))).await;
    let token = shop.idem.issue_token(()).await.unwrap().to_string();
    shop.pay(0).await.unwrap();
    shop.win(0).await.unwrap();
    for order in 1..=3 {
        servers.replicas[0].signal("STOP");
        proxy.lose_next_reply();
        let call = async {
            match order {
                1 => shop.pay(order).await,
                2 => shop.submit(order, &token).await,
                _ => shop.win(order).await,
            }
        };
        let resume = async {
            until(async || servers.primary.info("blocked_clients") == "1" || shop.runs(order) > 0).await;
            assert_eq!(shop.runs(order), 0);
            servers.replicas[0].signal("CONT");
        };
        assert_eq!(tokio::join!(call, resume).0.unwrap(), 1);
    }
    assert_refused(shop.win(4).await, QuotaExceeded, false, "0 of 2");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_primary_that_its_replicas_have_left_is_left_for_the_new_one_at_its_address() {
    let Replicated { primary: old, replicas } = Replicated::start(Plain, 2, &[]);
    let proxy = Proxy::to(old.port).await;
    let shop = Shop::hasty(&format!("redis://127.0.0.1:{}", proxy.port)).await;
    replicas[0].run::<()>(&["REPLICAOF", "NO", "ONE"]);
    replicas[1].follow(&replicas[0]);
    proxy.retarget(replicas[0].port);
    shop.pay_all([1]).await;
    assert!(replicas[1].run::<bool>(&["EXISTS", &key_of(1).await]));
}

#[tokio::test]
async fn an_sql_store_refuses_a_minimum_that_it_would_not_keep() {
    let database = support::Database::sqlite().await;
    assert_refused(patient().min_replicas(1).connect(&database.url).await, Config, false, "synchronous replication");
}
