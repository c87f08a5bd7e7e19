//! One call at a time: each way in, and payloads and results of each size.

use std::collections::HashMap;

use axum::http::Request;
use axum::{Extension, Router};
use idem_runtime::http::IdempotencyLayer;
use idem_runtime::{Error, Idem, Token, idempotent, key, quota};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tower::ServiceExt;

use crate::backend::Backend;
use crate::contenders::idem::{charge, charge_then};
use crate::harness::{Call, Figure, Load, Row, Scale, Table};
use crate::orders::{Order, Orders, Receipt};

/// Leaves room for the encoding, so that the result is within idem's default limit.
const MIB: usize = (1 << 20) - 16;

pub fn tables(scale: Scale) -> Vec<Table> {
    Backend::ALL.map(|backend| table(backend, scale)).into()
}

fn table(backend: Backend, scale: Scale) -> Table {
    let many = scale.of(match backend {
        Backend::Memory => 200_000,
        Backend::Redis | Backend::Cluster => 5000,
        Backend::Postgres | Backend::MariaDb | Backend::Sqlite => 500,
    });
    let (some, few) = (many.min(scale.of(5000)), (many / 10).clamp(1, scale.of(200)));
    let mut rows = vec![
        Row::new("attribute").trial(backend.host(profile(many, async |order| charge(order).await.unwrap()))),
        Row::new("plain call").trial(backend.host(profile(many, async |order| plain(order).await.unwrap()))),
        Row::new("HTTP layer, with axum").trial(backend.host(over_http(many))),
        Row::new("token, issued").trial(backend.host(issue_tokens(many))),
        Row::new("token, spent").trial(backend.host(spend_tokens(many))),
        Row::new("with a quota").trial(backend.host(profile(many, async |order| metered(order).await.unwrap()))),
        Row::new("status of a record").trial(backend.host(poll(many))),
    ];
    for (size, bytes, calls) in [("100 B", 100, many), ("10 KiB", 10 << 10, some), ("1 MiB", MIB, few)] {
        rows.extend(both_ways(backend, &format!("{size} of text"), calls, move || "x".repeat(bytes)));
    }
    rows.extend(both_ways(backend, "1 MiB in a `Vec<u8>`", few, || vec![b'x'; MIB]));
    let map = || (0..10_000).map(|number| (format!("item-{number}"), number)).collect::<HashMap<_, u64>>();
    rows.extend(both_ways(backend, "a map of 10,000", few, map));
    Table::new(format!("One call at a time on {backend}"), rows)
}

/// Times each order's first call, and then its replay.
async fn profile(calls: usize, call: impl Call) -> Vec<Figure> {
    let load = Load::once_each(Orders::new(calls));
    let (first, replay) = (load.latencies(call).await, load.latencies(call).await);
    load.orders.assert_each_ran(1);
    [first.figures("first"), replay.figures("replay")].concat()
}

async fn plain(order: Order) -> Result<Receipt, Error> {
    let plan = Idem::current()?.call("charge", key!("{order.key}")).compare(&order);
    plan.run(|| async { Ok(order.fulfil()) }).await.map(|outcome| outcome.value)
}

#[idempotent(key = "{order.key}")]
#[quota(name = "charges", key = "{order.number}", limit = 2, per = "1d")]
async fn metered(order: Order) -> Result<Receipt, Error> {
    Ok(order.fulfil())
}

async fn over_http(calls: usize) -> Vec<Figure> {
    let handler = async |Extension(order): Extension<Order>| order.fulfil().number.to_string();
    let app = Router::new().fallback(handler).layer(IdempotencyLayer::single_caller(Idem::current().unwrap()));
    let app: &Router = Box::leak(Box::new(app.with_state(())));
    profile(calls, move |order: Order| async move {
        let request = Request::post("/orders").header("idempotency-key", order.key).extension(order);
        assert!(app.clone().oneshot(request.body(String::new()).unwrap()).await.unwrap().status().is_success());
    })
    .await
}

async fn poll(calls: usize) -> Vec<Figure> {
    let load = Load::once_each(Orders::new(calls));
    load.elapsed(async |order| plain(order).await.unwrap()).await;
    let status = async |order: Order| {
        let status = Idem::current().unwrap().record("charge", key!("{order.key}")).status().await.unwrap();
        assert!(status.is_settled());
    };
    load.latencies(status).await.figures("replay")
}

async fn issue_token() -> Token {
    Idem::current().unwrap().issue_token(()).await.unwrap()
}

async fn issue_tokens(calls: usize) -> Vec<Figure> {
    Load::once_each(Orders::new(calls)).latencies(|_| issue_token()).await.figures("first")
}

async fn spend_tokens(calls: usize) -> Vec<Figure> {
    #[idempotent(key = "{token}", strategy = "token")]
    async fn submit(token: &str, order: Order) -> Result<Receipt, Error> {
        Ok(order.fulfil())
    }

    let mut tokens = Vec::new();
    for _ in 0..calls {
        tokens.push(issue_token().await);
    }
    let tokens = &*tokens.leak();
    profile(calls, move |order: Order| async move { submit(tokens[order.number].as_str(), order).await.unwrap() }).await
}

/// A row in which a value is an argument, and one in which the body returns a clone of it.
fn both_ways<T>(backend: Backend, what: &str, calls: usize, make: impl Fn() -> T + Copy + 'static) -> [Row; 2]
where
    T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static,
{
    #[idempotent(key = "{order.key}")]
    async fn upload<T: Serialize>(order: Order, payload: &T) -> Result<Receipt, Error> {
        Ok(order.fulfil())
    }

    let make = move || &*Box::leak(Box::new(make()));
    let as_payload = async move {
        let value = make();
        profile(calls, move |order| async move { upload(order, value).await.unwrap() }).await
    };
    let as_result = async move {
        let value = make();
        profile(calls, move |order| async move { charge_then(order, async { value.clone() }).await.unwrap() }).await
    };
    [
        Row::new(format!("payload: {what}")).trial(backend.host(as_payload)),
        Row::new(format!("result: {what}")).trial(backend.host(as_result)),
    ]
}
