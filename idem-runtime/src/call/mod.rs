//! Idempotent calls. [`Plan`] is the way in, and `engine` is the life of a key.

mod engine;
mod hold;
mod prepared;
mod retried;
pub(crate) mod verdict;

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use prepared::Prepared;
pub use retried::RetriedPlan;

use crate::context::Outcome;
use crate::error::Error;
use crate::failure::{Failure, FinalRule, Rule, StoredAs, Unset};
use crate::key::{Key, Operation, Payload};
use crate::quota::{Quota, Quotas};
use crate::runtime::Idem;

/// An idempotent call that is being put together: what [`#[idempotent]`](macro@crate::idempotent) does, without the
/// attribute. Each method is the attribute's option of that name, and has its default.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), idem_runtime::Error> {
/// use std::time::Duration;
/// use idem_runtime::{Error, Idem, key};
///
/// let idem = Idem::memory();
/// let (order, cents) = (7, 1999);
/// for replayed in [false, true] {
///     let outcome = idem
///         .call("payments.charge", key!("order:{order}"))
///         .compare(&cents)
///         .ttl(Duration::from_secs(3600))
///         .run(|| async { Ok::<_, Error>(format!("charged {cents}")) })
///         .await?;
///     assert_eq!((&*outcome.value, outcome.replayed), ("charged 1999", replayed));
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use = "a plan does nothing until it is run"]
pub struct Plan<F = Unset, U = Unset, M = Leased> {
    pub(crate) options: Options,
    pub(crate) rules: Rules<F, U>,
    pub(crate) mode: M,
}

/// Marks a [`Plan`] that holds its key by a lease in the runtime's store.
#[derive(Clone, Copy, Debug)]
pub struct Leased;

#[derive(Clone)]
pub(crate) struct Options {
    pub idem: Option<Idem>,
    pub operation: Operation,
    pub quotas: Quotas,
    key: Key,
    payload: Payload,
    /// `None` is for ever.
    ttl: Option<Duration>,
    wait: Duration,
    lease: Duration,
    token: bool,
    rerun: bool,
    key_optional: bool,
}

/// The user's rules for the body's errors.
#[derive(Clone)]
pub(crate) struct Rules<F, U> {
    pub final_err: F,
    unsure_err: U,
}

impl Idem {
    /// Starts an idempotent call of the operation `name`.
    #[inline]
    pub fn call(&self, name: &'static str, key: Key) -> Plan {
        Plan::new(Some(self.clone()), Operation::named(name), key)
    }
}

impl Plan {
    #[inline]
    pub(crate) fn new(idem: Option<Idem>, operation: Operation, key: Key) -> Self {
        let options = Options {
            idem,
            operation,
            quotas: Quotas::default(),
            key,
            payload: Payload::default(),
            ttl: Some(Duration::from_hours(24)),
            wait: Duration::from_secs(10),
            lease: Duration::from_secs(10),
            token: false,
            rerun: false,
            key_optional: false,
        };
        Self { options, rules: Rules { final_err: Unset, unsure_err: Unset }, mode: Leased }
    }
}

impl<F, U, M> Plan<F, U, M> {
    /// Adds `value` to what a duplicate must repeat. Nothing is compared unless it is added.
    #[inline]
    pub fn compare<T: Serialize + ?Sized>(mut self, value: &T) -> Self {
        self.options.payload.add(value);
        self
    }

    /// How long the result is replayed, counted from completion.
    #[inline]
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.options.ttl = Some(ttl);
        self
    }

    /// Replays the result for ever: `ttl = "forever"`.
    #[inline]
    pub fn forever(mut self) -> Self {
        self.options.ttl = None;
        self
    }

    /// How long a duplicate waits for the first call.
    #[inline]
    pub fn wait(mut self, wait: Duration) -> Self {
        self.options.wait = wait;
        self
    }

    /// Runs the body unprotected if a part of the key is `None`: `on_missing_key = "run"`.
    #[inline]
    pub fn run_on_missing_key(mut self) -> Self {
        self.options.key_optional = true;
        self
    }

    /// Stores and replays the errors for which `rule` returns `Some`.
    #[inline]
    pub fn final_err<E, K, G: Fn(&E) -> Option<K>>(self, rule: G) -> Plan<StoredAs<K, G>, U, M> {
        let rules = Rules { final_err: StoredAs(rule, PhantomData), unsure_err: self.rules.unsure_err };
        Plan { options: self.options, rules, mode: self.mode }
    }

    /// Takes from `quota` once the key is claimed, so that replays cost nothing.
    #[inline]
    pub fn quota(mut self, quota: Quota) -> Self {
        self.options.quotas = self.options.quotas.and(quota);
        self
    }
}

impl<F, U> Plan<F, U> {
    /// How long a silent holder counts as alive.
    #[inline]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.options.lease = lease;
        self
    }

    /// Takes the key's last part as a token, and those before it as its owner: `strategy = "token"`.
    #[inline]
    pub fn token(mut self) -> Self {
        self.options.token = true;
        self
    }

    /// Runs the body again after an interruption: `on_interrupt = "rerun"`.
    #[inline]
    pub fn rerun_on_interrupt(mut self) -> Self {
        self.options.rerun = true;
        self
    }

    /// Counts the errors for which `rule` returns `true` as interruptions.
    #[inline]
    pub fn unsure_err<E, G: Fn(&E) -> bool>(self, rule: G) -> Plan<F, G> {
        Plan { options: self.options, rules: Rules { final_err: self.rules.final_err, unsure_err: rule }, mode: Leased }
    }

    /// Runs `body`, unless this key has a result already.
    pub async fn run<T, E, Fut>(self, body: impl FnOnce() -> Fut) -> Result<Outcome<T>, E>
    where
        Fut: Future<Output = Result<T, E>>,
        T: Serialize + DeserializeOwned,
        E: From<Error>,
        F: FinalRule<E>,
        U: Rule<E, bool>,
    {
        self.try_run(body).await.map_err(Failure::into_error)
    }

    /// Like [`run`](Self::run), but keeps idem's errors apart from the body's.
    pub async fn try_run<T, E, Fut>(self, body: impl FnOnce() -> Fut) -> Result<Outcome<T>, Failure<E>>
    where
        Fut: Future<Output = Result<T, E>>,
        T: Serialize + DeserializeOwned,
        F: FinalRule<E>,
        U: Rule<E, bool>,
    {
        self.prepare().attempt(body).await
    }

    /// Like [`run`](Self::run), but on a task of its own, which goes on if this future is dropped: `detach`.
    pub async fn run_detached<T, E, Fut>(self, body: impl FnOnce() -> Fut + Send + 'static) -> Result<Outcome<T>, E>
    where
        Fut: Future<Output = Result<T, E>> + Send,
        T: Serialize + DeserializeOwned + Send + 'static,
        E: From<Error> + Send + 'static,
        F: FinalRule<E> + Clone + Send + Sync + 'static,
        U: Rule<E, bool> + Clone + Send + Sync + 'static,
    {
        self.prepare().detached(body).await.map_err(Failure::into_error)
    }
}

impl<F, U, M> fmt::Debug for Plan<F, U, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan").field("name", &self.options.operation.name).finish_non_exhaustive()
    }
}
