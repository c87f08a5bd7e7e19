//! A runtime's settings, and the choice of its store.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Idem;
use crate::error::Error;
use crate::event::Observer;
use crate::id::{self, Digest};
use crate::store::{self, MemoryStore, Store, address};
use crate::time::{Clock, Millis};

/// Settings for an [`Idem`]. End with [`memory`](Self::memory), [`connect`](Self::connect) or
/// [`store`](Self::store).
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), idem_runtime::Error> {
/// use idem_runtime::{Event, Idem};
///
/// let idem = Idem::builder()
///     .namespace("shop")
///     .observer(|event: &Event| println!("{}: {:?}", event.name, event.decision))
///     .connect("memory://")
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Builder(Settings);

#[derive(Clone)]
pub(super) struct Settings {
    pub namespace: Digest,
    pub store_timeout: Duration,
    pub max_result_size: usize,
    pub token_lifetime: Millis,
    pub observer: Option<Arc<dyn Observer>>,
    pub clock: Clock,
    #[cfg(feature = "sql")]
    pub file: Option<Arc<str>>,
    memory_limit: usize,
    allow_eviction: bool,
    min_replicas: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespace: id::namespace(""),
            store_timeout: store::DEFAULT_TIMEOUT,
            max_result_size: super::DEFAULT_MAX_RESULT_SIZE,
            token_lifetime: Millis::secs(60 * 60),
            observer: None,
            clock: Clock::System,
            #[cfg(feature = "sql")]
            file: None,
            memory_limit: MemoryStore::DEFAULT_LIMIT,
            allow_eviction: false,
            min_replicas: None,
        }
    }
}

impl Settings {
    pub fn describe(&self, f: &mut fmt::DebugStruct<'_, '_>) -> fmt::Result {
        f.field("store_timeout", &self.store_timeout)
            .field("max_result_size", &self.max_result_size)
            .field("token_lifetime", &Duration::from(self.token_lifetime))
            .finish_non_exhaustive()
    }
}

impl Builder {
    /// Keeps this runtime's records, tokens and quotas apart from those of others on the same store.
    pub fn namespace(mut self, namespace: impl AsRef<str>) -> Self {
        self.0.namespace = id::namespace(namespace.as_ref());
        self
    }

    /// How long to wait for the store, to connect and at each step. The default is three seconds.
    pub fn store_timeout(mut self, timeout: Duration) -> Self {
        self.0.store_timeout = Millis::clamped(timeout).into();
        self
    }

    /// The most bytes that an encoded result may take. The default is 1 MiB.
    ///
    /// The first caller still gets a larger one. Duplicates get [`AlreadyDone`](crate::ErrorKind::AlreadyDone).
    pub fn max_result_size(mut self, bytes: usize) -> Self {
        self.0.max_result_size = bytes;
        self
    }

    /// How long a token can be spent after it is issued, up to 100 years. The default is an hour.
    pub fn token_lifetime(mut self, lifetime: Duration) -> Self {
        self.0.token_lifetime = Millis::clamped(lifetime);
        self
    }

