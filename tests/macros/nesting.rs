//! Annotated calls inside each other: what they add to the future, and that the compiler's default limits hold them.

use std::future::ready;

use idem_runtime::{Error, idempotent, retryable, sql};
use sqlx::{Connection, SqliteConnection};

use crate::harness::run;

const DEPTH: usize = 10;

/// A module whose `outermost` makes `DEPTH` nested calls, each under the given attributes. They hand on `db`, if named.
macro_rules! chain {
    ($name:ident $(($db:ident))?: $(#[$attribute:meta])*) => {
        mod $name {
            use super::*;

            chain!(@links [$($db)?] [$(#[$attribute])*] outermost b c d e f g h i j innermost);
        }
    };
    (@links [$($db:ident)?] [$($attributes:tt)*] $caller:ident $callee:ident $next:ident $($rest:ident)*) => {
        $($attributes)*
        pub async fn $caller($($db: &mut SqliteConnection,)? id: u64) -> Result<u64, Error> {
            Ok($callee($($db,)? id).await? + 1)
        }

        chain!(@links [$($db)?] [$($attributes)*] $callee $next $($rest)*);
    };
    (@links [$($db:ident)?] [$($attributes:tt)*] $caller:ident $last:ident) => {
        $($attributes)*
        pub async fn $caller($($db: &mut SqliteConnection,)? id: u64) -> Result<u64, Error> {
            Ok($last(id).await? + 1)
        }
    };
}

/// Its future is large, so that a layer that held two copies would show.
async fn innermost(id: u64) -> Result<u64, Error> {
    let buffer = [id; 128];
    ready(()).await;
    Ok(buffer[0])
}

chain!(plain:);
chain!(retried: #[retryable]);
chain!(timed: #[retryable(timeout = 60)]);
chain!(keyed: #[idempotent(key = "{id}")]);
chain!(both: #[retryable] #[idempotent(key = "{id}")]);
chain!(all: #[retryable(timeout = 60)] #[idempotent(key = "{id}", on_interrupt = "rerun")]);
chain!(locked(db): #[idempotent(key = "{id}", strategy = "pessimistic", db = db, row = orders(id = 1))]);
chain!(all_sql(db): #[retryable(timeout = 60)] #[idempotent(key = "{id}", strategy = "unique", db = db, ttl = 60)]);

async fn database() -> SqliteConnection {
    let mut db = SqliteConnection::connect("sqlite::memory:").await.unwrap();
    sql::migrate(&mut db).await.unwrap();
    sqlx::raw_sql("CREATE TABLE orders AS SELECT 1 AS id").execute(&mut db).await.unwrap();
    db
}

#[tokio::test]
async fn ten_nested_calls_add_less_than_a_kibibyte_each() {
    let (db, other) = (&mut database().await, &mut database().await);
    let plain = size_of_val(&plain::outermost(0));
    for (stack, size) in [
        ("retryable", size_of_val(&retried::outermost(0))),
        ("retryable with timeout", size_of_val(&timed::outermost(0))),
        ("idempotent", size_of_val(&keyed::outermost(0))),
        ("retryable and idempotent", size_of_val(&both::outermost(0))),
        ("retryable with timeout, and idempotent", size_of_val(&all::outermost(0))),
        ("a SQL strategy", size_of_val(&locked::outermost(db, 0))),
        ("retryable with timeout, and a SQL strategy", size_of_val(&all_sql::outermost(other, 0))),
    ] {
        let added = (size - plain) / DEPTH;
        println!("{stack}: {added} bytes for each call");
        assert!(added < 1024, "{stack} adds {added} bytes");
    }
}

#[test]
fn ten_nested_calls_run_on_an_ordinary_stack() {
    run(async { assert_eq!(all::outermost(5).await.unwrap(), 15) });
}

#[tokio::test]
async fn ten_nested_transactions_run_on_a_spawned_task() {
    let task = tokio::spawn(async {
        let db = &mut database().await;
        (locked::outermost(db, 5).await.unwrap(), all_sql::outermost(db, 5).await.unwrap())
    });
    assert_eq!(task.await.unwrap(), (15, 15));
}
