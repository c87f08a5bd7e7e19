#![allow(unused_variables)]

use idem_runtime::{Error, idempotent};
use sqlx::PgConnection as Db;

#[idempotent(name = "place", key = "{id}", strategy = "unique")]
async fn no_db(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn)]
async fn no_row(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "optimistic", db = conn, row = orders(id))]
async fn no_version(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "state", db = conn, row = orders(id))]
async fn no_state(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "unique", db = conn)]
async fn no_name(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", strategy = "unique", db = conn)]
async fn no_key(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", db = conn)]
async fn no_strategy(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", db = conn, row = orders(id), state(status = 2 => 3))]
async fn no_strategy_for_a_guard(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pesimistic", db = conn, row = orders(id))]
async fn mistyped_strategy(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = conn, row = orders(id))]
async fn row_under_unique(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = orders(id), version(version = 1))]
async fn version_under_pessimistic(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "state", db = conn, row = orders(id), state(status = 2 => 3), version(version = 1))]
async fn version_under_state(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", conn = conn)]
async fn conn_for_db(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = conn, lease = 5)]
async fn lease(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = conn, detach)]
async fn detach(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = conn, on_interrupt = "rerun")]
async fn on_interrupt(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = conn, unsure_err = |_| true)]
async fn unsure_err(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

fn main() {}
