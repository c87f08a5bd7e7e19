//! A claim, from the moment it is sent until the store knows how it ended.
//!
//! A call can be dropped at any await. The hold always knows what the store is owed in that case.

use super::engine::Request;
use crate::context::Tenure;
use crate::error::{Error, StoreError};
use crate::event::Decision;
use crate::id::Owner;
use crate::protocol::{Claim, Settlement};
use crate::record::{Record, Stamp};
use crate::runtime::Idem;
use crate::store::{Answer, Step, Stored, Within, Write};
use crate::time::Millis;

pub(super) struct Hold<'a> {
    request: &'a Request,
    owner: Owner,
    over: Option<Stamp>,
    sent: Millis,
    /// When the token that the claim spent would have expired, if the store said. Otherwise zero.
    token_expiry: Millis,
    debt: Debt,
}

/// What must be written if the call goes no further.
enum Debt {
    Nothing,
    /// The claim may or may not have landed.
    Withdraw,
    /// How the call ends if it ends now.
    Ending(Ending),
    /// The body is over, and this has not been acknowledged.
    Unacknowledged(Box<Write>),
}

/// How a body ended, as far as its record is concerned.
pub(crate) enum Ending {
    Complete(Settlement),
    Release,
    Abandon,
}

impl<'a> Hold<'a> {
    /// Sends `claim`. Pass the answer to [`Self::learn`].
    #[inline]
    pub fn send(request: &'a Request, claim: &Claim) -> Result<(Self, Within<Answer>), StoreError> {
        let (idem, Claim { owner, over, .. }) = (&request.idem, *claim);
        idem.admit()?;
        let hold =
            Self { request, owner, over, sent: idem.clock().now(), token_expiry: Millis::ZERO, debt: Debt::Withdraw };
        Ok((hold, idem.write(request.name, &claim.take())))
    }

    /// If the claim has lost, returns what is there instead.
    #[inline]
    pub fn learn(&mut self, answer: Result<Answer, StoreError>) -> Result<Result<(), Option<Record>>, StoreError> {
        if !answer.as_ref().is_err_and(StoreError::is_unsure) {
            self.debt = Debt::Nothing;
        }
        match answer? {
            Answer::Written { replaced } => {
                self.token_expiry = replaced.map_or(Millis::ZERO, |left| self.sent + left.into());
            }
            Answer::Found(found) => match found.map(Stored::parse).transpose()? {
                Some(record) if self.claim().is(&record) => {}
                found => return Ok(Err(found)),
            },
        }
        self.debt = Debt::Ending(Ending::Release);
        self.request.idem.hold(self.request.name, self.claim(), self.sent);
        self.request.report(if self.claim().is_takeover() { Decision::TookOver } else { Decision::Claimed });
        Ok(Ok(()))
    }

    /// Lets the body start, unless the claim is so old that the key may have been freed meanwhile.
    #[inline]
    pub fn start(&mut self) -> Result<Tenure, Error> {
        let Request { idem, terms, .. } = self.request;
        if idem.clock().now() - self.sent >= terms.lease && !idem.holds(terms.id, self.owner) {
            return Err(StoreError::refused("its answer took longer than the call's `lease`").into());
        }
        self.debt = Debt::Ending(Ending::Abandon);
        Ok(Tenure { idem: idem.clone(), id: terms.id, owner: self.owner, rerun: self.claim().is_takeover() })
    }

    #[inline]
    pub fn max_result_size(&self) -> usize {
        self.request.idem.max_result_size()
    }

    /// Notes how the body ended.
    #[inline]
    pub fn end(&mut self, ending: Ending) {
        self.debt = Debt::Ending(ending);
    }

    /// Tells the store. If it does not acknowledge that, dropping the hold keeps trying.
    pub async fn settle(&mut self) {
        let Some((step, reply)) = self.send_ending() else { return };
        match reply.await {
            Ok(answer) => self.conclude(step, &answer),
            Err(_) => self.request.report(Decision::Deferred),
        }
    }

    /// Returns the reply, unless the store has acknowledged at once.
    fn send_ending(&mut self) -> Option<(Step, Within<Answer>)> {
        let Debt::Ending(ending) = std::mem::replace(&mut self.debt, Debt::Nothing) else { return None };
        let write = self.write_for(ending);
        let (step, reply) = (write.step(), self.request.idem.write(self.request.name, &write));
        if let Some(answer) = reply.success() {
            self.conclude(step, answer);
            return None;
        }
        self.debt = Debt::Unacknowledged(Box::new(write));
        Some((step, reply))
    }

    #[inline]
    fn conclude(&mut self, step: Step, answer: &Answer) {
        self.debt = Debt::Nothing;
        conclude(&self.request.idem, self.request.name, &self.claim(), step, Some(answer));
    }

    /// It is put together when needed, because a small hold is cheap to move.
    #[inline]
    fn claim(&self) -> Claim {
        Claim { terms: self.request.terms, owner: self.owner, over: self.over }
    }

    #[inline]
    fn write_for(&self, ending: Ending) -> Write {
        match ending {
            Ending::Complete(result) => {
                if result.bytes().is_empty() {
                    self.request.report(Decision::ResultDropped);
                }
                self.claim().complete(result)
            }
            Ending::Release => self.claim().release(self.token_left()),
            Ending::Abandon => self.claim().abandon(),
        }
    }

    /// The store's word on it, or where its reply was lost, the token's own.
    fn token_left(&self) -> Millis {
        let clock = self.request.idem.clock();
        match self.token_expiry {
            Millis::ZERO => self.request.terms.token_expiry - clock.calendar(),
            expiry => expiry - clock.now(),
        }
    }

    #[cold]
    fn pay_in_background(&mut self) {
        let writes = match std::mem::replace(&mut self.debt, Debt::Nothing) {
            Debt::Nothing => return,
            Debt::Withdraw => self.claim().withdraw(self.token_left()).collect(),
            Debt::Ending(ending) => vec![self.write_for(ending)],
            Debt::Unacknowledged(write) => vec![*write],
        };
        self.request.idem.defer(pay(self.request.idem.clone(), self.request.name, self.claim(), writes));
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
        answer = idem.insist(patience, || idem.write(name, write)).await;
        if answer.is_none() {
            break;
        }
    }
    if let (Step::Release, Some(Answer::Found(Some(found)))) = (step, &answer)
        && let Some(write) = found.clone().parse().ok().and_then(|found| claim.outlast(&found))
    {
        idem.insist(patience, || idem.write(name, &write)).await;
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
