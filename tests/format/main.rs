//! Records of format version 1, which every later version must replay. The fixtures never change.

#![expect(clippy::option_option, reason = "it is a type that other formats get wrong")]

use std::collections::{BTreeMap, HashSet};

use axum::http::Request;
use idem_runtime::http::IdempotencyLayer;
use idem_runtime::{ErrorKind, Idem, idempotent, key, sql};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Connection};
use tower::ServiceExt;

const TOKEN: &str = "7212892ea41070596094f8d49dbc073501a2e326a706";

#[derive(Serialize)]
struct Order {
    cents: i64,
    tags: HashSet<&'static str>,
    note: Option<&'static str>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Receipt {
    number: u128,
    change: i8,
    rate: f64,
    grade: char,
    pdf: Vec<u8>,
    coupon: Option<Option<()>>,
    lines: BTreeMap<(u8, String), Payment>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Payment {
    Cash,
    Card { last_four: u16 },
}

#[derive(Debug, PartialEq)]
enum Failed {
    Refused(ErrorKind),
    Declined(String),
    RanAgain,
}

impl From<idem_runtime::Error> for Failed {
    fn from(error: idem_runtime::Error) -> Self {
        Self::Refused(error.kind())
    }
}

impl From<String> for Failed {
    fn from(reason: String) -> Self {
        Self::Declined(reason)
    }
}

fn order() -> Order {
    Order { cents: -1999, tags: ["gift", "rush"].into(), note: None }
}

fn receipt() -> Receipt {
    let lines = [((1, "tea".into()), Payment::Cash), ((2, "茶".into()), Payment::Card { last_four: 4242 })].into();
    Receipt { number: u128::MAX, change: -3, rate: 0.1, grade: 'é', pdf: vec![0, 37, 255], coupon: Some(None), lines }
}

fn declined(error: &Failed) -> Option<String> {
    if let Failed::Declined(reason) = error { Some(reason.clone()) } else { None }
}

#[idempotent(name = "format.pay", key = "order:{user}:{number}", final_err = declined)]
async fn pay(user: &str, number: u64, order: Order) -> Result<Receipt, Failed> {
    Err(Failed::RanAgain)
}

#[idempotent(name = "format.save", key = "{user}:{token}", strategy = "token")]
async fn save(user: &str, token: &str) -> Result<bool, Failed> {
    Err(Failed::RanAgain)
}

async fn replays(url: &str) {
    let idem = Idem::connect(url).await.unwrap();
    assert_eq!(idem.scope(pay("ann", 1, order())).await, Ok(receipt()));
    assert_eq!(idem.scope(pay("ann", 2, order())).await, Err(Failed::Declined("no funds".into())));
    assert_eq!(idem.scope(pay("ann", 3, order())).await, Err(Failed::Refused(ErrorKind::Interrupted)));
    assert_eq!(idem.scope(pay("ann", 4, order())).await, Err(Failed::Refused(ErrorKind::AlreadyDone)));
    assert_eq!(idem.scope(save("ann", TOKEN)).await, Ok(true));
    assert_eq!(idem.quota("format.plays", 5).key(key!("ann")).left().await.unwrap().remaining, 2);

    let app = axum::Router::new().fallback(async || "it ran again").layer(IdempotencyLayer::single_caller(idem));
    let request =
        Request::post("/orders?a=1").header("idempotency-key", "k").header("content-type", "application/json");
    let (head, body) =
        app.oneshot(request.body(r#"{"b":[1.5,null],"a":"x"}"#.to_owned()).unwrap()).await.unwrap().into_parts();
    assert_eq!((head.status.as_u16(), head.headers["location"].as_bytes()), (201, &b"/orders/1"[..]));
    assert_eq!(axum::body::to_bytes(body, 100).await.unwrap(), "placed");
}

#[tokio::test]
#[ignore = "needs Redis"]
async fn redis() {
    let server = support::Redis::start();
    let mut connection = redis::Client::open(server.url()).unwrap().get_connection().unwrap();
    for (key, value) in include_str!("v1.redis").lines().filter_map(|line| line.split_once(' ')) {
        redis::cmd("SET")
            .arg(key)
            .arg(hex::decode(value).unwrap())
            .arg("EX")
            .arg(86_400)
            .exec(&mut connection)
            .unwrap();
    }
    replays(&server.url()).await;
}

/// Loads the table as version 1 made it. `dialect` adapts its types and literals.
async fn on_sql<C>(database: support::Database, dialect: impl Fn(&str) -> String)
where
    C: Connection + sql::Connection,
    for<'c> &'c mut C: sqlx::Executor<'c>,
{
    let mut db = C::connect(&database.url).await.unwrap();
    sqlx::Executor::execute(&mut db, AssertSqlSafe(dialect(include_str!("v1.sql")))).await.unwrap();
    let vote = sql::unique("format.vote", key!("ann")).run(&mut db, async |_| Err::<u8, _>(Failed::RanAgain)).await;
    assert_eq!(vote.unwrap().value, 7);
    replays(&database.url).await;
}

#[tokio::test]
async fn sqlite() {
    on_sql::<sqlx::SqliteConnection>(support::Database::sqlite().await, str::to_owned).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn postgres() {
    let dialect = |sql: &str| sql.replace("BLOB", "BYTEA").replace("X'", r"'\x");
    on_sql::<sqlx::PgConnection>(support::Database::postgres().await, dialect).await;
}

#[tokio::test]
#[ignore = "needs MariaDB"]
async fn mysql() {
    let dialect = |sql: &str| sql.replace("id BLOB", "id BINARY(16)").replace("record BLOB", "record LONGBLOB");
    on_sql::<sqlx::MySqlConnection>(support::Database::mysql().await, dialect).await;
}
