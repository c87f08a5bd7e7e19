//! The types that `db` can have.

use sqlx::Transaction;
use sqlx::pool::PoolConnection;

use super::Database;

/// What `db` can be: a sqlx connection, a connection from a pool, or a transaction.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a sqlx connection, pooled connection or transaction")]
pub trait Connection: Send + sealed::Sealed {
    /// The database that it leads to.
    type Database: Database;

    #[doc(hidden)]
    fn raw(&mut self) -> &mut <Self::Database as sqlx::Database>::Connection;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! connection {
    ($type:ty => $database:ty $(, for $param:ident)?) => {
        impl$(<$param: Database>)? sealed::Sealed for $type {}

        #[diagnostic::do_not_recommend]
        impl$(<$param: Database>)? Connection for $type {
            type Database = $database;

            fn raw(&mut self) -> &mut <$database as sqlx::Database>::Connection {
                self
            }
        }
    };
}

connection!(PoolConnection<DB> => DB, for DB);
connection!(Transaction<'_, DB> => DB, for DB);
#[cfg(feature = "postgres")]
connection!(sqlx::PgConnection => sqlx::Postgres);
#[cfg(feature = "mysql")]
connection!(sqlx::MySqlConnection => sqlx::MySql);
#[cfg(feature = "sqlite")]
connection!(sqlx::SqliteConnection => sqlx::Sqlite);
