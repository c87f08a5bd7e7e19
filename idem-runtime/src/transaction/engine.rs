//! The life of a key inside a transaction: claim, guard, quotas, body, result, commit.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::claim::{Found, Stop, Wanted};
use super::session::{Connection, Session};
use super::{Database, Guard, InTransaction};
use crate::call::{Plan, verdict};
use crate::codec::CodecError;
use crate::context::{self, Entered, Frame, Outcome};
use crate::error::{Error, StoreError};
use crate::event::Decision;
use crate::failure::{Failure, FinalRule, Unset};
use crate::id::{self, CallId};
use crate::quota::{Quotas, Takes};
use crate::record::{Record, State};
use crate::runtime::{DEFAULT_MAX_RESULT_SIZE, Idem};
use crate::store::Expect;
use crate::store::sql::dialect::Problem;
use crate::store::sql::table::Failed;
use crate::store::step::{Claim, Settlement, Terms};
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
    guard: Option<Guard<DB>>,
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
}

impl<F, DB: Database> Plan<F, Unset, InTransaction<DB>> {
    #[doc(hidden)]
    pub fn prepare(self) -> Transacted<F, DB> {
        let Self { options, rules, mode: InTransaction(guard) } = self;
        // The database is the namespace.
        let checked = options.check(id::namespace(""), None);
        let (terms, wait) = checked.clone().unwrap_or_default();
        let frame = terms.map_or_else(|| Frame::keyless(|| options.operation), |terms| Frame::keyed(terms.id));
        let (idem, name, quotas) = (options.idem, options.operation.name, options.quotas);
        let call = Call { idem, name, terms, wait, guard, quotas, final_err: rules.final_err };
        Transacted { call, frame, doom: checked.err() }
    }
}

impl<F, DB: Database> Call<F, DB> {
    fn progress(&self, frame: &Frame) -> Progress {
        let call_id = self.terms.map(|terms| terms.id);
        Progress { idem: self.idem.clone(), name: self.name, call_id, attempt: frame.attempt() }
    }

    /// Where the body's writes begin, so that a final error can undo them and keep the claim.
    fn savepoint(id: CallId) -> String {
        format!("SAVEPOINT idem_{id}")
    }
}

impl<F, DB: Database> Subject for Transacted<F, DB> {
    fn progress(&self) -> Progress {
        self.call.progress(&self.frame)
    }
}

impl<F, DB: Database> Transacted<F, DB> {
    /// Begins the next attempt.
    pub async fn begin<'a, C, T, E>(&'a mut self, db: &'a mut C) -> Entry<Box<Open<'a, F, C>>, T, E>
    where
        C: Connection<Database = DB>,
        T: DeserializeOwned,
        F: FinalRule<E>,
    {
        self.frame.advance();
        let Self { call, frame, doom } = self;
        let mut open =
            Box::new(Open { call, frame, doom, session: Session::new(db), claim: None, takes: Takes::default() });
        match Box::pin(open.acquire(F::IS_SET)).await {
            Ok(None) => Entry::Open(open),
            Ok(Some(record)) => {
                let replayed = verdict::replay(&record, &open.call.final_err, || open.report(Decision::Replayed));
                Entry::Over(open.named(replayed))
            }
            Err(error) => Entry::Over(open.named(Err(Failure::Refused(error)))),
        }
    }
}

