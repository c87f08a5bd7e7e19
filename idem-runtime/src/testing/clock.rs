//! Time that a test controls.

use std::sync::Arc;
use std::time::SystemTime;

use crate::runtime::{Builder, Idem};
use crate::store::MemoryStore;
use crate::time::{Clock, Millis, TestTime};

/// A clock that follows tokio's, so that it stands still and jumps with paused time.
///
/// Runtimes and stores that it makes do their background work on the current tokio runtime.
///
/// ```
/// use std::time::Duration;
/// use idem_runtime::testing::TestClock;
/// use idem_runtime::{Error, idempotent, observed};
///
/// #[idempotent(key = "{id}", ttl = "7d")]
/// async fn ship(id: u64) -> Result<(), Error> {
///     Ok(())
/// }
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() -> Result<(), Error> {
/// let idem = TestClock::new().builder().memory();
/// idem.scope(ship(1)).await?;
/// tokio::time::advance(Duration::from_hours(7 * 24)).await;
/// assert!(!idem.scope(observed(ship(1))).await.replayed);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct TestClock(Arc<TestTime>);

impl TestClock {
    /// A clock that starts now.
    pub fn new() -> Self {
        let calendar_at_start = Clock::System.calendar().into();
        Self(Arc::new(TestTime { start: tokio::time::Instant::now(), calendar_at_start }))
    }

    /// Sets the date and time, which quota windows go by. Leases and `ttl` are not affected.
    pub fn set_calendar(&self, now: SystemTime) {
        *self.0.calendar_at_start.lock() = Millis::since_epoch(now) - self.clock().now();
    }

    fn clock(&self) -> Clock {
        Clock::Tokio(self.0.clone())
    }

    /// Starts a runtime that goes by this clock.
    pub fn builder(&self) -> Builder {
        Idem::builder().clock(self.clock())
    }

    /// A memory store that goes by this clock, for several runtimes to share.
    pub fn store(&self) -> MemoryStore {
        MemoryStore::with_clock(MemoryStore::DEFAULT_LIMIT, self.clock())
    }
}

impl Default for TestClock {
    fn default() -> Self {
        Self::new()
    }
}
