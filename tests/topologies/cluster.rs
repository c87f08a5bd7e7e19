//! Redis Cluster: slots that move, and primaries that fail.

use futures_util::future::join_all;
use support::Cluster;

use crate::rig::*;

fn slot_of(cluster: &Cluster, key: &str) -> u16 {
    cluster.shards[0].primary.run(&["CLUSTER", "KEYSLOT", key])
}

/// The first order from `first` on whose record belongs to `shard`.
async fn order_in(cluster: &Cluster, shard: usize, first: u64) -> u64 {
    let mut order = first;
    while cluster.shard_of(slot_of(cluster, &key_of(order).await)) != shard {
        order += 1;
    }
    order
}

fn redirects(cluster: &Cluster) -> Vec<String> {
    cluster.nodes().map(|node| node.info("errorstat_MOVED")).collect()
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn one_node_leads_to_all_and_steps_go_straight_to_their_slots_in_batches() {
    let cluster = Cluster::start(Plain, 3, 1, &[]);
    let shop = Shop::at(&format!("redis+cluster://127.0.0.1:{}", cluster.shards[1].replicas[0].port)).await;
    shop.pay_all(0..1500).await;
    let prizes = join_all((0..200).map(|order| shop.win(order))).await;
    assert_eq!(prizes.iter().flatten().count(), 2);
    for primary in cluster.shards.iter().map(|shard| &shard.primary) {
        let (records, waits) = (primary.run::<usize>(&["DBSIZE"]), calls(primary, "wait"));
        assert!(records > 300 && (1..100).contains(&waits), "{waits} waits for {records} records");
        assert!(calls(primary, "time") < 50, "takes of one quota share script calls");
    }
    assert_eq!(redirects(&cluster), [""; 6]);
    let other = Shop::with(patient().namespace("other"), &cluster.url()).await;
    assert_mishaps_go_unnoticed(&other, &cluster.nodes().collect::<Vec<_>>()).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn every_primary_is_checked_and_the_url_must_fit_the_servers() {
    let (cluster, lone) = (Cluster::start(Plain, 2, 0, &[]), Redis::start());
    let (seed, other) = (&cluster.shards[0].primary, &cluster.shards[1].primary);
    let as_cluster = |server: &Redis| server.url().replace("redis:", "redis+cluster:");
    assert_refused(patient().connect(seed.url()).await, Config, false, "redis+cluster://");
    assert_refused(patient().connect(as_cluster(&lone)).await, Config, false, "not a node of a Redis Cluster");
    assert_refused(patient().connect(acl::log_in(&cluster.url())).await, Store, false, "password");

    other.run::<()>(&["CONFIG", "SET", "maxmemory", "100mb", "maxmemory-policy", "volatile-lru"]);
    assert_refused(patient().connect(as_cluster(seed)).await, Config, false, &format!("{} may evict", other.port));
    patient().allow_eviction(true).connect(as_cluster(seed)).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn records_are_found_at_every_stage_of_their_slots_move() {
    let mut cluster = Cluster::start(Plain, 2, 1, &[]);
    cluster.nodes().for_each(|node| node.add_user(&[acl::RECORDS, acl::CLUSTER].join(" ")));
    let shop = Shop::at(&acl::log_in(&cluster.url())).await;
    let old = order_in(&cluster, 0, 0).await;
    let new = order_in(&cluster, 0, old + 1).await;
    let slots = [slot_of(&cluster, &key_of(old).await), slot_of(&cluster, &key_of(new).await)];
    let pay_both = async || assert_eq!([shop.pay(old).await.unwrap(), shop.pay(new).await.unwrap()], [1; 2]);
    shop.pay(old).await.unwrap();

    for slot in slots {
        cluster.begin_move(slot, 1);
    }
    pay_both().await;
    assert_eq!(calls(&cluster.shards[1].primary, "wait"), 1, "a claim waits where it was sent on to");
    for slot in slots {
        cluster.move_keys(slot, 1);
    }
    pay_both().await;
    for slot in slots {
        cluster.finish_move(slot, 1);
    }
    until(async || {
        let before = redirects(&cluster);
        pay_both().await;
        redirects(&cluster) == before
    })
    .await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_take_waits_for_its_slot_to_arrive_and_the_count_moves_with_it() {
    let mut cluster = Cluster::start(Plain, 2, 0, &[]);
    let shop = Shop::at(&cluster.url()).await;
    shop.win(1).await.unwrap();
    // Only a take whose page of the ledger is new has to wait, and pages turn every 64 ms.
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    let key = cluster.nodes().find_map(|node| node.run::<Option<String>>(&["RANDOMKEY"])).unwrap();
    let slot = slot_of(&cluster, &key);
    let to = 1 - cluster.shard_of(slot);
    cluster.begin_move(slot, to);
    let finish = async {
        until(async || cluster.nodes().any(|node| !node.info("errorstat_TRYAGAIN").is_empty())).await;
        cluster.finish_move(slot, to);
    };
    assert_eq!(tokio::join!(shop.win(2), finish).0.unwrap(), 1);
    assert_refused(shop.win(3).await, QuotaExceeded, false, "0 of 2");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn no_call_fails_or_runs_twice_during_a_reshard() {
    let mut cluster = Cluster::start(Plain, 3, 0, &[]);
    let shop = Shop::at(&cluster.url()).await;
    let keys = join_all((0..60).map(key_of)).await;
    let reshard = tokio::task::spawn_blocking(move || {
        for slot in keys.iter().map(|key| slot_of(&cluster, key)).collect::<Vec<_>>() {
            cluster.move_slot(slot, usize::from(cluster.shard_of(slot) == 0));
        }
        cluster
    });
    for newest in (1..60).chain(std::iter::repeat(60)).take_while(|&newest| newest < 60 || !reshard.is_finished()) {
        let results = join_all((0..newest).map(|order| shop.pay(order))).await;
        assert!(results.into_iter().all(|runs| runs.unwrap() == 1));
    }
    let _cluster = reshard.await.unwrap();
    shop.pay_all(0..60).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_dead_primary_is_left_for_its_replica_which_then_needs_one_too() {
    let mut cluster = Cluster::start(Plain, 3, 1, &[]);
    let shop = Shop::at(&cluster.url()).await;
    let new = order_in(&cluster, 1, 100).await;
    shop.pay_all(0..50).await;
    flush(&cluster.shards[1].primary);
    cluster.shards[1].primary.stop();
    assert_refused(shop.pay(new).await, Store, true, "cannot connect");

    cluster.fail_over(1);
    shop.pay_all(0..50).await;
    assert_refused(shop.pay(new).await, Store, true, "required replicas");
    cluster.shards[1].replicas[0].restart();
    shop.pay_all([new]).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_primary_that_hangs_holds_up_no_other_and_its_calls_follow_the_failover() {
    let mut cluster = Cluster::start(Plain, 2, 1, &[]);
    let shop = Shop::with(patient().min_replicas(0), &cluster.url()).await;
    let (stuck, free) = (order_in(&cluster, 1, 0).await, order_in(&cluster, 0, 0).await);
    cluster.shards[1].primary.signal("STOP");
    let fail_over = async {
        assert_eq!(shop.pay(free).await.unwrap(), 1);
        cluster.fail_over(1);
    };
    let (results, ()) = tokio::join!(join_all((0..10).map(|_| shop.pay(stuck))), fail_over);
    assert!(results.into_iter().all(|runs| runs.unwrap() == 1));
}

#[test]
#[ignore = "needs Redis"]
fn the_store_outlives_the_tokio_runtime_that_connected() {
    let mut cluster = Cluster::start(Plain, 2, 1, &[]);
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let shop = runtime().block_on(Shop::at(&cluster.url()));
    runtime().block_on(shop.pay_all(0..20));
    flush(&cluster.shards[0].primary);
    cluster.fail_over(0);
    let shard = &cluster.shards[0];
    shard.replicas[0].wait_until_following(&shard.primary);
    runtime().block_on(shop.pay_all(0..40));
}
