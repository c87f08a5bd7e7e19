//! From an idle connection to a transaction that holds the key and the row.

use std::time::Duration;

use tokio::time::Instant;

use super::guard::Statements;
use super::session::Session;
use super::{Connection, Database};
use crate::call::verdict::{Next, judge};
use crate::error::{Error, ErrorKind, StoreError};
use crate::protocol::{Claim, Terms};
use crate::record::Record;
use crate::store::sql::dialect::{Problem, Waits};
use crate::store::sql::driver::Driver;
use crate::store::sql::table::{Failed, Table};
use crate::store::{Expect, Stored};
use crate::time::Millis;

/// How often a transaction that met a conflict starts again even though `wait` is over. The first time usually replays.
const FREE_RESTARTS: u64 = 3;

/// Why a call cannot go on.
pub(super) enum Stop {
    Failed(Failed),
    Refused(Error),
}

impl Stop {
    /// Whether the transaction has to start again.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Failed(Failed { problem: Problem::Conflict, .. }))
    }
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
    let message = "another transaction holds this key or a lock that the call needs; try again shortly";
    Error::new(ErrorKind::InProgress, message).with_retry_after(Duration::from_secs(1))
}

/// What a call needs to hold before its body runs.
pub(super) struct Wanted<'a, DB: Database> {
    /// `None` for a call that runs without a key.
    pub terms: Option<&'a Terms>,
    pub wait: Millis,
    pub guard: Option<&'a Statements<DB>>,
    /// Whether to [mark](Session::mark) the point between claim and guard.
    pub marks: bool,
}

pub(super) enum Found {
    /// The transaction is open.
    Held(Option<Claim>),
    Settled(Record),
}

impl<DB: Database> Wanted<'_, DB> {
    /// Unless it returns [`Found::Held`], it has rolled back.
    pub async fn acquire<C: Connection<Database = DB>>(&self, session: &mut Session<'_, C>) -> Result<Found, Stop> {
        let (start, mut restarts) = (Instant::now(), 0);
        loop {
            let found = self.try_once(session, start).await;
            if !matches!(found, Ok(Found::Held(_))) {
                session.roll_back().await;
            }
            if session.is_nested() || !found.as_ref().is_err_and(Stop::is_conflict) {
                return found;
            }
            if restarts >= FREE_RESTARTS && start.elapsed() >= self.wait.into() {
                return Err(in_progress().into());
            }
            if restarts > 0 {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..=restarts.min(100)))).await;
            }
            restarts += 1;
        }
    }

    async fn try_once<C: Connection<Database = DB>>(
        &self,
        session: &mut Session<'_, C>,
        start: Instant,
    ) -> Result<Found, Stop> {
        // Inside the caller's transaction a plain read would fix its snapshot before the locks are taken.
        if let Some(terms) = self.terms.filter(|_| !session.is_nested())
            && let Next::Replay(record) =
                judge(terms, false, read(&mut session.table(), terms, DB::DIALECT.committed).await?)?
        {
            return Ok(Found::Settled(record));
        }
        session.limit_waits(self.wait_left(start)).await?;
        let found = self.lock(session, start).await;
        let restored = session.restore_waits().await;
        found.and_then(|found| restored.map(|()| found).map_err(Stop::from))
    }

    async fn lock<C: Connection<Database = DB>>(
        &self,
        session: &mut Session<'_, C>,
        start: Instant,
    ) -> Result<Found, Stop> {
        session.begin().await?;
        let found = match self.terms {
            Some(terms) => claim(&mut session.table(), terms, self.wait_left(start)).await?,
            None => Found::Held(None),
        };
        if let Found::Held(_) = found {
            if self.marks {
                session.mark().await?;
            }
            if let Some(guard) = self.guard {
                guard.apply(session.db.raw(), self.wait_left(start)).await?;
            }
        }
        Ok(found)
    }

    /// It falls by whole seconds, because each value makes another prepared statement.
    fn wait_left(&self, start: Instant) -> Millis {
        self.wait - Millis::secs(start.elapsed().as_secs())
    }
}

/// Inserts the claim, which waits for any other transaction that has the key.
async fn claim<DB: Driver>(table: &mut Table<'_, DB>, terms: &Terms, wait: Millis) -> Result<Found, Stop> {
    let first = Claim::first(*terms);
    if table.insert(DB::DIALECT.claim, &first.take(), wait).await? && DB::DIALECT.counts_claims {
        return Ok(Found::Held(Some(first)));
    }
    let record = read(table, terms, DB::DIALECT.for_update).await?;
    if record.as_ref().is_some_and(|record| first.is(record)) {
        return Ok(Found::Held(Some(first)));
    }
    match judge(terms, false, record)? {
        Next::Replay(record) => Ok(Found::Settled(record)),
        Next::Wait(_) => Err(in_progress().into()),
        Next::Claim(claim) => claim_freed(table, claim).await,
    }
}

/// Claims a key that an operator has freed, after the insert has met the marker.
async fn claim_freed<DB: Driver>(table: &mut Table<'_, DB>, claim: Claim) -> Result<Found, Stop> {
    let take = claim.take();
    if let Expect::Prefix(marker) = take.expect()
        && table.replace(&take, marker).await?
    {
        // The insert puts the old limit back only if it writes.
        if let Waits::Inline { restore, .. } = DB::DIALECT.waits {
            table.script(format!("SELECT {restore}")).await?;
        }
        return Ok(Found::Held(Some(claim)));
    }
    // A conflict and then no row is never a miss.
    Err(Failed { problem: Problem::Conflict, cause: sqlx::Error::RowNotFound }.into())
}

async fn read<DB: Driver>(table: &mut Table<'_, DB>, terms: &Terms, clause: &str) -> Result<Option<Record>, Stop> {
    Ok(table.read(terms.id, clause).await?.map(Stored::parse).transpose().map_err(Error::from)?)
}
