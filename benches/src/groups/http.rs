//! What each layer adds to a bare axum route, for first requests on the memory store.

use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::http::header::{CONTENT_TYPE, COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue};
use axum::routing::post;
use axum_idempotent::{IdempotentLayer, IdempotentOptions};
use idem_runtime::Idem;
use idem_runtime::http::IdempotencyLayer;
use ruts::store::Ttl;
use ruts::store::moka::MokaStore;
use ruts::{CookieOptions, Session, SessionLayer};
use tower::ServiceExt;
use tower_cookies::CookieManagerLayer;

use crate::harness::{Figure, Row, Scale, Table, Target, Unit};
use crate::orders::Orders;

const CRATE: &str = "idempotent";
const SESSIONS: &str = "axum-idempotent";

pub fn tables(scale: Scale) -> Vec<Table> {
    let targets = [Target::at_most(0.5, &[CRATE]), Target::at_most(1.0, &[SESSIONS])];
    let rows = [
        row("small JSON", Payload::Json(1), scale.of(100_000)).targets(targets),
        row("1 KiB of JSON", Payload::Json(22), scale.of(50_000)),
        row("1 MiB of JSON", Payload::Json(22_000), scale.of(100)),
        row("1 KiB of bytes", Payload::Raw(1 << 10), scale.of(50_000)),
        row("1 MiB of bytes", Payload::Raw(1 << 20), scale.of(100)),
    ];
    vec![Table::new("HTTP: time added to a first request", rows)]
}

#[derive(Clone, Copy)]
enum Payload {
    /// So many lines of an order.
    Json(usize),
    Raw(usize),
}

impl Payload {
    fn make(self) -> (&'static str, Bytes) {
        match self {
            Self::Json(lines) => {
                let line = |number| format!(r#"{{"sku":"A-{number:05}","quantity":2,"cents":1999}}"#);
                ("application/json", format!("[{}]", (0..lines).map(line).collect::<Vec<_>>().join(",")).into())
            }
            Self::Raw(size) => ("application/octet-stream", vec![b'x'; size].into()),
        }
    }
}

fn row(label: &str, payload: Payload, requests: usize) -> Row {
    Row::new(label)
        .trial(added("idem", payload, requests, |app| app.layer(IdempotencyLayer::single_caller(Idem::memory()))))
        .trial(added(CRATE, payload, requests, |app| {
            let store = idempotent::memory::MemoryStore::builder().try_build().unwrap();
            app.layer(idempotent::middleware::IdempotencyLayer::new(store).max_body_size(2 << 20))
        }))
        .trial(added(SESSIONS, payload, requests, with_sessions))
}

/// It stores responses only for a caller who has a session, and it compares no body.
fn with_sessions(app: Router) -> Router {
    let sign_in =
        async |session: Session<MokaStore>| session.set("user", &1, Ttl::new(86_400).unwrap(), None).await.unwrap();
    let sessions = SessionLayer::new(MokaStore::builder().build().into());
    app.layer(IdempotentLayer::<MokaStore>::new(IdempotentOptions::new(86_400).use_idempotency_key_header(None, true)))
        .route("/session", post(sign_in))
        .layer(sessions.with_cookie_options(CookieOptions::build().name("session").max_age(86_400)))
        .layer(CookieManagerLayer::new())
}

async fn added(name: &str, payload: Payload, requests: usize, guard: fn(Router) -> Router) -> Vec<Figure> {
    let added = seconds(payload, requests, guard).await - seconds(payload, requests, |bare| bare).await;
    vec![Figure::new(name, added, Unit::Seconds).per(requests)]
}

async fn seconds(payload: Payload, requests: usize, guard: fn(Router) -> Router) -> f64 {
    let (orders, (media_type, body)) = (Orders::new(requests), payload.make());
    let handler = async move |headers: HeaderMap, _: Bytes| {
        let receipt = orders.get(headers["x-order"].to_str().unwrap().parse().unwrap()).fulfil();
        ([(CONTENT_TYPE, "application/json")], format!(r#"{{"number":{},"status":"succeeded"}}"#, receipt.number))
    };
    let mut app = guard(Router::new().route("/orders", post(handler))).with_state(());
    let mut cookies = Vec::new();
    for _ in 0..requests {
        let response = app.as_service().oneshot(Request::post("/session").body(Body::empty()).unwrap()).await.unwrap();
        let cookie = response.headers().get(SET_COOKIE).and_then(|it| it.to_str().unwrap().split(';').next());
        cookies.push(HeaderValue::from_str(cookie.unwrap_or("session=none")).unwrap());
    }
    let start = Instant::now();
    for (order, cookie) in orders.cycle_from(0).zip(cookies) {
        let request = Request::post("/orders").header("idempotency-key", order.key).header("x-order", order.number);
        let request = request.header(COOKIE, cookie).header(CONTENT_TYPE, media_type).body(Body::from(body.clone()));
        let response = app.as_service().oneshot(request.unwrap()).await.unwrap();
        assert!(response.status().is_success());
        to_bytes(response.into_body(), usize::MAX).await.unwrap();
    }
    let elapsed = start.elapsed();
    orders.assert_each_ran(1);
    elapsed.as_secs_f64()
}
