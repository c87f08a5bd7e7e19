//! What callers and operators do. Each operation writes what it did, and what it was told, into the ledger.

use std::time::Duration;

use idem_runtime::{Call, Error, ErrorKind, Idem, Quota, Retry, key};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::ledger::{Ending, RESOLVED};
use crate::world::{LEASE, WINDOW, World, pick, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fail {
    Busy,
    /// A final error, of the run with this number.
    Declined(usize),
    Unsure,
    #[serde(skip)]
    Refused(ErrorKind),
}

impl From<Error> for Fail {
    fn from(error: Error) -> Self {
        Self::Refused(error.kind())
    }
}

impl World {
    pub async fn any_operation(&self) {
        let (key, cost) = (fastrand::usize(..self.settings.keys), pick([0, 1, 1, 2]));
        match fastrand::u8(..10) {
            0 => self.spend(cost).await,
            1 if self.settings.operators => self.resolve(key).await,
            2 if self.settings.operators => self.forget(key).await,
            _ => self.order(key, cost).await,
        }
    }

    /// An idempotent call, which may wait, be retried, time out or be detached.
    pub async fn order(&self, key: usize, cost: u64) {
        let (idem, settings) = (Idem::current().unwrap(), self.settings);
        let plan = if settings.by_token {
            idem.call(pick(["order", "order", "order", "refund"]), key!("{self.token}")).token()
        } else {
            idem.call("order", key!("{key}"))
        };
        let [stock, rate] = self.quotas(cost);
        let plan = if settings.rerun { plan.rerun_on_interrupt() } else { plan };
        let plan = plan.ttl(settings.ttl).lease(LEASE).wait(Duration::from_millis(pick([0, 0, 50, 400])));
        let plan = plan.quota(stock).quota(rate).unsure_err(|error: &Fail| *error == Fail::Unsure);
        let plan = plan.final_err(|error: &Fail| matches!(error, Fail::Declined(_)).then_some(*error));
        let plan = plan.retry(Retry::new().attempts(pick([1, 3])));

        let world = self.clone();
        let body = move || world.clone().body(Some(key), cost);
        let answer = match fastrand::u8(..4) {
            0 => plan.timeout(span(5) + LEASE / 4).run_detached(body).await,
            1 if settings.rerun => plan.timeout(span(5) + LEASE / 4).run(body).await,
            _ => plan.run(body).await,
        };
        self.ledger().answered(key, answer);
    }

    /// A call under the quotas alone.
    async fn spend(&self, cost: u64) {
        let [stock, rate] = self.quotas(cost);
        _ = stock.and(rate).run(|| self.clone().body(None, cost)).await;
    }

    async fn resolve(&self, key: usize) {
        self.ledger().resolving(key);
        _ = self.record(&Idem::current().unwrap(), key).resolve(&RESOLVED).await;
    }

    async fn forget(&self, key: usize) {
        let pardon = self.ledger().forgetting(key);
        let answer = self.record(&Idem::current().unwrap(), key).forget().await;
        self.ledger().forgot(pardon, answer.map_err(|error| error.kind()));
    }

    fn quotas(&self, cost: u64) -> [Quota; 2] {
        let (idem, [stock, rate]) = (Idem::current().unwrap(), self.settings.limits);
        [idem.quota("stock", stock).cost(cost), idem.quota("rate", rate).per(WINDOW).cost(cost)]
    }

    /// Returns the number of its run.
    async fn body(self, key: Option<usize>, cost: u64) -> Result<usize, Fail> {
        let run = self.ledger().started(key, cost, Call::current().is_some_and(|call| call.is_rerun()));
        sleep(span(pick([1, 6]))).await;
        let (ending, result) = match fastrand::u8(..12) {
            0..6 => (Ending::Failed, Err(Fail::Busy)),
            6 if key.is_some() => (Ending::Declined, Err(Fail::Declined(run))),
            7 if key.is_some() => (Ending::Unknown, Err(Fail::Unsure)),
            _ => (Ending::Succeeded, Ok(run)),
        };
        self.ledger().ended(run, ending);
        result
    }
}
