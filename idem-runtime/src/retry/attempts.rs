//! Whether, and when, another attempt follows.

use std::pin::Pin;
use std::time::Duration;

use tokio::time::error::Elapsed;
use tokio::time::{Instant, Sleep};

use super::{Retry, RetryBudget};
use crate::error::ErrorKind;
use crate::event::Decision;
use crate::failure::{Failure, Rule};
use crate::subject::{Progress, Subject};

/// A policy that one call is following.
pub struct Attempts<'b, W, H> {
    policy: Retry<'b, W, H>,
    deadline: Option<Instant>,
}

impl<'b, W, H> Retry<'b, W, H> {
    #[doc(hidden)]
    #[inline]
    pub fn begin(self) -> Attempts<'b, W, H> {
        if let Some(budget) = self.budget {
            budget.earn();
        }
        let deadline = self.schedule.deadline.and_then(|deadline| Instant::now().checked_add(deadline));
        Attempts { policy: self, deadline }
    }
}

impl<W, H> Attempts<'_, W, H> {
    /// Pauses after an attempt that failed, and tells whether to make another.
    pub fn after<E, S: Subject>(&self, call: &S, failure: &Failure<E>) -> Pause
    where
        W: Rule<E, bool>,
        H: Rule<E, Option<Duration>>,
    {
        match failure {
            Failure::Body(error) => self.after_error(call, error),
            Failure::Refused(refusal) => self.pause(&call.progress(), refusal.is_retryable(), None),
            Failure::Unsure(_) | Failure::Final(_) => self.pause(&call.progress(), false, None),
        }
    }

    /// The same, where only the body can fail.
    pub fn after_error<E, S: Subject>(&self, call: &S, error: &E) -> Pause
    where
        W: Rule<E, bool>,
        H: Rule<E, Option<Duration>>,
    {
        let retryable = self.policy.when.apply(error).unwrap_or(true);
        let hint = retryable.then(|| self.policy.hint.apply(error)).flatten().flatten();
        self.pause(&call.progress(), retryable, hint)
    }

    #[cold]
    fn pause(&self, call: &Progress, retryable: bool, hint: Option<Duration>) -> Pause {
        let (schedule, attempt) = (&self.policy.schedule, call.attempt);
        let delay = hint.unwrap_or_else(|| schedule.backoff(attempt));
        let goes_on = retryable
            && attempt < schedule.attempts
            && delay <= schedule.max_delay
            && self.deadline.is_none_or(|deadline| delay <= deadline - Instant::now())
            && self.policy.budget.is_none_or(RetryBudget::spend);
        call.report(if goes_on { Decision::Retrying { attempt, delay } } else { Decision::GaveUp { attempt } });
        Pause { sleep: goes_on.then(|| Box::pin(tokio::time::sleep(delay))), deadline: self.deadline }
    }
}

/// The time between two attempts. It ends in `false` if there is no second one.
pub struct Pause {
    /// Boxed, so that a call that never fails does not carry a timer.
    sleep: Option<Pin<Box<Sleep>>>,
    deadline: Option<Instant>,
}

impl Future for Pause {
    type Output = bool;

    fn poll(mut self: Pin<&mut Self>, cx: &mut std::task::Context<'_>) -> std::task::Poll<bool> {
        let deadline = self.deadline;
        match &mut self.sleep {
            // A busy executor can wake the call later than it asked.
            Some(sleep) => sleep.as_mut().poll(cx).map(|()| deadline.is_none_or(|deadline| Instant::now() <= deadline)),
            None => false.into(),
        }
    }
}

/// The result of an attempt that ran under a timeout.
pub fn in_time<T, E>(attempt: Result<Result<T, Failure<E>>, Elapsed>, call: &impl Subject) -> Result<T, Failure<E>> {
    attempt.unwrap_or_else(|_| Err(call.progress().refuse(ErrorKind::TimedOut.into())))
}