impl<F, C: Connection> Open<'_, F, C> {
    /// Returns the record instead, if the key is settled.
    async fn acquire(&mut self, has_final_errors: bool) -> Result<Option<Record>, Error> {
        let call = self.call;
        self.doom.clone().map_or(Ok(()), Err)?;
        self.check_quota_stores().await?;
        let savepoint =
            call.terms.filter(|_| has_final_errors).map(|terms| Call::<F, C::Database>::savepoint(terms.id));
        let wanted = Wanted { terms: call.terms.as_ref(), wait: call.wait, guard: call.guard.as_ref(), savepoint };
        self.claim = match wanted.acquire(&mut self.session).await {
            Ok(Found::Held(claim)) => claim,
            Ok(Found::Settled(record)) => return Ok(Some(record)),
            Err(Stop::Failed(failed @ Failed { problem: Problem::Conflict, .. })) if self.session.is_nested => {
                return Err(self.doom_caller(failed));
            }
            Err(stop) => return Err(stop.into()),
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
    pub fn enter<'s, Fut: Future>(&'s mut self, body: impl FnOnce(&'s mut C) -> Fut) -> Entered<'s, Fut> {
        let db = &mut *self.session.db;
        self.frame.enter(move || body(db))
    }

    /// Commits or rolls back, as the body's `result` demands.
    pub async fn end<T: Serialize, E>(mut self: Box<Self>, result: Result<T, E>) -> Result<Outcome<T>, Failure<E>>
    where
        F: FinalRule<E>,
    {
        context::note_replayed(false);
        let limit = self.call.idem.as_ref().map_or(DEFAULT_MAX_RESULT_SIZE, Idem::max_result_size);
        let (result, stored) = match result {
            Ok(value) => {
                let stored = Settlement::new(State::Done, &value, limit);
                (Ok(Outcome { value, replayed: false }), Some(stored))
            }
            Err(error) => match self.call.final_err.encode(&error, limit) {
                Some(stored) => (Err(Failure::Final(error)), self.claim.map(|_| stored)),
                None => (Err(Failure::Body(error)), None),
            },
        };
        let Some(stored) = stored else {
            Box::pin(self.undo()).await;
            return result;
        };
        let committed = Box::pin(self.commit(stored, result.is_ok())).await;
        committed.map_or_else(|error| self.named(Err(Failure::Refused(error))), |()| result)
    }

    async fn commit(&mut self, stored: Result<Settlement, CodecError>, has_effect: bool) -> Result<(), Error> {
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
        self.report(Decision::Completed);
        Ok(())
    }

    /// Writes the result. That also proves the transaction sound: `COMMIT` succeeds on one that has failed.
    async fn record(&mut self, stored: Result<Settlement, CodecError>, has_effect: bool) -> Result<(), StoreError> {
        let Some(claim) = self.claim else { return Ok(self.session.table().script("SELECT 1".into()).await?) };
        if !has_effect {
            let savepoint = Call::<F, C::Database>::savepoint(claim.terms.id);
            self.session.table().script(format!("ROLLBACK TO {savepoint}")).await?;
        }
        let complete = claim.complete(stored.unwrap_or_else(|_| {
            self.report(Decision::ResultDropped);
            Settlement::blank()
        }));
        match complete.expect() {
            Expect::PrefixOrNothing(held) if self.session.table().replace(&complete, held).await? => Ok(()),
            _ => Err(StoreError::refused("the database rolled the transaction back while the body ran")),
        }
    }

    async fn undo(&mut self) {
        // Without `COMMIT` nothing can last, so the rollback is definite even if it fails.
        if let Err(failed) = self.session.roll_back().await
            && self.session.is_nested
        {
            self.doom_caller(failed);
        }
        self.takes.give_back().await;
        self.report(Decision::Released);
    }

    /// The caller's transaction is lost or stale. A further attempt on it would fail too, or run outside it.
    fn doom_caller(&mut self, failed: Failed) -> Error {
        let error = StoreError::refused(failed.cause).while_doing("the enclosing transaction must start again");
        self.doom.insert(error.into()).clone()
    }

    fn named<T, E>(&self, result: Result<T, Failure<E>>) -> Result<T, Failure<E>> {
        match result {
            Err(Failure::Refused(error)) => Err(self.call.progress(self.frame).refuse(error)),
            result => result,
        }
    }

    fn report(&self, decision: Decision) {
        self.call.progress(self.frame).report(decision);
    }
}
