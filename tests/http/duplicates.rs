//! Requests that arrive twice.

use futures_util::future::join_all;
use idem_runtime::Decision::{Claimed, Completed, Waiting};

use crate::rig::*;

on_both_stores!(scenario_5_the_network_repeats_a_request);
async fn scenario_5_the_network_repeats_a_request(site: Site) {
    let (server, gate) = (site.serve(site.layer()).await, site.gate.write().await);
    let open = async {
        site.until(29, Waiting).await;
        drop(gate);
    };
    let (answers, ()) = tokio::join!(join_all((0..30).map(|_| server.keyed("k").into_future())), open);
    assert!(answers.iter().all(|answer| answer.status == 200 && answer.body == "run 1"));
    assert_eq!((answers.iter().filter(|answer| answer.is_replay()).count(), site.runs()), (29, 1));
}

on_both_stores!(a_client_that_times_out_and_retries_gets_the_first_response);
async fn a_client_that_times_out_and_retries_gets_the_first_response(site: Site) {
    let (dropped, mut was_dropped) = tokio::sync::mpsc::unbounded_channel::<()>();
    // The channel closes when the server drops the first request's future.
    let watch = std::sync::Arc::new(std::sync::Mutex::new(Some(dropped)));
    let watcher = axum::middleware::from_fn(move |request, next: axum::middleware::Next| {
        let first = watch.lock().unwrap().take();
        async move { (next.run(request).await, drop(first)).0 }
    });
    let server = Server::of(site.routes(|run| format!("run {run}")).layer(site.layer()).layer(watcher)).await;
    let gate = site.gate.write().await;
    tokio::select! {
        _ = server.keyed("k").into_future() => panic!("the gate is shut"),
        () = site.until(1, Claimed) => {}
    }
    was_dropped.recv().await;
    let open = async {
        site.until(1, Waiting).await;
        drop(gate);
    };
    assert_eq!(tokio::join!(server.keyed("k").into_future(), open).0.told(), "run 1 again");
    assert_eq!(site.runs(), 1);
}

on_both_stores!(a_duplicate_that_has_waited_gets_409_and_when_to_return);
async fn a_duplicate_that_has_waited_gets_409_and_when_to_return(site: Site) {
    let (server, gate) = (site.serve(site.layer().wait(Duration::from_millis(50))).await, site.gate.write().await);
    let first = tokio::spawn(server.keyed("k").into_future());
    site.until(1, Claimed).await;
    let refused = server.keyed("k").await;
    assert_eq!(refused.told(), "409 in_progress");
    assert_eq!((&refused.headers["retry-after"], &refused.json()["retryable"]), (&1.into(), &true.into()));
    drop(gate);
    assert_eq!(first.await.unwrap().told(), "run 1");
}

on_both_stores!(shutdown_waits_for_a_handler_whose_client_is_gone);
async fn shutdown_waits_for_a_handler_whose_client_is_gone(site: Site) {
    let (server, gate) = (site.serve(site.layer()).await, site.gate.write().await);
    let client = tokio::spawn(server.keyed("k").into_future());
    site.until(1, Claimed).await;
    client.abort();
    assert!(tokio::time::timeout(Duration::from_millis(100), site.idem.shutdown()).await.is_err());
    drop(gate);
    site.idem.shutdown().await;
    assert!(futures_util::FutureExt::now_or_never(site.until(1, Completed)).is_some());
}

on_both_stores!(a_handler_reads_its_call);
async fn a_handler_reads_its_call(site: Site) {
    let server = Server::of(site.routes(|_| Call::current().unwrap().id().to_string()).layer(site.layer())).await;
    let (user, key) = ("ann", "k");
    let id = site.idem.record("idem.http", idem_runtime::key!("{user}{key}")).id().unwrap();
    assert_eq!(server.keyed(key).await.told(), id.to_string());
}

on_both_stores!(a_key_is_free_again_after_its_ttl);
async fn a_key_is_free_again_after_its_ttl(site: Site) {
    let server = site.serve(site.layer().ttl(Duration::from_millis(20))).await;
    assert_eq!(server.keyed("k").await.told(), "run 1");
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert_eq!(server.keyed("k").await.told(), "run 2");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn no_request_gets_through_while_the_store_is_down() {
    let mut redis = support::Redis::start();
    let site = Site::on(&redis.url()).await;
    let server = site.serve(site.layer()).await;
    redis.stop();
    let refused = server.keyed("k").await;
    assert_eq!((&*refused.told(), &refused.json()["retryable"], site.runs()), ("503 store", &true.into(), 0));
    assert!(!refused.json().to_string().contains("127.0.0.1"));
}
