//! What a response does to its key, and what a replay repeats.

use axum::response::{AppendHeaders, IntoResponse};
use idem_runtime::{Error, ErrorKind};

use crate::rig::*;

async fn answering(site: &Site, status: u16, layer: IdempotencyLayer) -> Server {
    Server::of(site.routes(move |_| StatusCode::from_u16(status).unwrap()).layer(layer)).await
}

on_both_stores!(a_refusal_frees_the_key_and_all_else_is_stored);
async fn a_refusal_frees_the_key_and_all_else_is_stored(site: Site) {
    let stored = [200, 201, 204, 303, 408, 500, 502, 504].map(|status| (status, 1));
    let freed = [400, 401, 404, 409, 422, 429, 503].map(|status| (status, 2));
    for (status, runs) in stored.into_iter().chain(freed) {
        let (server, before) = (answering(&site, status, site.layer()).await, site.runs());
        let (first, second) = (server.keyed(&status.to_string()).await, server.keyed(&status.to_string()).await);
        assert_eq!((first.status, second.status, site.runs() - before), (status, status, runs));
    }
}

on_both_stores!(every_outcome_is_settable);
async fn every_outcome_is_settable(site: Site) {
    for (disposition, status, runs) in
        [(Disposition::Store, 402, 1), (Disposition::Release, 402, 2), (Disposition::Interrupt, 409, 1)]
    {
        let (server, before) =
            (answering(&site, 402, site.layer().disposition(move |_| disposition)).await, site.runs());
        let key = format!("{disposition:?}");
        assert_eq!(server.keyed(&key).await.status, 402);
        assert_eq!((server.keyed(&key).await.status, site.runs() - before), (status, runs));
    }
}

on_both_stores!(a_panic_is_an_interruption);
async fn a_panic_is_an_interruption(site: Site) {
    let server = Server::of(site.routes(|_| -> () { panic!("after the effect") }).layer(site.layer())).await;
    assert!(server.keyed("k").open().await.is_err());
    let refused = server.keyed("k").await;
    assert_eq!((&*refused.told(), site.runs()), ("409 interrupted", 1));
    assert_eq!(refused.headers["stripe-should-retry"], "false");
    let id = refused.json()["call_id"].as_str().unwrap().parse().unwrap();
    assert_eq!(site.idem.record_by_id(id).status().await.unwrap(), idem_runtime::Status::Interrupted);
}

on_both_stores!(a_replay_has_the_same_headers_but_for_cookies_and_hop_by_hop_ones);
async fn a_replay_has_the_same_headers_but_for_cookies_and_hop_by_hop_ones(site: Site) {
    let lasting = [("location", "/orders/1"), ("link", "<a>"), ("link", "<b>"), ("x-name", "a, b")];
    let passing =
        [("set-cookie", "session=secret"), ("connection", "X-Hop"), ("x-hop", "1"), ("keep-alive", "timeout=5")];
    let respond = move |_| (StatusCode::CREATED, AppendHeaders(lasting), AppendHeaders(passing), vec![0_u8, 255, 1]);
    let server = Server::of(site.routes(respond).layer(site.layer())).await;
    let (mut first, mut replay) = (server.keyed("k").await, server.keyed("k").await);
    for (name, value) in passing {
        assert_eq!(first.headers.remove(name).unwrap(), value);
    }
    assert!(replay.headers.remove("idempotent-replayed").is_some());
    replay.headers.insert("date", first.headers["date"].clone());
    assert_eq!((replay.status, replay.headers, replay.body), (201, first.headers, first.body));

    let (user, key) = ("ann", "k");
    let stored = site.idem.record("idem.http", idem_runtime::key!("{user}{key}")).status().await.unwrap();
    let stored = serde_json::to_string(&stored).unwrap();
    assert!(stored.contains("location") && !stored.contains("set-cookie"), "{stored}");
}

#[tokio::test]
async fn each_error_is_a_problem_with_its_status_and_a_stable_code() {
    use ErrorKind::*;
    for (kind, status, code, retryable) in [
        (InProgress, 409, "in_progress", true),
        (Store, 503, "store", true),
        (TimedOut, 504, "timed_out", true),
        (MissingKey, 400, "missing_key", false),
        (InvalidToken, 400, "invalid_token", false),
        (PayloadMismatch, 422, "payload_mismatch", false),
        (Interrupted, 409, "interrupted", false),
        (AlreadyDone, 409, "already_done", false),
        (StaleVersion, 409, "stale_version", false),
        (WrongState, 409, "wrong_state", false),
        (RowNotFound, 404, "row_not_found", false),
        (QuotaExceeded, 429, "quota_exceeded", false),
        (NotInstalled, 500, "not_installed", false),
        (Config, 500, "config", false),
    ] {
        let server = Server::of(Router::new().fallback(async move || Error::from(kind).into_response())).await;
        let answer = server.post("/").await;
        assert_eq!(answer.told(), format!("{status} {code}"));
        assert_eq!((&answer.json()["status"], &answer.json()["retryable"]), (&status.into(), &retryable.into()));
    }
}

#[tokio::test]
async fn an_exceeded_quota_says_which_and_when_it_resets() {
    let quota = Idem::memory().quota("plays", 0).per(Duration::from_hours(1));
    let server = Server::of(Router::new().fallback(async || quota.run(|| async { Ok::<_, Error>(()) }).await)).await;
    let answer = server.post("/").await;
    assert_eq!((answer.status, &answer.json()["quota"]), (429, &"plays".into()));
    assert!((1..=3600).contains(&answer.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
}
