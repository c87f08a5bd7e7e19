//! The life of a key: claim it, or wait for whoever has; run the body; record how it ended.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::Rules;
use super::hold::{Ending, Hold};
use crate::codec;
use crate::context::{self, Frame, Outcome};
use crate::error::{Error, ErrorKind};
use crate::event::Decision;
use crate::failure::{Failure, Fallible, FinalRule, Rule};
use crate::id::Owner;
use crate::record::{Meaning, Record, State};
use crate::runtime::{Idem, Place};
use crate::store::step::{Claim, Settlement, Terms};
use crate::time::Millis;

/// How many claims in a row may lose to other callers before the call stops to wait.
const MOST_RACES: usize = 8;

/// All that the engine needs to know of a call, whatever its types.
#[derive(Clone)]
pub(super) struct Request {
    pub idem: Idem,
    pub name: &'static str,
    pub terms: Terms,
    pub wait: Millis,
    pub rerun: bool,
}

/// Where a call stands with its key.
enum Standing<'a> {
    Won(Hold<'a>),
    Settled(Record),
    Behind(Holder),
}

/// Somebody else's claim.
#[derive(Clone, Copy)]
struct Holder {
    owner: Owner,
    /// What is left of its lease, if the store said.
    lease: Option<Millis>,
}

/// What a record tells a call to do.
enum Next {
    Claim(Claim),
    Replay(Record),
    Wait(Holder),
}

impl Request {
    pub async fn run<T, E, Fut>(
        &self,
        rules: &Rules<impl FinalRule<E>, impl Rule<E, bool>>,
        frame: &mut Frame,
        body: impl FnOnce() -> Fut,
    ) -> Result<Outcome<T>, Failure<E>>
    where
        Fut: Future<Output: Fallible<Value = T, Error = E>>,
        T: Serialize + DeserializeOwned,
    {
        let mut hold = match self.enter(frame).await.map_err(Failure::Refused)? {
            Ok(hold) => hold,
            Err(settled) => return self.replay(&settled, rules),
        };
        frame.set_tenure(hold.start().await.map_err(Failure::Refused)?);
        let limit = self.idem.max_result_size();
        let (result, ending) = match frame.enter(body).await.into_result() {
            Ok(value) => {
                let ending = Ending::Complete(Settlement::new(State::Done, &value, limit));
                (Ok(Outcome { value, replayed: false }), ending)
            }
            Err(error) => {
                let (failure, ending) = rules.sort(error, self.rerun, limit);
                (Err(failure), ending)
            }
        };
        hold.end(ending).await;
        context::note_replayed(false);
        result
    }

