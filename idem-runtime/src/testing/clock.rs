//! Time that a test controls.

use crate::runtime::{Builder, Idem};
use crate::store::MemoryStore;
use crate::time::Clock;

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
pub struct TestClock(Clock);

impl TestClock {
    /// A clock that starts now.
    pub fn new() -> Self {
        Self(Clock::Tokio(tokio::time::Instant::now()))
    }

    /// Starts a runtime that goes by this clock.
    pub fn builder(&self) -> Builder {
        Idem::builder().clock(self.0.clone())
    }

    /// A memory store that goes by this clock, for several runtimes to share.
    pub fn store(&self) -> MemoryStore {
        MemoryStore::with_clock(MemoryStore::DEFAULT_LIMIT, self.0.clone())
    }
}

impl Default for TestClock {
    fn default() -> Self {
        Self::new()
    }
}
