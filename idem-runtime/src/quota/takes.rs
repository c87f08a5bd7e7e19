//! Taking units before a body, and giving them back if it had no effect.

use std::ops::ControlFlow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{Charge, Quota};
use crate::error::{Error, ErrorKind};
use crate::event::Decision;
use crate::failure::Failure;
use crate::runtime::{self, Idem, LONGEST_PAUSE};
use crate::stages::Stages;
use crate::store::tally::GIVE_BACK_PATIENCE;
use crate::store::{Tally, Usage};

/// Quotas that one call takes from, all or nothing. [`Quota::and`] starts such a list.
#[derive(Clone, Debug, Default)]
#[must_use = "quotas do nothing until they are run"]
pub struct Quotas(Option<Arc<Result<SmallVec<[Charge; 1]>, Unusable>>>);

/// Why a quota refuses every call, and the runtime whose observer hears of that.
#[derive(Clone, Debug)]
struct Unusable {
    idem: Option<Idem>,
    error: Error,
}

impl Quotas {
    /// Adds `quota`.
    pub fn and(self, quota: Quota) -> Self {
        let charges = self.0.map_or(Ok(SmallVec::new()), Arc::unwrap_or_clone).and_then(|mut charges| {
            charges.push(quota.charge().map_err(|error| Unusable { idem: quota.idem, error })?);
            // A caller who is over their own limit then never holds a unit of everybody's, even for a moment.
            charges.sort_by_key(|charge| charge.is_global);
            Ok(charges)
        });
        Self(Some(Arc::new(charges)))
    }

    /// Takes the units and runs `body`. They go back if it returns `Err`.
    pub async fn run<T, E: From<Error>, Fut>(&self, body: impl FnOnce() -> Fut) -> Result<T, E>
    where
        Fut: Future<Output = Result<T, E>>,
    {
        self.try_run(body).await.map_err(Failure::into_error)
    }

    /// Like [`run`](Self::run), but keeps idem's errors apart from the body's.
    pub fn try_run<T, E, Fut>(&self, body: impl FnOnce() -> Fut) -> impl Future<Output = Result<T, Failure<E>>>
    where
        Fut: Future<Output = Result<T, E>>,
    {
        let before = async {
            self.take().await.map_or_else(|error| ControlFlow::Break(Err(self.refuse(error))), ControlFlow::Continue)
        };
        Stages::new(before, |mut takes| {
            takes.keep_if_dropped();
            let after = |result: Result<T, E>| async move {
                if result.is_err() {
                    Box::pin(takes.give_back()).await;
                }
                result.map_err(Failure::Body)
            };
            (body(), after)
        })
    }

    fn refuse<E>(&self, error: Error) -> Failure<E> {
        let idem = match self.0.as_deref() {
            Some(Err(unusable)) => unusable.idem.as_ref(),
            _ => self.runtimes().next(),
        };
        runtime::report(idem, error.quota().unwrap_or_default(), None, Decision::Refused(error.kind()));
        Failure::Refused(error)
    }

    /// The runtimes whose stores count the units.
    pub(crate) fn runtimes(&self) -> impl Iterator<Item = &Idem> {
        self.0.as_deref().into_iter().flatten().flatten().map(|charge| &charge.idem)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) async fn take(&self) -> Result<Takes<'_>, Error> {
        match self.0.as_deref() {
            None => Ok(Takes::default()),
            Some(Ok(charges)) => Takes::of(charges).await,
            Some(Err(unusable)) => Err(unusable.error.clone()),
        }
    }
}

/// The units that one attempt holds. Dropping it gives them back, unless it was told to keep them.
#[derive(Default)]
pub(crate) struct Takes<'a> {
    /// Each with the step that undoes it.
    taken: Vec<(&'a Charge, Tally)>,
    kept: bool,
}

impl<'a> Takes<'a> {
    async fn of(charges: &'a [Charge]) -> Result<Self, Error> {
        let mut takes = Self::default();
        for charge in charges.iter().filter(|charge| charge.tally.cost > 0) {
            if let Err(error) = takes.add(charge).await {
                // Where the store has just failed, waiting for it again would double the caller's delay.
                if error.kind() == ErrorKind::QuotaExceeded {
                    takes.give_back().await;
                }
                return Err(error.of_quota(charge.name));
            }
        }
        Ok(takes)
    }

    async fn add(&mut self, charge: &'a Charge) -> Result<(), Error> {
        charge.idem.admit()?;
        let take = charge.tally.take();
        self.taken.push((charge, take.give_back(None)));
        let answer = charge.idem.tally(charge.name, &take).await;
        if !answer.as_ref().is_err_and(crate::StoreError::is_unsure) {
            self.taken.pop();
        }
        let usage = answer?;
        if !usage.granted {
            return Err(charge.refusal(usage));
        }
        self.taken.push((charge, take.give_back(Some(usage))));
        charge.report(Decision::Granted);
        Ok(())
    }

    /// From here on the effect may happen, so the units are spent unless they are explicitly given back.
    #[inline]
    pub fn keep_if_dropped(&mut self) {
        self.kept = true;
    }

    /// Gives the units back. What the store does not acknowledge goes on in the background.
    pub async fn give_back(&mut self) {
        self.kept = false;
        while let Some((charge, give_back)) = self.taken.last() {
            if charge.idem.tally(charge.name, give_back).await.is_err() {
                // Dropping them starts the background work now, while the caller may hold `self` for longer.
                return drop(std::mem::take(self));
            }
            charge.report(Decision::Refunded);
            self.taken.pop();
        }
    }
}

impl Drop for Takes<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.kept {
            for (charge, give_back) in self.taken.drain(..) {
                charge.idem.defer(charge.clone().insist_on(give_back));
            }
        }
    }
}

impl Charge {
    async fn insist_on(self, give_back: Tally) {
        // A copy that outlived the marker would refund twice. The first try may be one timeout old by now, and the
        // last one follows a pause.
        let patience = GIVE_BACK_PATIENCE - self.idem.store_timeout().into() - LONGEST_PAUSE.into();
        let answer = self.idem.insist(patience, || self.idem.tally(self.name, &give_back)).await;
        self.report(if answer.is_some() { Decision::Refunded } else { Decision::Unrecorded });
    }

    fn refusal(&self, usage: Usage) -> Error {
        let (limit, left) = (self.tally.limit, self.tally.limit.saturating_sub(usage.used));
        let advice = match (left, self.resets && self.tally.cost <= limit) {
            (0, true) => "wait until it resets",
            (0, false) => "no more can be had",
            (_, true) => "ask for less, or wait until it resets",
            (_, false) => "ask for less",
        };
        let error = Error::new(ErrorKind::QuotaExceeded, format!("{left} of {limit} units are left; {advice}"));
        if self.resets { error.with_retry_after((usage.ends - usage.now).into()) } else { error }
    }

    fn report(&self, decision: Decision) {
        self.idem.report(self.name, Some(self.tally.counter()), decision);
    }
}
