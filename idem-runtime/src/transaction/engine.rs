//! The life of a key inside a transaction: claim, guard, quotas, body, result, commit.

use std::time::Duration;

use futures_util::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::error::Elapsed;
use tokio::time::{Instant, Timeout, timeout_at};

use super::claim::{Found, Stop, Wanted};
use super::guard::Statements;
use super::session::Session;
use super::{Connection, Database, InTransaction, Plan};
use crate::call::verdict;
use crate::context::{self, Entered, Frame, Outcome};
use crate::error::{Error, ErrorKind, StoreError};
use crate::event::Decision;
use crate::failure::{Failure, FinalRule};
use crate::id;
use crate::protocol::{Claim, Settlement, Terms};
use crate::quota::{Quotas, Takes};
use crate::record::{Record, State};
use crate::runtime::{DEFAULT_MAX_RESULT_SIZE, Idem};
use crate::store::Expect;
use crate::subject::{Progress, Subject};
use crate::time::Millis;

/// A call under a SQL strategy whose key is fixed. Each attempt has a transaction of its own.
pub struct Transacted<F, DB: Database> {
    call: Call<F, DB>,
    frame: Frame,
    /// Why no further attempt can work.
    doom: Option<Error>,
}

struct Call<F, DB: Database> {
    idem: Option<Idem>,
    name: &'static str,
    /// `None` for a call that runs without a key.
    terms: Option<Terms>,
    wait: Millis,
    guard: Option<Box<Statements<DB>>>,
    quotas: Quotas,
    final_err: F,
}

/// How an attempt begins.
pub enum Entry<O, T, E> {
    /// The body is to run.
    Open(O),
    /// The attempt is over without it.
    Over(Result<Outcome<T>, Failure<E>>),
}

/// An attempt that holds its key, its row and its units.
pub struct Open<'a, F, C: Connection> {
    call: &'a Call<F, C::Database>,
    frame: &'a mut Frame,
    doom: &'a mut Option<Error>,
    session: Session<'a, C>,
    claim: Option<Claim>,
    takes: Takes<'a>,
    deadline: Instant,
}

impl<F, DB: Database> Plan<DB, F> {
    #[doc(hidden)]
    pub fn prepare(self) -> Transacted<F, DB> {
        let Self { options, rules, mode: InTransaction(guard) } = self;
        // The database is the namespace.
        let checked = options.check(id::namespace(""), None);
        let guard = guard.map(|guard| guard.0).transpose();
        let doom = checked.as_ref().err().or(guard.as_ref().err()).cloned();
        let ((terms, wait), guard) = (checked.unwrap_or_default(), guard.unwrap_or_default());
        let frame = terms.map_or_else(|| Frame::keyless(|| options.operation), |terms| Frame::keyed(terms.id));
        // A call from inside its own key's body would wait for itself.
        let wait = if terms.is_some_and(|terms| frame.is_inside(terms.id)) { Millis::ZERO } else { wait };
        let (idem, name, quotas) = (options.idem, options.operation.name, options.quotas);
        Transacted { call: Call { idem, name, terms, wait, guard, quotas, final_err: rules.final_err }, frame, doom }
    }
}

impl<F, DB: Database> Call<F, DB> {
    fn progress(&self, frame: &Frame) -> Progress {
        let call_id = self.terms.map(|terms| terms.id);
        Progress { idem: self.idem.clone(), name: self.name, call_id, attempt: frame.attempt() }
    }
}

impl<F, DB: Database> Subject for Transacted<F, DB> {
    fn progress(&self) -> Progress {
        self.call.progress(&self.frame)
    }
}

impl<F, DB: Database> Transacted<F, DB> {
    /// Makes the next attempt.
    pub(super) async fn attempt<C, T, E>(
        &mut self,
        db: &mut C,
        timeout: Duration,
        body: impl AsyncFnOnce(&mut DB::Connection) -> Result<T, E>,
    ) -> Result<Outcome<T>, Failure<E>>
    where
        C: Connection<Database = DB>,
        T: Serialize + DeserializeOwned,
        F: FinalRule<E>,
    {
        match self.begin(db, timeout).await {
            Entry::Open(mut open) => {
                let result = open.enter(|db| body(db.raw())).await;
                open.end(result).await
            }
            Entry::Over(result) => result,
        }
    }

