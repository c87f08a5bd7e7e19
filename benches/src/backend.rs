//! Where a trial keeps its records.

use std::any::Any;
use std::fmt;

use idem_runtime::Idem;

use crate::support::certificates::Transport;
use crate::support::cluster::Cluster;
use crate::support::database::{Database, Server};
use crate::support::redis::Redis;

#[derive(Clone, Copy)]
pub enum Backend {
    Memory,
    Redis,
    /// Three primaries.
    Cluster,
    /// With its default settings, so each commit goes to disk.
    Postgres,
    MariaDb,
    Sqlite,
}

/// An empty store, which lasts until this is dropped.
pub struct Store {
    pub url: String,
    _server: Box<dyn Any>,
}

impl From<Database> for Store {
    fn from(database: Database) -> Self {
        Self { url: database.url.clone(), _server: Box::new(database) }
    }
}

impl Backend {
    pub const ALL: [Self; 6] = [Self::Memory, Self::Redis, Self::Cluster, Self::Postgres, Self::MariaDb, Self::Sqlite];

    pub async fn start(self) -> Store {
        match self {
            Self::Memory => Store { url: "memory://".into(), _server: Box::new(()) },
            Self::Redis => {
                let server = Redis::start();
                Store { url: server.url(), _server: Box::new(server) }
            }
            Self::Cluster => {
                let servers = Cluster::start(Transport::Plain, 3, 0, &[]);
                Store { url: servers.url(), _server: Box::new(servers) }
            }
            Self::Postgres => {
                let server = Server::postgres(&[]);
                Store { url: server.postgres_schema().await.url, _server: Box::new(server) }
            }
            Self::MariaDb => Database::mysql().await.into(),
            Self::Sqlite => Database::sqlite().await.into(),
        }
    }

    /// Runs `trial` with idem installed on an empty store.
    pub async fn host<T>(self, trial: impl Future<Output = T>) -> T {
        let store = self.start().await;
        install(&store.url).await;
        trial.await
    }
}

/// Installs idem with its default settings.
pub async fn install(url: &str) {
    Idem::connect(url).await.unwrap().install().unwrap();
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Memory => "memory",
            Self::Redis => "Redis",
            Self::Postgres => "PostgreSQL",
            Self::Cluster => "Redis Cluster",
            Self::MariaDb => "MariaDB",
            Self::Sqlite => "SQLite",
        })
    }
}
