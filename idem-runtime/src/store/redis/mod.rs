//! The Redis store.
//!
//! Whatever steps have queued up go out as one pipeline (`batch`), over a connection that is checked and replaced as
//! needed (`link`, `server`). Claims then wait for `replicas`. Under Cluster and Sentinel, `routing` finds the server.

mod batch;
mod endpoint;
mod failure;
mod link;
mod replicas;
#[cfg(any(feature = "cluster", feature = "sentinel"))]
mod routing;
mod server;
#[cfg(feature = "tls")]
mod tls;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use self::endpoint::Endpoint;
use self::link::RedisLink;
use self::server::Server;
use super::lanes::Lanes;
use super::{Store, address};
use crate::error::Error;
use crate::time::Millis;

/// Records in Redis 7.0 or later, or Valkey, under keys that start with `idem:`. It can be one server, a cluster, or
/// the primary that Sentinels name.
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
    min_replicas: Option<usize>,
}

impl Default for RedisOptions {
    fn default() -> Self {
        Self { timeout: super::DEFAULT_TIMEOUT, allow_eviction: false, min_replicas: None }
    }
}

impl RedisOptions {
    /// How long a connection may stay silent before it is replaced. The default is three seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Millis::clamped(timeout).into(), ..self }
    }

    /// See [`Builder::allow_eviction`](crate::Builder::allow_eviction).
    pub fn allow_eviction(self, allow_eviction: bool) -> Self {
        Self { allow_eviction, ..self }
    }

    /// See [`Builder::min_replicas`](crate::Builder::min_replicas).
    pub fn min_replicas(self, replicas: usize) -> Self {
        Self { min_replicas: Some(replicas), ..self }
    }

    /// Connects to `url`, with the checks and errors of [`Builder::connect`](crate::Builder::connect).
    pub async fn connect(self, url: &str) -> Result<RedisStore, Error> {
        let url = url.trim();
        let scheme = address::scheme(url);
        Ok(RedisStore(match scheme.split_once('+').unwrap_or((&scheme, "")) {
            ("rediss" | "valkeys", _) if !cfg!(feature = "tls") => return Err(address::needs_feature(&scheme, "tls")),
            ("redis" | "valkey", "" | "unix") | ("rediss" | "valkeys", "") => {
                let link = RedisLink::new(Server::new(Endpoint::new(&address::parse(url)?)?, self, None));
                link.check().await?;
                Arc::new(Lanes::new(Arc::new(link)))
            }
            #[cfg(feature = "cluster")]
            (_, "cluster") => Arc::new(routing::cluster::connect(url, self).await?),
            #[cfg(feature = "sentinel")]
            (_, "sentinel") => Arc::new(routing::sentinel::connect(url, self).await?),
            (_, kind) if ["cluster", "sentinel"].contains(&kind) => return Err(address::needs_feature(&scheme, kind)),
            _ => return Err(address::unknown_scheme(&scheme)),
        }))
    }
}

impl fmt::Debug for RedisStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisStore").finish_non_exhaustive()
    }
}