    /// Begins the next attempt, which may take `timeout` in all.
    pub async fn begin<'a, C, T, E>(&'a mut self, db: &'a mut C, timeout: Duration) -> Entry<Box<Open<'a, F, C>>, T, E>
    where
        C: Connection<Database = DB>,
        T: DeserializeOwned,
        F: FinalRule<E>,
    {
        self.frame.advance();
        let Self { call, frame, doom } = self;
        let deadline = Instant::now() + timeout.min(Millis::LONGEST.into());
        let (session, takes) = (Session::new(db), Takes::default());
        let mut open = Box::new(Open { call, frame, doom, session, claim: None, takes, deadline });
        match within(deadline, open.acquire(F::IS_SET)).await {
            Ok(None) => Entry::Open(open),
            Ok(Some(record)) => {
                let replayed = verdict::replay(&record, &open.call.final_err, || open.report(Decision::Replayed));
                Entry::Over(open.named(replayed))
            }
            Err(error) => Entry::Over(open.named(Err(Failure::Refused(error)))),
        }
    }
}

/// Runs `step` until `deadline`, in a box so that the user's future stays small.
fn within<T>(
    deadline: Instant,
    step: impl Future<Output = Result<T, Error>>,
) -> impl Future<Output = Result<T, Error>> {
    Box::pin(timeout_at(deadline, step)).map(|result| result.unwrap_or_else(|_| Err(ErrorKind::TimedOut.into())))
}

