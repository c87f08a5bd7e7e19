//! Token mode.

use idem_runtime::Decision::Waiting;

use crate::fingerprints::upload;
use crate::rig::*;

const INVALID: &str = "400 invalid_token";

fn form(server: &Server, fields: &str) -> Draft {
    server.post("/orders").body("application/x-www-form-urlencoded; charset=UTF-8", fields.to_owned())
}

on_both_stores!(scenario_2_refresh_or_back_posts_a_form_again);
async fn scenario_2_refresh_or_back_posts_a_form_again(site: Site) {
    let (server, gate) = (site.serve(site.layer().token("token")).await, site.gate.write().await);
    let fields = format!("item=tea&token={}", site.idem.issue_token("ann").await.unwrap());
    let open = async {
        site.until(1, Waiting).await;
        drop(gate);
    };
    let (first, second, ()) =
        tokio::join!(form(&server, &fields).into_future(), form(&server, &fields).into_future(), open);
    let refreshed = form(&server, &fields).await;
    assert_eq!([first.body, second.body, refreshed.body], ["run 1"; 3]);
    assert_eq!(form(&server, &fields.replace("tea", "pot")).await.told(), "422 payload_mismatch");
    assert_eq!(site.runs(), 1);
}

on_both_stores!(only_a_token_that_was_issued_to_the_caller_works);
async fn only_a_token_that_was_issued_to_the_caller_works(site: Site) {
    let server = site.serve(site.layer().token("token")).await;
    let token = site.idem.issue_token(7_u64).await.unwrap().to_string();
    assert_eq!(server.keyed("made-up").await.told(), INVALID);
    assert_eq!(server.keyed(site.idem.issue_token(()).await.unwrap().as_str()).await.told(), INVALID);
    assert_eq!(server.keyed(&token).by(Some("8")).await.told(), INVALID);
    assert_eq!(server.keyed(&token).by(None).await.told(), "400 missing_caller");
    assert_eq!(server.keyed(&token).by(Some("7")).await.told(), "run 1");
    assert_eq!(server.keyed(&token).by(Some("8")).await.told(), INVALID);
}

on_both_stores!(a_single_caller_spends_tokens_of_nobody_also_in_uploads);
async fn a_single_caller_spends_tokens_of_nobody_also_in_uploads(site: Site) {
    let server = site.serve(IdempotencyLayer::single_caller(site.idem.clone()).token("token")).await;
    let token = site.idem.issue_token(()).await.unwrap();
    for (boundary, told) in [("one", "run 1"), ("two", "run 1 again")] {
        assert_eq!(upload(server.post("/orders"), boundary, token.as_str(), "a").await.told(), told);
    }
}

on_both_stores!(a_token_is_required);
async fn a_token_is_required(site: Site) {
    let server = site.serve(site.layer().token("token")).await;
    assert_eq!(server.post("/orders").await.told(), "400 missing_key");
    for (fields, told) in
        [("item=tea", "400 missing_key"), ("token=", "400 missing_key"), ("token=a&token=b", "400 invalid_key")]
    {
        assert_eq!(form(&server, fields).await.told(), told);
    }
    assert_eq!(site.runs(), 0);
}

on_both_stores!(a_form_that_was_rejected_can_be_mended_and_sent_again);
async fn a_form_that_was_rejected_can_be_mended_and_sent_again(site: Site) {
    let respond = |run| if run == 1 { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::SEE_OTHER };
    let server = Server::of(site.routes(respond).layer(site.layer().token("token"))).await;
    let token = site.idem.issue_token("ann").await.unwrap();
    for (quantity, status) in [(0, 422), (1, 303), (1, 303)] {
        assert_eq!(form(&server, &format!("quantity={quantity}&token={token}")).await.status, status);
    }
    assert_eq!(site.runs(), 2);
}