    /// The size in bytes at which the memory store refuses new keys. The default is 1 GiB.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.0.memory_limit = bytes;
        self
    }

    /// Accepts a Redis that evicts keys when it is full. An evicted key's body can run a second time.
    pub fn allow_eviction(mut self, allow: bool) -> Self {
        self.0.allow_eviction = allow;
        self
    }

    /// How many Redis replicas must have a claim, or the units of a quota, before the body starts.
    ///
    /// The default is one where the primary has or has had a replica, and otherwise none. If too few confirm within a
    /// third of the [`store_timeout`](Self::store_timeout), the call fails with [`Store`](crate::ErrorKind::Store)
    /// and its body does not run. Replays never wait. With zero, a failover can lose a claim, and its body can run a
    /// second time.
    ///
    /// PostgreSQL and MySQL have settings of their own for this, so more than zero is a
    /// [`Config`](crate::ErrorKind::Config) error on an SQL store.
    pub fn min_replicas(mut self, replicas: usize) -> Self {
        self.0.min_replicas = Some(replicas);
        self
    }

    /// Sends every decision to `observer`, as well as to `tracing`.
    pub fn observer(mut self, observer: impl Observer) -> Self {
        self.0.observer = Some(Arc::new(observer));
        self
    }

    #[cfg(feature = "testing")]
    pub(crate) fn clock(mut self, clock: Clock) -> Self {
        self.0.clock = clock;
        self
    }

    /// Keeps records in this process's memory.
    pub fn memory(self) -> Idem {
        let store = MemoryStore::with_clock(self.0.memory_limit, self.0.clock.clone());
        self.store(store)
    }

    /// Keeps records in `store`.
    pub fn store(self, store: impl Store) -> Idem {
        Idem::new(Box::new(store), self.0)
    }

    /// Keeps records in the database behind a pool of yours, and creates their table if it is missing.
    ///
    /// The pool must belong to a tokio runtime that lasts as long as the `Idem`. While all its connections are in use,
    /// the store takes up to two further ones with the same settings. So leases and quotas never wait for a connection
    /// that their own call holds.
    #[cfg(feature = "sql")]
    pub async fn pool<DB: store::sql::driver::Database>(self, pool: sqlx::Pool<DB>) -> Result<Idem, Error> {
        let store = store::SqlStore::on_pool(pool, self.0.store_timeout).await?;
        self.sql_store(store)
    }

    #[cfg(feature = "sql")]
    async fn database<DB: store::sql::driver::Database>(self, url: &str) -> Result<Idem, Error> {
        let store = Box::pin(store::SqlStore::connect::<DB>(url, self.0.store_timeout)).await?;
        self.sql_store(store)
    }

    #[cfg(feature = "sql")]
    fn sql_store(mut self, store: store::SqlStore) -> Result<Idem, Error> {
        if self.0.min_replicas > Some(0) {
            return Err(Error::config(
                "`min_replicas` is for Redis; on an SQL store, turn on the database's synchronous replication",
            ));
        }
        self.0.file.clone_from(&store.file);
        Ok(self.store(store))
    }

    /// Connects to the store at `url`, and checks that it is fit for the job.
    ///
    /// | URL | feature |
    /// |---|---|
    /// | `memory://` | |
    /// | `redis://[user:password@]host[:port][/db]`, `redis+unix:///path` | `redis` |
    /// | `redis+cluster://[user:password@]host[:port],host[:port]` | `cluster` |
    /// | `redis+sentinel://[user:password@]host[:port],host[:port]/service[/db]` | `sentinel` |
    /// | `rediss://`, `rediss+cluster://`, `rediss+sentinel://`, with `?ca=path` for a private CA | also `tls` |
    /// | `postgres://user:password@host/database` | `postgres` |
    /// | `mysql://user:password@host/database` | `mysql` |
    /// | `sqlite:path/to/file` | `sqlite` |
    ///
    /// A URL that cannot work, and a server that is too old or may evict records, is a
    /// [`Config`](crate::ErrorKind::Config) error. A server that cannot be reached or rejects the password is a
    /// [`Store`](crate::ErrorKind::Store) error.
    #[allow(clippy::unused_async, reason = "it awaits under every feature that adds a store")]
    pub async fn connect(self, url: impl AsRef<str>) -> Result<Idem, Error> {
        let url = url.as_ref().trim();
        let scheme = address::scheme(url);
        let feature = match &*scheme {
            "memory" => return Ok(self.memory()),
            _ if matches!(scheme.split('+').next(), Some("redis" | "rediss" | "valkey" | "valkeys")) => "redis",
            "postgres" | "postgresql" => "postgres",
            "mysql" | "mariadb" => "mysql",
            "sqlite" => "sqlite",
            _ => return Err(address::unknown_scheme(&scheme)),
        };
        match feature {
            #[cfg(feature = "redis")]
            "redis" => {
                let options = store::RedisOptions::default().timeout(self.0.store_timeout);
                let options = self.0.min_replicas.into_iter().fold(options, store::RedisOptions::min_replicas);
                let store = Box::pin(options.allow_eviction(self.0.allow_eviction).connect(url)).await?;
                Ok(self.store(store))
            }
            #[cfg(feature = "postgres")]
            "postgres" => self.database::<sqlx::Postgres>(url).await,
            #[cfg(feature = "mysql")]
            "mysql" => self.database::<sqlx::MySql>(url).await,
            #[cfg(feature = "sqlite")]
            "sqlite" => self.database::<sqlx::Sqlite>(&format!("sqlite{}", &url[scheme.len()..])).await,
            _ => Err(address::needs_feature(&scheme, feature)),
        }
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe(&mut f.debug_struct("Builder"))
    }
}
