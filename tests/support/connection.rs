//! A connection to any of the three databases, so that a test is written once.

use std::pin::Pin;

use idem_runtime::sql::{self, Bind};
use sqlx::{AssertSqlSafe, Executor, Row};

type Pending<'c, T> = Pin<Box<dyn Future<Output = sqlx::Result<T>> + Send + 'c>>;

/// A sqlx connection.
pub trait Db: sql::Connection<Database = Self::Engine> + sqlx::Connection<Database = Self::Engine> + 'static {
    /// Its database.
    type Engine: sql::Database<Connection = Self>;

    /// Runs statements.
    fn run(&mut self, sql: impl Into<String>) -> Pending<'_, ()>;

    /// The integer that a query gives.
    fn number(&mut self, sql: impl Into<String>) -> Pending<'_, i64>;

    /// `value`, in a form that generic code can put in a guard.
    fn int(value: i64) -> impl Bind<Self::Engine>;
}

macro_rules! db {
    ($connection:ty, $engine:ty) => {
        impl Db for $connection {
            type Engine = $engine;

            fn run(&mut self, sql: impl Into<String>) -> Pending<'_, ()> {
                let done = self.execute(AssertSqlSafe(sql.into()));
                Box::pin(async { done.await.map(drop) })
            }

            fn number(&mut self, sql: impl Into<String>) -> Pending<'_, i64> {
                let row = self.fetch_one(AssertSqlSafe(sql.into()));
                Box::pin(async { row.await?.try_get_unchecked(0) })
            }

            fn int(value: i64) -> impl Bind<$engine> {
                value
            }
        }
    };
}

db!(sqlx::SqliteConnection, sqlx::Sqlite);
db!(sqlx::PgConnection, sqlx::Postgres);
db!(sqlx::MySqlConnection, sqlx::MySql);
