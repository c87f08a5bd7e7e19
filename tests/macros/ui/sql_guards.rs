#![allow(unused_variables)]

use idem_runtime::{Error, idempotent};
use sqlx::PgConnection as Db;

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = orders)]
async fn only_a_table(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = orders())]
async fn no_column(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row(orders, id))]
async fn row_as_a_list(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = "orders WHERE id = ?")]
async fn row_as_sql(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = orders(id == 1))]
async fn comparison(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = "order lines"(id))]
async fn odd_table(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = orders("a.b" = id))]
async fn odd_column(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = orders(id = order_id))]
async fn unknown_value(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = orders(id))]
async fn unbindable_value(conn: &mut Db, id: u64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "optimistic", db = conn, row = orders(id), version = 1)]
async fn version_as_a_value(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "optimistic", db = conn, row = orders(id), version(version))]
async fn version_without_a_value(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "optimistic", db = conn, row = orders(id), version("row version" = 1))]
async fn odd_version_column(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "optimistic", db = conn, row = orders(id), version(version = 1_u64))]
async fn unbindable_version(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "state", db = conn, row = orders(id), state(status = 2))]
async fn no_target(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "state", db = conn, row = orders(id), state(status = 2 -> 3))]
async fn thin_arrow(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

enum Status {
    Confirmed,
    Paid,
}

#[idempotent(key = "{id}", strategy = "state", db = conn, row = orders(id), state(status = Status::Confirmed => Status::Paid))]
async fn unbindable_state(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

fn main() {}