    /// Gets the key, or else the record that settles it.
    async fn enter(&self, frame: &mut Frame) -> Result<Result<Hold<'_>, Record>, Error> {
        let mut standing = self.pursue(Next::Claim(Claim::first(self.terms))).await?;
        if let Standing::Behind(holder) = standing
            && !frame.is_inside(self.terms.id)
        {
            standing = Box::pin(self.wait_for(holder)).await?;
        }
        match standing {
            Standing::Won(hold) => Ok(Ok(hold)),
            Standing::Settled(record) => Ok(Err(record)),
            Standing::Behind(_) if frame.is_inside(self.terms.id) => Err(Error::new(
                ErrorKind::InProgress,
                "this key's own body made the call, and would wait for itself; use another key inside it",
            )),
            Standing::Behind(_) => Err(Error::from(ErrorKind::InProgress).with_retry_after(Duration::from_secs(1))),
        }
    }

    /// The table of what a call does about the record that it finds.
    fn judge(&self, found: Option<Record>) -> Result<Next, Error> {
        let Terms { fingerprint, token_lifetime, .. } = self.terms;
        let is_token = token_lifetime.is_some();
        let Some(record) = found else {
            return if is_token {
                Err(ErrorKind::InvalidToken.into())
            } else {
                Ok(Next::Claim(Claim::first(self.terms)))
            };
        };
        let (theirs, owner) = (record.header.fingerprint, record.header.stamp.owner);
        Ok(match record.meaning() {
            Meaning::Issued | Meaning::Released => Next::Claim(Claim::over(self.terms, &record)),
            Meaning::Spent => return Err(ErrorKind::InvalidToken.into()),
            _ if is_token && theirs.operation != fingerprint.operation => return Err(ErrorKind::InvalidToken.into()),
            _ if theirs != fingerprint => return Err(ErrorKind::PayloadMismatch.into()),
            Meaning::Done(_) | Meaning::Failed(_) | Meaning::Blank => Next::Replay(record),
            Meaning::Running(lease) => Next::Wait(Holder { owner, lease: Some(lease) }),
            Meaning::Untimed => Next::Wait(Holder { owner, lease: None }),
            Meaning::Interrupted if self.rerun => Next::Claim(Claim::over(self.terms, &record)),
            Meaning::Interrupted => return Err(ErrorKind::Interrupted.into()),
        })
    }

    /// Claims the key for as long as it looks free.
    async fn pursue(&self, mut next: Next) -> Result<Standing<'_>, Error> {
        let mut races = 0;
        loop {
            next = match next {
                Next::Replay(record) => return Ok(Standing::Settled(record)),
                Next::Wait(holder) => return Ok(Standing::Behind(holder)),
                Next::Claim(claim) if races == MOST_RACES => Next::Wait(Holder { owner: claim.owner, lease: None }),
                Next::Claim(claim) => match Hold::claim(self, claim).await? {
                    Ok(hold) => return Ok(Standing::Won(hold)),
                    Err(found) => self.judge(found)?,
                },
            };
            races += 1;
        }
    }

    /// Waits in line until the key is this call's or settled, or `wait` is over.
    async fn wait_for(&self, holder: Holder) -> Result<Standing<'_>, Error> {
        if self.wait > Millis::ZERO {
            self.report(Decision::Waiting);
            let deadline = Instant::now() + self.wait.into();
            let place = Place::join(&self.idem, self.terms.id, holder.owner);
            if let Ok(mut front) = timeout_at(deadline, place.front()).await {
                if let Some(seen) = front.inherited().cloned()
                    && let Next::Replay(record) = self.judge(Some(seen))?
                {
                    return Ok(Standing::Settled(record));
                }
                loop {
                    let nudged = place.nudged();
                    match self.pursue(self.judge(front.read().await?)?).await? {
                        Standing::Behind(Holder { owner, lease }) if Instant::now() < deadline => {
                            let next_look = Instant::now() + place.patience(owner, lease.unwrap_or(Millis(4)));
                            _ = timeout_at(next_look.min(deadline), nudged).await;
                        }
                        standing => return Ok(standing),
                    }
                }
            }
        } else if holder.lease.is_some() || self.idem.holds(self.terms.id, holder.owner) {
            return Ok(Standing::Behind(holder));
        }
        // One look of its own, so that a result or an interruption is not reported as a call in progress.
        self.pursue(self.judge(self.idem.read(self.terms.id).await?)?).await
    }

    fn replay<T: DeserializeOwned, E>(
        &self,
        record: &Record,
        rules: &Rules<impl FinalRule<E>, impl Rule<E, bool>>,
    ) -> Result<Outcome<T>, Failure<E>> {
        let result = record.replay(codec::decode, |bytes| rules.final_err.decode(bytes)).map_err(Failure::Refused)?;
        self.report(Decision::Replayed);
        context::note_replayed(true);
        result.map(|value| Outcome { value, replayed: true }).map_err(Failure::Final)
    }

    #[inline]
    pub fn report(&self, decision: Decision) {
        self.idem.report(self.name, Some(self.terms.id), decision);
    }
}

impl<F, U> Rules<F, U> {
    /// What an error of the body is to its caller, and to its record.
    pub(super) fn sort<E>(&self, error: E, rerun: bool, limit: usize) -> (Failure<E>, Ending)
    where
        F: FinalRule<E>,
        U: Rule<E, bool>,
    {
        if let Some(stored) = self.final_err.encode(&error, limit) {
            (Failure::Final(error), Ending::Complete(stored))
        } else if self.unsure_err.apply(&error) == Some(true) {
            (if rerun { Failure::Body(error) } else { Failure::Unsure(error) }, Ending::Abandon)
        } else {
            (Failure::Body(error), Ending::Release)
        }
    }
}
