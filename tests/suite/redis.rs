//! What is special to Redis: round trips, settings that endanger records, and connections that break.

use futures_util::future::join_all;
use support::{Proxy, Redis};

use crate::rig::*;

async fn connect(url: &str) -> Idem {
    Idem::builder().store_timeout(PATIENCE).connect(url).await.unwrap()
}

/// A runtime behind a proxy, on a server that has loaded idem's script.
async fn proxied(server: &Redis) -> (Idem, Proxy) {
    let proxy = Proxy::to(server.port).await;
    let idem = connect(&format!("redis://127.0.0.1:{}", proxy.port)).await;
    idem.scope(pay(&Effect::new(), u64::MAX)).await.unwrap();
    (idem, proxy)
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_first_call_takes_two_round_trips_and_a_replay_one() {
    let (server, effect) = (Redis::start(), Effect::new());
    let (idem, proxy) = proxied(&server).await;
    let token = idem.scope(issue()).await;
    for trips in [2, 1] {
        let before = proxy.round_trips();
        assert_eq!((idem.scope(pay(&effect, 1)).await, proxy.round_trips()), (Ok(1), before + trips));
        assert_eq!((idem.scope(submit(&effect, &token)).await, proxy.round_trips()), (Ok(2), before + 2 * trips));
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn concurrent_calls_share_their_round_trips() {
    let (server, effect) = (Redis::start(), Effect::new());
    let (idem, proxy) = proxied(&server).await;
    let calls = || idem.scope(join_all((0..1000).map(|order| pay(&effect, order))));
    assert_eq!((calls().await, effect.runs()), (calls().await, 1000));
    assert!(proxy.round_trips() < 500, "{} round trips for 3,000 steps", proxy.round_trips());
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn the_server_sees_digests_that_expire_and_no_key_or_token() {
    let (server, effect) = (Redis::start(), Effect::new());
    let idem = connect(&server.url()).await;
    let token = idem.scope(issue()).await;
    idem.scope(submit(&effect, &token)).await.unwrap();
    pay_by(idem.call("secret", key!("secret")).compare("secret"), &effect).await.unwrap();
    assert_eq!(server.run::<usize>(&["DBSIZE"]), 2);
    for key in effect.ids().iter().map(|id| format!("idem:{id}")) {
        let stored = format!("{key} {}", String::from_utf8_lossy(&server.run::<Vec<u8>>(&["GET", &key])));
        assert!(!stored.contains("secret") && !stored.contains(&token));
        assert!(server.run::<i64>(&["TTL", &key]) > 0);
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_server_that_may_evict_is_refused_unless_the_user_allows_it() {
    let server =
        Redis::with(&["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru", "--rename-command", "CONFIG", ""]);
    let builder = Idem::builder().store_timeout(PATIENCE);
    let error = builder.clone().connect(server.url()).await.unwrap_err();
    assert!(error.kind() == Config && error.to_string().contains("volatile-lru"), "{error}");
    builder.allow_eviction(true).connect(server.url()).await.unwrap();
    for harmless in [["--maxmemory", "100mb"], ["--maxmemory-policy", "allkeys-lru"]] {
        connect(&Redis::with(&harmless).url()).await;
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_full_server_refuses_new_keys_but_replays_and_records() {
    let (server, effect) = (Redis::start(), Effect::new());
    let test = async {
        assert_eq!(pay(&effect, 1).await, Ok(1));
        let running = effect.midway(pay(&effect, 2)).await;
        server.run::<()>(&["CONFIG", "SET", "maxmemory", "1"]);
        assert_eq!([pay(&effect, 1).await, pay(&effect, 3).await], [Ok(1), Err(Refused(Store))]);
        assert_eq!((running.finish().await, pay_without_waiting(&effect, 2).await), (Ok(2), Ok(2)));
        server.run::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
        assert_eq!(pay(&effect, 3).await, Ok(3));
    };
    connect(&server.url()).await.scope(test).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_flushed_script_or_a_closed_connection_goes_unnoticed() {
    let server = Redis::start();
    let idem = connect(&server.url()).await;
    for (order, mishap) in [(1, &["SCRIPT", "FLUSH"][..]), (2, &["CLIENT", "KILL", "TYPE", "normal"])] {
        let effect = Effect::new();
        server.run::<redis::Value>(mishap);
        let running = effect.midway(idem.scope(pay(&effect, order))).await;
        server.run::<redis::Value>(mishap);
        assert_eq!((running.finish().await, idem.scope(pay_without_waiting(&effect, order)).await), (Ok(1), Ok(1)));
    }
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn the_first_call_after_an_idle_disconnect_works() {
    let server = Redis::with(&["--timeout", "1"]);
    let idem = connect(&server.url()).await;
    eventually(async || server.run::<String>(&["CLIENT", "LIST"]).lines().count() == 1).await;
    assert_eq!(idem.scope(pay(&Effect::new(), 1)).await, Ok(1));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_reply_that_is_lost_on_the_wire_costs_nothing() {
    let (server, effect) = (Redis::start(), Effect::new());
    let (idem, proxy) = proxied(&server).await;
    proxy.lose_next_reply();
    let running = effect.midway(idem.scope(pay(&effect, 1))).await;
    proxy.lose_next_reply();
    assert_eq!((running.finish().await, idem.scope(pay_without_waiting(&effect, 1)).await), (Ok(1), Ok(1)));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn calls_are_refused_while_the_server_is_down_and_settled_after_its_restart() {
    let (mut server, effect) = (Redis::start(), Effect::new());
    let idem = connect(&server.url()).await;
    let test = async {
        assert_eq!(pay(&effect, 1).await, Ok(1));
        let running = effect.midway(pay(&effect, 2)).await;
        server.run::<()>(&["SAVE"]);
        server.stop();
        assert!(refusal(payment(3), &effect).await.is_retryable());
        assert_eq!(running.finish().await, Ok(2));
        server.restart();
        idem.shutdown().await;
        assert_eq!([pay(&effect, 1).await, pay(&effect, 2).await, pay(&effect, 3).await], [Ok(1), Ok(2), Ok(3)]);
    };
    idem.scope(test).await;
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_stopped_server_times_out_and_the_claim_that_it_applies_later_is_released() {
    let (server, effect) = (Redis::start(), Effect::new());
    let store = idem_runtime::store::RedisOptions::default().timeout(PATIENCE).connect(&server.url()).await.unwrap();
    let hasty = Idem::builder().store_timeout(ms(200)).store(store);
    server.signal("STOP");
    assert_eq!(hasty.scope(pay(&effect, 1)).await, Err(Refused(Store)));
    server.signal("CONT");
    hasty.shutdown().await;
    assert_eq!(connect(&server.url()).await.scope(pay_without_waiting(&effect, 1)).await, Ok(1));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_demoted_primary_is_left_for_the_new_one_at_its_address() {
    let (old, new) = (Redis::start(), Redis::start());
    let (idem, proxy) = proxied(&old).await;
    old.run::<()>(&["REPLICAOF", "127.0.0.1", &new.port.to_string()]);
    proxy.retarget(new.port);
    assert_eq!(idem.scope(pay(&Effect::new(), 1)).await, Ok(1));
    assert!(new.run::<bool>(&["EXISTS", &format!("idem:{}", payment_id(1))]));
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn a_corrupt_record_is_refused_for_good_and_spoils_no_other_call() {
    let (server, effect) = (Redis::start(), Effect::new());
    let key = |order| format!("idem:{}", payment_id(order));
    let test = async {
        assert_eq!(pay(&effect, 0).await, Ok(1));
        server.run::<usize>(&["SETRANGE", &key(0), "0", "\u{2}"]);
        server.run::<()>(&["SET", &key(1), "rubbish"]);
        server.run::<()>(&["SET", &key(2), ""]);
        server.run::<usize>(&["LPUSH", &key(3), "a list"]);
        let corrupt = join_all((0..4).map(|order| refusal(payment(order).rerun_on_interrupt(), &effect)));
        let (errors, healthy) = join!(corrupt, pay(&effect, 4));
        assert_eq!(healthy, Ok(2));
        for error in errors {
            assert!(error.kind() == Store && !error.is_retryable() && error.to_string().contains("corrupt"), "{error}");
        }
    };
    connect(&server.url()).await.scope(test).await;
}
