//! The ways to run an order's body once, each set up to be as fast as it can while it keeps results for a day.
//!
//! None is told beforehand how many keys will come.

mod by_hand;
mod caches;
pub mod connection;
pub mod idem;
mod idempotent_crate;
mod work;

use std::time::Duration;

pub use by_hand::{SafeByHand, UnsafeByHand};
pub use caches::{Cached, Moka};
pub use idem::Attribute;
pub use idempotent_crate::{IdempotentInMemory, IdempotentOnRedis};
pub use work::{Work, open};

use crate::orders::{Order, Receipt};

// The peers get idem's defaults.
const TTL: Duration = Duration::from_hours(24);
const LEASE: Duration = Duration::from_secs(10);

pub trait Contender: Sync + 'static {
    /// The heading of its column.
    const NAME: &str;

    async fn connect(url: &str) -> Self;

    /// Fulfils `order`, or replays its receipt. Anything else is a panic.
    fn charge(&self, order: Order) -> impl Future<Output = Receipt> + Send;
}
