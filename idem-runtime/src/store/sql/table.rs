//! The statements on `idem_records`, which the store and the SQL strategies share.

use std::time::Duration;

use sqlx::error::ErrorKind;

use super::dialect::{Problem, REPLACE};
use super::driver::{Driver, Row};
use crate::error::StoreError;
use crate::id::CallId;
use crate::store::{Stored, Write};
use crate::time::Millis;

/// An error of sqlx, and what it means.
#[derive(Debug)]
pub(crate) struct Failed {
    pub problem: Problem,
    pub cause: sqlx::Error,
}

impl Failed {
    pub fn of<DB: Driver>(cause: sqlx::Error) -> Self {
        let problem = match &cause {
            // It breaks a constraint.
            sqlx::Error::Database(error) if error.kind() != ErrorKind::Other => Problem::Mismatch,
            sqlx::Error::Database(error) => {
                let code = DB::code(&**error);
                let listed = DB::DIALECT.codes.iter().find(|(listed, _)| code.as_deref() == Some(listed));
                listed.map_or(Problem::Other, |(_, problem)| *problem)
            }
            sqlx::Error::Configuration(_) | sqlx::Error::PoolClosed => Problem::Denied,
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Encode(_) | sqlx::Error::TypeNotFound { .. } => {
                Problem::Mismatch
            }
            sqlx::Error::PoolTimedOut => Problem::Other,
            _ => Problem::Lost,
        };
        Self { problem, cause }
    }
}

impl From<Failed> for StoreError {
    fn from(Failed { problem, cause }: Failed) -> Self {
        match problem {
            Problem::NoTable => {
                Self::lasting("the table `idem_records` is missing; create it with `idem_runtime::sql::migrate`")
            }
            Problem::Mismatch | Problem::Denied => Self::lasting(cause),
            Problem::Busy | Problem::Conflict | Problem::Other => Self::refused(cause),
            Problem::Lost => Self::unsure(cause),
        }
    }
}

/// The table, as one connection sees it.
pub(crate) struct Table<'c, DB: Driver>(pub &'c mut DB::Connection);

/// A value to bind.
pub(super) enum Value<'a> {
    Bytes(&'a [u8]),
    Time(Millis),
}

fn bind<'a, DB: Driver>(values: impl IntoIterator<Item = Value<'a>>) -> DB::Arguments {
    let mut arguments = DB::Arguments::default();
    for value in values {
        match value {
            Value::Bytes(bytes) => DB::bind_bytes(&mut arguments, bytes),
            Value::Time(time) => DB::bind_number(&mut arguments, time.0.cast_signed()),
        }
    }
    arguments
}

impl<DB: Driver> Table<'_, DB> {
    pub async fn script(&mut self, sql: String) -> Result<(), Failed> {
        DB::script(self.0, sql).await.map_err(Failed::of::<DB>)
    }

    pub(super) async fn execute(&mut self, sql: &str, wait: Millis, values: Vec<Value<'_>>) -> Result<u64, Failed> {
        DB::execute(self.0, DB::DIALECT.render(sql, wait), bind::<DB>(values)).await.map_err(Failed::of::<DB>)
    }

    pub(super) async fn rows(&mut self, sql: &str, values: Vec<Value<'_>>) -> Result<Vec<Row>, Failed> {
        DB::rows(self.0, DB::DIALECT.render(sql, Millis::ZERO), bind::<DB>(values)).await.map_err(Failed::of::<DB>)
    }

    /// The live record under `id`. `clause` is empty, or the dialect's `for_update` or `committed`.
    pub async fn read(&mut self, id: CallId, clause: &str) -> Result<Option<Stored>, Failed> {
        let sql = ["SELECT id, record, expires_at - {now} FROM idem_records WHERE id = ? ", clause].concat();
        let row = self.rows(&sql, vec![Value::Bytes(id.as_bytes())]).await?.pop();
        Ok(row
            .filter(|(.., left)| *left > 0)
            .map(|(_, record, left)| Stored { record, remaining: Some(Duration::from_millis(left.unsigned_abs())) }))
    }

    /// Runs one of the dialect's inserts for `write`, and tells whether it counted a row.
    pub async fn insert(&mut self, sql: &str, write: &Write, wait: Millis) -> Result<bool, Failed> {
        let id = write.id();
        let values = vec![Value::Bytes(id.as_bytes()), Value::Bytes(write.record()), Value::Time(write.keep_millis())];
        Ok(self.execute(sql, wait, values).await? > 0)
    }

    /// Applies `write` if the record, live or not, starts with `prefix`.
    pub async fn replace(&mut self, write: &Write, prefix: &[u8]) -> Result<bool, Failed> {
        self.swap(REPLACE, write, prefix).await
    }

    /// The same, unless the record has expired.
    pub async fn replace_live(&mut self, write: &Write, prefix: &[u8]) -> Result<bool, Failed> {
        self.swap(&[REPLACE, " AND expires_at > {now}"].concat(), write, prefix).await
    }

    /// The same, where `prefix` is that of a claim which this transaction has made.
    pub async fn complete(&mut self, write: &Write, prefix: &[u8]) -> Result<bool, Failed> {
        self.swap(DB::DIALECT.complete, write, prefix).await
    }

    async fn swap(&mut self, sql: &str, write: &Write, prefix: &[u8]) -> Result<bool, Failed> {
        let sql = sql.replace("{length}", itoa::Buffer::new().format(prefix.len()));
        let (id, keep) = (write.id(), write.keep_millis());
        let values =
            vec![Value::Bytes(write.record()), Value::Time(keep), Value::Bytes(id.as_bytes()), Value::Bytes(prefix)];
        Ok(self.execute(&sql, Millis::ZERO, values).await? == 1)
    }

    /// Creates the table unless it is there, which then takes no lock and no right to create.
    pub async fn migrate(&mut self) -> Result<(), Failed> {
        let mut tries = 0..200;
        loop {
            let created = match DB::number(self.0, DB::DIALECT.has_schema).await.map_err(Failed::of::<DB>) {
                Ok(0) => self.script([DB::DIALECT.before_schema, DB::DIALECT.schema].concat()).await,
                found => found.map(drop),
            };
            // SQLite does not wait for the lock that a change of journal mode needs.
            if !created.as_ref().is_err_and(|failed| failed.problem == Problem::Busy) || tries.next().is_none() {
                return created;
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(5..25))).await;
        }
    }

    /// Deletes the expired rows, a thousand at a time, and counts them.
    pub async fn purge(&mut self) -> Result<u64, Failed> {
        let mut total = 0;
        loop {
            let deleted = self.execute(DB::DIALECT.purge, Millis::ZERO, Vec::new()).await?;
            total += deleted;
            if deleted < 1000 {
                return Ok(total);
            }
        }
    }

    /// The file that holds the database, if it is one that allows a single writer.
    pub async fn file(&mut self) -> Result<Option<String>, Failed> {
        let Some(sql) = DB::DIALECT.file else { return Ok(None) };
        let mut files = DB::texts(self.0, sql.into(), DB::Arguments::default()).await.map_err(Failed::of::<DB>)?;
        Ok(files.pop().filter(|file| !file.is_empty()))
    }
}
