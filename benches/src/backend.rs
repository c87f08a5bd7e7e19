//! Where a trial keeps its records.

use std::any::Any;
use std::fmt;

use idem_runtime::Idem;

use crate::support::database::{Database, Server};
use crate::support::redis::Redis;

#[derive(Clone, Copy)]
pub enum Backend {
    Memory,
    Redis,
    /// With its default settings, so each commit goes to disk.
    Postgres,
    Sqlite,
}

/// An empty store, which lasts until this is dropped.
pub struct Store {
    pub url: String,
    _server: Box<dyn Any>,
}

impl Backend {
    pub const ALL: [Self; 4] = [Self::Memory, Self::Redis, Self::Postgres, Self::Sqlite];

    pub async fn start(self) -> Store {
        match self {
            Self::Memory => Store { url: "memory://".into(), _server: Box::new(()) },
            Self::Redis => {
                let server = Redis::start();
                Store { url: server.url(), _server: Box::new(server) }
            }
            Self::Postgres => {
                let server = Server::postgres(&[]);
                Store { url: server.postgres_schema().await.url, _server: Box::new(server) }
            }
            Self::Sqlite => {
                let file = Database::sqlite().await;
                Store { url: file.url.clone(), _server: Box::new(file) }
            }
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
            Self::Sqlite => "SQLite",
        })
    }
}
