//! The few things that idem asks of sqlx, behind one trait.
//!
//! The futures are boxed, because generic code over sqlx's own is not provably `Send`.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use sqlx::error::DatabaseError;
use sqlx::{Arguments, AssertSqlSafe};

use super::dialect::{self, Dialect};

type Pending<'c, T> = BoxFuture<'c, sqlx::Result<T>>;

/// A row of `idem_records`: id, record, and a time.
pub type Row = (Vec<u8>, Vec<u8>, i64);

/// A database that idem supports: [`sqlx::Postgres`], [`sqlx::MySql`] or [`sqlx::Sqlite`], each under its feature.
pub trait Database: Driver {
    /// The SQL that [`migrate`](crate::sql::migrate) runs, for migration tools of your own.
    const SCHEMA: &'static str = Self::DIALECT.schema;
}

/// Seals [`Database`].
pub trait Driver: sqlx::Database<Arguments: Clone + Sync> {
    const DIALECT: &'static Dialect;

    fn bind_bytes(arguments: &mut Self::Arguments, value: &[u8]);

    fn bind_number(arguments: &mut Self::Arguments, value: i64);

    /// Runs statements that have no arguments, without preparing them.
    fn script(connection: &mut Self::Connection, sql: String) -> Pending<'_, ()>;

    /// Returns how many rows the statement matched.
    fn execute(connection: &mut Self::Connection, sql: String, arguments: Self::Arguments) -> Pending<'_, u64>;

    fn rows(connection: &mut Self::Connection, sql: String, arguments: Self::Arguments) -> Pending<'_, Vec<Row>>;

    fn texts(connection: &mut Self::Connection, sql: String, arguments: Self::Arguments) -> Pending<'_, Vec<String>>;

    /// Runs a query for one number, without preparing it.
    fn number<'c>(connection: &'c mut Self::Connection, sql: &'static str) -> Pending<'c, i64>;

    /// The code under which [`Dialect::codes`] lists `error`.
    fn code(error: &dyn DatabaseError) -> Option<String>;
}

// All SQL here is idem's own text and checked identifiers. Values are always bound.
macro_rules! driver {
    ($database:ty, $dialect:expr, |$error:ident| $code:expr) => {
        impl Database for $database {}

        impl Driver for $database {
            const DIALECT: &'static Dialect = &$dialect;

            fn bind_bytes(arguments: &mut Self::Arguments, value: &[u8]) {
                // A value that is too long is left out, and the database then rejects the statement.
                _ = arguments.add(value);
            }

            fn bind_number(arguments: &mut Self::Arguments, value: i64) {
                _ = arguments.add(value);
            }

            fn script(connection: &mut Self::Connection, sql: String) -> Pending<'_, ()> {
                sqlx::Executor::execute(connection, AssertSqlSafe(sql)).map(|done| done.map(drop)).boxed()
            }

            fn execute(connection: &mut Self::Connection, sql: String, arguments: Self::Arguments) -> Pending<'_, u64> {
                let done = sqlx::query_with(AssertSqlSafe(sql), arguments).execute(connection);
                done.map(|done| done.map(|done| done.rows_affected())).boxed()
            }

            fn rows(
                connection: &mut Self::Connection,
                sql: String,
                arguments: Self::Arguments,
            ) -> Pending<'_, Vec<Row>> {
                sqlx::query_as_with(AssertSqlSafe(sql), arguments).fetch_all(connection).boxed()
            }

            fn texts(
                connection: &mut Self::Connection,
                sql: String,
                arguments: Self::Arguments,
            ) -> Pending<'_, Vec<String>> {
                sqlx::query_scalar_with(AssertSqlSafe(sql), arguments).fetch_all(connection).boxed()
            }

            fn number<'c>(connection: &'c mut Self::Connection, sql: &'static str) -> Pending<'c, i64> {
                sqlx::Executor::fetch_one(connection, sql).map(|row| sqlx::Row::try_get(&row?, 0)).boxed()
            }

            fn code($error: &dyn DatabaseError) -> Option<String> {
                $code
            }
        }
    };
}

#[cfg(feature = "postgres")]
driver!(sqlx::Postgres, dialect::POSTGRES, |error| error.code().map(Into::into));

#[cfg(feature = "mysql")]
driver!(sqlx::MySql, dialect::MYSQL, |error| {
    error.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>().map(|error| error.number().to_string())
});

#[cfg(feature = "sqlite")]
driver!(sqlx::Sqlite, dialect::SQLITE, |error| match error.code()? {
    code if code == "1" => error.message().split(':').next().map(Into::into),
    code => Some(code.into()),
});
