//! A transaction or a savepoint on the user's connection, which the body goes on using under its own type.

use std::marker::PhantomData;

use sqlx::pool::PoolConnection;
use sqlx::{SqlSafeStr, Transaction};
use sqlx_core::transaction::TransactionManager;

use super::{Guard, Row};
use crate::store::sql::driver::{Database, Driver};
use crate::store::sql::table::{Failed, Table};

/// What `db` can be: a sqlx connection, a connection from a pool, or a transaction.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a connection that idem can open a transaction on",
    label = "`db` must be a `&mut` sqlx connection, pooled connection or transaction",
    note = "for a pool, pass `&mut pool.acquire().await?`",
    note = "each database needs its feature of idem-runtime: `postgres`, `mysql` or `sqlite`"
)]
pub trait Connection: Send + sealed::Sealed {
    /// The database that it leads to.
    type Database: Database;

    #[doc(hidden)]
    fn raw(&mut self) -> &mut <Self::Database as sqlx::Database>::Connection;

    #[doc(hidden)]
    fn site(&self) -> On<Self::Database> {
        On(PhantomData)
    }
}

/// Tells generated code which database a guard is for.
pub struct On<DB>(PhantomData<fn(DB)>);

#[expect(clippy::unused_self, reason = "it carries the type")]
impl<DB: Database> On<DB> {
    pub fn no_guard(self) -> Option<Guard<DB>> {
        None
    }

    pub fn row(self, table: &str) -> Row<'_, DB> {
        Row::of(table)
    }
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

type Manager<C> = <<C as Connection>::Database as sqlx::Database>::TransactionManager;

/// Rolls back when it is dropped while open. sqlx only queues that, for the connection's next use.
pub(super) struct Session<'c, C: Connection> {
    pub db: &'c mut C,
    /// The caller has a transaction of its own, so idem's is a savepoint.
    pub is_nested: bool,
    is_open: bool,
}

impl<'c, C: Connection> Session<'c, C> {
    pub fn new(db: &'c mut C) -> Self {
        Self { is_nested: Manager::<C>::get_transaction_depth(db.raw()) > 0, db, is_open: false }
    }

    pub fn table(&mut self) -> Table<'_, C::Database> {
        Table(self.db.raw())
    }

    pub async fn begin(&mut self) -> Result<(), Failed> {
        let statement = (!self.is_nested).then(|| C::Database::DIALECT.begin.into_sql_str());
        Manager::<C>::begin(self.db.raw(), statement).await.map_err(Failed::of::<C::Database>)?;
        self.is_open = true;
        Ok(())
    }

    pub async fn commit(&mut self) -> Result<(), Failed> {
        Manager::<C>::commit(self.db.raw()).await.map_err(Failed::of::<C::Database>)?;
        self.is_open = false;
        Ok(())
    }

    pub async fn roll_back(&mut self) -> Result<(), Failed> {
        if self.is_open {
            Manager::<C>::rollback(self.db.raw()).await.map_err(Failed::of::<C::Database>)?;
            self.is_open = false;
        }
        Ok(())
    }
}

impl<C: Connection> Drop for Session<'_, C> {
    fn drop(&mut self) {
        if self.is_open {
            Manager::<C>::start_rollback(self.db.raw());
        }
    }
}
