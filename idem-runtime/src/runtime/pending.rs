//! Steps that must reach the store although no caller waits for them any more.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::Idem;
use crate::background;
use crate::error::StoreError;
use crate::time::Millis;

/// With this many calls unsettled the store is down, and new ones would only add to the backlog.
const MOST_PENDING: usize = 100_000;

/// The longest time between a try that failed and the next.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(2);

impl Idem {
    /// Runs `work` in the background, where `shutdown` waits for it.
    pub(crate) fn defer(&self, work: impl Future<Output = ()> + Send + 'static) {
        let idem = self.clone();
        idem.0.pending.fetch_add(1, Relaxed);
        let counted = async move {
            work.await;
            idem.0.pending.fetch_sub(1, Relaxed);
        };
        background::start(self.clock(), self.0.tasks.track_future(counted));
    }

    /// Refuses new work while the backlog is at its limit.
    #[inline]
    pub(crate) fn admit(&self) -> Result<(), StoreError> {
        if self.0.pending.load(Relaxed) < MOST_PENDING {
            return Ok(());
        }
        Err(StoreError::refused(format!("{MOST_PENDING} earlier calls still wait for its acknowledgement")))
    }

    /// Repeats `step` until the store answers it, for at most `patience`.
    pub(crate) async fn insist<T, Fut>(&self, patience: Millis, step: impl Fn() -> Fut) -> Option<T>
    where
        Fut: Future<Output = Result<T, StoreError>>,
    {
        let deadline = self.clock().now() + patience.min(Millis::DAY);
        let mut pause = Duration::from_millis(50);
        loop {
            if let Ok(answer) = step().await {
                return Some(answer);
            }
            if self.clock().now() >= deadline {
                return None;
            }
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}
