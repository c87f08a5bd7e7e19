//! A plain idempotent call under a retry policy.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::{Leased, Plan};
use crate::context::Outcome;
use crate::error::Error;
use crate::failure::{Failure, FinalRule, Rule, Unset};
use crate::retry::{Retry, in_time};
use crate::subject::Subject;

/// A [`Plan`] that is retried, as under both attributes: the key is fixed once, and each attempt claims it afresh.
#[derive(Clone, Debug)]
#[must_use = "a plan does nothing until it is run"]
pub struct RetriedPlan<'b, F = Unset, U = Unset, W = Unset, H = Unset, M = Leased> {
    pub(crate) plan: Plan<F, U, M>,
    pub(crate) retry: Retry<'b, W, H>,
    pub(crate) timeout: Option<Duration>,
}

impl<F, U, M> Plan<F, U, M> {
    /// Retries the call as `retry` says.
    pub fn retry<W, H>(self, retry: Retry<'_, W, H>) -> RetriedPlan<'_, F, U, W, H, M> {
        RetriedPlan { plan: self, retry, timeout: None }
    }
}

impl<F, U, W, H, M> RetriedPlan<'_, F, U, W, H, M> {
    /// Ends an attempt with [`TimedOut`](crate::ErrorKind::TimedOut) after this long.
    ///
    /// That cancels a body that is not detached, so `run` allows it only with
    /// [`rerun_on_interrupt`](Plan::rerun_on_interrupt) or under a SQL strategy.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

impl<F, U, W, H> RetriedPlan<'_, F, U, W, H> {
    /// Runs `body` until the key has a result or the policy gives up.
    pub async fn run<T, E, Fut>(self, mut body: impl FnMut() -> Fut) -> Result<Outcome<T>, E>
    where
        Fut: Future<Output = Result<T, E>>,
        T: Serialize + DeserializeOwned,
        E: From<Error>,
        F: FinalRule<E>,
        U: Rule<E, bool>,
        W: Rule<E, bool>,
        H: Rule<E, Option<Duration>>,
    {
        let cancels = self.timeout.is_some() && !self.plan.options.rerun;
        let mut call = self.plan.prepare();
        if cancels {
            let error = Error::config(
                "`timeout` would cancel the body and leave its key interrupted; \
                 use `run_detached` or `rerun_on_interrupt`",
            );
            return Err(call.progress().refuse(error).into_error());
        }
        let limit = self.timeout.unwrap_or(Duration::MAX);
        crate::__repeat!(self.retry, after, call, in_time(timeout(limit, call.attempt(&mut body)).await, &call))
            .map_err(Failure::into_error)
    }

    /// Like [`run`](Self::run), with each attempt on a task of its own.
    pub async fn run_detached<T, E, Fut>(
        self,
        body: impl FnOnce() -> Fut + Clone + Send + 'static,
    ) -> Result<Outcome<T>, E>
    where
        Fut: Future<Output = Result<T, E>> + Send,
        T: Serialize + DeserializeOwned + Send + 'static,
        E: From<Error> + Send + 'static,
        F: FinalRule<E> + Clone + Send + Sync + 'static,
        U: Rule<E, bool> + Clone + Send + Sync + 'static,
        W: Rule<E, bool>,
        H: Rule<E, Option<Duration>>,
    {
        let mut call = self.plan.prepare();
        let limit = self.timeout.unwrap_or(Duration::MAX);
        crate::__repeat!(self.retry, after, call, in_time(timeout(limit, call.detached(body.clone())).await, &call))
            .map_err(Failure::into_error)
    }
}
