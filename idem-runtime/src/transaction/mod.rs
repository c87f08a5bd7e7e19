//! The SQL strategies, in which the record commits together with the body's own writes.
//!
//! `Ok` commits both. An `Err`, a panic, a drop or a crash rolls back both. So the effect in that database happens
//! exactly once, and no call is ever [`Interrupted`](crate::ErrorKind::Interrupted). No [`Idem`] is needed.
//!
//! [`#[idempotent]`](macro@crate::idempotent) describes the four strategies. This module has their plain calls,
//! [`unique`] and [`guarded`], and looks after their table.
//!
//! ```
//! # #[cfg(not(feature = "sqlite"))] fn main() {}
//! # #[cfg(feature = "sqlite")] #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use idem_runtime::{key, sql};
//! use sqlx::{Connection, SqliteConnection};
//!
//! let mut db = SqliteConnection::connect("sqlite::memory:").await?;
//! sql::migrate(&mut db).await?;
//! sqlx::query("CREATE TABLE votes (voter INTEGER)").execute(&mut db).await?;
//!
//! let voter = 7;
//! for replayed in [false, true] {
//!     let vote = sql::unique("polls.vote", key!("{voter}")).run(&mut db, async |db| {
//!         sqlx::query("INSERT INTO votes VALUES (?)").bind(voter).execute(db).await?;
//!         Ok::<_, Box<dyn std::error::Error>>(())
//!     });
//!     assert_eq!(vote.await?.replayed, replayed);
//! }
//! # Ok(()) }
//! ```

mod claim;
mod connection;
mod engine;
mod guard;
#[doc(hidden)]
pub(crate) mod private;
mod retried;
mod session;

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::connection::Connection;
pub use self::guard::{Bind, Guard, Row};
use self::session::Session;
use crate::call;
use crate::context::Outcome;
use crate::error::{Error, StoreError};
use crate::failure::{Failure, FinalRule, Unset};
use crate::key::{Key, Operation};
use crate::runtime::Idem;
pub use crate::store::sql::driver::Database;
use crate::store::sql::table::Table;

/// Creates the table `idem_records` and its index, unless they are there. Many processes can call it at once.
///
/// In creating them it puts a SQLite file in WAL mode. That cannot be done inside a transaction, and MySQL would commit
/// one, so there it is a [`Config`](crate::ErrorKind::Config) error. [`Database::SCHEMA`] is the same SQL, for your own
/// migration tool.
pub async fn migrate<C: Connection>(db: &mut C) -> Result<(), Error> {
    let mut session = Session::new(db);
    session.find_depth().await;
    if session.is_nested() {
        return Err(Error::config(
            "`migrate` cannot run inside a transaction; call it before, or give `Database::SCHEMA` to your migration tool",
        ));
    }
    Ok(session.table().migrate().await.map_err(StoreError::from)?)
}

/// Deletes the expired records, a thousand in each statement, and returns how many there were.
///
/// Expired records never block a key, so this only frees room. An [`Idem`] that is connected to the database does it
/// by itself.
pub async fn purge<C: Connection>(db: &mut C) -> Result<u64, Error> {
    Ok(Table::<C::Database>(db.raw()).purge().await.map_err(StoreError::from)?)
}

/// A call that is being put together, and will run in a transaction on the database `DB`.
pub type Plan<DB, F = Unset> = call::Plan<F, Unset, InTransaction<DB>>;

/// Marks a [`Plan`] that runs in a transaction on the database `DB`.
pub struct InTransaction<DB: Database>(Option<Guard<DB>>);

/// Starts a call under `strategy = "unique"`. Its result is kept for ever unless it is given a `ttl`.
pub fn unique<DB: Database>(name: &'static str, key: Key) -> Plan<DB> {
    call::Plan::new(Idem::find(), Operation::named(name), key).forever().in_transaction(None)
}

/// Starts a call under `"pessimistic"`, `"optimistic"` or `"state"`, as `guard` says.
pub fn guarded<DB: Database>(name: &'static str, key: Key, guard: Guard<DB>) -> Plan<DB> {
    call::Plan::new(Idem::find(), Operation::named(name), key).in_transaction(Some(guard))
}

impl<F> call::Plan<F> {
    #[doc(hidden)]
    pub fn in_transaction<DB: Database>(self, guard: Option<Guard<DB>>) -> Plan<DB, F> {
        Plan { options: self.options, rules: self.rules, mode: InTransaction(guard) }
    }
}

impl<F, DB: Database> Plan<DB, F> {
    /// Runs `body` in a transaction on `db`, or in a savepoint if one is open, unless this key has a result already.
    ///
    /// Whatever the type of `db`, the body gets the bare connection: an async closure over a `Transaction<'_, _>` could
    /// not be part of a spawned task.
    pub async fn run<C, T, E>(
        self,
        db: &mut C,
        body: impl AsyncFnOnce(&mut DB::Connection) -> Result<T, E>,
    ) -> Result<Outcome<T>, E>
    where
        C: Connection<Database = DB>,
        T: Serialize + DeserializeOwned,
        E: From<Error>,
        F: FinalRule<E>,
    {
        self.try_run(db, body).await.map_err(Failure::into_error)
    }

    /// Like `run`, but keeps idem's errors apart from the body's.
    pub async fn try_run<C, T, E>(
        self,
        db: &mut C,
        body: impl AsyncFnOnce(&mut DB::Connection) -> Result<T, E>,
    ) -> Result<Outcome<T>, Failure<E>>
    where
        C: Connection<Database = DB>,
        T: Serialize + DeserializeOwned,
        F: FinalRule<E>,
    {
        self.prepare().attempt(db, Duration::MAX, body).await
    }
}
