//! The life of a key: claim it, or wait for whoever has; run the body; record how it ended.

use std::time::Duration;

use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::Rules;
use super::hold::{Ending, Hold};
use super::verdict::{self, Holder, Next};
use crate::context::{self, Frame, Outcome};
use crate::error::{Error, ErrorKind};
use crate::event::Decision;
use crate::failure::{Failure, FinalRule, Rule};
use crate::protocol::{Claim, Settlement, Terms};
use crate::quota::{Quotas, Takes};
use crate::record::{Record, State};
use crate::runtime::{Idem, Place};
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
    pub quotas: Quotas,
}

/// Where a call stands with its key.
enum Standing<'a> {
    Won(Hold<'a>),
    Settled(Record),
    Behind(Holder),
}

/// Leave to run the body.
pub(super) struct Turn<'a> {
    /// `None` for a call that runs unprotected.
    pub hold: Option<Hold<'a>>,
    pub takes: Takes<'a>,
    pub rerun: bool,
}

impl Turn<'_> {
    /// Decides what the body's result is to its caller, to its record and to its quotas.
    #[inline]
    pub fn end<T: Serialize, E>(
        mut self,
        rules: &Rules<impl FinalRule<E>, impl Rule<E, bool>>,
        result: Result<T, E>,
    ) -> impl Future<Output = Result<Outcome<T>, Failure<E>>> {
        let limit = self.hold.as_ref().map_or(0, Hold::max_result_size);
        let (result, ending, had_effect) = match result {
            Ok(value) => {
                let stored = Settlement::or_blank(State::Done, &value, limit);
                (Ok(Outcome { value, replayed: false }), Ending::Complete(stored), true)
            }
            Err(error) if let Some(stored) = rules.final_err.encode(&error, limit) => {
                (Err(Failure::Final(error)), Ending::Complete(stored), false)
            }
            Err(error) if rules.unsure_err.apply(&error) == Some(true) => {
                (Err(if self.rerun { Failure::Body(error) } else { Failure::Unsure(error) }), Ending::Abandon, true)
            }
            Err(error) => (Err(Failure::Body(error)), Ending::Release, false),
        };
        if let Some(hold) = &mut self.hold {
            hold.end(ending);
        }
        async move {
            // First the units, so that a duplicate which wakes up to run finds them.
            if !had_effect {
                Box::pin(self.takes.give_back()).await;
            }
            if let Some(hold) = &mut self.hold {
                hold.settle().await;
            }
            context::note_replayed(false);
            result
        }
    }
}

impl Request {
    /// Gets the key and the units so that the body may start, or else the record that settles the key.
    ///
    /// A free key and a stored result are nearly all that calls find. All else is boxed, to keep this future small.
    #[inline]
    pub async fn begin(&self, frame: &mut Frame) -> Result<Result<Turn<'_>, Record>, Error> {
        let (mut hold, reply) = Hold::send(self, &Claim::first(self.terms))?;
        let answer = reply.await;
        if let Err(found) = hold.learn(answer)? {
            let contended = match self.judge(found)? {
                Next::Replay(record) => return Ok(Err(record)),
                next => Box::pin(self.contend(next, frame.is_inside(self.terms.id))),
            };
            hold = match contended.await? {
                Ok(hold) => hold,
                Err(settled) => return Ok(Err(settled)),
            };
        }
        let mut takes = Takes::default();
        if !self.quotas.is_empty() {
            match Box::pin(self.quotas.take()).await {
                Ok(granted) => takes = granted,
                Err(error) => return Err(Box::pin(back_out(hold, takes, error)).await),
            }
        }
        match hold.start() {
            Ok(tenure) => frame.set_tenure(tenure),
            Err(error) => return Err(Box::pin(back_out(hold, takes, error)).await),
        }
        takes.keep_if_dropped();
        Ok(Ok(Turn { hold: Some(hold), takes, rerun: self.rerun }))
    }

    /// Gets a key that others have had, or else the record that settles it.
    async fn contend(&self, next: Next, is_reentrant: bool) -> Result<Result<Hold<'_>, Record>, Error> {
        let standing = match self.pursue(next).await? {
            Standing::Behind(holder) if !is_reentrant => self.wait_for(holder).await?,
            standing => standing,
        };
        match standing {
            Standing::Won(hold) => Ok(Ok(hold)),
            Standing::Settled(record) => Ok(Err(record)),
            Standing::Behind(_) if is_reentrant => Err(Error::new(
                ErrorKind::InProgress,
                "this key's own body made the call, and would wait for itself; use another key inside it",
            )),
            Standing::Behind(_) => Err(Error::from(ErrorKind::InProgress).with_retry_after(Duration::from_secs(1))),
        }
    }

    #[inline]
    fn judge(&self, found: Option<Record>) -> Result<Next, Error> {
        verdict::judge(&self.terms, self.rerun, found)
    }

    /// Claims the key for as long as it looks free.
    async fn pursue(&self, mut next: Next) -> Result<Standing<'_>, Error> {
        let mut races = 0;
        loop {
            next = match next {
                Next::Replay(record) => return Ok(Standing::Settled(record)),
                Next::Wait(holder) => return Ok(Standing::Behind(holder)),
                Next::Claim(claim) if races == MOST_RACES => Next::Wait(Holder { owner: claim.owner, lease: None }),
                Next::Claim(claim) => {
                    let (mut hold, reply) = Hold::send(self, &claim)?;
                    match hold.learn(reply.await)? {
                        Ok(()) => return Ok(Standing::Won(hold)),
                        Err(found) => self.judge(found)?,
                    }
                }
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
                    match self.pursue(self.judge(front.read(self.name).await?)?).await? {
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
        self.pursue(self.judge(self.idem.read(self.name, self.terms.id).await?)?).await
    }

    #[inline]
    pub fn report(&self, decision: Decision) {
        self.idem.report(self.name, Some(self.terms.id), decision);
    }
}

/// Undoes a call whose body has not started.
async fn back_out(mut hold: Hold<'_>, mut takes: Takes<'_>, error: Error) -> Error {
    hold.end(Ending::Release);
    takes.give_back().await;
    hold.settle().await;
    error
}
