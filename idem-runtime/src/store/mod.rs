//! Where records are kept.
//!
//! A store knows nothing of claims, leases or tokens. It keeps bytes by id until they expire, and can read them or
//! write them on a condition. Every step of the protocol is one such [`Write`], or for quotas a [`Tally`].

pub(crate) mod address;
#[cfg(any(feature = "redis", feature = "sql"))]
mod lanes;
mod memory;
#[cfg(feature = "redis")]
mod redis;
mod reply;
#[cfg(feature = "sql")]
pub(crate) mod sql;
pub(crate) mod step;
pub(crate) mod tally;

use std::sync::Arc;
use std::time::Duration;

pub use memory::MemoryStore;
#[cfg(feature = "redis")]
pub use redis::{RedisOptions, RedisStore};
pub use reply::Reply;
pub(crate) use reply::Within;
#[cfg(feature = "sql")]
pub use sql::SqlStore;
pub use step::{Expect, Step, Write};
pub use tally::{Applied, Tally, Usage};

use crate::error::StoreError;
use crate::id::{CallId, Owner};
use crate::record::Record;
use crate::time::Millis;

/// How long a store has to answer, unless the user says otherwise.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3);

/// Storage for records. Implement it to run idem on a system of your own, and pass it to
/// [`Builder::store`](crate::Builder::store).
///
/// - Each method is atomic, and all of them are linearizable per id.
/// - The store's own clock expires records. An expired record counts as nothing, and no record goes sooner.
/// - The methods do not block, and are called from any tokio runtime, also from idem's background thread.
///
/// A request may be lost, delayed, reordered or applied twice, and its reply may be lost: the protocol allows for
/// all of that. idem applies the timeout.
pub trait Store: Send + Sync + 'static {
    /// Stores [`Write::record`] for [`Write::keep`], if what is there meets [`Write::expect`].
    fn write(&self, write: &Write) -> Reply<Answer>;

    /// Returns the record under `id`, with its time left as of the same instant.
    fn read(&self, id: CallId) -> Reply<Option<Stored>>;

    /// Reads the two records that `tally` names, and stores what [`Tally::apply`] makes of them, all as one step.
    fn tally(&self, tally: &Tally) -> Reply<Usage>;
}

/// Implements [`Store`] for a type that holds one.
macro_rules! forward_store {
    ($type:ty $(where $param:ident)?, |$this:ident| $inner:expr) => {
        impl $(<$param: Store + ?Sized>)? $crate::store::Store for $type {
            fn write(&$this, write: &$crate::store::Write) -> $crate::store::Reply<$crate::store::Answer> {
                $inner.write(write)
            }

            fn read(&$this, id: $crate::id::CallId) -> $crate::store::Reply<Option<$crate::store::Stored>> {
                $inner.read(id)
            }

            fn tally(&$this, tally: &$crate::store::Tally) -> $crate::store::Reply<$crate::store::Usage> {
                $inner.tally(tally)
            }
        }
    };
}

forward_store!(Arc<S> where S, |self| (**self));
#[cfg(feature = "redis")]
forward_store!(RedisStore, |self| self.0);
#[cfg(feature = "sql")]
forward_store!(SqlStore, |self| self.lanes);

/// How a [`Write`] went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// The condition held, and the record is stored.
    Written {
        /// The time that the replaced record had left. Required for [`Expect::Prefix`].
        replaced: Option<Duration>,
    },
    /// The condition failed, because this is what is there.
    Found(Option<Stored>),
}

/// A record in a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    /// The bytes that were written.
    pub record: Vec<u8>,
    /// The time until it expires. Only the answer to [`Expect::Nothing`] may leave it out.
    pub remaining: Option<Duration>,
}

impl Stored {
    /// Whether the record was last written under the claim of `owner`.
    pub(crate) fn is_by(&self, owner: Owner) -> bool {
        Record::owner_of(&self.record) == Some(owner)
    }

    #[inline]
    pub(crate) fn parse(self) -> Result<Record, StoreError> {
        Record::parse(self.record, self.remaining.map(Millis::from))
    }
}
