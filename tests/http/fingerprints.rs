//! What makes a request the same as another.

use crate::rig::*;

const MISMATCH: &str = "422 payload_mismatch";

on_both_stores!(method_real_path_query_and_body_all_count);
async fn method_real_path_query_and_body_all_count(site: Site) {
    let server = site.serve(site.layer()).await;
    let send = |method, path, body: &'static str| server.keyed("k").to(method, path).body("text/plain", body);
    assert_eq!(send(Method::POST, "/orders/1?x=1", "a").await.told(), "run 1");
    assert_eq!(send(Method::PATCH, "/orders/1?x=1", "a").await.told(), MISMATCH);
    assert_eq!(send(Method::POST, "/orders/2?x=1", "a").await.told(), MISMATCH);
    assert_eq!(send(Method::POST, "/orders/1?x=2", "a").await.told(), MISMATCH);
    assert_eq!(send(Method::POST, "/orders/1?x=1a", "").await.told(), MISMATCH);
    assert_eq!(send(Method::POST, "/orders/1?x=1", "a ").await.told(), MISMATCH);
    assert_eq!(send(Method::POST, "/orders/1?x=1", "a").header("user-agent", "other").await.told(), "run 1 again");
}

on_both_stores!(the_path_counts_whole_inside_a_nested_router);
async fn the_path_counts_whole_inside_a_nested_router(site: Site) {
    let inner = site.routes(|run| format!("run {run}")).layer(site.layer());
    let server = Server::of(Router::new().nest("/shops/{shop}", inner)).await;
    assert_eq!(server.keyed("k").to(Method::POST, "/shops/1/pay").await.told(), "run 1");
    assert_eq!(server.keyed("k").to(Method::POST, "/shops/2/pay").await.told(), MISMATCH);
}

on_both_stores!(json_counts_by_its_value);
async fn json_counts_by_its_value(site: Site) {
    let server = site.serve(site.layer()).await;
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let cases = [
        (r#"{"a":1,"b":{"c":[1,2],"d":null}}"#, "{ \"b\": {\"d\": null, \"c\": [1, 2]},\r\n\t\"a\": 1 }\n", true),
        (r#""é😀/""#, r#""\u00e9\ud83d\ude00\/""#, true),
        ("[1.50, 100, 0, 0.001, -2]", "[15e-1, 1E+2, -0.0, 1e-3, -2.0]", true),
        ("{not json", "{not json", true),
        (&deep, &deep, true),
        ("1e99999999999999999999", "1e99999999999999999999", true),
        ("{not json", "{not  json", false),
        ("[1,2]", "[2,1]", false),
        ("9007199254740993", "9007199254740992", false),
        ("0.1", "0.10000000000000001", false),
        ("18446744073709551617", "18446744073709551616", false),
        ("1e400", "1e401", false),
        ("10", "1", false),
        ("1", "-1", false),
        ("1", r#""1""#, false),
        (r#"{"a":null}"#, "{}", false),
        (r#"{"a":1,"a":2}"#, r#"{"a":2,"a":1}"#, false),
        (r#"[["a"],"b"]"#, r#"[["a","b"]]"#, false),
        ("{} {}", "{}", false),
    ];
    for (key, (first, second, is_same)) in cases.into_iter().enumerate() {
        assert_eq!(server.keyed(&key.to_string()).json(first).await.status, 200);
        let second =
            server.keyed(&key.to_string()).body("Application/Vnd.Api+JSON; charset=utf-8", second.to_owned()).await;
        assert_eq!((second.is_replay(), second.status), (is_same, if is_same { 200 } else { 422 }), "case {key}");
    }
    assert_eq!(site.runs(), cases.len());
}

/// A multipart form with a token and a file.
pub fn upload(request: Draft, boundary: &str, token: &str, content: &str) -> Draft {
    let part = |rest: &str, value| format!("--{boundary}\r\nContent-Disposition: form-data; {rest}\r\n\r\n{value}\r\n");
    let body = part(r#"name="token""#, token) + &part(r#"name="file"; filename="a.txt""#, content);
    request.body(&format!("multipart/form-data; boundary={boundary}"), format!("{body}--{boundary}--\r\n"))
}

on_both_stores!(a_multipart_form_counts_by_its_fields);
async fn a_multipart_form_counts_by_its_fields(site: Site) {
    let server = site.serve(site.layer()).await;
    for (boundary, content, told) in [("one", "a", "run 1"), ("two", "a", "run 1 again"), ("one", "b", MISMATCH)] {
        assert_eq!(upload(server.keyed("k"), boundary, "t", content).await.told(), told);
    }
}

on_both_stores!(the_fingerprint_can_be_replaced);
async fn the_fingerprint_can_be_replaced(site: Site) {
    let server = site.serve(site.layer().fingerprint(|_, body| body[..1].to_vec())).await;
    for (body, told) in [("12", "run 1"), ("13", "run 1 again"), ("22", MISMATCH)] {
        assert_eq!(server.keyed("k").json(body).await.told(), told);
    }
}
