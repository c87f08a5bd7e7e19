//! From an idle connection to a transaction that holds the key and the row.

use std::time::Duration;

use super::guard::Guard;
use super::session::{Connection, Session};
use crate::call::verdict::{Next, judge};
use crate::error::{Error, ErrorKind, StoreError};
use crate::record::Record;
use crate::store::sql::dialect::{Dialect, Problem, Waits};
use crate::store::sql::driver::Driver;
use crate::store::sql::table::{Failed, Table};
use crate::store::step::{Claim, Terms};
use crate::store::{Expect, Stored};
use crate::time::Millis;

/// Why a call cannot go on.
pub(super) enum Stop {
    Failed(Failed),
    Refused(Error),
}

impl From<Failed> for Stop {
    fn from(failed: Failed) -> Self {
        Self::Failed(failed)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Failed(Failed { problem: Problem::Busy, .. }) => in_progress(),
            Stop::Failed(failed) => StoreError::from(failed).into(),
            Stop::Refused(error) => error,
        }
    }
}

fn in_progress() -> Error {
    let message = "another transaction holds this key or its row; try again shortly";
    Error::new(ErrorKind::InProgress, message).with_retry_after(Duration::from_secs(1))
}

/// What a call needs to hold before its body runs.
pub(super) struct Wanted<'a, DB: super::Database> {
    /// `None` for a call that runs without a key.
    pub terms: Option<&'a Terms>,
    pub wait: Millis,
    pub guard: Option<&'a Guard<DB>>,
    /// A statement to run between claim and guard.
    pub savepoint: Option<String>,
}

pub(super) enum Found {
    /// The transaction is open.
    Held(Option<Claim>),
    Settled(Record),
}

impl<DB: super::Database> Wanted<'_, DB> {
    /// Unless it returns [`Found::Held`], it has rolled back.
    pub async fn acquire<C: Connection<Database = DB>>(&self, session: &mut Session<'_, C>) -> Result<Found, Stop> {
        let mut restarts = 0..100;
        loop {
            // Inside the caller's transaction a plain read would fix its snapshot before the locks are taken.
            if let Some(terms) = self.terms.filter(|_| !session.is_nested)
                && let Next::Replay(record) = judge(terms, false, read(&mut session.table(), terms, false).await?)?
            {
                return Ok(Found::Settled(record));
            }
            match self.under_wait_limit(session).await {
                Err(Stop::Failed(Failed { problem: Problem::Conflict, .. }))
                    if !session.is_nested
                        && let Some(restart) = restarts.next() =>
                {
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(..=restart))).await;
                }
                found => return found,
            }
        }
    }

    async fn under_wait_limit<C: Connection<Database = DB>>(
        &self,
        session: &mut Session<'_, C>,
    ) -> Result<Found, Stop> {
        let mut restore = None;
        if let Waits::Session { get, set, unit } = DB::DIALECT.waits {
            let old = DB::number(session.db.raw(), get).await.map_err(Failed::of::<DB>)?;
            restore = Some(format!("{set}{old}"));
            session.table().script(format!("{set}{}", Dialect::wait_in(unit, self.wait))).await?;
        }
        let found = self.lock(session).await;
        let restored = match restore {
            Some(restore) => session.table().script(restore).await,
            None => Ok(()),
        };
        let found = found.and_then(|found| Ok(restored.map(|()| found)?));
        if !matches!(found, Ok(Found::Held(_))) {
            let rolled_back = session.roll_back().await;
            return found.and_then(|found| Ok(rolled_back.map(|()| found)?));
        }
        found
    }

    async fn lock<C: Connection<Database = DB>>(&self, session: &mut Session<'_, C>) -> Result<Found, Stop> {
        session.begin().await?;
        let table = &mut session.table();
        let found = match self.terms {
            Some(terms) => claim(table, terms, self.wait).await?,
            None => Found::Held(None),
        };
        if let Found::Held(_) = found {
            if let Some(savepoint) = &self.savepoint {
                table.script(savepoint.clone()).await?;
            }
            if let Some(guard) = self.guard {
                guard.apply(table.0, self.wait).await?;
            }
        }
        Ok(found)
    }
}

/// Inserts the claim, which waits for any other transaction that has the key.
async fn claim<DB: Driver>(table: &mut Table<'_, DB>, terms: &Terms, wait: Millis) -> Result<Found, Stop> {
    let first = Claim::first(*terms);
    if table.insert(DB::DIALECT.claim, &first.take(), wait).await? && DB::DIALECT.counts_claims {
        return Ok(Found::Held(Some(first)));
    }
    let record = read(table, terms, true).await?;
    if record.as_ref().is_some_and(|record| first.is(record)) {
        return Ok(Found::Held(Some(first)));
    }
    match judge(terms, false, record)? {
        Next::Replay(record) => Ok(Found::Settled(record)),
        Next::Wait(_) => Err(in_progress().into()),
        Next::Claim(claim) => {
            let take = claim.take();
            match take.expect() {
                // An operator has freed the key.
                Expect::Prefix(marker) if table.replace(&take, marker).await? => Ok(Found::Held(Some(claim))),
                // A conflict and then no row is never a miss.
                _ => Err(Stop::Failed(Failed { problem: Problem::Conflict, cause: sqlx::Error::RowNotFound })),
            }
        }
    }
}

async fn read<DB: Driver>(table: &mut Table<'_, DB>, terms: &Terms, locking: bool) -> Result<Option<Record>, Stop> {
    Ok(table.read(terms.id, locking).await?.map(Stored::parse).transpose().map_err(Error::from)?)
}
