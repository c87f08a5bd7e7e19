//! An answer that may be there already.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::Sleep;

use crate::error::StoreError;

type Pending<T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send>>;

/// What a [`Store`](super::Store) returns: the answer itself, which needs no allocation and no timer, or a future of it.
#[must_use]
pub enum Reply<T> {
    /// The step is over.
    Ready(Result<T, StoreError>),
    /// The step is over when the future is. It may be dropped before that.
    Later(Pending<T>),
}

impl<T> Reply<T> {
    /// Boxes `future` as a [`Reply::Later`].
    pub fn later(future: impl Future<Output = Result<T, StoreError>> + Send + 'static) -> Self {
        Self::Later(Box::pin(future))
    }

    /// Waits for the answer, for at most `timeout`.
    pub async fn within(self, timeout: Duration) -> Result<T, StoreError> {
        self.timed(timeout).await
    }

    #[inline]
    pub(crate) fn timed(self, timeout: Duration) -> Within<T> {
        match self {
            Self::Ready(answer) => Within::Ready(Some(answer)),
            Self::Later(future) => Within::Later { future, timeout, timer: None },
        }
    }
}

/// A reply under a timeout. It is small, because every call's future has room for one.
pub(crate) enum Within<T> {
    Ready(Option<Result<T, StoreError>>),
    Later { future: Pending<T>, timeout: Duration, timer: Option<Pin<Box<Sleep>>> },
}

impl<T> Within<T> {
    /// The answer, if the step has succeeded already.
    #[inline]
    pub fn success(&self) -> Option<&T> {
        if let Self::Ready(Some(Ok(answer))) = self { Some(answer) } else { None }
    }
}

/// The answer is only ever moved out, never pinned.
impl<T> Unpin for Within<T> {}

impl<T> Future for Within<T> {
    type Output = Result<T, StoreError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.get_mut() {
            Self::Ready(answer) => Poll::Ready(answer.take().expect("a reply is awaited once")),
            Self::Later { future, timeout, timer } => {
                if let Poll::Ready(answer) = future.as_mut().poll(cx) {
                    return Poll::Ready(answer);
                }
                ready!(timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(*timeout))).as_mut().poll(cx));
                Poll::Ready(Err(StoreError::silence(*timeout)))
            }
        }
    }
}
