//! The Redis store.
//!
//! Whatever steps have queued up go out as one pipeline (`batch`), over a connection that is checked and replaced as
//! needed (`link`, `server`).

mod batch;
mod link;
mod server;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use self::link::RedisLink;
use self::server::Server;
use super::Store;
use super::lanes::Lanes;
use crate::error::Error;

/// Records in Redis 7.0 or later, or Valkey, under keys that start with `idem:`.
///
/// [`Idem::connect`](crate::Idem::connect) makes one from a URL. Make it yourself to wrap it in a [`Store`] of your
/// own. Clones share their connections.
#[derive(Clone)]
pub struct RedisStore(pub(super) Arc<dyn Store>);

/// Settings for a [`RedisStore`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RedisOptions {
    timeout: Duration,
    allow_eviction: bool,
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self { timeout: super::DEFAULT_TIMEOUT, allow_eviction: false }
    }
}

impl RedisOptions {
    /// How long a connection may stay silent before it is replaced. The default is three seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// See [`Builder::allow_eviction`](crate::Builder::allow_eviction).
    pub fn allow_eviction(self, allow_eviction: bool) -> Self {
        Self { allow_eviction, ..self }
    }

    /// Connects to `url`, with the checks and errors of [`Builder::connect`](crate::Builder::connect).
    pub async fn connect(self, url: &str) -> Result<RedisStore, Error> {
        let link = RedisLink::open(Server::new(url, self)?).await?;
        Ok(RedisStore(Arc::new(Lanes::new(Arc::new(link)))))
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore").finish_non_exhaustive()
    }
}
