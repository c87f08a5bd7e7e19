//! Four ways to make a database write happen exactly once, on SQLite.
//!
//! Run it with `cargo run --example orders`.

use idem_runtime::{idempotent, sql};
use sqlx::{Connection, SqliteConnection as Db};

#[derive(Debug, thiserror::Error)]
enum ShopError {
    #[error("{:?}", .0.kind())]
    Idem(#[from] idem_runtime::Error),
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error("nothing is left to refund")]
    NothingLeft,
}

#[derive(Clone, Copy, sqlx::Type)]
#[sqlx(rename_all = "lowercase")]
enum Status {
    Confirmed,
    Paid,
    Cancelled,
}

/// A queue may deliver the message twice.
#[idempotent(name = "orders.place", key = "{message_id}", strategy = "unique", db = db)]
async fn place(db: &mut Db, message_id: &str, cents: i64) -> Result<i64, ShopError> {
    let insert = sqlx::query_scalar("INSERT INTO orders (cents, status) VALUES (?, ?) RETURNING id");
    Ok(insert.bind(cents).bind(Status::Confirmed).fetch_one(db).await?)
}

/// The edit form carries the version that it showed.
#[idempotent(key = "{id}:{form_id}", strategy = "optimistic", db = db, row = orders(id = id), version(version = seen))]
async fn reprice(db: &mut Db, form_id: &str, id: i64, seen: i64, cents: i64) -> Result<i64, ShopError> {
    sqlx::query("UPDATE orders SET cents = ? WHERE id = ?").bind(cents).bind(id).execute(db).await?;
    Ok(cents)
}

/// The payment provider repeats its callback.
#[idempotent(key = "{id}", strategy = "state", db = db, row = orders(id = id), state(status = Status::Confirmed => Status::Paid))]
async fn paid(db: &mut Db, id: i64) -> Result<i64, ShopError> {
    Ok(sqlx::query_scalar("SELECT cents FROM orders WHERE id = ?").bind(id).fetch_one(db).await?)
}

/// It checks and then updates, so nobody else may touch the order in between.
#[idempotent(key = "{id}:{refund_no}", strategy = "pessimistic", db = db, row = orders(id = id))]
async fn refund(db: &mut Db, refund_no: u32, id: i64, cents: i64) -> Result<i64, ShopError> {
    let left: i64 = sqlx::query_scalar("SELECT cents FROM orders WHERE id = ?").bind(id).fetch_one(&mut *db).await?;
    if left < cents {
        return Err(ShopError::NothingLeft);
    }
    sqlx::query("UPDATE orders SET cents = ? WHERE id = ?").bind(left - cents).bind(id).execute(db).await?;
    Ok(left - cents)
}

fn show(what: &str, result: Result<i64, ShopError>) {
    println!("  {what:<34} {}", result.map_or_else(|error| format!("refused: {error}"), |value| value.to_string()));
}

#[tokio::main]
async fn main() -> Result<(), ShopError> {
    let db = &mut Db::connect("sqlite::memory:").await?;
    sql::migrate(db).await?;
    let schema = "CREATE TABLE orders (id INTEGER PRIMARY KEY, cents INTEGER, status TEXT, version INTEGER DEFAULT 1)";
    sqlx::query(schema).execute(&mut *db).await?;

    println!("unique: the order's id");
    show("a message", place(db, "m-1", 1000).await);
    show("the same message again", place(db, "m-1", 1000).await);
    show("another message", place(db, "m-2", 500).await);

    println!("optimistic: the new price");
    show("an edit of version 1", reprice(db, "form-a", 1, 1, 900).await);
    show("the same form again", reprice(db, "form-a", 1, 1, 900).await);
    show("a stale edit of version 1", reprice(db, "form-b", 1, 1, 100).await);

    println!("state: the amount paid");
    sqlx::query("UPDATE orders SET status = ? WHERE id = 2").bind(Status::Cancelled).execute(&mut *db).await?;
    show("a payment callback", paid(db, 1).await);
    show("the same callback again", paid(db, 1).await);
    show("a callback for a cancelled order", paid(db, 2).await);

    println!("pessimistic: the amount left");
    show("a refund of 600", refund(db, 1, 1, 600).await);
    show("the same refund again", refund(db, 1, 1, 600).await);
    show("another refund of 600", refund(db, 2, 1, 600).await);
    Ok(())
}
