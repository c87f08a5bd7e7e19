//! Which key a request has, and whose it is.

use crate::rig::*;

on_both_stores!(one_user_never_gets_anothers_response);
async fn one_user_never_gets_anothers_response(site: Site) {
    let server = site.serve(site.layer()).await;
    for (user, key, told) in
        [("ann", "k", "run 1"), ("bob", "k", "run 2"), ("an", "nk", "run 3"), ("bob", "k", "run 2 again")]
    {
        assert_eq!(server.keyed(key).by(Some(user)).await.told(), told);
    }
}

on_both_stores!(callers_without_identity_are_refused_not_pooled);
async fn callers_without_identity_are_refused_not_pooled(site: Site) {
    let server = site.serve(site.layer()).await;
    for nobody in [None, Some("")] {
        assert_eq!(server.keyed("k").by(nobody).await.told(), "400 missing_caller");
    }
    assert_eq!(server.post("/orders").by(None).await.told(), "run 1");
}

on_both_stores!(a_quoted_and_a_bare_key_are_one);
async fn a_quoted_and_a_bare_key_are_one(site: Site) {
    let server = site.serve(site.layer()).await;
    let longest = "x".repeat(255);
    let pairs = [
        ("8e03-97", r#""8e03-97""#),
        ("a b", r#" "a b" "#),
        (r"a\b", r#""a\\b""#),
        ("v", r#""v";p=1"#),
        (&longest, &format!("{longest:?}")),
    ];
    for (run, (bare, quoted)) in (1..).zip(pairs) {
        assert_eq!(server.keyed(bare).await.told(), format!("run {run}"));
        assert_eq!(server.keyed(quoted).await.told(), format!("run {run} again"));
    }
    assert_eq!(server.keyed("V").await.told(), "run 6");
    assert_eq!(server.keyed(r#""a,b""#).await.told(), "run 7");
}

on_both_stores!(a_bad_key_is_400_and_says_why);
async fn a_bad_key_is_400_and_says_why(site: Site) {
    let server = site.serve(site.layer()).await;
    let too_long = "x".repeat(256);
    for (request, cause) in [
        (server.keyed(""), "empty"),
        (server.keyed(r#""""#), "empty"),
        (server.keyed(r#"" ""#), "empty"),
        (server.keyed(r#""open"#), "malformed"),
        (server.keyed(r#"a"b"#), "malformed"),
        (server.keyed(r#""a", "b""#), "malformed"),
        (server.keyed("é"), "not ASCII"),
        (server.keyed("a, a"), "more than once"),
        (server.keyed("a").header("idempotency-key", "a"), "more than once"),
        (server.keyed(&too_long), "over 255 bytes"),
    ] {
        let refused = request.await;
        assert_eq!((&*refused.told(), &refused.json()["retryable"]), ("400 invalid_key", &false.into()));
        assert!(refused.json()["detail"].as_str().unwrap().contains(cause), "{refused:?}");
    }
    assert_eq!(site.runs(), 0);
}

on_both_stores!(only_post_and_patch_with_a_key_are_guarded_by_default);
async fn only_post_and_patch_with_a_key_are_guarded_by_default(site: Site) {
    let server = site.serve(site.layer()).await;
    for (method, is_guarded) in
        [(Method::POST, true), (Method::PATCH, true), (Method::PUT, false), (Method::GET, false)]
    {
        let request = || server.keyed(method.as_str()).to(method.clone(), "/orders");
        assert_eq!((request().await.is_replay(), request().await.is_replay()), (false, is_guarded));
    }
    assert_ne!(server.post("/orders").await.body, server.post("/orders").await.body);
}

on_both_stores!(header_methods_and_need_of_a_key_are_settable);
async fn header_methods_and_need_of_a_key_are_settable(site: Site) {
    let server =
        site.serve(site.layer().header("x-request-id".parse().unwrap()).methods([Method::PUT]).require_key()).await;
    let put = || server.keyed("k").to(Method::PUT, "/orders");
    assert_eq!(put().await.told(), "400 missing_key");
    assert_eq!(put().header("X-Request-Id", "1").await.told(), "run 1");
    assert_eq!(put().header("X-Request-Id", "1").await.told(), "run 1 again");
    assert_eq!(server.post("/orders").await.told(), "run 2");
}

on_both_stores!(layers_share_keys_just_when_they_share_a_name);
async fn layers_share_keys_just_when_they_share_a_name(site: Site) {
    for (name, told) in [("a", "run 1"), ("b", "run 2"), ("a", "run 1 again")] {
        let server = site.serve(IdempotencyLayer::single_caller(site.idem.clone()).name(name)).await;
        assert_eq!(server.keyed("k").by(None).await.told(), told);
    }
}

on_both_stores!(a_stricter_layer_can_stand_inside_a_general_one);
async fn a_stricter_layer_can_stand_inside_a_general_one(site: Site) {
    let inside = |strict| Server::of(site.routes(|run| format!("run {run}")).layer(strict).layer(site.layer()));
    let server = inside(site.layer().require_key()).await;
    assert_eq!(server.post("/orders").await.told(), "400 missing_key");
    assert_eq!(server.keyed("k").await.told(), "run 1");
    assert_eq!(server.keyed("k").await.told(), "run 1 again");
    assert_eq!(inside(site.layer().token("token")).await.keyed("made-up").await.told(), "400 invalid_token");
}

on_both_stores!(an_inner_layer_keeps_its_own_ttl_and_disposition);
async fn an_inner_layer_keeps_its_own_ttl_and_disposition(site: Site) {
    let brief = site.layer().ttl(Duration::from_millis(1));
    let server = Server::of(site.routes(|run| format!("run {run}")).layer(site.layer()).layer(brief)).await;
    assert_eq!(server.keyed("a").await.told(), "run 1");
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert_eq!(server.keyed("a").await.told(), "run 1 again");

    let storing = site.layer().disposition(|_| Disposition::Store);
    let server = Server::of(site.routes(|_| StatusCode::PAYMENT_REQUIRED).layer(storing).layer(site.layer())).await;
    for is_replay in [false, true] {
        let answer = server.keyed("b").await;
        assert_eq!((answer.status, answer.is_replay(), site.runs()), (402, is_replay, 2));
    }
}

on_both_stores!(a_token_passes_two_layers_that_both_ask_for_it);
async fn a_token_passes_two_layers_that_both_ask_for_it(site: Site) {
    let layer = IdempotencyLayer::single_caller(site.idem.clone()).token("token");
    let server = Server::of(site.routes(|run| format!("run {run}")).layer(layer.clone()).layer(layer)).await;
    let token = site.idem.issue_token(()).await.unwrap();
    for told in ["run 1", "run 1 again"] {
        assert_eq!(server.keyed(token.as_str()).await.told(), told);
    }
}
