//! Retries: the policy, and the loop that follows it.

mod attempts;
mod budget;

use std::fmt;
use std::time::Duration;

pub use attempts::in_time;
pub use budget::RetryBudget;

use crate::error::Error;
use crate::failure::{Failure, Rule, Unset};
use crate::key::Operation;
use crate::subject::Keyless;

/// The retry loop. It is a macro because `$attempt` borrows from the place where it is written, once in each round.
///
/// `$after` is `after` where an attempt gives a `Result<T, Failure<E>>`, and `after_error` for a `Result<T, E>`.
#[doc(hidden)]
#[macro_export]
macro_rules! __repeat {
    ($retry:expr, $after:ident, $call:ident, $attempt:expr) => {{
        let attempts = $retry.begin();
        loop {
            let failure = match $attempt {
                ::core::result::Result::Ok(value) => break ::core::result::Result::Ok(value),
                ::core::result::Result::Err(failure) => failure,
            };
            let pause = attempts.$after(&$call, &failure);
            if !pause.await {
                break ::core::result::Result::Err(failure);
            }
        }
    }};
}

/// A retry policy: what [`#[retryable]`](macro@crate::retryable) does, without the attribute. Each method is the
/// attribute's option of that name, and has its default.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use std::io::{Error, ErrorKind};
/// use std::time::Duration;
/// use idem_runtime::{Call, Retry};
///
/// let attempt = Retry::new()
///     .attempts(5)
///     .delay(Duration::from_millis(1))
///     .when(|error: &Error| error.kind() == ErrorKind::TimedOut)
///     .run("mail.send", || async {
///         let attempt = Call::current().unwrap().attempt();
///         if attempt < 3 { Err(ErrorKind::TimedOut.into()) } else { Ok(attempt) }
///     })
///     .await;
/// assert_eq!(attempt.unwrap(), 3);
/// # }
/// ```
#[derive(Clone, Copy)]
#[must_use = "a policy does nothing until it is run"]
pub struct Retry<'b, W = Unset, H = Unset> {
    schedule: Schedule,
    budget: Option<&'b RetryBudget>,
    when: W,
    hint: H,
}

#[derive(Clone, Copy, Debug)]
struct Schedule {
    attempts: u32,
    delay: Duration,
    factor: f64,
    max_delay: Duration,
    jitter: bool,
    deadline: Option<Duration>,
}

impl Schedule {
    /// The pause after `attempt`, counted from 1, has failed.
    fn backoff(&self, attempt: u32) -> Duration {
        if self.delay.is_zero() {
            return Duration::ZERO;
        }
        let cap = self.max_delay.as_secs_f64();
        let base = (self.delay.as_secs_f64() * self.factor.max(1.0).powf(f64::from(attempt - 1))).min(cap);
        let (least, most) = (base / 2.0, (base * 1.5).min(cap));
        let seconds = if self.jitter { least + fastrand::f64() * (most - least) } else { base };
        Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).min(self.max_delay)
    }
}

impl Default for Retry<'_> {
    #[inline]
    fn default() -> Self {
        let schedule = Schedule {
            attempts: 3,
            delay: Duration::from_millis(100),
            factor: 2.0,
            max_delay: Duration::from_secs(10),
            jitter: true,
            deadline: None,
        };
        Self { schedule, budget: None, when: Unset, hint: Unset }
    }
}

impl Retry<'_> {
    /// Three attempts, about 100 and 200 ms apart, whatever the error.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }
}

impl<'b, W, H> Retry<'b, W, H> {
    /// How many runs there are in all. The first always takes place.
    #[inline]
    pub fn attempts(mut self, attempts: u32) -> Self {
        self.schedule.attempts = attempts;
        self
    }

    /// The pause after the first attempt.
    #[inline]
    pub fn delay(mut self, delay: Duration) -> Self {
        self.schedule.delay = delay;
        self
    }

    /// How much longer each pause is than the one before. Less than 1 counts as 1.
    #[inline]
    pub fn factor(mut self, factor: impl Into<f64>) -> Self {
        self.schedule.factor = factor.into();
        self
    }

    /// The longest pause, jitter included.
    #[inline]
    pub fn max_delay(mut self, max_delay: Duration) -> Self {
        self.schedule.max_delay = max_delay;
        self
    }

    /// Whether each pause is drawn from half to one and a half times its length.
    #[inline]
    pub fn jitter(mut self, jitter: bool) -> Self {
        self.schedule.jitter = jitter;
        self
    }

    /// No attempt starts later than this after the first.
    #[inline]
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.schedule.deadline = Some(deadline);
        self
    }

    /// Retries only while `budget` allows it.
    #[inline]
    pub fn budget(self, budget: &'b RetryBudget) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Retries only the errors for which `rule` returns `true`.
    #[inline]
    pub fn when<E, G: Fn(&E) -> bool>(self, rule: G) -> Retry<'b, G, H> {
        Retry { schedule: self.schedule, budget: self.budget, when: rule, hint: self.hint }
    }

    /// Pauses for as long as `rule` says, where it says. If that is longer than `max_delay`, the call gives up.
    #[inline]
    pub fn retry_after<E, G: Fn(&E) -> Option<Duration>>(self, rule: G) -> Retry<'b, W, G> {
        Retry { schedule: self.schedule, budget: self.budget, when: self.when, hint: rule }
    }

    /// Runs `body` until it succeeds or the policy gives up, and returns its last result.
    ///
    /// `name` is the operation's, for events and for [`Call::id`](crate::Call::id).
    pub async fn run<T, E, Fut>(self, name: &'static str, mut body: impl FnMut() -> Fut) -> Result<T, E>
    where
        Fut: Future<Output = Result<T, E>>,
        W: Rule<E, bool>,
        H: Rule<E, Option<Duration>>,
    {
        let mut call = Keyless::new(None, || Operation::named(name));
        __repeat!(self, after_error, call, call.attempt(&mut body).await)
    }

    /// Like [`run`](Self::run), but cancels an attempt after `timeout`, with [`TimedOut`](crate::ErrorKind::TimedOut).
    pub async fn run_timed<T, E, Fut>(
        self,
        name: &'static str,
        timeout: Duration,
        mut body: impl FnMut() -> Fut,
    ) -> Result<T, E>
    where
        Fut: Future<Output = Result<T, E>>,
        E: From<Error>,
        W: Rule<E, bool>,
        H: Rule<E, Option<Duration>>,
    {
        let mut call = Keyless::new(None, || Operation::named(name));
        __repeat!(self, after, call, {
            let attempt = tokio::time::timeout(timeout, call.attempt(&mut body)).await;
            in_time(attempt.map(|result| result.map_err(Failure::Body)), &call)
        })
        .map_err(Failure::into_error)
    }
}

impl<W, H> fmt::Debug for Retry<'_, W, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry").field("schedule", &self.schedule).field("budget", &self.budget).finish_non_exhaustive()
    }
}
