//! A transaction or a savepoint on the user's connection, which the body goes on using under its own type.
//!
//! A call can be dropped at any `await`, so each step here leaves sqlx's count of open transactions true.

use std::mem;

use futures_util::FutureExt;
use sqlx::SqlSafeStr;
use sqlx_core::transaction::{TransactionManager, begin_ansi_transaction_sql, commit_ansi_transaction_sql};

use super::Connection;
use crate::store::sql::dialect::{Dialect, Waits};
use crate::store::sql::driver::Driver;
use crate::store::sql::table::{Failed, Table};
use crate::time::Millis;

type Manager<C> = <<C as Connection>::Database as sqlx::Database>::TransactionManager;

/// Rolls back when it is dropped while open. sqlx only queues that, for the connection's next use.
pub(super) struct Session<'c, C: Connection> {
    pub db: &'c mut C,
    /// How many transactions and savepoints the caller has open.
    depth: usize,
    is_open: bool,
    has_lost_caller: bool,
    /// The statement that puts the connection's own limit on waits back.
    restore: Option<String>,
}

impl<'c, C: Connection> Session<'c, C> {
    const DIALECT: &'static Dialect = C::Database::DIALECT;

    pub fn new(db: &'c mut C) -> Self {
        Self { db, depth: 0, is_open: false, has_lost_caller: false, restore: None }
    }

    /// The first step: finds out what the caller has open.
    pub async fn find_depth(&mut self) {
        if Self::DIALECT.is_embedded && Manager::<C>::get_transaction_depth(self.db.raw()) > 0 {
            // The count lags behind a rollback that is still queued. If this fails, so does the next statement.
            _ = self.script("SELECT 1".into()).await;
        }
        self.depth = Manager::<C>::get_transaction_depth(self.db.raw());
    }

    /// Whether the caller has a transaction of its own, so that idem's is a savepoint.
    pub fn is_nested(&self) -> bool {
        self.depth > 0
    }

    /// Whether a rollback found the caller's transaction gone.
    pub fn has_lost_caller(&self) -> bool {
        self.has_lost_caller
    }

    pub fn table(&mut self) -> Table<'_, C::Database> {
        Table(self.db.raw())
    }

    /// Limits the wait for each lock, where that is a setting of the connection.
    pub async fn limit_waits(&mut self, wait: Millis) -> Result<(), Failed> {
        let Waits::Setting { get, restore, .. } = Self::DIALECT.waits else { return Ok(()) };
        self.restore = Some(match get {
            Some(get) => {
                let old = C::Database::number(self.db.raw(), get).await.map_err(Failed::of::<C::Database>)?;
                restore.replace("{old}", &old.to_string())
            }
            None => restore.into(),
        });
        self.script(Self::DIALECT.waits.limit(wait)).await
    }

    pub async fn restore_waits(&mut self) -> Result<(), Failed> {
        if let Some(restore) = self.restore.clone() {
            self.script(restore).await?;
            self.restore = None;
        }
        Ok(())
    }

    pub async fn begin(&mut self) -> Result<(), Failed> {
        let statement = (!self.is_nested()).then(|| Self::DIALECT.begin.into_sql_str());
        Manager::<C>::begin(self.db.raw(), statement).await.map_err(Failed::of::<C::Database>)?;
        self.is_open = true;
        Ok(())
    }

    /// Sets a savepoint inside the open transaction.
    pub async fn mark(&mut self) -> Result<(), Failed> {
        self.script(format!("SAVEPOINT idem_{}", self.depth)).await
    }

    pub async fn back_to_mark(&mut self) -> Result<(), Failed> {
        self.script(format!("ROLLBACK TO SAVEPOINT idem_{}", self.depth)).await
    }

    /// Fails if the transaction has failed or ended since the mark.
    pub async fn release_mark(&mut self) -> Result<(), Failed> {
        self.script(format!("RELEASE SAVEPOINT idem_{}", self.depth)).await
    }

    pub async fn commit(&mut self) -> Result<(), Failed> {
        if self.is_nested() && !Self::DIALECT.is_embedded {
            // A drop during a plain release would roll back to a savepoint that is gone, or to an older one of that
            // name. So an empty savepoint takes its place in the same step, and that one is discarded.
            let savepoint = begin_ansi_transaction_sql(self.depth);
            self.script(format!("{}; {}", self.release(), savepoint.as_str())).await?;
            return self.discard_savepoint().await;
        }
        Manager::<C>::commit(self.db.raw()).await.map_err(Failed::of::<C::Database>)?;
        self.is_open = false;
        Ok(())
    }

    /// Whatever goes wrong here, nothing of the transaction lasts.
    pub async fn roll_back(&mut self) {
        if self.is_open && self.is_nested() {
            self.has_lost_caller = self.discard_savepoint().await.is_err();
        } else if self.is_open {
            self.is_open = Manager::<C>::rollback(self.db.raw()).await.is_err();
        }
    }

    /// sqlx keeps a savepoint that it rolls back to, and PostgreSQL runs out of memory for a long pile of them.
    async fn discard_savepoint(&mut self) -> Result<(), Failed> {
        self.queue_rollback();
        self.script(self.release()).await
    }

    fn release(&self) -> String {
        commit_ansi_transaction_sql(self.depth + 1).as_str().into()
    }

    fn queue_rollback(&mut self) {
        if mem::take(&mut self.is_open) {
            Manager::<C>::start_rollback(self.db.raw());
        }
    }

    async fn script(&mut self, sql: String) -> Result<(), Failed> {
        self.table().script(sql).await
    }
}

impl<C: Connection> Drop for Session<'_, C> {
    fn drop(&mut self) {
        if let Some(restore) = self.restore.take().filter(|_| Self::DIALECT.is_embedded) {
            // One poll puts it in the queue.
            _ = C::Database::script(self.db.raw(), restore).now_or_never();
        }
        self.queue_rollback();
    }
}
