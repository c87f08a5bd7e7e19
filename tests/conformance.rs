//! The conformance suite, on every store.

use std::sync::LazyLock;
use std::time::Duration;

use idem_runtime::store::{RedisOptions, RedisStore};
use support::Transport::{Plain, Tls};
use support::{Cluster, Redis, Replicated, Sentinels, acl};

const PATIENCE: Duration = Duration::from_secs(30);

mod memory {
    idem_runtime::conformance_tests!(idem_runtime::store::MemoryStore::default());
}

async fn connect(url: &str) -> RedisStore {
    RedisOptions::default().timeout(PATIENCE).connect(url).await.unwrap()
}

/// The tests of one set-up share its servers. `$url` prepares them, and gives the URL.
macro_rules! on_redis {
    ($name:ident, $servers:ident: $type:ty = $start:expr, $url:expr) => {
        mod $name {
            use super::*;

            static SERVERS: LazyLock<(String, $type)> = LazyLock::new(|| {
                let $servers = $start;
                ($url, $servers)
            });

            idem_runtime::conformance_tests!(
                #[ignore = "needs Redis"]
                with(connect(&SERVERS.0).await, ())
            );
        }
    };
}

mod redis {
    idem_runtime::conformance_tests!(#[ignore = "needs Redis"] with {
        let server = support::Redis::start();
        (super::connect(&server.url()).await, server)
    });
}

on_redis!(redis_tls, server: Redis = Redis::over(Tls, &[]), server.url());
on_redis!(redis_cluster, cluster: Cluster = Cluster::start(Plain, 3, 0, &[]), cluster.url());
on_redis!(redis_sentinel, watched: Sentinels = Sentinels::start(Plain, 1, &[]), watched.url());

on_redis!(redis_acl, servers: Replicated = Replicated::start(Plain, 1, &[]), {
    servers.primary.add_user(acl::RECORDS);
    acl::log_in(&servers.primary.url())
});

on_redis!(redis_cluster_tls_acl, cluster: Cluster = Cluster::start(Tls, 3, 1, &[]), {
    cluster.nodes().for_each(|node| node.add_user(&[acl::RECORDS, acl::CLUSTER].join(" ")));
    acl::log_in(&cluster.url())
});

on_redis!(redis_sentinel_tls_acl, watched: Sentinels = Sentinels::start(Tls, 1, &[]), {
    watched.servers.primary.add_user(acl::RECORDS);
    watched.sentinels.iter().for_each(|sentinel| sentinel.add_user(acl::SENTINEL));
    acl::log_in(&watched.url()) + "&sentinel_username=idem&sentinel_password=hunter2%2C%40"
});

macro_rules! on_database {
    ($name:ident, $database:ty $(, $ignore:meta)?) => {
        mod $name {
            idem_runtime::conformance_tests!($(#[$ignore])? with {
                let (database, timeout) = (support::Database::$name().await, super::PATIENCE);
                (idem_runtime::store::SqlStore::connect::<$database>(&database.url, timeout).await.unwrap(), database)
            });
        }
    };
}

on_database!(sqlite, sqlx::Sqlite);
on_database!(postgres, sqlx::Postgres, ignore = "needs PostgreSQL");
on_database!(mysql, sqlx::MySql, ignore = "needs MariaDB");
