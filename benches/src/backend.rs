//! Where a trial keeps its records.

use std::fmt;

use idem_runtime::Idem;

use crate::redis_server::Redis;

#[derive(Clone, Copy)]
pub enum Backend {
    Memory,
    Redis,
}

/// An empty store, which lasts until this is dropped.
pub struct Store {
    pub url: String,
    _server: Option<Redis>,
}

impl Backend {
    pub const ALL: [Self; 2] = [Self::Memory, Self::Redis];

    pub fn start(self) -> Store {
        match self {
            Self::Memory => Store { url: "memory://".into(), _server: None },
            Self::Redis => {
                let server = Redis::start();
                Store { url: server.url(), _server: Some(server) }
            }
        }
    }

    /// Runs `trial` with idem installed on an empty store.
    pub async fn host<T>(self, trial: impl Future<Output = T>) -> T {
        let store = self.start();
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
        })
    }
}
