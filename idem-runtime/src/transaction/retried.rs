//! A plain call in a transaction, under a retry policy.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Connection, Database, InTransaction};
use crate::call::RetriedPlan;
use crate::context::Outcome;
use crate::error::Error;
use crate::failure::{Failure, FinalRule, Rule, Unset};

impl<F, W, H, DB: Database> RetriedPlan<'_, F, Unset, W, H, InTransaction<DB>> {
    /// Runs `body` until the key has a result or the policy gives up. Each attempt has a clone of `body`, and a
    /// transaction of its own on `db`.
    pub async fn run<C, T, E>(
        self,
        db: &mut C,
        body: impl AsyncFnOnce(&mut DB::Connection) -> Result<T, E> + Clone,
    ) -> Result<Outcome<T>, E>
    where
        C: Connection<Database = DB>,
        T: Serialize + DeserializeOwned,
        E: From<Error>,
        F: FinalRule<E>,
        W: Rule<E, bool>,
        H: Rule<E, Option<Duration>>,
    {
        let (mut call, timeout) = (self.plan.prepare(), self.timeout.unwrap_or(Duration::MAX));
        crate::__repeat!(self.retry, after, call, call.attempt(db, timeout, body.clone()).await)
            .map_err(Failure::into_error)
    }
}
