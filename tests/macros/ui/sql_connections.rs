#![allow(unused_variables)]

use idem_runtime::{Error, idempotent};
use sqlx::PgConnection as Db;

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = con)]
async fn mistyped(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = "conn")]
async fn quoted(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = &mut *conn)]
async fn borrowed(conn: &mut Db, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = pool)]
async fn shared_pool(pool: &sqlx::PgPool, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = tx)]
async fn owned_transaction(tx: sqlx::PgTransaction<'_>, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = pool)]
async fn exclusive_pool(pool: &mut sqlx::PgPool, id: i64) -> Result<(), Error> {
    Ok(())
}

#[idempotent(key = "{id}", strategy = "pessimistic", db = conn, row = orders(id))]
async fn no_connection_under_a_guard(conn: &mut String, id: i64) -> Result<(), Error> {
    Ok(())
}

struct Receipt;

#[idempotent(name = "place", key = "{id}", strategy = "unique", db = conn)]
async fn unstorable(conn: &mut Db, id: i64) -> Result<Receipt, Error> {
    Ok(Receipt)
}

struct Shop {
    conn: Db,
}

impl Shop {
    #[idempotent(name = "place", key = "{id}", strategy = "unique", db = self.conn)]
    async fn field(&mut self, id: i64) -> Result<(), Error> {
        Ok(())
    }
}

fn main() {}