impl<F, C: Connection> Open<'_, F, C> {
    /// Returns the record instead, if the key is settled.
    async fn acquire(&mut self, has_final_errors: bool) -> Result<Option<Record>, Error> {
        let call = self.call;
        self.doom.clone().map_or(Ok(()), Err)?;
        self.session.find_depth().await;
        self.check_quota_stores().await?;
        // A final error goes back to the mark. Without a key the mark shows, at the end, that the transaction has lasted.
        let marks = has_final_errors || call.terms.is_none();
        let wanted = Wanted { terms: call.terms.as_ref(), wait: call.wait, guard: call.guard.as_deref(), marks };
        self.claim = match wanted.acquire(&mut self.session).await {
            Ok(Found::Held(claim)) => claim,
            Ok(Found::Settled(record)) => return Ok(Some(record)),
            Err(stop) => return Err(self.refusal(stop)),
        };
        self.report(if self.claim.is_some() { Decision::Claimed } else { Decision::Unprotected });
        match call.quotas.take().await {
            Ok(takes) => self.takes = takes,
            Err(error) => {
                self.undo().await;
                return Err(error);
            }
        }
        Ok(None)
    }

    fn refusal(&mut self, stop: Stop) -> Error {
        // Only the caller can start its own transaction again.
        match (stop.is_conflict() || self.session.has_lost_caller(), stop) {
            (true, Stop::Failed(failed)) => self.doom_caller(failed.cause),
            (_, stop) => stop.into(),
        }
    }

    /// A take would wait for the write lock that the call itself holds.
    async fn check_quota_stores(&mut self) -> Result<(), Error> {
        let call = self.call;
        if call.quotas.runtimes().any(|idem| idem.file().is_some())
            && let Some(file) = self.session.table().file().await.map_err(StoreError::from)?
            && call.quotas.runtimes().any(|idem| idem.file() == Some(&file))
        {
            return Err(Error::config(
                "its quota is stored in the SQLite file that the call locks; keep the quota in another store, \
                 or count inside the body under `strategy = \"pessimistic\"`",
            ));
        }
        Ok(())
    }

    /// Makes and polls the body's future.
    pub fn enter<'s, Fut: Future>(&'s mut self, body: impl FnOnce(&'s mut C) -> Fut) -> Timeout<Entered<'s, Fut>> {
        let db = &mut *self.session.db;
        timeout_at(self.deadline, self.frame.enter(move || body(db)))
    }

    /// Commits or rolls back, as the body's `result` demands.
    pub async fn end<T: Serialize, E>(
        mut self: Box<Self>,
        result: Result<Result<T, E>, Elapsed>,
    ) -> Result<Outcome<T>, Failure<E>>
    where
        F: FinalRule<E>,
    {
        context::note_replayed(false);
        let limit = self.call.idem.as_ref().map_or(DEFAULT_MAX_RESULT_SIZE, Idem::max_result_size);
        let (result, stored) = match result {
            Ok(Ok(value)) => {
                let stored = Settlement::or_blank(State::Done, &value, limit);
                (Ok(Outcome { value, replayed: false }), Some(stored))
            }
            Ok(Err(error)) => match self.call.final_err.encode(&error, limit) {
                Some(stored) => (Err(Failure::Final(error)), self.claim.map(|_| stored)),
                None => (Err(Failure::Body(error)), None),
            },
            Err(_) => (self.named(Err(Failure::Refused(ErrorKind::TimedOut.into()))), None),
        };
        let Some(stored) = stored else {
            // What the deadline cuts short is left to the drop. Even past it, an idle connection gets its rollback.
            _ = within(self.deadline, self.undo().map(Ok)).await;
            return result;
        };
        let committed = within(self.deadline, self.commit(stored, result.is_ok())).await;
        committed.map_or_else(|error| self.named(Err(Failure::Refused(error))), |()| result)
    }

    async fn commit(&mut self, stored: Settlement, has_effect: bool) -> Result<(), Error> {
        if let Err(error) = self.record(stored, has_effect).await {
            self.undo().await;
            return Err(error.into());
        }
        if has_effect {
            self.takes.keep_if_dropped();
        }
        let committed = self.session.commit().await.map_err(StoreError::from);
        match &committed {
            Ok(()) if has_effect => {}
            Ok(()) => self.takes.give_back().await,
            // Only the reply may be lost, so the units stay taken. The next claim waits, and then finds out.
            Err(error) if error.is_unsure() => {}
            Err(_) => self.undo().await,
        }
        committed.map_err(|error| error.while_doing("cannot commit"))?;
        self.report_on_claim(Decision::Completed);
        Ok(())
    }

    /// Writes the result. That also proves the transaction sound: `COMMIT` succeeds on one that has failed.
    async fn record(&mut self, stored: Settlement, has_effect: bool) -> Result<(), StoreError> {
        const LOST: &str = "the database rolled the transaction back while the body ran";
        let unmarked = |failed| StoreError::from(failed).while_doing(LOST);
        let Some(claim) = self.claim else { return self.session.release_mark().await.map_err(unmarked) };
        if !has_effect {
            self.session.back_to_mark().await.map_err(unmarked)?;
        }
        if stored.bytes().is_empty() {
            self.report(Decision::ResultDropped);
        }
        let complete = claim.complete(stored);
        match complete.expect() {
            Expect::PrefixOrNothing(held) if self.session.table().complete(&complete, held).await? => Ok(()),
            _ => Err(StoreError::refused(LOST)),
        }
    }

    async fn undo(&mut self) {
        // Without `COMMIT` nothing can last, so the rollback is definite already. The units go first, so that a
        // duplicate which wakes up to run finds them.
        self.takes.give_back().await;
        self.session.roll_back().await;
        if self.session.has_lost_caller() {
            self.doom_caller("the database has rolled it back");
        }
        self.report_on_claim(Decision::Released);
    }

    /// The caller's transaction is lost or stale. A further attempt on it would fail too, or run outside it.
    fn doom_caller(&mut self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        let error = StoreError::refused(cause).while_doing("the enclosing transaction must start again");
        self.doom.insert(error.into()).clone()
    }

    fn named<T, E>(&self, result: Result<T, Failure<E>>) -> Result<T, Failure<E>> {
        match result {
            Err(Failure::Refused(error)) => Err(self.call.progress(self.frame).refuse(error)),
            result => result,
        }
    }

    fn report_on_claim(&self, decision: Decision) {
        if self.claim.is_some() {
            self.report(decision);
        }
    }

    fn report(&self, decision: Decision) {
        self.call.progress(self.frame).report(decision);
    }
}
