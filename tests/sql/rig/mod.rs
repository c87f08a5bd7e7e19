//! What the tests stand on: a database with a few tables, and the operations that most of them call.
//!
//! A test is an `async fn<C: Db>(&Shop<C>)`, and one of the macros below says where it runs.

mod operations;
#[path = "../../suite/rig/process.rs"]
#[expect(dead_code, reason = "these tests change nothing that is process-wide")]
mod process;
mod shop;
mod wire;

pub use std::pin::pin;
pub use std::time::Duration;

pub use futures_util::future::join_all;
pub use idem_runtime::ErrorKind::*;
pub use idem_runtime::sql::{self, Row};
pub use idem_runtime::{Call, Error, Idem, idempotent, key, observed, quota, retryable};
pub use operations::Fail::{Busy, Database, Declined, Refused};
pub use operations::*;
pub use process::Worker;
pub use shop::{Kind, Shop};
pub use sqlx::{Connection, MySqlConnection, PgConnection, SqliteConnection};
pub use support::Db;
pub use tokio::join;
pub use tokio::time::{Instant, sleep, timeout};
pub use wire::{losing_reply, round_trips, warm};

/// Runs a test on the databases that are named, or else on all three.
macro_rules! on_databases {
    ($test:ident) => {
        on_databases!($test: sqlite, postgres, mysql);
    };
    ($test:ident: $($database:ident),+) => {
        mod $test {
            $(on_database!($test, $database);)+
        }
    };
}

/// Runs a test on all three databases, and on PostgreSQL at its stricter isolation levels too.
macro_rules! at_every_isolation {
    ($test:ident) => {
        on_databases!($test: sqlite, postgres, repeatable_read, serializable, mysql);
    };
}

macro_rules! on_database {
    ($test:ident, sqlite) => {
        on_database!($test, sqlite, test);
    };
    ($test:ident, mysql) => {
        on_database!($test, mysql, test, ignore = "needs MariaDB");
    };
    ($test:ident, $postgres:ident) => {
        on_database!($test, $postgres, test, ignore = "needs PostgreSQL");
    };
    ($test:ident, $database:ident, test $(, $attribute:meta)?) => {
        #[tokio::test]
        $(#[$attribute])?
        async fn $database() {
            let shop = $crate::rig::Shop::$database().await;
            tokio::time::timeout($crate::rig::PATIENCE, Box::pin(super::$test(&shop))).await.expect("the test hangs");
        }
    };
}

/// Longer than anything takes on a loaded machine.
pub const PATIENCE: Duration = Duration::from_mins(2);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Drives `call` for long enough to reach a lock that is held, and checks that it does not end.
pub async fn blocks(call: impl Future) {
    assert!(timeout(ms(200), call).await.is_err(), "the call did not wait");
}

/// Makes `call` while `holder` has what it needs, and commits that transaction once it waits.
pub async fn behind<F: Future>(holder: sqlx::Transaction<'_, impl sqlx::Database>, call: F) -> F::Output {
    let mut call = pin!(call);
    blocks(&mut call).await;
    holder.commit().await.unwrap();
    call.await
}
