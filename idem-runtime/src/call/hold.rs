//! A claim, from the moment it is sent until the store knows how it ended.
//!
//! A call can be dropped at any await. The hold always knows what the store is owed in that case.

use super::engine::Request;
use crate::codec::CodecError;
use crate::context::Tenure;
use crate::error::{Error, StoreError};
use crate::event::Decision;
use crate::record::Record;
use crate::runtime::Idem;
use crate::store::step::{Claim, Settlement};
use crate::store::{Answer, Step, Stored, Write};
use crate::time::Millis;

pub(super) struct Hold<'a> {
    request: &'a Request,
    claim: Claim,
    sent: Millis,
    /// When the token that the claim spent would have expired.
    token_expiry: Option<Millis>,
    debt: Debt,
}

/// What must be written if the call goes no further.
enum Debt {
    Nothing,
    /// The claim may or may not have landed.
    Withdraw,
    /// The body has not started.
    Release,
    /// The body has started.
    Abandon,
    /// The body is over, and this has not been acknowledged.
    Unacknowledged(Write),
}

/// How a body ended, as far as its record is concerned.
pub(crate) enum Ending {
    Complete(Result<Settlement, CodecError>),
    Release,
    Abandon,
}

impl<'a> Hold<'a> {
    /// Sends `claim`. If it loses, returns what is there instead.
    pub async fn claim(request: &'a Request, claim: Claim) -> Result<Result<Self, Option<Record>>, StoreError> {
        let idem = &request.idem;
        idem.admit()?;
        let mut hold = Self { request, claim, sent: idem.clock().now(), token_expiry: None, debt: Debt::Withdraw };
        let answer = idem.write(&claim.take()).await;
        if !answer.as_ref().is_err_and(StoreError::is_unsure) {
            hold.debt = Debt::Nothing;
        }
        match answer? {
            Answer::Written { replaced } => hold.token_expiry = replaced.map(|left| hold.sent + left.into()),
            Answer::Found(found) => match found.map(Stored::parse).transpose()? {
                Some(record) if claim.is(&record) => {}
                found => return Ok(Err(found)),
            },
        }
        hold.debt = Debt::Release;
        idem.hold(request.name, claim, hold.sent);
        request.report(if claim.is_takeover() { Decision::TookOver } else { Decision::Claimed });
        Ok(Ok(hold))
    }

    /// Lets the body start, unless the claim is so old that the key may have been freed meanwhile.
    pub fn start(&mut self) -> Result<Tenure, Error> {
        let (idem, Claim { terms, owner, .. }) = (&self.request.idem, self.claim);
        if idem.clock().now() - self.sent >= terms.lease && !idem.holds(terms.id, owner) {
            return Err(StoreError::refused("its answer took longer than the call's `lease`").into());
        }
        self.debt = Debt::Abandon;
        Ok(Tenure { idem: idem.clone(), id: terms.id, owner, rerun: self.claim.is_takeover() })
    }

    #[inline]
    pub fn max_result_size(&self) -> usize {
        self.request.idem.max_result_size()
    }

    /// Notes how the body ended.
    #[inline]
    pub fn end(&mut self, ending: Ending) {
        self.debt = Debt::Unacknowledged(self.write_for(ending));
    }

    /// Tells the store. If it does not acknowledge that, dropping the hold keeps trying.
    pub async fn settle(&mut self) {
        let Debt::Unacknowledged(write) = &self.debt else { return };
        let idem = &self.request.idem;
        let (step, reply) = (write.step(), idem.write(write));
        match reply.await {
            Ok(answer) => {
                self.debt = Debt::Nothing;
                conclude(idem, self.request.name, &self.claim, step, Some(&answer));
            }
            Err(_) => self.request.report(Decision::Deferred),
        }
    }

    #[inline]
    fn write_for(&self, ending: Ending) -> Write {
        match ending {
            Ending::Complete(result) => self.claim.complete(result.unwrap_or_else(|_| {
                self.request.report(Decision::ResultDropped);
                Settlement::blank()
            })),
            Ending::Release => self.claim.release(self.token_left()),
            Ending::Abandon => self.claim.abandon(),
        }
    }

    /// The store's word on it, or where its reply was lost, the token's own.
    fn token_left(&self) -> Millis {
        let (clock, terms) = (self.request.idem.clock(), &self.claim.terms);
        match (self.token_expiry, terms.token_lifetime) {
            (Some(expiry), _) => expiry - clock.now(),
            (None, Some(_)) => terms.token_expiry - clock.calendar(),
            (None, None) => Millis::ZERO,
        }
    }

    #[cold]
    fn pay_in_background(&mut self) {
        let writes = match std::mem::replace(&mut self.debt, Debt::Nothing) {
            Debt::Nothing => return,
            Debt::Withdraw => self.claim.withdraw(self.token_left()).collect(),
            Debt::Release => vec![self.write_for(Ending::Release)],
            Debt::Abandon => vec![self.write_for(Ending::Abandon)],
            Debt::Unacknowledged(write) => vec![write],
        };
        self.request.idem.defer(pay(self.request.idem.clone(), self.request.name, self.claim, writes));
    }
}

impl Drop for Hold<'_> {
    #[inline]
    fn drop(&mut self) {
        if !matches!(self.debt, Debt::Nothing) {
            self.pay_in_background();
        }
    }
}

async fn pay(idem: Idem, name: &'static str, claim: Claim, writes: Vec<Write>) {
    let (mut step, mut answer) = (Step::Release, None);
    // Past that time the claim has expired, and there is nothing left to settle.
    let patience = claim.terms.lease + claim.terms.afterlife();
    for write in &writes {
        step = write.step();
        answer = idem.insist(patience, || idem.write(write)).await;
        if answer.is_none() {
            break;
        }
    }
    if let (Step::Release, Some(Answer::Found(Some(found)))) = (step, &answer)
        && let Some(write) = found.clone().parse().ok().and_then(|found| claim.outlast(&found))
    {
        idem.insist(patience, || idem.write(&write)).await;
    }
    conclude(&idem, name, &claim, step, answer.as_ref());
}

/// Stops renewing the claim, and reports what became of its last step.
#[inline]
fn conclude(idem: &Idem, name: &'static str, claim: &Claim, step: Step, answer: Option<&Answer>) {
    let was_lost = idem.let_go(claim.terms.id, claim.owner);
    let decision = match (answer, step) {
        (None, _) => Decision::Unrecorded,
        (_, Step::Release) => Decision::Released,
        (Some(Answer::Found(found)), _) if !found.as_ref().is_some_and(|found| found.is_by(claim.owner)) => {
            Decision::LeaseLost
        }
        (_, Step::Abandon) => Decision::Abandoned,
        _ => Decision::Completed,
    };
    if !(was_lost && decision == Decision::LeaseLost) {
        idem.report(name, Some(claim.terms.id), decision);
    }
}
