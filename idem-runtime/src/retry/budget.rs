//! A limit on the retries of many calls together.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// One retry, in the budget's units.
const RETRY: u64 = 100;

/// An allowance of retries that many calls share, so that an outage does not multiply the load.
///
/// ```
/// use idem_runtime::{RetryBudget, retryable};
///
/// /// Ten retries in a burst, and then one for every five calls.
/// static BUDGET: RetryBudget = RetryBudget::new(10, 20);
///
/// #[retryable(budget = &BUDGET)]
/// async fn fetch() -> std::io::Result<()> {
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct RetryBudget {
    balance: AtomicU64,
    capacity: u64,
    percent: u64,
}

impl RetryBudget {
    /// A budget that starts with `burst` retries and never holds more. Each call adds `percent` hundredths of one.
    pub const fn new(burst: u32, percent: u32) -> Self {
        let capacity = burst as u64 * RETRY;
        Self { balance: AtomicU64::new(capacity), capacity, percent: percent as u64 }
    }

    /// How many retries it allows right now.
    pub fn remaining(&self) -> u64 {
        self.balance.load(Relaxed) / RETRY
    }

    /// A full budget is only read, so that healthy calls do not contend for it.
    #[inline]
    pub(super) fn earn(&self) {
        let topped_up = |balance| (balance < self.capacity).then(|| self.capacity.min(balance + self.percent));
        _ = self.balance.try_update(Relaxed, Relaxed, topped_up);
    }

    pub(super) fn spend(&self) -> bool {
        self.balance.try_update(Relaxed, Relaxed, |balance| balance.checked_sub(RETRY)).is_ok()
    }
}
